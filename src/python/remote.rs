//! What `RedisFilter` and its asyncio twin both do. Each method gives a [`Call`] to be run.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use redis::ToRedisArgs;

use super::call::{Call, Server};
use super::filter::{Any, PyFilter, duration, plain_bytes, stats_dict};
use super::items::{Batch, Shape, Spelling, check_form, in_batches, integer_in_guava};
use crate::forms::Form;
use crate::protocol::{Key, Missing, Question, Refused, Remote, Stats, Stored, Terms, Verb, shown};
use crate::raw::{Family, Kind, Spec, Unlimited};
use crate::{Filter, Sharded};

/// The items of one round trip, which the protocol cuts into commands.
const BATCH: usize = 50_000;

/// A filter's name on a server, and what was last found there.
#[pyclass(frozen, module = "ironbloom._native")]
pub struct Handle(Arc<Named>);

struct Named {
    server: Py<Server>,
    name: Key,
    timeout: f64,
    missing_ok: bool,
    ttl: Option<u64>,
    /// If its parameters were given: those, and the options other than `FORM` that create it.
    creation: Option<(Spec, Vec<Vec<u8>>)>,
    stored: Mutex<Option<Stored>>,
}

/// The kind of container that a batch's answers go in.
#[pyclass(module = "ironbloom._native")]
pub struct Container(Shape);

#[pymethods]
impl Container {
    /// Returns the list or array of the answers, which are given as one byte each.
    fn fill<'py>(&mut self, py: Python<'py>, answers: &[u8]) -> PyResult<Any<'py>> {
        let shape = std::mem::replace(&mut self.0, Shape::List);
        shape.fill(py, answers.iter().map(|&answer| answer == 1).collect())
    }
}

/// A time to live, in whole seconds.
fn lifetime(ttl: Option<Any>) -> PyResult<Option<u64>> {
    let Some(ttl) = ttl else { return Ok(None) };
    let seconds = duration(&ttl)?.as_secs_f64().ceil();
    if !(1.0..=f64::from(u32::MAX)).contains(&seconds) {
        return Err(PyValueError::new_err("a ttl is from 1 second to 136 years"));
    }
    Ok(Some(seconds as u64))
}

fn creation(spec: Spec, seed: Option<Vec<u8>>, ttl: Option<u64>) -> (Spec, Vec<Vec<u8>>) {
    let Spec { kind, error, capacity, .. } = spec;
    let kind = match kind {
        Kind::Cuckoo(_) => "CUCKOO".to_redis_args(),
        Kind::Counting => "COUNTING".to_redis_args(),
        Kind::Window { seconds, refresh } => {
            ("WINDOW", seconds, refresh.then_some("REFRESH")).to_redis_args()
        }
        _ => Vec::new(),
    };
    let (seed, ttl) = (seed.map(|seed| ("SEED", seed)), ttl.map(|ttl| ("EX", ttl, "RENEW")));
    (spec, ("CAPACITY", capacity, "ERROR", error, kind, seed, ttl).to_redis_args())
}

impl Named {
    fn stored(&self) -> MutexGuard<'_, Option<Stored>> {
        self.stored.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn unless_missing<T: Default>(&self, outcome: Result<T>) -> Result<T> {
        let is_empty = self.missing_ok && outcome.as_ref().is_err_and(|it| it.is::<Missing>());
        if is_empty { Ok(T::default()) } else { outcome }
    }

    /// Whether it has no key, and so counts as empty.
    async fn is_vacant(&self, remote: &mut Remote) -> Result<bool> {
        Ok(self.missing_ok && remote.find(&self.name).await?.is_none())
    }

    /// The empty filter that it stands for until an add creates it.
    async fn stand_in(&self, remote: &mut Remote) -> Result<Option<Filter>> {
        let Some((spec, _)) = self.creation else { return Ok(None) };
        Ok(self.is_vacant(remote).await?.then(|| Filter::new(spec, &Unlimited)).transpose()?)
    }

    async fn items(&self, remote: &mut Remote) -> Result<u64> {
        let stats = remote.open(&self.name).await;
        self.unless_missing(stats.map(|(_, stats)| Stats::combined(&stats).items))
    }

    /// The items of both, if one of them is vacant.
    async fn items_apart(&self, other: &Self, remote: &mut Remote) -> Result<Option<u64>> {
        if !(self.is_vacant(remote).await? || other.is_vacant(remote).await?) {
            return Ok(None);
        }
        Ok(Some(self.items(remote).await? + other.items(remote).await?))
    }

