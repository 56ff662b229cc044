//! What `RedisFilter` and its asyncio twin both do. Each method's `call` reaches a `_link.Link`.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::errors::unreadable;
use super::filter::{PyFilter, duration, stats_dict};
use super::items::{Batch, Shape, Spelling, check_form, in_batches, integer_in_guava};
use super::link::{Connected, Server};
use super::shards::Shards;
use crate::forms::Form;
use crate::protocol::{Found, Insertion, Key, Missing, Stats, Stored, Terms, Unanswered, shown};
use crate::raw::{Kind, Repeat, Spec};

/// The items of one round trip, which the protocol cuts into commands.
const BATCH: usize = 50_000;

type Any<'py> = Bound<'py, PyAny>;

/// How the filter is created.
struct Creation {
    spec: Spec,
    seed: Option<Vec<u8>>,
    ttl: Option<u64>,
}

impl Creation {
    /// Does nothing to a filter that exists, but refuses one of other parameters.
    fn reserve(&self, server: &mut Connected, name: &[u8]) -> Result<Stored> {
        let Spec { kind, error, capacity, form, .. } = self.spec;
        let commands = server.module.native(kind.family())?;
        let mut reserve = commands.of("RESERVE", name);
        match kind {
            Kind::Cuckoo(_) => reserve.arg((capacity, "ERROR", error)),
            Kind::Counting => reserve.arg((error, capacity, "COUNTING")),
            Kind::Window { seconds, refresh } => {
                reserve.arg((error, capacity, "WINDOW", seconds, refresh.then_some("REFRESH")))
            }
            _ => reserve.arg((error, capacity)),
        };
        reserve.arg((form != Form::Lines).then(|| ("FORM", form.name())));
        reserve.arg(self.seed.as_ref().map(|seed| ("SEED", seed)));
        reserve.arg((self.ttl.map(|ttl| ("EX", ttl)), "NX"));
        server.ask::<()>(reserve, name).with_context(|| shown(name))?;
        Ok(Stored { name: name.into(), keys: vec![name.into()], commands, form })
    }
}

/// Blames a refusal on an item that the form cannot read, if there is one.
fn explained<R>(outcome: Result<R>, form: Form, items: &[&[u8]]) -> Result<R> {
    let unreadable = |item: &&[u8]| form.spell(item).err().map(|cause| unreadable(item, cause));
    outcome.map_err(|refusal| match refusal.is::<Unanswered>() {
        true => refusal,
        false => items.iter().find_map(unreadable).map_or(refusal, Into::into),
    })
}

/// A filter's name on a server, and what was last found there.
#[pyclass(frozen, module = "ironbloom._native")]
pub struct Handle {
    server: Py<Server>,
    name: Key,
    missing_ok: bool,
    creation: Option<Creation>,
    stored: Mutex<Option<Stored>>,
    /// Asked only once an integer comes.
    takes_integers: AtomicBool,
}

/// A time to live, in whole seconds.
fn lifetime(ttl: Option<Any>) -> PyResult<Option<u64>> {
    let Some(ttl) = ttl else { return Ok(None) };
    let seconds = duration(&ttl)?.as_secs_f64().ceil();
    let is_sound = (1.0..=f64::from(u32::MAX)).contains(&seconds);
    is_sound
        .then_some(Some(seconds as u64))
        .ok_or_else(|| PyValueError::new_err("a ttl is from 1 second to 136 years"))
}

impl Handle {
    fn remember(&self, stored: Option<Stored>) {
        *self.stored.lock().unwrap_or_else(PoisonError::into_inner) = stored;
    }

    /// Runs `work` on the filter as it was last found. That must follow it if it has been replaced.
    fn on_stored<R>(
        &self,
        server: &mut Connected,
        work: impl FnOnce(&mut Connected, &mut Stored) -> Result<R>,
    ) -> Result<R> {
        let last = self.stored.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let mut stored = last.map_or_else(|| server.open(&self.name), Ok)?;
        let outcome = work(server, &mut stored);
        self.remember(outcome.is_ok().then_some(stored));
        outcome
    }

    /// For `work` that only fails if the filter has been replaced, and may then be run again.
    fn following<R>(
        &self,
        server: &mut Connected,
        mut work: impl FnMut(&mut Connected, &Stored) -> Result<R>,
    ) -> Result<R> {
        self.on_stored(server, |server, stored| {
            loop {
                match work(server, stored) {
                    Err(error) if !error.is::<Unanswered>() && server.has_moved(stored)? => {}
                    outcome => return outcome,
                }
            }
        })
    }

    fn unless_missing<R: Default>(&self, outcome: Result<R>) -> Result<R> {
        outcome.or_else(|error| {
            if self.missing_ok && error.is::<Missing>() { Ok(R::default()) } else { Err(error) }
        })
    }

