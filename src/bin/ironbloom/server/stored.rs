//! What a name stands for on a server.

use anyhow::{Context, Result, bail};
use ironbloom::filter::Family;
use redis::Value;

use super::{Commands, Key, Level, Request, Server, command, parsed, refusal, shards};
use crate::stats::Stats;
use crate::terminal::shown;

pub enum Found {
    Nothing,
    Filter(Commands),
    Shards(Vec<Key>),
}

/// A whole filter: its one key, or every shard's.
#[derive(PartialEq)]
pub struct Stored {
    pub keys: Vec<Key>,
    pub commands: Commands,
}

pub enum State {
    Missing,
    HalfLoaded,
    Whole(Stats),
}

impl Level {
    fn describing_verbs(self) -> &'static [&'static str] {
        match self {
            Self::Foreign => &["INFO"],
            Self::First => &["INFO", "STATS"],
            Self::Current => &["STATS"],
        }
    }
}

impl State {
    fn of(family: Family, replies: Vec<Value>) -> Result<Self> {
        let mut fields = Vec::new();
        for reply in replies {
            match (refusal(&reply), reply) {
                (Some(words), _) if words.contains("still loading") => return Ok(Self::HalfLoaded),
                (Some(words), _) if is_gone(&words) => return Ok(Self::Missing),
                (_, Value::Array(pairs)) => fields.extend(pairs),
                (_, other) => parsed::<()>(other)?,
            }
        }
        Stats::from_replies(family, &fields).map(Self::Whole)
    }
}

/// Whether an error says that the key no longer holds the filter.
fn is_gone(words: &str) -> bool {
    words.ends_with("not found") || words.starts_with("WRONGTYPE")
}

impl Server {
    /// Fails if the key holds something else.
    pub fn find(&mut self, name: &[u8]) -> Result<Found> {
        let kind: String = self.ask(command("TYPE", name), name)?;
        if let Some(commands) = self.module.for_type(&kind) {
            return Ok(Found::Filter(commands));
        }
        if kind == "none" {
            return Ok(Found::Nothing);
        }
        let shards = if kind == "hash" { self.shards_of(name)? } else { None };
        shards.map(Found::Shards).with_context(|| {
            format!("{} is not a filter that ironbloom reads: its type is {kind}", shown(name))
        })
    }

    /// The keys of the shards, if `name` holds a sound list of them.
    pub fn shards_of(&mut self, name: &[u8]) -> Result<Option<Vec<Key>>> {
        // Any other hash may be too large to fetch.
        let is_list = command("HEXISTS", (name, shards::COUNT_FIELD));
        let reply = self.run(Request::new(name, [is_list]))?;
        if refusal(&reply).is_some_and(|words| is_gone(&words)) || !parsed::<bool>(reply)? {
            return Ok(None);
        }
        Ok(shards::read_list(self.ask(command("HGETALL", name), name)?))
    }

    pub fn types(&mut self, keys: &[Key]) -> Result<Vec<String>> {
        let requests: Vec<_> = keys.iter().map(|k| Request::new(k, [command("TYPE", k)])).collect();
        self.run_all(&requests)?.into_iter().map(parsed).collect()
    }

    /// The commands for each key, or none where it holds no filter.
    pub fn commands_for(&mut self, keys: &[Key]) -> Result<Vec<Option<Commands>>> {
        Ok(self.types(keys)?.iter().map(|name| self.module.for_type(name)).collect())
    }

    /// Fails unless the filter and all of its shards are there.
    pub fn open(&mut self, name: &[u8]) -> Result<Stored> {
        let mut found = self.find(name)?;
        loop {
            let keys = match found {
                Found::Nothing => bail!("there is no filter named {}", shown(name)),
                Found::Filter(commands) => return Ok(Stored { keys: vec![name.into()], commands }),
                Found::Shards(keys) => keys,
            };
            let all = self.commands_for(&keys)?;
            let missing = all.iter().position(|&commands| commands.is_none() || commands != all[0]);
            if let (None, Some(commands)) = (missing, all[0]) {
                return Ok(Stored { keys, commands });
            }
            // A load may have swapped the shards just now.
            found = self.find(name)?;
            if matches!(&found, Found::Shards(again) if *again == keys) {
                let (index, name) = (missing.unwrap_or(0), shown(name));
                let key = shown(&keys[index]);
                bail!("shard {index} of {name} is missing (the key {key}); load the filter again");
            }
        }
    }

    pub fn states(&mut self, filters: &[(&[u8], Commands)]) -> Result<Vec<State>> {
        let requests = filters.iter().flat_map(|&(key, commands)| {
            let verbs = commands.level.describing_verbs().iter();
            verbs.map(move |verb| Request::new(key, [commands.of(verb, key)]))
        });
        let mut replies = self.run_all(&requests.collect::<Vec<_>>())?.into_iter();
        let state = |&(key, commands): &(&[u8], Commands)| {
            let own = replies.by_ref().take(commands.level.describing_verbs().len()).collect();
            State::of(commands.family, own).with_context(|| shown(key))
        };
        filters.iter().map(state).collect()
    }

    pub fn stats(&mut self, Stored { keys, commands }: &Stored) -> Result<Vec<Stats>> {
        let filters: Vec<_> = keys.iter().map(|key| (&key[..], *commands)).collect();
        let states = self.states(&filters)?.into_iter().zip(keys);
        states
            .map(|(state, key)| match state {
                State::Whole(stats) => Ok(stats),
                State::HalfLoaded => bail!("{} is half loaded: chunks are missing", shown(key)),
                State::Missing => bail!("{} has just been removed", shown(key)),
            })
            .collect()
    }
}
