//! `ironbloom.Filter`.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::forms::{Entry, Form};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyDict, PyType};

use super::errors::{of_data, of_file, of_items, unreadable};
use super::items::{Batch, Shape, Spelling, check_form, in_batches, integer_in_guava, lent};
use super::memory::{File, ListRoom, ensure_room_for_chunks};
use super::shared::{Lock, Shared};
use crate::protocol::Stats;
use crate::raw::{JavaLibrary, Kind, Reader, Spec, Unlimited, seed_from};
use crate::{Error, Filter, ListBuilder, Removal, Result, Sharded};

/// Few enough items to stay in the first-level cache, and to keep no other thread waiting.
const BATCH: usize = 512;

/// A filter in this process's memory. Threads may share it.
///
/// `item in f` is True for every item that was added, and has not expired or been removed. For any
/// other, it is wrongly True no more often than the error rate, even as the filter grows. An item is
/// a str, bytes or an int. The int 42 is the same item as "42".
///
/// Create one with bloom, counting, cuckoo, window, from_items or open.
#[pyclass(name = "Filter", module = "ironbloom", frozen, weakref)]
pub struct PyFilter {
    pub shards: Shared<Sharded>,
    /// That of the first shard, which needs no lock.
    pub spec: Spec,
}

impl From<Sharded> for PyFilter {
    fn from(shards: Sharded) -> Self {
        Self { spec: *shards.shards()[0].spec(), shards: Shared::new(shards) }
    }
}

pub type Any<'py> = Bound<'py, PyAny>;

/// Seconds or a `timedelta`. A time that is out of range becomes none at all, which callers refuse.
pub fn duration(time: &Any) -> PyResult<Duration> {
    let seconds = match time.getattr_opt("total_seconds")? {
        Some(total) => total.call0()?.extract()?,
        None => time.extract()?,
    };
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

pub fn stats_dict<'py>(py: Python<'py>, shards: &[Stats]) -> PyResult<Bound<'py, PyDict>> {
    let (stats, dict) = (Stats::combined(shards), PyDict::new(py));
    dict.set_item("kind", stats.kind)?;
    dict.set_item("form", stats.form.name())?;
    dict.set_item("items", stats.items)?;
    dict.set_item("capacity", stats.reserved_capacity)?;
    dict.set_item("bytes", stats.bytes)?;
    dict.set_item("target_error", stats.target_error)?;
    dict.set_item("current_error", stats.current_error)?;
    dict.set_item("window", stats.window)?;
    dict.set_item("shards", shards.len())?;
    dict.set_item("trust_expires_in", stats.trust_expires_in)?;
    Ok(dict)
}

/// A seed or a key's name, which no form spells.
pub fn plain_bytes(value: &Any) -> PyResult<Vec<u8>> {
    let mut spelling = Spelling::default();
    let item = spelling.of(value)?;
    check_form(item.needs_keys, Form::Lines).map(|()| item.bytes.into())
}

/// A negative number is out of range, as 0 is.
fn natural(number: i64) -> u64 {
    number.try_into().unwrap_or(0)
}

fn form_named(name: &str) -> PyResult<Form> {
    name.parse().map_err(PyValueError::new_err)
}

/// Gives `take` each entry that the elements of a list stand for.
fn read_entries(
    list: &Any,
    form: Form,
    room: &mut ListRoom,
    mut take: impl FnMut(Entry) -> io::Result<()> + Send,
) -> PyResult<()> {
    let read = |batch: Batch| {
        check_form(batch.needs_keys, form)?;
        room.add(batch.items.len())?;
        batch.items.iter().try_for_each(|text| {
            let mut taken = Ok(());
            let read = form.entries(text, |entry| {
                if taken.is_ok() {
                    taken = take(entry);
                }
            });
            read.map_err(|cause| unreadable(text, cause))?;
            taken.map_err(of_data)
        })
    };
    in_batches(list, BATCH, read).map(drop)
}

impl PyFilter {
    fn empty(mut spec: Spec, form: &str, seed: Option<Any>) -> PyResult<Self> {
        spec.form = form_named(form)?;
        if let Some(seed) = seed {
            spec.seed = seed_from(&plain_bytes(&seed)?);
        }
        Ok(Sharded::new(vec![Filter::new(spec, &Unlimited)?]).into())
    }

    #[inline(always)]
    fn check(&self, has_integers: bool, needs_keys: Option<&'static str>) -> PyResult<()> {
        check_form(needs_keys, self.spec.form)?;
        let is_guavas = matches!(self.spec.kind, Kind::Java { library: JavaLibrary::Guava, .. });
        if has_integers && is_guavas { Err(integer_in_guava()) } else { Ok(()) }
    }