    fn check(
        &self,
        call: &Any,
        has_integers: bool,
        needs_keys: Option<&'static str>,
    ) -> PyResult<()> {
        if needs_keys.is_none() && (!has_integers || self.takes_integers.load(Relaxed)) {
            return Ok(());
        }
        let stats = self.server.get().with(call, |server| {
            self.unless_missing(self.following(server, |server, stored| server.stats(stored)))
        })?;
        stats.iter().try_for_each(|shard| check_form(needs_keys, shard.form))?;
        if stats.iter().any(|shard| shard.kind == "guava") {
            return Err(integer_in_guava());
        }
        self.takes_integers.store(!stats.is_empty(), Relaxed);
        Ok(())
    }

    fn look_up(&self, server: &mut Connected, items: &[&[u8]]) -> Result<Vec<bool>> {
        let look_up = |server: &mut Connected, stored: &mut Stored| {
            explained(server.look_up(stored, items), stored.form, items)
        };
        match self.on_stored(server, look_up) {
            Err(error) if self.missing_ok && error.is::<Missing>() => {
                server.look_up_in_remains(&self.name, items)
            }
            answers => answers,
        }
    }

    fn insert(&self, server: &mut Connected, items: &[&[u8]]) -> Result<Vec<bool>> {
        let creation = self.creation.as_ref().filter(|_| self.missing_ok);
        let how = Insertion { repeat: Repeat::Usual, ttl: creation.and_then(|new| new.ttl) };
        let insert = |server: &mut Connected, stored: &mut Stored| {
            let added = server.add(stored, items, how);
            explained(added.refusal.map_or(Ok(added.is_new), Err), stored.form, items)
        };
        match (self.on_stored(server, insert), creation) {
            (Err(error), Some(creation))
                if error.is::<Missing>()
                    && !matches!(server.find(&self.name)?, Found::Shards(_)) =>
            {
                self.remember(Some(creation.reserve(server, &self.name)?));
                self.on_stored(server, insert)
            }
            (answers, _) => answers,
        }
    }

    fn one<R>(
        &self,
        call: &Any,
        item: &Any,
        work: impl FnOnce(&mut Connected, &[u8]) -> Result<R>,
    ) -> PyResult<R> {
        let mut spelling = Spelling::default();
        let item = spelling.of(item)?;
        self.check(call, item.is_integer, item.needs_keys)?;
        self.server.get().with(call, |server| work(server, item.bytes))
    }

    /// Gives `keep` the answers of each batch.
    fn many<'py>(
        &self,
        call: &Any<'py>,
        items: &Any<'py>,
        work: impl Fn(&Self, &mut Connected, &[&[u8]]) -> Result<Vec<bool>> + Sync,
        mut keep: impl FnMut(Vec<bool>) + Send,
    ) -> PyResult<Shape> {
        let call = call.as_unbound();
        in_batches(items, BATCH, |batch: Batch| {
            Python::attach(|py| {
                self.check(call.bind(py), batch.has_integers, batch.needs_keys)?;
                let ask = |server: &mut Connected| work(self, server, batch.items);
                self.server.get().with(call.bind(py), ask).map(&mut keep)
            })
        })
    }
}

#[pymethods]
impl Handle {
    /// `like` is an empty filter with the parameters to create it with.
    #[new]
    #[pyo3(signature = (server, name, missing_ok, like, seed, ttl, /))]
    fn new(
        server: Py<Server>,
        name: &Any,
        missing_ok: bool,
        like: Option<Bound<PyFilter>>,
        seed: Option<Any>,
        ttl: Option<Any>,
    ) -> PyResult<Self> {
        let (py, ttl, mut spelling) = (name.py(), lifetime(ttl)?, Spelling::default());
        let name: Key = spelling.of(name)?.bytes.into();
        if name.is_empty() {
            return Err(PyValueError::new_err("the filter's name is empty"));
        }
        let seed = seed.as_ref().map(|seed| spelling.of(seed)).transpose()?.map(|seed| seed.bytes);
        let spec = like.map(|like| like.get().shards.read(py, |shards| *shards.0[0].spec()));
        Ok(Self {
            server,
            name,
            missing_ok: missing_ok || ttl.is_some(),
            creation: spec.map(|spec| Creation { spec, seed: seed.map(Into::into), ttl }),
            stored: None.into(),
            takes_integers: false.into(),
        })
    }

    fn reserve(&self, call: &Any) -> PyResult<()> {
        let Some(creation) = &self.creation else { return Ok(()) };
        self.server.get().with(call, |server| {
            self.remember(Some(creation.reserve(server, &self.name)?));
            self.takes_integers.store(true, Relaxed);
            Ok(())
        })
    }

    fn add(&self, call: &Any, item: &Any) -> PyResult<bool> {
        self.one(call, item, |server, item| Ok(self.insert(server, &[item])?[0]))
    }