    async fn reserve(&self, remote: &mut Remote) -> Result<()> {
        let Self { name, creation: Some((spec, options)), .. } = self else { return Ok(()) };
        let mut put = remote.module.native(Family::Bloom)?.of("PUT", name);
        put.arg(("FORM", spec.form.name(), options, "ITEMS"));
        remote.ask(put, name).await.with_context(|| shown(name))
    }
}

impl Handle {
    fn call<T: for<'py> IntoPyObject<'py>, F: Future<Output = Result<T>> + Send>(
        &self,
        work: impl FnOnce(Remote, Arc<Named>) -> F + Send + 'static,
    ) -> Call {
        let named = self.0.clone();
        self.0.server.get().call(&self.0.name, named.timeout, |mut remote| async {
            remote.meet().await?;
            work(remote, named).await
        })
    }

    fn ask<T: for<'py> IntoPyObject<'py> + 'static>(
        &self,
        verb: &str,
        batch: Batch,
        result: fn(Vec<u64>) -> T,
    ) -> PyResult<Call> {
        let verb = match verb {
            "add" => Verb::Put,
            "count" => Verb::Copies,
            "remove" => Verb::Remove,
            _ => Verb::Has,
        };
        let Batch { has_integers, needs_keys, .. } = batch;
        let lengths: Vec<_> = batch.items.iter().map(|item| item.len()).collect();
        let bytes = batch.items.concat();
        check_form(needs_keys, self.0.creation.as_ref().map_or(Form::Keys, |(spec, _)| spec.form))?;
        Ok(self.call(move |mut remote, named| async move {
            let Named { name, missing_ok, creation, .. } = &*named;
            let creation = creation.as_ref().filter(|_| *missing_ok);
            let question = Question {
                verb,
                form: needs_keys.map(|_| Form::Keys).or(creation.map(|(spec, _)| spec.form)),
                has_integers,
                creation: creation.map_or(&[], |(_, options)| options),
                missing_ok: *missing_ok,
            };
            let known = named.stored().clone();
            let mut stored =
                if let Some(known) = known { known } else { remote.presume(name).await? };
            let mut rest = &bytes[..];
            let items: Vec<_> = lengths.iter().filter_map(|&n| rest.split_off(..n)).collect();
            let answers = remote.answer(&mut stored, question, &items).await.all();
            *named.stored() = answers.is_ok().then_some(stored);
            answers.map(result).map_err(|error| {
                match (error.downcast_ref().map(Refused::code), needs_keys) {
                    (Some("BADTYPE"), _) => integer_in_guava().into(),
                    (Some("MISMATCH"), Some(advice)) => PyTypeError::new_err(advice).into(),
                    _ => error,
                }
            })
        }))
    }
}

#[pymethods]
impl Handle {
    /// `like` is an empty filter with the parameters to create it with.
    #[new]
    #[pyo3(signature = (server, name, missing_ok, timeout, like = None, seed = None, ttl = None, /))]
    fn new(
        server: Py<Server>,
        name: &Any,
        missing_ok: bool,
        timeout: f64,
        like: Option<&PyFilter>,
        seed: Option<Any>,
        ttl: Option<Any>,
    ) -> PyResult<Self> {
        let (name, ttl) = (plain_bytes(name)?, lifetime(ttl)?);
        if name.is_empty() || timeout.is_nan() || timeout <= 0.0 {
            return Err(PyValueError::new_err("a filter needs a name, and a timeout over 0"));
        }
        let seed = seed.as_ref().map(plain_bytes).transpose()?;
        Ok(Self(Arc::new(Named {
            server,
            name,
            timeout,
            missing_ok: missing_ok || ttl.is_some(),
            ttl,
            creation: like.map(|like| creation(like.spec, seed, ttl)),
            stored: None.into(),
        })))
    }

    /// Creates the filter, or checks the one that exists.
    fn reserve(&self) -> Call {
        self.call(|mut remote, named| async move { named.reserve(&mut remote).await })
    }

    fn one(&self, verb: &str, item: &Any) -> PyResult<Call> {
        let mut spelling = Spelling::default();
        let item = spelling.of(item)?;
        let (has_integers, needs_keys) = (item.is_integer, item.needs_keys);
        let batch = Batch { items: &[item.bytes], has_integers, needs_keys, gil: None };
        self.ask(verb, batch, |answers| answers[0])
    }

