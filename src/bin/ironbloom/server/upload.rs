//! A filter to a server: in chunks, to keys that expire, and then swapped in.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use ironbloom::Filter;
use ironbloom::filter::Format;
use redis::{Cmd, Value};

use super::slots::{hash_tag, temporary_beside};
use super::{Commands, Found, Key, Level, Request, Server, command, parsed, shards};
use crate::interrupt;
use crate::terminal::{self, shown};

/// How long the keys of a run that was killed stay.
const LEASE: Duration = Duration::from_secs(600);

/// Dropping it removes whatever was not swapped in.
pub struct Upload<'a> {
    server: &'a mut Server,
    name: &'a [u8],
    /// The key that is renamed to `name`: the filter, or the list of its shards.
    staging: Key,
    /// Where each filter goes, and how many have begun.
    keys: Vec<Key>,
    begun: usize,
    renewed: Instant,
    may_be_live: bool,
}

fn lease(key: &[u8]) -> Cmd {
    command("EXPIRE", (key, LEASE.as_secs()))
}

/// Ends the lease. It answers 0 if the key is gone.
fn keep(key: &[u8], lifetime: Option<Duration>) -> Cmd {
    match lifetime {
        Some(lifetime) => command("PEXPIRE", (key, lifetime.as_millis() as u64)),
        None => command("PERSIST", key),
    }
}

const EVICTED: &str = "the server evicted a part of the upload; give it more memory";

impl<'a> Upload<'a> {
    pub fn start(server: &'a mut Server, name: &'a [u8], count: usize) -> Result<Self> {
        ensure!(
            count <= shards::MAX_SHARDS as usize,
            "a server takes at most {} shards",
            shards::MAX_SHARDS
        );
        if count > 1 && hash_tag(name).is_some() && server.is_cluster()? {
            bail!("the hash tag in {} would keep all of its shards on one node", shown(name));
        }
        let staging = temporary_beside(name);
        let keys = if count > 1 { shards::new_keys(name, count) } else { vec![staging.clone()] };
        Ok(Self {
            server,
            name,
            staging,
            keys,
            begun: 0,
            renewed: Instant::now(),
            may_be_live: false,
        })
    }

    /// Sends the next shard. Each chunk comes with the lease, so no key is ever without one.
    pub fn send(&mut self, filter: &Filter) -> Result<()> {
        let kind = filter.spec().kind;
        let commands = match self.server.redisblooms_commands(self.name)? {
            // The key stays the module's that its readers call.
            Some(mut theirs) if kind.format() == Format::RedisBloom => {
                theirs.family = kind.family();
                theirs
            }
            _ => self.server.module.for_loading(filter)?,
        };
        let key = self.keys[self.begun].clone();
        self.begun += 1;
        let progress = terminal::progress("uploading", Some(filter.bytes()));
        let mut cursor = 0;
        while let Some(chunk) = filter.scan(cursor)? {
            interrupt::check()?;
            let mut load = commands.of("LOADCHUNK", &key);
            load.arg((chunk.cursor, &chunk.data));
            parsed::<()>(self.server.run(Request::new(&key, [load, lease(&key)]))?)?;
            progress.inc(chunk.data.len() as u64);
            cursor = chunk.cursor;
            if self.renewed.elapsed() > LEASE / 4 {
                self.on_every_key(lease)?;
                self.renewed = Instant::now();
            }
        }
        Ok(())
    }

    fn on_every_key(&mut self, command: impl Fn(&[u8]) -> Cmd) -> Result<()> {
        let keys = &self.keys[..self.begun];
        let requests: Vec<_> = keys.iter().map(|key| Request::new(key, [command(key)])).collect();
        for reply in self.server.run_all(&requests)? {
            ensure!(parsed::<bool>(reply)?, EVICTED);
        }
        Ok(())
    }

    /// Readers see the old filter or the new one, and never neither.
    pub fn commit(mut self, may_replace: bool, lifetime: Option<Duration>) -> Result<()> {
        let (name, staging) = (self.name, self.staging.clone());
        let old = self.server.find(name)?;
        if self.keys.len() > 1 {
            let list = [shards::write_list(&staging, &self.keys), lease(&staging)];
            parsed::<()>(self.server.run(Request::new(name, list))?)?;
            self.on_every_key(|key| keep(key, lifetime))?;
        }
        let rename = command(if may_replace { "RENAME" } else { "RENAMENX" }, (&staging, name));
        let swap = match old {
            // A `RENAME` over a filter frees it on the spot, and an `UNLINK` first would lose it if
            // the upload had been evicted. So it is set aside, and comes back unless it was replaced.
            Found::Filter(_) if may_replace => {
                let aside = temporary_beside(name);
                let set_aside = command("RENAME", (name, &aside));
                let (restore, free) =
                    (command("RENAMENX", (&aside, name)), command("UNLINK", &aside));
                vec![set_aside, keep(&staging, lifetime), rename, restore, free]
            }
            // Read in the same step, so that of two loads at once, each frees what it replaced.
            _ => vec![command("HGETALL", name), keep(&staging, lifetime), rename],
        };
        self.may_be_live = true;
        let reply = self.server.run(Request::new(name, swap))?;
        let Some([old, kept, renamed, ..]) = reply.as_sequence() else {
            self.may_be_live = false;
            return parsed(reply);
        };
        self.may_be_live = matches!(renamed, Value::Okay | Value::Int(1));
        ensure!(*kept != Value::Int(0), EVICTED);
        ensure!(parsed::<bool>(renamed.clone())?, "{} has just been created", shown(name));
        let old_shards = parsed(old.clone()).ok().and_then(shards::read_list);
        unlink(self.server, &old_shards.unwrap_or_default())
            .context("the new filter is in place, but the old shards remain")
    }
}

impl Server {
    /// The commands for the key, if it holds a filter of RedisBloom itself.
    pub fn redisblooms_commands(&mut self, name: &[u8]) -> Result<Option<Commands>> {
        let Found::Filter(commands) = self.find(name)? else { return Ok(None) };
        Ok(Some(commands).filter(|commands| commands.level == Level::Foreign))
    }
}

fn unlink(server: &mut Server, keys: &[Key]) -> Result<()> {
    let requests: Vec<_> = keys.iter().map(|k| Request::new(k, [command("UNLINK", k)])).collect();
    server.run_all(&requests)?.into_iter().try_for_each(parsed)
}

impl Drop for Upload<'_> {
    fn drop(&mut self) {
        if !self.may_be_live {
            self.keys.truncate(self.begun);
            self.keys.push(self.staging.clone());
            // One node that is down must not keep the others from being cleaned.
            for key in self.keys.chunks(1) {
                _ = unlink(self.server, key);
            }
        }
    }
}