    fn contains(&self, call: &Any, item: &Any) -> PyResult<bool> {
        self.one(call, item, |server, item| Ok(self.look_up(server, &[item])?[0]))
    }

    fn update<'py>(&self, call: &Any<'py>, items: &Any<'py>) -> PyResult<()> {
        self.many(call, items, Self::insert, drop).map(drop)
    }

    fn add_many<'py>(&self, call: &Any<'py>, items: &Any<'py>) -> PyResult<Any<'py>> {
        let mut answers = Vec::new();
        self.many(call, items, Self::insert, |new| answers.extend(new))?.fill(call.py(), answers)
    }

    fn contains_many<'py>(&self, call: &Any<'py>, items: &Any<'py>) -> PyResult<Any<'py>> {
        let mut answers = Vec::new();
        self.many(call, items, Self::look_up, |found| answers.extend(found))?
            .fill(call.py(), answers)
    }

    fn remove(&self, call: &Any, item: &Any) -> PyResult<bool> {
        self.one(call, item, |server, item| {
            self.unless_missing(
                self.following(server, |server, stored| server.remove(stored, item)),
            )
        })
    }

    fn count(&self, call: &Any, item: &Any) -> PyResult<u64> {
        self.one(call, item, |server, item| {
            self.unless_missing(self.following(server, |server, stored| server.count(stored, item)))
        })
    }

    fn clear(&self, call: &Any) -> PyResult<()> {
        self.server.get().with(call, |server| {
            self.unless_missing(
                self.following(server, |server, stored| server.tell_shards(stored, "CLEAR")),
            )
        })
    }

    fn compact(&self, call: &Any) -> PyResult<()> {
        self.server.get().with(call, |server| {
            self.unless_missing(self.following(server, |server, stored| server.compact(stored)))
        })
    }

    fn delete(&self, call: &Any) -> PyResult<()> {
        self.remember(None);
        self.server.get().with(call, |server| server.delete(&self.name))
    }

    fn merge(&self, call: &Any, other: &Self) -> PyResult<()> {
        self.server.get().with(call, |server| server.combine("MERGE", &[&self.name, &other.name]))
    }

    fn intersect(&self, call: &Any, other: &Self) -> PyResult<()> {
        let names = [&self.name[..], &self.name, &other.name];
        self.server.get().with(call, |server| server.combine("INTER", &names))
    }

    fn overlap(&self, call: &Any, other: &Self) -> PyResult<BTreeMap<String, u64>> {
        self.server.get().with(call, |server| server.combine("OVERLAP", &[&self.name, &other.name]))
    }

    fn len(&self, call: &Any) -> PyResult<u64> {
        let stats = self.server.get().with(call, |server| {
            self.unless_missing(self.following(server, |server, stored| server.stats(stored)))
        })?;
        Ok(Stats::combined(&stats).items)
    }

    fn stats<'py>(&self, call: &Any<'py>) -> PyResult<Bound<'py, PyDict>> {
        let ask =
            |server: &mut Connected| self.following(server, |server, stored| server.stats(stored));
        stats_dict(call.py(), &self.server.get().with(call, ask)?)
    }

    fn pull(&self, call: &Any) -> PyResult<PyFilter> {
        let download = |server: &mut Connected, stored: &Stored| {
            let shard =
                |key: &Key| Ok(server.download(key, stored.commands, |_, _| Ok(()))?.filter);
            stored.keys.iter().map(shard).collect::<Result<_>>()
        };
        Ok(Shards(self.server.get().with(call, |server| self.following(server, download))?).into())
    }

    fn push(
        &self,
        call: &Any,
        filter: &PyFilter,
        replace: bool,
        ttl: Option<Any>,
        patience: f64,
    ) -> PyResult<()> {
        let ttl = lifetime(ttl)?.map(Duration::from_secs);
        let patience = Duration::try_from_secs_f64(patience).unwrap_or(Duration::MAX);
        // Holding its lock instead would stop an event loop that adds to it, and so this upload too.
        let Shards(shards) = filter.shards.read_detached(call.py(), Shards::try_clone)?;
        let terms = Terms { may_replace: replace, vouches: false, as_ours: false };
        let outcome = self.server.get().with(call, |server| {
            let name = shown(&self.name);
            let exists = !matches!(server.find(&self.name)?, Found::Nothing);
            ensure!(replace || !exists, "{name} exists");
            server.upload(&self.name, terms, patience, |upload| {
                for shard in &shards {
                    upload
                        .send(shard, shards.len(), |_| Ok(()))
                        .with_context(|| format!("cannot store {name}"))?;
                }
                Ok(ttl.map(|ttl| Instant::now() + ttl))
            })
        });
        self.remember(None);
        self.takes_integers.store(false, Relaxed);
        outcome
    }
}
