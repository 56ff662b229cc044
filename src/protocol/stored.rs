//! What a name stands for on a server, and the commands on a whole filter.

use std::fmt::{self, Display};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use redis::{FromRedisValue, Value};

use super::{
    Commands, Key, Level, Remote, Request, Stats, command, has_code, parsed, shards, shown,
};
use crate::forms::Form;
use crate::raw::Family;

/// The codes which say that a key does not hold the filter.
pub const GONE: [&str; 2] = ["NOFILTER", "WRONGTYPE"];
/// A load may change a key's type between two reads of it, but hardly this many times in a row.
const LOOKS: u32 = 8;

/// A whole filter: its one key, or every shard's.
#[derive(Clone)]
pub struct Stored {
    /// The name that it was found by.
    pub name: Key,
    /// In the order of the shards.
    pub keys: Vec<Key>,
    /// The same for every shard.
    pub commands: Commands,
    /// Decides an item's shard.
    pub form: Form,
    /// When the name last stood for these keys.
    pub(super) confirmed: Instant,
}

impl Stored {
    fn presumed(name: &[u8], commands: Commands) -> Self {
        let (keys, confirmed) = (vec![name.into()], Instant::now());
        Self { name: name.into(), keys, commands, form: Form::Lines, confirmed }
    }

    pub(super) fn has_shards(&self) -> bool {
        self.keys[0] != self.name
    }

    pub(super) fn missing(&self, index: usize) -> anyhow::Error {
        let (name, key) = (shown(&self.name), shown(&self.keys[index]));
        anyhow::Error::msg(Missing(if self.has_shards() {
            format!("shard {index} of {name} is missing (the key {key}); load the filter again")
        } else {
            format!("there is no filter named {name}")
        }))
    }
}

/// A filter is not there, or one of its shards is not.
#[derive(Debug)]
pub struct Missing(String);

impl Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What a key that held a filter holds now.
#[expect(clippy::large_enum_variant, reason = "nearly every filter is whole")]
pub enum State {
    /// Nothing, or something else.
    Missing,
    /// A filter that lacks chunks.
    HalfLoaded,
    /// A filter that can answer.
    Whole(Stats),
}

impl Remote {
    /// The filter's keys, without its form. Fails if the name holds something else.
    pub async fn find(&mut self, name: &[u8]) -> Result<Option<Stored>> {
        let mut kind = String::new();
        for _ in 0..LOOKS {
            kind = self.ask(command("TYPE", name), name).await?;
            match (self.module.for_type(&kind), &*kind) {
                (Some(commands), _) => return Ok(Some(Stored::presumed(name, commands))),
                (_, "none") => return Ok(None),
                (_, "hash") => {}
                _ => break,
            }
            let presumed = Stored::presumed(name, self.module.usual()?);
            if let Some(keys) = self.shards_of(name).await? {
                let commands = self.commands_for(&keys).await?.into_iter().flatten().next();
                let commands = commands.unwrap_or(presumed.commands);
                return Ok(Some(Stored { keys, commands, ..presumed }));
            }
        }
        bail!("{} is not a filter that ironbloom reads: its type is {kind}", shown(name))
    }

    /// One key, until a reply says otherwise. Only RedisBloom's commands need to know its type.
    pub async fn presume(&mut self, name: &[u8]) -> Result<Stored> {
        let usual = self.module.usual()?;
        let found = if usual.level == Level::Foreign { self.find(name).await? } else { None };
        Ok(found.unwrap_or_else(|| Stored::presumed(name, usual)))
    }

    /// The filter, and the state of each of its keys.
    pub async fn survey(&mut self, name: &[u8]) -> Result<(Stored, Vec<State>)> {
        loop {
            let Some(mut stored) = self.find(name).await? else {
                return Ok((Stored::presumed(name, self.module.usual()?), vec![State::Missing]));
            };
            let filters: Vec<_> =
                stored.keys.iter().map(|key| (&key[..], stored.commands)).collect();
            let (states, mut is_whole) = (self.states(&filters).await?, true);
            for state in &states {
                match state {
                    State::Whole(stats) => stored.form = stats.form,
                    State::Missing => is_whole = false,
                    State::HalfLoaded => {}
                }
            }
            if is_whole || !self.is_replaced(&stored).await? {
                return Ok((stored, states));
            }
        }
    }

    /// Whether the name stands for other keys by now, as after a load.
    pub async fn is_replaced(&mut self, stored: &Stored) -> Result<bool> {
        let now = self.find(&stored.name).await?;
        Ok(now.is_none_or(|now| now.keys != stored.keys || now.commands != stored.commands))
    }

