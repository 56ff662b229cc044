//! Where a filter lives, a file or a key, and what every verb does to either.

mod file;
mod held;

use std::convert::Infallible;
use std::ffi::OsString;
use std::fmt::{self, Display};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{OsStringValueParser, TypedValueParser};
use ironbloom::Filter;
use ironbloom::filter::Family;

pub use file::{lock, replace_with};
pub use held::{Added, Held};

use crate::interrupt;
use crate::server::{Found, Key, Level, Server, State, Upload, command};
use crate::stats::Stats;
use crate::terminal::shown;

/// A `FILTER` argument.
#[derive(Clone)]
pub enum Place {
    File(PathBuf),
    Key(Key),
}

impl Place {
    pub fn parser() -> impl TypedValueParser<Value = Self> {
        OsStringValueParser::new().try_map(|argument| {
            let name = argument.into_vec();
            Ok::<_, Infallible>(match name.strip_prefix(b"file:") {
                Some(path) => Self::File(OsString::from_vec(path.into()).into()),
                None => Self::Key(name),
            })
        })
    }

    /// Only a key needs a server.
    pub fn open(&self, url: &str) -> Result<Store> {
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
                Store::Key(Box::new(Server::connect(url)?), name.clone())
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
pub struct Shards<'a> {
    pub count: usize,
    pub each: Box<dyn Iterator<Item = Result<Filter>> + 'a>,
    /// What is left of its key's TTL.
    pub lifetime: Option<Duration>,
}

impl From<Vec<Filter>> for Shards<'_> {
    fn from(filters: Vec<Filter>) -> Self {
        Self { count: filters.len(), each: Box::new(filters.into_iter().map(Ok)), lifetime: None }
    }
}

impl Store {
    /// Fails if the key holds something other than a filter.
    pub fn exists(&mut self) -> Result<bool> {
        match self {
            Self::File(path) => path.try_exists().with_context(|| path.display().to_string()),
            Self::Key(server, name) => Ok(!matches!(server.find(name)?, Found::Nothing)),
        }
    }

    /// Whether it is a key of RedisBloom's own, which calls every item of another type's key absent.
    pub fn is_redisblooms(&mut self) -> Result<bool> {
        let Self::Key(server, name) = self else { return Ok(false) };
        Ok(server.redisblooms_commands(name)?.is_some())
    }

    /// The newest format that it can take.
    pub fn format_version(&self) -> Result<u8> {
        let Self::Key(server, _) = self else { return Ok(2) };
        Ok(if server.module.native(Family::Bloom)?.level == Level::First { 1 } else { 2 })
    }

    /// The items in as much of the filter as is there, since a load is how a broken one is mended.
    pub fn items_at_stake(&mut self) -> Result<u64> {
        let (server, name) = match self {
            // As `mktemp` leaves it.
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
        let keys = match server.find(name)? {
            Found::Nothing => return Ok(0),
            Found::Filter(_) => vec![name.clone()],
            Found::Shards(keys) => keys,
        };
        let filters = keys.iter().zip(server.commands_for(&keys)?);
        let filters: Vec<_> =
            filters.filter_map(|(key, commands)| Some((&key[..], commands?))).collect();
        ensure!(
            filters.iter().all(|(_, commands)| commands.level > Level::Foreign),
            "{} is RedisBloom's, whose BF.EXISTS would call every item of an ironbloom filter absent. \
             Use another name, or --force once its readers call IBF.EXISTS",
            shown(name)
        );
        let states = server.states(&filters)?.into_iter();
        Ok(states.map(|state| if let State::Whole(stats) = state { stats.items } else { 0 }).sum())
    }

    /// One for each shard.
    pub fn stats(&mut self) -> Result<Vec<Stats>> {
        match self {
            Self::File(path) => file::read(path)?.each.map(|shard| Stats::of(&shard?)).collect(),
            Self::Key(server, name) => {
                let stored = server.open(name)?;
                server.stats(&stored)
            }
        }
    }

    pub fn read(&mut self) -> Result<Shards<'_>> {
        let (server, name) = match self {
            Self::File(path) => return file::read(path),
            Self::Key(server, name) => (server, name),
        };
        let stored = server.open(name)?;
        let left: i64 = server.ask(command("PTTL", &*name), name)?;
        Ok(Shards {
            count: stored.keys.len(),
            each: Box::new(
                stored.keys.into_iter().map(move |key| server.download(&key, stored.commands)),
            ),
            lifetime: u64::try_from(left).ok().map(|left| Duration::from_millis(left.max(1))),
        })
    }

    /// Stores the filter atomically. Returns the state of what it stored.
    pub fn write(&mut self, shards: Shards, may_replace: bool) -> Result<Stats> {
        let mut stats = Vec::new();
        let each = shards.each.map(|shard| {
            let shard = shard?;
            stats.push(Stats::of(&shard)?);
            interrupt::check().map(|()| shard)
        });
        interrupt::defer()?;
        match self {
            Self::File(path) => file::write(path, shards.count, each, may_replace)?,
            Self::Key(server, name) => {
                let mut upload = Upload::start(server, name, shards.count)?;
                for shard in each {
                    upload
                        .send(&shard?)
                        .with_context(|| format!("cannot store {}", shown(name)))?;
                }
                upload.commit(may_replace, shards.lifetime)?;
            }
        }
        Ok(Stats::combined(&stats))
    }
}
