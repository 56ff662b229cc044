//! Building a list from more entries than fit in memory.
//!
//! Entries are hashed as they come, and wait in [`bins`] by the top bits of their hashes. A range
//! of bins is a segment of the filter, so [`levels`] can solve one after another, holding only
//! those that its threads are working on. The result depends on nothing but the set of entries.

mod bins;
mod levels;

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Seek, Write};
use std::num::NonZeroUsize;
use std::ops::Range;
use std::{fmt, thread};

use tempfile::SpooledTempFile;

use super::Sharded;
use crate::filter::kinds::list::{Draft, entry_hash};
use crate::filter::parts::hash::Hash;
use crate::filter::spec::{Kind, Spec};
use crate::filter::{Error, Filter};
use crate::forms::{Entry, Form, Scope, Scopes};
use bins::{Bins, Spill, of_temporary_file};
use levels::{Solver, in_order, threads_for};

const MOST_SHARDS: usize = 4096;
/// Exceptions up to this size need no file.
const EXCEPTION_BYTES: usize = 8 << 20;
/// With more entries than this, a list filter is smaller than a Bloom filter at any rate.
const SHORT: u64 = 4096;

/// Builds a *list filter*: the smallest filter for items that are known beforehand.
///
/// It takes 6.9 bits an item at an error rate of 1%, where [`Filter::bloom`] takes 10.9. It can still
/// [`insert`](Filter::insert) afterwards, and keeps its rate. The same entries give the same bytes,
/// whatever their order, their repeats and the number of threads.
///
/// ```
/// use ironbloom::{ListBuilder, forms::Form};
///
/// let mut list = ListBuilder::new(Form::Domains, 1e-6)?;
/// list.add("*.ads.example")?;
/// list.except("ok.ads.example")?;
/// let blocked = list.build()?;
/// assert!(blocked.try_contains("https://CDN.Ads.example/x")?);
/// assert!(!blocked.try_contains("ok.ads.example")?);
/// assert!(blocked.try_contains("no host").is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Up to a billion entries, it needs the filter's own memory and under 200 MB more. Beyond a few million entries, it keeps
/// 8 or 16 bytes for each in a temporary file. An error of the kind [`ErrorKind::InvalidInput`]
/// holds an [`Error`], and the builder can go on after it. Any other comes from that file.
pub struct ListBuilder {
    spec: Spec,
    threads: usize,
    shards: Vec<Shard>,
    spill: Spill,
    /// The entries that belong in every shard, if there are several.
    wide: BTreeSet<(Hash, Scope)>,
    /// Each is whether it is reinstated, its scope, its length and its key. Whether it is needed shows only once the list is built.
    exceptions: BufWriter<SpooledTempFile>,
    has_exceptions: bool,
}

struct Shard {
    bins: Bins,
    scopes: Scopes,
}

fn refused(error: Error) -> io::Error {
    let out_of_memory = matches!(error, Error::OutOfMemory(_));
    io::Error::new(
        if out_of_memory { ErrorKind::OutOfMemory } else { ErrorKind::InvalidInput },
        error,
    )
}

impl Filter {
    /// The list of these items, as a [`ListBuilder`] builds it.
    ///
    /// ```
    /// use ironbloom::{Filter, forms::Form};
    ///
    /// let private = Filter::list(["10.0.0.0/8", "fd00::/8"], Form::Ips, 1e-6)?;
    /// assert_eq!(private.try_contains_each(["10.1.2.3", "192.0.2.1"])?, [true, false]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn list<T: AsRef<[u8]>>(
        items: impl IntoIterator<Item = T>,
        form: Form,
        error: f64,
    ) -> io::Result<Self> {
        let mut list = ListBuilder::new(form, error)?;
        for (index, item) in items.into_iter().enumerate() {
            list.each_entry(item.as_ref(), index, ListBuilder::add_entry)?;
        }
        list.build()
    }
}

impl ListBuilder {
    /// For a list in which a lookup is a false positive at most `error` of the time, however many
    /// entries could cover its item. A list with a wildcard or a range takes at least 32 bits an
    /// entry, so that no false positive covers a whole suffix or network.
    pub fn new(form: Form, error: f64) -> io::Result<Self> {
        Self::sharded(form, error, 1)
    }