    /// The filter, and the state of each of its keys. Fails unless all are there and whole.
    pub async fn open(&mut self, name: &[u8]) -> Result<(Stored, Vec<Stats>)> {
        let (stored, states) = self.survey(name).await?;
        let whole = |(index, state)| match state {
            State::Whole(stats) => Ok(stats),
            State::HalfLoaded => bail!("{} is half loaded: chunks are missing", shown(name)),
            State::Missing => Err(stored.missing(index)),
        };
        let stats = states.into_iter().enumerate().map(whole).collect::<Result<_>>()?;
        Ok((stored, stats))
    }

    /// The keys of the shards, if `name` holds a sound list of them.
    pub async fn shards_of(&mut self, name: &[u8]) -> Result<Option<Vec<Key>>> {
        let mut reply = Value::Nil;
        // Any other hash may be too large to fetch.
        for look in [command("HEXISTS", (name, shards::COUNT_FIELD)), command("HGETALL", name)] {
            reply = self.run(Request::new(name, [look])).await?;
            if reply == Value::Int(0) || has_code(&reply, &GONE) {
                return Ok(None);
            }
        }
        Ok(shards::read_list(parsed(reply)?))
    }

    /// When the key expires, if it has a TTL.
    pub async fn expiry(&mut self, key: &[u8]) -> Result<Option<Instant>> {
        let left: i64 = self.ask(command("PTTL", key), key).await?;
        Ok(u64::try_from(left).ok().map(|left| Instant::now() + Duration::from_millis(left)))
    }

    /// The commands for each key, or none where it holds no filter.
    pub async fn commands_for(&mut self, keys: &[Key]) -> Result<Vec<Option<Commands>>> {
        let types: Vec<String> = self.ask_each("TYPE", keys).await?;
        Ok(types.iter().map(|name| self.module.for_type(name)).collect())
    }

    /// One for each key.
    pub async fn states(&mut self, filters: &[(&[u8], Commands)]) -> Result<Vec<State>> {
        let request = |&(key, commands): &(&[u8], Commands)| {
            let verb = if commands.level == Level::Foreign { "INFO" } else { "STATS" };
            Request::new(key, [commands.of(verb, key)])
        };
        let requests: Vec<_> = filters.iter().map(request).collect();
        let state = |(&(key, commands), reply): (&(&[u8], Commands), _)| match reply {
            _ if has_code(&reply, &["INCOMPLETE"]) => Ok(State::HalfLoaded),
            _ if has_code(&reply, &GONE) => Ok(State::Missing),
            _ => parsed::<Vec<Value>>(reply)
                .and_then(|fields| Stats::from_replies(commands.family, &fields).map(State::Whole))
                .with_context(|| shown(key)),
        };
        let replies = self.run_all(&requests).await?;
        filters.iter().zip(replies).map(state).collect()
    }

    /// Sends every shard a command that takes only its key.
    pub async fn tell_shards(&mut self, name: &[u8], verb: &str) -> Result<()> {
        let Stored { keys, commands, .. } = self.open(name).await?.0;
        let is_possible = verb != "COMPACT" || commands.family == Family::Cuckoo;
        ensure!(is_possible, "only a cuckoo filter can be compacted");
        let requests: Vec<_> =
            keys.iter().map(|key| Request::new(key, [commands.of(verb, key)]).once()).collect();
        self.run_all(&requests).await?.into_iter().try_for_each(parsed).with_context(|| shown(name))
    }

    /// Removes a filter and its shards, but no key of another type.
    pub async fn delete(&mut self, name: &[u8]) -> Result<()> {
        let Some(stored) = self.find(name).await? else { return Ok(()) };
        self.ask::<()>(command("UNLINK", name), name).await?;
        let shards = if stored.has_shards() { &stored.keys[..] } else { &[] };
        self.ask_each::<()>("UNLINK", shards).await.map(drop)
    }

    /// The reply to a command that takes whole Bloom filters, none of which may be missing.
    pub async fn combine<T: FromRedisValue>(&mut self, verb: &str, names: &[&Key]) -> Result<T> {
        for name in names {
            let has_shards = self.open(name).await?.0.has_shards();
            ensure!(!has_shards, "a server cannot combine filters in shards; pull them first");
        }
        let mut combine = self.module.native(Family::Bloom)?.of(verb, names[0]);
        combine.arg(&names[1..]);
        // It may take seconds, and must not be sent again meanwhile.
        parsed(self.run(Request::new(names[0], [combine]).once()).await?)
    }
}