    #[inline(always)]
    fn with_item<R>(&self, item: &Any, work: impl FnOnce(&[u8]) -> Result<R>) -> PyResult<R> {
        let mut spelling;
        let bytes = if let Some(bytes) = lent(item) {
            bytes
        } else {
            spelling = Spelling::default();
            let item = spelling.of(item)?;
            self.check(item.is_integer, item.needs_keys)?;
            item.bytes
        };
        work(bytes).map_err(|error| of_items(error, &[bytes]))
    }

    fn in_batches(
        &self,
        items: &Any,
        mut work: impl FnMut(Batch) -> Result<()> + Send,
    ) -> PyResult<Shape> {
        in_batches(items, BATCH, |batch: Batch| {
            self.check(batch.has_integers, batch.needs_keys)?;
            let items = batch.items;
            work(batch).map_err(|error| of_items(error, items))
        })
    }

    /// Gives each batch to `work`, and returns all the answers.
    fn answer<'py>(
        &self,
        items: &Any<'py>,
        work: impl Fn(&Lock<Sharded>, &Batch) -> Result<Vec<bool>> + Sync,
    ) -> PyResult<Any<'py>> {
        let (lease, mut answers) = (self.shards.lease(items.py()), Vec::new());
        let lock = lease.lock();
        let shape = self.in_batches(items, |batch| {
            let lack = Error::OutOfMemory(2 * answers.len() as u64);
            answers.try_reserve(batch.items.len()).or(Err(lack))?;
            work(&lock, &batch).map(|more| answers.extend(more))
        })?;
        shape.fill(items.py(), answers)
    }

    fn paired<T: Send>(
        &self,
        other: &Bound<Self>,
        work: fn(&Filter, &Filter) -> Result<T>,
    ) -> PyResult<Vec<T>> {
        let each =
            |own: &mut Sharded, other: Option<&Sharded>| own.paired(other.unwrap_or(own), work);
        Ok(self.shards.write_beside(other.py(), &other.get().shards, each)??)
    }

    fn for_each_shard(&self, py: Python, work: fn(&mut Filter) -> Result<bool>) -> PyResult<()> {
        Ok(self.shards.write_beside(py, &self.shards, |all, _| {
            all.shards_mut().iter_mut().try_for_each(|shard| work(shard).map(drop))
        })??)
    }
}

fn intersection(first: &Filter, second: &Filter) -> Result<Filter> {
    Filter::intersection(first, &[second], &Unlimited)
}

#[pymethods]
impl PyFilter {
    /// A Bloom filter with room for `capacity` items and a false-positive rate of at most `error`.
    ///
    /// It grows if you add more. `form` says which spellings are the same item; see from_items.
    /// Give a secret `seed` if an attacker can choose the items.
    #[staticmethod]
    #[pyo3(signature = (capacity, error = 0.01, *, form = "lines", seed = None))]
    fn bloom(capacity: i64, error: f64, form: &str, seed: Option<Any>) -> PyResult<Self> {
        Self::empty(*Filter::bloom(natural(capacity), error)?.spec(), form, seed)
    }

    /// Like bloom, but a counting filter, which can also remove and count items.
    #[staticmethod]
    #[pyo3(signature = (capacity, error = 0.01, *, form = "lines", seed = None))]
    fn counting(capacity: i64, error: f64, form: &str, seed: Option<Any>) -> PyResult<Self> {
        Self::empty(*Filter::counting(natural(capacity), error)?.spec(), form, seed)
    }

    /// Like counting, but a cuckoo filter, which takes about a quarter of the memory.
    #[staticmethod]
    #[pyo3(signature = (capacity, error = 0.01, *, form = "lines", seed = None))]
    fn cuckoo(capacity: i64, error: f64, form: &str, seed: Option<Any>) -> PyResult<Self> {
        Self::empty(*Filter::cuckoo(natural(capacity), error)?.spec(), form, seed)
    }

    /// A Bloom filter that forgets: an item whose add returned True stays for 1 to 1.25 windows.
    ///
    /// `window` is seconds or a timedelta, and `capacity` is the number of items added in that time.
    /// With `refresh`, adding an item again restarts its time.
    #[staticmethod]
    #[pyo3(signature = (capacity, error, window, *, refresh = false, form = "lines", seed = None))]
    fn window(
        capacity: i64,
        error: f64,
        window: Any,
        refresh: bool,
        form: &str,
        seed: Option<Any>,
    ) -> PyResult<Self> {
        let mut spec = *Filter::window(natural(capacity), error, duration(&window)?)?.spec();
        if let Kind::Window { seconds, .. } = spec.kind {
            spec.kind = Kind::Window { seconds, refresh };
        }
        Self::empty(spec, form, seed)
    }