    /// The same for a list in up to 4,096 [shards](Sharded).
    pub fn sharded(form: Form, error: f64, shards: usize) -> io::Result<Self> {
        let spec =
            Filter::settled(Spec { form, ..Spec::new(Kind::List, error, 1) }).map_err(refused)?;
        if !(1..=MOST_SHARDS).contains(&shards) {
            return Err(refused(Error::Unsuitable("a list has from 1 to 4096 shards")));
        }
        let shard = || Shard { bins: Bins::new(spec.hashing(), shards), scopes: Scopes::default() };
        Ok(Self {
            spec,
            threads: thread::available_parallelism().map_or(1, NonZeroUsize::get),
            shards: std::iter::repeat_with(shard).take(shards).collect(),
            spill: Spill::new(),
            wide: BTreeSet::new(),
            exceptions: BufWriter::new(SpooledTempFile::new(EXCEPTION_BYTES)),
            has_exceptions: false,
        })
    }

    /// Builds on at most this many threads, rather than on every core.
    #[must_use]
    pub fn threads(self, threads: NonZeroUsize) -> Self {
        Self { threads: threads.get(), ..self }
    }

    /// Adds an item or, if the form has them, `*.name` for a name and all below it, or a range of addresses.
    #[inline]
    pub fn add(&mut self, text: impl AsRef<[u8]>) -> io::Result<()> {
        self.each_entry(text.as_ref(), 0, Self::add_entry)
    }

    /// Makes what the text stands for absent, whatever entry covers it. No false positive of the
    /// list can hit it either. Only a later [`insert`](Filter::insert) can make it present, which may be
    /// as a false positive of the inserted items.
    pub fn except(&mut self, text: impl AsRef<[u8]>) -> io::Result<()> {
        self.each_entry(text.as_ref(), 0, Self::except_entry)
    }

    /// As [`add`](Self::add), for an entry that the list's form has spelt.
    #[inline]
    pub fn add_entry(&mut self, entry: Entry) -> io::Result<()> {
        let hash = entry_hash(self.spec.hashing(), entry);
        match Sharded::shard_of_entry(self.spec.form, entry, self.shards.len()) {
            Some(shard) => self.shards[shard].push(hash, entry.scope, &self.spill)?,
            None => _ = self.wide.insert((hash, entry.scope)),
        }
        Ok(())
    }

    /// As [`except`](Self::except), for an entry that the list's form has spelt.
    pub fn except_entry(&mut self, entry: Entry) -> io::Result<()> {
        self.keep_exception(entry, false)
    }

    /// Lets an entry that is also [added](Self::add_entry) win over the exceptions that are wider
    /// than it. The others still win over it.
    pub fn reinstate_entry(&mut self, entry: Entry) -> io::Result<()> {
        self.keep_exception(entry, true)
    }

    fn keep_exception(
        &mut self,
        Entry { scope, key }: Entry,
        is_reinstated: bool,
    ) -> io::Result<()> {
        if self.spec.form == Form::Keys {
            let why = "a list of keys has no exceptions, since Jose would hide José too";
            return Err(refused(Error::Unsuitable(why)));
        }
        self.has_exceptions = true;
        let record = [&[is_reinstated.into(), scope.0][..], &(key.len() as u64).to_le_bytes(), key];
        record
            .iter()
            .try_for_each(|field| self.exceptions.write_all(field))
            .map_err(of_temporary_file)
    }

    #[inline]
    fn each_entry(
        &mut self,
        text: &[u8],
        index: usize,
        take: impl Fn(&mut Self, Entry) -> io::Result<()>,
    ) -> io::Result<()> {
        let (form, mut taken) = (self.spec.form, Ok(()));
        let read = form.entries(text, |entry| {
            if taken.is_ok() {
                taken = take(self, entry);
            }
        });
        read.map_err(|cause| refused(Error::Unreadable { index, cause })).and(taken)
    }

    /// The list. One of exact items that is so short that a Bloom filter is smaller is built as that.
    pub fn build(self) -> io::Result<Filter> {
        if self.shards.len() > 1 {
            return Err(refused(Error::Unsuitable(
                "the list has several shards; use build_shards",
            )));
        }
        Ok(self.build_shards()?.swap_remove(0))
    }

