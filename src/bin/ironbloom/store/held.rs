//! A filter that is open for lookups and adds, in a file or on a server.

use anyhow::Result;
use ironbloom::forms::Form;
use ironbloom::raw::{Adding, Repeat, Unlimited, now};

use super::Store;
use super::file::Opened;
use crate::protocol::{Answers, Stored, Verb};
use crate::server::Server;

pub enum Held<'a> {
    File(Opened<'a>),
    Remote(&'a mut Server, Stored),
}

impl<'a> Held<'a> {
    pub fn open(store: &'a mut Store) -> Result<Self> {
        match store {
            Store::File(path) => Opened::new(path).map(Self::File),
            Store::Key(server, name) => {
                let (stored, _) = server.run(|remote| remote.open(name))?;
                Ok(Self::Remote(server, stored))
            }
        }
    }

    /// The form of the filter that gave the last answers.
    pub fn form(&self) -> Form {
        match self {
            Self::File(file) => file.filter.form(),
            Self::Remote(_, stored) => stored.form,
        }
    }

    /// Answers from the filter as it is now, even if it was loaded again since it was opened.
    pub fn look_up(&mut self, items: &[&[u8]]) -> Result<Vec<bool>> {
        match self {
            _ if items.is_empty() => Ok(Vec::new()),
            Self::File(file) => {
                file.refresh()?;
                Ok(file.filter.by_shard(items, |shard, own| Ok(shard.might_contain_each(own)))?)
            }
            Self::Remote(server, stored) => {
                let answers = server.run(|remote| remote.answer(stored, Verb::Has.into(), items));
                Ok(answers.all()?.into_iter().map(|answer| answer == 1).collect())
            }
        }
    }

    /// A cuckoo filter gets no further copy of an item that it has.
    pub fn add(&mut self, items: &[&[u8]]) -> Result<Answers> {
        match self {
            Self::File(file) => {
                let mut refusal = None;
                let is_new = file.filter.by_shard(items, |shard, own| {
                    let repeat = shard.spec().kind.family().pick(Repeat::Usual, Repeat::Skip);
                    let adding = Adding { now: now(), repeat, budget: &Unlimited };
                    let outcome = shard.add(own.iter().copied(), &adding);
                    refusal = refusal.or(outcome.refusal);
                    let mut answers = Vec::from_iter(outcome.answers.iter());
                    answers.resize(own.len(), false);
                    Ok(answers)
                })?;
                let each = is_new.into_iter().map(u64::from).collect();
                Ok(Answers { each, in_doubt: Vec::new(), refusal: refusal.map(Into::into) })
            }
            Self::Remote(server, stored) => {
                Ok(server.run(|remote| remote.answer(stored, Verb::PutIfNew.into(), items)))
            }
        }
    }
}