    /// Builds a list filter, the smallest kind, from items known in advance. You can add more later.
    ///
    /// A `form` of "keys", "domains", "ips" or "hex" makes equal spellings one item. "domains"
    /// also takes `*.name`, and "ips" a range of addresses. An item that the form cannot read is
    /// a ValueError. The items in `exceptions` are absent even if a wildcard or a range covers them.
    /// `shards` is the number of keys that RedisFilter.push spreads the filter over.
    #[staticmethod]
    #[pyo3(signature = (items, error = 1e-6, *, form = "lines", exceptions = None, shards = 1))]
    fn from_items(
        items: &Any,
        error: f64,
        form: &str,
        exceptions: Option<Any>,
        shards: i64,
    ) -> PyResult<Self> {
        let (form, room) = (form_named(form)?, &mut ListRoom::new(error, natural(shards))?);
        let mut list =
            ListBuilder::sharded(form, error, natural(shards) as usize).map_err(of_data)?;
        if let Some(exceptions) = exceptions {
            read_entries(&exceptions, form, room, |entry| list.except_entry(entry))?;
        }
        read_entries(items, form, room, |entry| list.add_entry(entry))?;
        Ok(Sharded::new(items.py().detach(|| list.build_shards()).map_err(of_data)?).into())
    }

    /// Reads a file that save or the ironbloom command wrote. A damaged file is a ValueError.
    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        Ok(py.detach(|| Sharded::read_file(&path)).map_err(|error| of_file(error, &path))?.into())
    }

    /// Writes the filter to a file, atomically. The ironbloom command opens it as file:PATH.
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let saved = self.shards.read_detached(py, |shards| {
            ensure_room_for_chunks(shards).and_then(|()| shards.write_file(&path))
        })?;
        saved.map_err(|error| of_file(error, &path))
    }

    /// Reads a filter from the result of to_bytes, or from the contents of a saved file.
    #[classmethod]
    #[pyo3(signature = (data, /))]
    fn from_bytes(class: &Bound<PyType>, data: &Any) -> PyResult<Self> {
        // Python's own copy of a bytearray fails with an exception.
        let data = if data.is_instance_of::<PyByteArray>() {
            &class.py().get_type::<PyBytes>().call1((data,))?
        } else {
            data
        };
        let data = data.cast::<PyBytes>()?.as_bytes();
        let shards = class.py().detach(|| Reader::whole(data)?.collect::<io::Result<_>>());
        Ok(Sharded::new(shards.map_err(of_data)?).into())
    }

    /// Returns the bytes that save would write.
    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        self.shards.read_detached(py, File::of)??.to_python(py)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Any<'py>, (Bound<'py, PyBytes>,))> {
        Ok((py.get_type::<Self>().getattr("from_bytes")?, (self.to_bytes(py)?,)))
    }

    /// Returns an independent copy.
    fn copy(&self, py: Python<'_>) -> PyResult<Self> {
        Ok(self.shards.read_detached(py, Sharded::try_clone)??.into())
    }

    /// Adds an item, and says whether it was new. A counting or cuckoo filter keeps every copy.
    #[pyo3(signature = (item, /))]
    fn add(&self, py: Python<'_>, item: &Any) -> PyResult<bool> {
        self.with_item(item, |item| self.shards.write(py, |shards| shards.insert(item)))
    }

    fn __contains__(&self, py: Python<'_>, item: &Any) -> PyResult<bool> {
        self.with_item(item, |item| self.shards.read(py, |shards| shards.try_contains(item)))
    }

    /// Adds the items of an iterable, a NumPy array, or Arrow data. An array's nulls are skipped.
    #[pyo3(signature = (items, /))]
    fn update(&self, items: &Any) -> PyResult<()> {
        let lease = self.shards.lease(items.py());
        let lock = lease.lock();
        let add = |shard: &mut Filter, own: &[&[u8]]| shard.insert_each(own);
        self.in_batches(items, |batch| lock.write(batch.gil)?.by_shard(batch.items, add).map(drop))
            .map(drop)
    }

    /// Adds the items, and says for each whether it was new. The result is shaped as by contains_many.
    #[pyo3(signature = (items, /))]
    fn add_many<'py>(&self, items: &Any<'py>) -> PyResult<Any<'py>> {
        self.answer(items, |lock, batch| lock.write(batch.gil)?.insert_each(batch.items))
    }

    /// Says for each item whether it may be present.
    ///
    /// For an array, it returns an array of the same library, with nulls kept. Otherwise a list.
    #[pyo3(signature = (items, /))]
    fn contains_many<'py>(&self, items: &Any<'py>) -> PyResult<Any<'py>> {
        self.answer(items, |lock, batch| lock.read(batch.gil)?.try_contains_each(batch.items))
    }

    /// Removes one copy from a counting or cuckoo filter, and says whether it did.
    ///
    /// Remove only what you have added: removing a false positive can make another item absent.
    #[pyo3(signature = (item, /))]
    fn remove(&self, py: Python<'_>, item: &Any) -> PyResult<bool> {
        let remove = |item: &[u8]| self.shards.write(py, |all| all.shard_mut(item).delete(item));
        Ok(self.with_item(item, remove)? == Removal::Removed)
    }

    /// Returns how often the item was added and not removed, in a counting or cuckoo filter.
    ///
    /// It may be too high, but is never too low.
    #[pyo3(signature = (item, /))]
    fn count(&self, py: Python<'_>, item: &Any) -> PyResult<u64> {
        self.with_item(item, |item| self.shards.read(py, |all| all.shard(item).count(item)))
    }

    /// Empties the filter and shrinks it to its first size.
    fn clear(&self, py: Python<'_>) -> PyResult<()> {
        self.for_each_shard(py, Filter::clear)
    }

    /// Frees the memory that a cuckoo filter no longer needs after removals.
    fn compact(&self, py: Python<'_>) -> PyResult<()> {
        self.for_each_shard(py, Filter::compact)
    }

    /// Adds every item of `other`, as |= does.
    ///
    /// Both must be plain Bloom filters of the same capacity, error rate, form and seed. A union
    /// that would exceed the error rate is a ValueError, so give each the capacity for all items.
    #[pyo3(signature = (other, /))]
    fn merge(&self, other: &Bound<Self>) -> PyResult<()> {
        let merge =
            |own: &mut Sharded, other: Option<&Sharded>| other.map_or(Ok(()), |it| own.merge(it));
        Ok(self.shards.write_beside(other.py(), &other.get().shards, merge)??)
    }

    fn __or__(&self, other: &Bound<Self>) -> PyResult<Self> {
        let union = |own: &Filter, other: &Filter| Filter::union(own, &[other], &Unlimited);
        Ok(Sharded::new(self.paired(other, union)?).into())
    }

    fn __ior__(&self, other: &Bound<Self>) -> PyResult<()> {
        self.merge(other)
    }

    /// Keeps only the items that `other` holds too, as &= does.
    ///
    /// The rules of merge apply. It may raise ValueError if either has grown past its capacity.
    #[pyo3(signature = (other, /))]
    fn intersect(&self, other: &Bound<Self>) -> PyResult<()> {
        self.shards.write_beside(other.py(), &other.get().shards, |own, other| {
            *own = Sharded::new(own.paired(other.unwrap_or(own), intersection)?);
            Ok(())
        })?
    }

    fn __and__(&self, other: &Bound<Self>) -> PyResult<Self> {
        Ok(Sharded::new(self.paired(other, intersection)?).into())
    }

    fn __iand__(&self, other: &Bound<Self>) -> PyResult<()> {
        self.intersect(other)
    }

    /// Estimates how many items are in either filter ("union") and in both ("intersection").
    ///
    /// The intersection may be off by "error" items. The rules of merge apply.
    #[pyo3(signature = (other, /))]
    fn overlap(&self, other: &Bound<Self>) -> PyResult<BTreeMap<&'static str, u64>> {
        let shards = self.paired(other, Filter::overlap)?;
        Ok(BTreeMap::from([
            ("union", shards.iter().map(|shard| shard.union).sum()),
            ("intersection", shards.iter().map(|shard| shard.intersection).sum()),
            ("error", shards.iter().map(|shard| shard.error).sum()),
        ]))
    }

    /// Returns the filter's kind, size and error rates.
    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let stats = |all: &Sharded| all.shards().iter().map(Stats::of).collect::<Result<Vec<_>>>();
        stats_dict(py, &self.shards.read(py, stats)?)
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(self.shards.read(py, |all| Ok(all.shards().iter().map(Filter::len).sum::<u64>()))?
            as usize)
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let (kind, error, items) = (self.spec.kind.name(), self.spec.error, self.__len__(py)?);
        Ok(format!("<ironbloom.Filter {kind}, error={error:?}, items={items}>"))
    }
}