    /// Cuts the items into batches, and passes `take` a call for each. Its result has a byte an item.
    fn many(&self, verb: &str, items: &Any, take: Py<PyAny>) -> PyResult<Container> {
        let bytes = |answers: Vec<u64>| Vec::from_iter(answers.into_iter().map(|it| it as u8));
        let each = |batch: Batch| {
            let call = self.ask(verb, batch, bytes)?;
            Python::attach(|py| take.call1(py, (call,)).map(drop))
        };
        in_batches(items, BATCH, each).map(Container)
    }

    /// Sends each shard a command that takes only its key.
    fn tell(&self, verb: String) -> Call {
        self.call(|mut remote, named| async move {
            named.unless_missing(remote.tell_shards(&named.name, &verb).await)
        })
    }

    fn delete(&self) -> Call {
        self.call(|mut remote, named| async move { remote.delete(&named.name).await })
    }

    fn merge(&self, other: &Self) -> Call {
        let other = other.0.clone();
        self.call(|mut remote, named| async move {
            if other.is_vacant(&mut remote).await? {
                return named.items(&mut remote).await.map(drop);
            } else if named.missing_ok {
                // As an add does, it creates the filter and renews its TTL.
                remote.open(&other.name).await?;
                named.reserve(&mut remote).await?;
            }
            remote.combine("MERGE", &[&named.name, &other.name]).await
        })
    }

    fn intersect(&self, other: &Self) -> Call {
        let other = other.0.clone();
        self.call(|mut remote, named| async move {
            if named.items_apart(&other, &mut remote).await?.is_some() {
                return named.unless_missing(remote.tell_shards(&named.name, "CLEAR").await);
            }
            // `INTER` replaces its first key, and does not read it.
            remote.combine("INTER", &[&named.name, &named.name, &other.name]).await
        })
    }

    fn overlap(&self, other: &Self) -> Call {
        let other = other.0.clone();
        self.call(|mut remote, named| async move {
            let Some(union) = named.items_apart(&other, &mut remote).await? else {
                return remote.combine("OVERLAP", &[&named.name, &other.name]).await;
            };
            let fields = [("union", union), ("intersection", 0), ("error", 0)];
            Ok(BTreeMap::from(fields.map(|(name, items)| (name.to_owned(), items))))
        })
    }

    fn len(&self) -> Call {
        self.call(|mut remote, named| async move { named.items(&mut remote).await })
    }

    fn stats(&self) -> Call {
        self.call(|mut remote, named| async move {
            let stats = match named.stand_in(&mut remote).await? {
                Some(empty) => vec![Stats::of(&empty)?],
                None => remote.open(&named.name).await?.1,
            };
            Ok(Python::attach(|py| stats_dict(py, &stats).map(Bound::unbind))?)
        })
    }

    fn pull(&self) -> Call {
        self.call(|mut remote, named| async move {
            if let Some(empty) = named.stand_in(&mut remote).await? {
                return Ok(PyFilter::from(Sharded::new(vec![empty])));
            }
            'anew: loop {
                let ((stored, _), mut shards) = (remote.open(&named.name).await?, Vec::new());
                for key in &stored.keys {
                    match remote.download(key, stored.commands, |_, _| Ok(())).await {
                        Ok(copy) => shards.push(copy.filter),
                        Err(error)
                            if error.is::<Refused>() && remote.is_replaced(&stored).await? =>
                        {
                            continue 'anew;
                        }
                        Err(error) => return Err(error),
                    }
                }
                return Ok(PyFilter::from(Sharded::new(shards)));
            }
        })
    }

    fn push(&self, filter: &Bound<PyFilter>, replace: bool, ttl: Option<Any>) -> PyResult<Call> {
        let ttl = lifetime(ttl)?.or(self.0.ttl).map(Duration::from_secs);
        // Holding its lock instead would stop an event loop that adds to it, and so this upload too.
        let copy = filter.get().shards.read_detached(filter.py(), Sharded::try_clone)??;
        let terms = Terms { may_replace: replace, as_ours: false };
        Ok(self.call(move |mut remote, named| async move {
            remote.sentinel_interval = Duration::ZERO;
            let mut upload = remote.upload(&named.name, terms).await?;
            loop {
                let sent = async {
                    for shard in copy.shards() {
                        upload.send(shard, copy.shards().len(), |_| Ok(())).await?;
                    }
                    Ok(ttl.map(|ttl| Instant::now() + ttl))
                };
                let sent = sent.await;
                if upload.finish(sent).await? {
                    return Ok(());
                }
            }
        }))
    }
}