    /// Its shards, in order.
    pub fn build_shards(mut self) -> io::Result<Vec<Filter>> {
        for shard in &mut self.shards {
            self.wide.iter().try_for_each(|&(hash, scope)| shard.push(hash, scope, &self.spill))?;
        }
        let mut drafts = self.solve()?;
        self.replay_exceptions(|shards, exception, is_reinstated| {
            drafts[shards].iter_mut().for_each(|(draft, _)| draft.except(exception, is_reinstated));
        })
        .map_err(of_temporary_file)?;
        let finish = |(index, (draft, entries)): (usize, (Draft, u64))| {
            // The first shard counts the entries that all have.
            let copies = if index == 0 { 0 } else { self.wide.len() as u64 };
            let list = Filter::of_draft(draft, entries.saturating_sub(copies)).map_err(refused)?;
            self.or_smaller_bloom(list, &self.shards[index])
        };
        drafts.into_iter().enumerate().map(finish).collect()
    }

    /// Each shard's levels, and its distinct entries. The threads take a shard each, if there are enough.
    fn solve(&self) -> io::Result<Vec<(Draft, u64)>> {
        let in_a_bin = self.shards.iter().map(|shard| shard.bins.most_in_a_bin()).max();
        let threads = threads_for(in_a_bin.unwrap_or(0), self.threads);
        let (shards, mut drafts) = (self.shards.len(), Vec::new());
        let (across, within) = if shards >= threads { (threads, 1) } else { (1, threads) };
        let solver = Solver { spec: &self.spec, shards, spill: &self.spill, threads: within };
        let solve = |index: usize| {
            let Shard { bins, scopes } = &self.shards[index];
            let mut draft = Draft::new(&self.spec, *scopes);
            solver.solve(&mut draft, bins).map(|entries| (draft, entries))
        };
        in_order(shards, across, solve, |solved| {
            drafts.push(solved);
            Ok(())
        })?;
        Ok(drafts)
    }

    /// Gives `take` the shards that each exception belongs in, the exception, and whether it is reinstated.
    fn replay_exceptions(
        &mut self,
        mut take: impl FnMut(Range<usize>, Entry, bool),
    ) -> io::Result<()> {
        self.exceptions.rewind()?;
        let (mut file, mut key) = (BufReader::new(self.exceptions.get_mut()), Vec::new());
        while !file.fill_buf()?.is_empty() {
            let mut head = [0; 10];
            file.read_exact(&mut head)?;
            let [is_reinstated, scope, length @ ..] = head;
            key.resize(u64::from_le_bytes(length) as usize, 0);
            file.read_exact(&mut key)?;
            let (exception, shards) = (Entry { scope: Scope(scope), key: &key }, self.shards.len());
            let home = Sharded::shard_of_entry(self.spec.form, exception, shards);
            take(home.map_or(0..shards, |home| home..home + 1), exception, is_reinstated == 1);
        }
        Ok(())
    }

    fn or_smaller_bloom(&self, list: Filter, shard: &Shard) -> io::Result<Filter> {
        if list.len() > SHORT || shard.scopes.has_covering() || self.has_exceptions {
            return Ok(list);
        }
        let hashes = shard.bins.sorted(0..shard.bins.count(), &self.spill)?;
        let bloom = Filter::of_hashes(Spec { kind: Kind::Bloom, ..*list.spec() }, &hashes)
            .map_err(refused)?;
        let file_bytes = |filter: &Filter| {
            let mut file = Vec::new();
            filter.write_to(&mut file).map(|()| file.len())
        };
        Ok(if file_bytes(&bloom)? <= file_bytes(&list)? { bloom } else { list })
    }
}

impl Shard {
    #[inline]
    fn push(&mut self, hash: Hash, scope: Scope, spill: &Spill) -> io::Result<()> {
        self.scopes.insert(scope);
        self.bins.push(hash, spill)
    }
}

impl fmt::Debug for ListBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ListBuilder")
            .field("form", &self.spec.form)
            .field("error", &{ self.spec.error })
            .field("shards", &self.shards.len())
            .finish_non_exhaustive()
    }
}
