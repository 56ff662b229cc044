//! Lookups, adds, counts and deletes, in commands small enough that no other client waits.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use redis::Value;

use super::stored::GONE;
use super::{Commands, Level, Refused, Remote, Request, Stored, Unanswered, command, shown};
use crate::Sharded;
use crate::forms::Form;
use crate::raw::Family;

/// About a millisecond of the slowest kind's adds.
const ITEMS_A_COMMAND: usize = 2000;
/// A command ends with the item that brings it over this size.
const BYTES_A_COMMAND: usize = 256 << 10;
/// How long lookups go to shards without asking whether a load has replaced them.
const SHARDS_TRUSTED_FOR: Duration = Duration::from_millis(500);

/// What is done with each item.
#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    /// Answers 1 if it may be present.
    Has,
    /// Adds it, and answers 1 if it was new.
    Put,
    /// The same, but a cuckoo filter stores no further copy of an item that it has.
    PutIfNew,
    /// Answers its copies.
    Copies,
    /// Answers 1 if a copy was removed.
    Remove,
}

/// A verb, and its terms.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    /// What is asked.
    pub verb: Verb,
    /// The form that the filter must have.
    pub form: Option<Form>,
    /// Whether some items are integers in decimal text, which Guava hashes otherwise.
    pub has_integers: bool,
    /// The options with which an add creates a missing filter, and checks one that exists.
    pub creation: &'a [Vec<u8>],
    /// Whether a missing filter or shard is empty. An add to it still fails.
    pub missing_ok: bool,
}

impl From<Verb> for Question<'_> {
    fn from(verb: Verb) -> Self {
        Self { verb, form: None, has_integers: false, creation: &[], missing_ok: false }
    }
}

/// What became of a batch.
pub struct Answers {
    /// One for each item. It is 0 too for an item that was refused, or is in doubt.
    pub each: Vec<u64>,
    /// The places of the items that were sent and never answered.
    pub in_doubt: Vec<usize>,
    /// An [`Unanswered`] if the link failed.
    pub refusal: Option<anyhow::Error>,
}

impl Answers {
    /// Fails unless every item was answered.
    pub fn all(self) -> Result<Vec<u64>> {
        self.refusal.map_or(Ok(self.each), Err)
    }
}

impl Question<'_> {
    fn adds(&self) -> bool {
        matches!(self.verb, Verb::Put | Verb::PutIfNew)
    }

    fn writes(&self) -> bool {
        self.adds() || self.verb == Verb::Remove
    }

    fn request(&self, stored: &Stored, key: &[u8], items: &[&[u8]]) -> Result<Request> {
        if stored.commands.level == Level::Foreign {
            return self.request_to_redisbloom(stored.commands, key, items);
        }
        let verb = match self.verb {
            Verb::Has => "HAS",
            Verb::Put | Verb::PutIfNew => "PUT",
            Verb::Copies => "COPIES",
            Verb::Remove => "REMOVE",
        };
        let mut ask = Commands { family: Family::Bloom, ..stored.commands }.of(verb, key);
        // A load replaces a single key with no other sign.
        let form = self.form.or((stored.form != Form::Lines).then_some(stored.form));
        ask.arg(form.map(|form| ("FORM", form.name())));
        ask.arg(self.has_integers.then_some("INTEGERS"));
        ask.arg((self.verb == Verb::PutIfNew).then_some("NX"));
        if self.adds() && !self.creation.is_empty() {
            ensure!(!stored.has_shards(), "{} exists as a filter in shards", shown(&stored.name));
            ask.arg(self.creation);
        }
        if self.verb == Verb::Has {
            let mut packed = Vec::new();
            for item in items {
                packed.extend(u32::try_from(item.len())?.to_le_bytes());
                packed.extend_from_slice(item);
            }
            ask.arg(("PACKED", packed));
        } else {
            ask.arg(("ITEMS", items));
        }
        let request = Request::new(key, [ask]);
        Ok(if self.writes() { request.once() } else { request })
    }

    fn request_to_redisbloom(&self, to: Commands, key: &[u8], items: &[&[u8]]) -> Result<Request> {
        let asks_more = self.form.is_some_and(|form| form != Form::Lines)
            || self.adds() && !self.creation.is_empty();
        ensure!(!asks_more, Refused("MISMATCH the filter is RedisBloom's, not ironbloom's".into()));
        let mut ask = to.of(
            match (self.verb, to.family) {
                (Verb::Has, _) => "MEXISTS",
                (Verb::Copies, _) => "COUNT",
                (Verb::Remove, _) => "DEL",
                (_, Family::Bloom) => "INSERT",
                (Verb::PutIfNew, _) => "INSERTNX",
                (Verb::Put, _) => {
                    bail!("RedisBloom cannot say whether a cuckoo filter's item is new")
                }
            },
            key,
        );
        ask.arg((self.adds().then_some(("NOCREATE", "ITEMS")), items));
        if self.writes() {
            return Ok(Request::new(key, [ask]).once());
        }
        // Its lookups answer 0 for a key that is gone, and a user who may only read cannot open a
        // transaction.
        Ok(Request::new(key, [to.of("INFO", key), ask, to.of("INFO", key)]).pipelined())
    }
}

/// Each command's shard, and the places of its items in the batch.
fn parts(stored: &Stored, items: &[&[u8]]) -> Vec<(usize, Vec<usize>)> {
    let mut parts = Vec::new();
    for (shard, places) in Sharded::places(stored.form, items, stored.keys.len()) {
        let (mut count, mut bytes) = (0, 0);
        let ends_part = |&place: &usize| {
            (count, bytes) = (count + 1, bytes + items[place].len());
            let is_full = count == ITEMS_A_COMMAND || bytes >= BYTES_A_COMMAND;
            if is_full {
                (count, bytes) = (0, 0);
            }
            is_full
        };
        parts.extend(places.split_inclusive(ends_part).map(|places| (shard, places.into())));
    }
    parts
}

