//! Where a filter lives, a file or a key, and what every verb does to either.

mod file;
mod held;

use std::ffi::OsStr;
use std::fmt::{self, Display};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::builder::{OsStringValueParser, TypedValueParser};
use ironbloom::raw::Writer;
use ironbloom::{Filter, Sharded};

pub use file::{lock, replace_with};
pub use held::Held;

use crate::interrupt;
use crate::protocol::{Commands, Key, Level, Remote, State, Stats, Terms, Upload};
use crate::server::{Access, Server};
use crate::terminal::{self, counted, shown};

/// A `FILTER` argument.
#[derive(Clone)]
pub enum Place {
    File(PathBuf),
    Key(Key),
}

impl Place {
    pub fn parser() -> impl TypedValueParser<Value = Self> {
        OsStringValueParser::new().map(|name| match name.as_bytes().strip_prefix(b"file:") {
            Some(path) => Self::File(OsStr::from_bytes(path).into()),
            None => Self::Key(name.as_bytes().into()),
        })
    }

    /// Only a key needs a server.
    pub fn open(&self, access: &Access) -> Result<Store> {
        Ok(match self {
            Self::File(path) => {
                ensure!(!path.as_os_str().is_empty(), "file: needs a path after it");
                Store::File(path.clone())
            }
            Self::Key(name) => {
                // With `s` or `+unix` after them too. A key is printed, and a URL may have a password.
                let is_url = name.windows(3).position(|marks| marks == b"://").is_some_and(|end| {
                    ["redis", "valkey", "unix"]
                        .iter()
                        .any(|scheme| name[..end].starts_with(scheme.as_bytes()))
                });
                ensure!(!is_url, "a FILTER is a key or file:PATH; a server's URL goes after --url");
                // As from a shell variable that was not set.
                ensure!(!name.is_empty(), "the filter's name is empty");
                Store::Key(Box::new(access.connect()?), name.clone())
            }
        })
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(f, "file:{}", path.display()),
            Self::Key(name) => f.write_str(&shown(name)),
        }
    }
}

pub enum Store {
    File(PathBuf),
    Key(Box<Server>, Key),
}

/// A filter on its way from one store to another, a shard at a time.
pub struct Transfer<'a> {
    pub count: usize,
    pub each: Box<dyn Iterator<Item = Result<Filter>> + 'a>,
    /// When its key expires.
    pub expiry: Option<Instant>,
}

/// A filter to be stored, which can be read again if a server loses a part of it.
pub enum Source<'a> {
    /// With its expiry.
    Memory(Sharded, Option<Instant>),
    Store(&'a mut Store),
}

impl From<Vec<Filter>> for Source<'_> {
    fn from(shards: Vec<Filter>) -> Self {
        Self::Memory(Sharded::new(shards), None)
    }
}

impl<'a> Source<'a> {
    pub fn into_transfer(self) -> Result<Transfer<'a>> {
        match self {
            Self::Memory(filter, expiry) => {
                let each = filter.into_shards().into_iter().map(Ok);
                Ok(Transfer { count: each.len(), each: Box::new(each), expiry })
            }
            Self::Store(store) => store.read(),
        }
    }

    /// Sends every shard, and notes its state. Returns when the filter expires.
    async fn send(
        &mut self,
        upload: &mut Upload<'_>,
        stats: &mut Vec<Stats>,
    ) -> Result<Option<Instant>> {
        let mut send = async |shard: &Filter, count| {
            stats.push(Stats::of(shard)?);
            let progress = terminal::progress("uploading", Some(shard.bytes()));
            let show = |bytes| {
                progress.set_position(bytes);
                interrupt::check()
            };
            upload.send(shard, count, show).await.and_then(|()| interrupt::check())
        };
        match self {
            Self::Memory(filter, expiry) => {
                for shard in filter.shards() {
                    send(shard, filter.shards().len()).await?;
                }
                Ok(*expiry)
            }
            Self::Store(store) => {
                let Transfer { count, each, expiry } = store.read()?;
                for shard in each {
                    send(&shard?, count).await?;
                }
                Ok(expiry)
            }
        }
    }

    async fn upload(mut self, remote: &mut Remote, name: &[u8], terms: Terms) -> Result<Stats> {
        let mut upload = remote.upload(name, terms).await?;
        loop {
            let mut stats = Vec::new();
            let sent = self.send(&mut upload, &mut stats).await;
            if upload.finish(sent).await? {
                return Ok(Stats::combined(&stats));
            }
        }
    }
}