/// Appends a reply's answers, up to the first refusal.
fn read(reply: &Value, answers: &mut Vec<u64>) -> Result<(), Refused> {
    let digits = |digits: &[u8]| Vec::from_iter(digits.iter().map(|&it| u64::from(it == b'1')));
    match reply {
        Value::BulkString(text) => answers.extend(digits(text)),
        Value::Array(each) => each.iter().try_for_each(|reply| read(reply, answers))?,
        Value::Int(number) => {
            answers.push((*number).try_into().map_err(|_| Refused("FULL it is full".into()))?);
        }
        _ => {
            let refusal = Refused::of(reply).unwrap_or(Refused("an unusual reply".into()));
            let full = refusal.0.strip_prefix("FULL [").and_then(|rest| rest.split_once(']'));
            let Some((taken, cause)) = full else { return Err(refusal) };
            answers.extend(digits(taken.as_bytes()));
            return Err(Refused(format!("FULL{cause}")));
        }
    }
    Ok(())
}

impl Remote {
    /// Asks the filter as it is now, even if it was loaded again since `stored` was found.
    pub async fn answer(
        &mut self,
        stored: &mut Stored,
        question: Question<'_>,
        items: &[&[u8]],
    ) -> Answers {
        loop {
            let mut answers =
                Answers { each: vec![0; items.len()], in_doubt: vec![], refusal: None };
            match self.try_answering(stored, question, items, &mut answers).await {
                Ok(true) => return answers,
                Ok(false) => {}
                Err(error) => return Answers { refusal: Some(error), ..answers },
            }
        }
    }

    /// False if `stored` was out of date. It is then found anew, and the answers are void.
    async fn try_answering(
        &mut self,
        stored: &mut Stored,
        question: Question<'_>,
        items: &[&[u8]],
        answers: &mut Answers,
    ) -> Result<bool> {
        let parts = parts(stored, items);
        let request = |(shard, places): &(usize, Vec<usize>)| {
            let own: Vec<_> = places.iter().map(|&place| items[place]).collect();
            question.request(stored, &stored.keys[*shard], &own)
        };
        let requests = match parts.iter().map(request).collect::<Result<Vec<_>>>() {
            Ok(requests) => requests,
            // What it cannot be asked may have been replaced by something that can.
            Err(error) => {
                return if self.is_current(stored).await? { Err(error) } else { Ok(false) };
            }
        };
        let is_wrapped = stored.commands.level == Level::Foreign && !question.writes();
        let (mut is_suspect, mut silence) = (false, None::<Unanswered>);
        for ((shard, places), outcome) in parts.iter().zip(self.send(&requests).await) {
            let reply = match outcome {
                Ok(Value::Array(mut replies)) if is_wrapped => replies.swap_remove(1),
                Ok(reply) => reply,
                Err(unanswered) => {
                    answers.in_doubt.extend(places.iter().filter(|_| unanswered.is_in_doubt));
                    silence = silence.filter(|earlier| earlier.is_in_doubt).or(Some(unanswered));
                    continue;
                }
            };
            let mut own = Vec::new();
            let outcome = read(&reply, &mut own);
            places.iter().zip(&own).for_each(|(&place, &answer)| answers.each[place] = answer);
            let Err(refusal) = outcome else {
                ensure!(own.len() == places.len(), "the server left items unanswered");
                continue;
            };
            let is_missing = refusal.code() == "NOFILTER";
            // Unless it has shards, a name that has no key stands for nothing else.
            is_suspect |= (GONE.contains(&refusal.code()) || refusal.code() == "MISMATCH")
                && (!is_missing || stored.has_shards() || stored.commands.level == Level::Foreign);
            if !is_missing {
                answers.refusal.get_or_insert(anyhow!(refusal).context(shown(&stored.name)));
            } else if !question.missing_ok || question.adds() {
                answers.refusal.get_or_insert(stored.missing(*shard));
            }
        }
        silence.map_or(Ok(()), Err)?;
        let stands = async {
            Ok(!is_suspect && self.confirm(stored, question.writes()).await?
                || self.is_current(stored).await?)
        };
        // Until then, nobody knows whether the writes went to the filter that is in use.
        stands.await.map_err(|error: anyhow::Error| match error.downcast() {
            Ok(silence) => Unanswered { is_in_doubt: question.writes(), ..silence }.into(),
            Err(error) => error,
        })
    }

    /// Finds the filter anew, and says whether it is as `stored` had it.
    async fn is_current(&mut self, stored: &mut Stored) -> Result<bool> {
        let now = self.survey(&stored.name).await?.0;
        let old = std::mem::replace(stored, now);
        Ok((&old.keys, old.commands, old.form) == (&stored.keys, stored.commands, stored.form))
    }

    /// Whether the name still stands for these shards. A load that is killed after its swap leaves
    /// the old ones in place, so a write counts only if it is confirmed afterwards.
    async fn confirm(&mut self, stored: &mut Stored, has_written: bool) -> Result<bool> {
        if !stored.has_shards() || !has_written && stored.confirmed.elapsed() < SHARDS_TRUSTED_FOR {
            return Ok(true);
        }
        let (now, name) = (Instant::now(), &stored.name);
        let first = self.run(Request::new(name, [command("HGET", (name, 0))])).await?;
        let is_same = matches!(first, Value::BulkString(key) if key == stored.keys[0]);
        if is_same {
            stored.confirmed = now;
        }
        Ok(is_same)
    }
}