fn download(server: &mut Server, key: &[u8], commands: Commands) -> Result<Filter> {
    let progress = terminal::progress("downloading", Some(0));
    let show = |bytes, total| {
        progress.set_length(total);
        progress.set_position(bytes);
        interrupt::check()
    };
    let copy = server.run(|remote| remote.download(key, commands, show))?;
    progress.finish_and_clear();
    if copy.late_items > 0 {
        let (key, items) = (shown(key), counted(copy.late_items, "item"));
        terminal::warn(format_args!("{key} took {items} during the scan, which the copy may lack"));
    }
    Ok(copy.filter)
}

impl Store {
    /// Fails if the key holds something other than a filter.
    pub fn exists(&mut self) -> Result<bool> {
        match self {
            Self::File(path) => path.try_exists().with_context(|| path.display().to_string()),
            Self::Key(server, name) => Ok(server.run(|remote| remote.find(name))?.is_some()),
        }
    }

    /// Counts the items even if parts of the filter are missing, since a load is how a broken filter
    /// is repaired.
    pub fn items_at_stake(&mut self) -> Result<u64> {
        let (server, name) = match self {
            // An empty file, such as `mktemp` leaves.
            Self::File(path)
                if path.metadata().map_or(true, |file| file.is_file() && file.len() == 0) =>
            {
                return Ok(0);
            }
            Self::File(_) => {
                let stats = self.stats().context("not replacing this file without --force")?;
                return Ok(Stats::combined(&stats).items);
            }
            Self::Key(server, name) => (server, name),
        };
        let found = server.run(|remote| remote.find(name))?;
        ensure!(
            found.is_none_or(|stored| stored.commands.level > Level::Foreign),
            "{} is RedisBloom's, whose BF.EXISTS would call every item of an ironbloom filter absent. \
             Use another name, or --force once its readers call IBF.EXISTS",
            shown(name)
        );
        let states = server.run(|remote| remote.survey(name))?.1.into_iter();
        Ok(states.map(|state| if let State::Whole(stats) = state { stats.items } else { 0 }).sum())
    }

    /// One for each shard.
    pub fn stats(&mut self) -> Result<Vec<Stats>> {
        match self {
            Self::File(path) => {
                file::read(path)?.each.map(|shard| Ok(Stats::of(&shard?)?)).collect()
            }
            Self::Key(server, name) => Ok(server.run(|remote| remote.open(name))?.1),
        }
    }

    pub fn read(&mut self) -> Result<Transfer<'_>> {
        let (server, name) = match self {
            Self::File(path) => return file::read(path),
            Self::Key(server, name) => (server, name),
        };
        let (stored, _) = server.run(|remote| remote.open(name))?;
        let expiry = server.run(|remote| remote.expiry(name))?;
        let count = stored.keys.len();
        let each = stored.keys.into_iter().map(move |key| download(server, &key, stored.commands));
        Ok(Transfer { count, each: Box::new(each), expiry })
    }

    /// Stores the filter atomically. Returns the state of what it stored.
    pub fn write(&mut self, source: Source, terms: Terms) -> Result<Stats> {
        interrupt::defer()?;
        match self {
            Self::File(path) => {
                let (shards, mut stats) = (source.into_transfer()?, Vec::new());
                replace_with(path, terms.may_replace, |output| {
                    let mut writer = Writer::new(output, shards.count as u32)?;
                    for shard in shards.each {
                        let shard = shard?;
                        stats.push(Stats::of(&shard)?);
                        interrupt::check()?;
                        writer.write(&shard)?;
                    }
                    Ok(())
                })?;
                Ok(Stats::combined(&stats))
            }
            Self::Key(server, name) => server.run(|remote| source.upload(remote, name, terms)),
        }
    }
}
