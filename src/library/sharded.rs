//! One logical filter in several parts, and the rule that sends an item to its part.

use std::io::{self, Write};
use std::path::Path;

use super::file::{Reader, Replacement, Writer};
use crate::filter::parts::budget::Unlimited;
use crate::filter::spec::Family;
use crate::filter::{Error, Filter, Result};
use crate::forms::{Entry, Form};

/// The shards of one logical filter, as `ironbloom load --shards` makes them.
///
/// It also reads the file of an ordinary filter, as a single shard.
///
/// ```
/// # use ironbloom::{Filter, Sharded};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("blocked.ibf");
/// # let mut filter = Filter::bloom(10, 0.01)?;
/// # filter.insert("ads.example")?;
/// # filter.write_file(&path)?;
/// let blocked = Sharded::read_file(&path)?;
/// assert!(blocked.might_contain("ads.example"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Sharded(Vec<Filter>);

impl Sharded {
    /// Takes the shards in order, as [`ListBuilder`](crate::ListBuilder) gives them.
    ///
    /// # Panics
    /// If there are none.
    pub fn new(shards: Vec<Filter>) -> Self {
        assert!(!shards.is_empty(), "a filter has at least one shard");
        Self(shards)
    }

    /// Which of `shards` shards holds an item: its CRC-32, as zlib computes it, modulo `shards`.
    ///
    /// No filter uses that hash, so the items of one shard spread over all of its bits.
    ///
    /// ```
    /// assert_eq!(ironbloom::Sharded::shard_of("123456789", 1000), 0xcbf4_3926 % 1000);
    /// ```
    #[inline]
    pub fn shard_of(item: impl AsRef<[u8]>, shards: usize) -> usize {
        if shards < 2 { 0 } else { crc32fast::hash(item.as_ref()) as usize % shards }
    }

    /// The same for a filter with a form, given the item as that [spells](Form::spell) it.
    ///
    /// One shard has the item and all the entries that could cover it. So only the last two labels
    /// of a domain count, and only the first 2 bytes of an IPv4 address or 4 of an IPv6 address.
    ///
    /// ```
    /// use ironbloom::{Sharded, forms::Form};
    ///
    /// let shard = Sharded::shard_of_spelt(Form::Domains, b"cdn.ads.example", 1000);
    /// assert_eq!(shard, Sharded::shard_of("ads.example", 1000));
    /// ```
    #[inline]
    pub fn shard_of_spelt(form: Form, item: &[u8], shards: usize) -> usize {
        Self::shard_of_entry(form, Entry::exact(item), shards).unwrap_or(0)
    }

    /// None if the entry belongs in each of several shards.
    #[inline]
    pub(super) fn shard_of_entry(form: Form, entry: Entry, shards: usize) -> Option<usize> {
        if shards < 2 { Some(0) } else { form.route(entry, |key| Self::shard_of(key, shards)) }
    }

    /// Each of `shards` shards that has any of the items, with their places in the batch, in order.
    pub fn places(form: Form, items: &[&[u8]], shards: usize) -> Vec<(usize, Vec<usize>)> {
        let mut places = vec![Vec::new(); shards];
        for (place, item) in items.iter().enumerate() {
            places[Self::shard_of_any(form, item, shards)].push(place);
        }
        places.into_iter().enumerate().filter(|(_, places)| !places.is_empty()).collect()
    }

    /// Any shard will refuse an item that the form cannot read.
    #[inline(never)]
    fn shard_of_any(form: Form, item: &[u8], shards: usize) -> usize {
        let spelt = (shards > 1).then(|| form.spell(item).ok()).flatten();
        spelt.map_or(0, |item| Self::shard_of_spelt(form, &item, shards))
    }

    #[inline(always)]
    fn index_of(&self, item: &[u8]) -> usize {
        if self.0.len() == 1 { 0 } else { Self::shard_of_any(self.form(), item, self.0.len()) }
    }

    /// The shard that an item belongs to.
    #[inline(always)]
    pub fn shard(&self, item: &[u8]) -> &Filter {
        &self.0[self.index_of(item)]
    }

    /// The same, to change it.
    #[inline(always)]
    pub fn shard_mut(&mut self, item: &[u8]) -> &mut Filter {
        let index = self.index_of(item);
        &mut self.0[index]
    }

    /// Reads every shard in a file. It fails as [`Filter::read_file`] does.
    pub fn read_file(path: impl AsRef<Path>) -> io::Result<Self> {
        Reader::open(path.as_ref())?.collect::<io::Result<_>>().map(Self)
    }

    /// As [`Filter::write_to`].
    pub fn write_to(&self, output: impl Write) -> io::Result<()> {
        let mut writer = Writer::new(output, self.0.len() as u32)?;
        self.0.iter().try_for_each(|shard| writer.write(shard))
    }

    /// As [`Filter::write_file`].
    pub fn write_file(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let mut replacement = Replacement::of(path.as_ref())?;
        self.write_to(replacement.output())?;
        replacement.commit(true)
    }

    /// Asks the item's shard, as [`Filter::might_contain`] does.
    pub fn might_contain(&self, item: impl AsRef<[u8]>) -> bool {
        self.try_contains(item).unwrap_or(true)
    }

    /// Asks the item's shard, as [`Filter::try_contains`] does.
    #[inline(always)]
    pub fn try_contains(&self, item: impl AsRef<[u8]>) -> Result<bool> {
        self.shard(item.as_ref()).try_contains(item)
    }

    /// As [`try_contains`](Self::try_contains) for each item, but quicker.
    pub fn try_contains_each<T: AsRef<[u8]>>(
        &self,
        items: impl IntoIterator<Item = T>,
    ) -> Result<Vec<bool>> {
        if let [only] = &self.0[..] {
            return only.try_contains_each(items);
        }
        let items = Vec::from_iter(items);
        let items = Vec::from_iter(items.iter().map(T::as_ref));
        scatter(self.form(), self.0.len(), &items, |shard, own| {
            self.0[shard].try_contains_each(own)
        })
    }

    /// Gives `work` each shard with its own items, and returns the answers in the order of the items.
    pub fn by_shard(
        &mut self,
        items: &[&[u8]],
        mut work: impl FnMut(&mut Filter, &[&[u8]]) -> Result<Vec<bool>>,
    ) -> Result<Vec<bool>> {
        if let [only] = &mut self.0[..] {
            return work(only, items);
        }
        scatter(self.form(), self.0.len(), items, |shard, own| work(&mut self.0[shard], own))
    }

    /// Adds an item to its shard, and says whether it was new. Unlike [`Filter::insert`], it tells
    /// that of a cuckoo filter too.
    #[inline(always)]
    pub fn insert(&mut self, item: impl AsRef<[u8]>) -> Result<bool> {
        #[inline(never)]
        fn insert_copy(shard: &mut Filter, item: &[u8]) -> Result<bool> {
            let is_new = !shard.try_contains(item)?;
            shard.insert(item).map(|_| is_new)
        }
        let (shard, item) = (self.shard_mut(item.as_ref()), item.as_ref());
        match shard.spec().kind.family() {
            Family::Bloom => shard.insert(item),
            Family::Cuckoo => insert_copy(shard, item),
        }
    }

    /// As [`insert`](Self::insert) for each item, but quicker.
    pub fn insert_each(&mut self, items: &[&[u8]]) -> Result<Vec<bool>> {
        if self.0[0].spec().kind.family() == Family::Bloom {
            return self.by_shard(items, |shard, own| shard.insert_each(own));
        }
        let insert = |(index, item)| self.insert(item).map_err(|refusal| refusal.after(index));
        items.iter().enumerate().map(insert).collect()
    }

    /// Adds every item of `other`, as [`Filter::merge`] does.
    ///
    /// If the filters cannot be merged, no shard changes. If memory runs out, some shards may
    /// already have taken their items.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let chunks = self.paired(other, |own, others| own.merging_chunk(&[others]))?;
        let Some(chunks) = chunks.into_iter().collect::<Option<Vec<_>>>() else {
            self.0 = self.paired(other, |own, others| Filter::union(own, &[others], &Unlimited))?;
            return Ok(());
        };
        let mut pairs = self.0.iter_mut().zip(chunks);
        pairs.try_for_each(|(shard, chunk)| shard.load_chunk(chunk.cursor, &chunk.data).map(drop))
    }

    /// The results of `combine` for each shard and its like in `other`.
    pub fn paired<T>(
        &self,
        other: &Self,
        combine: impl Fn(&Filter, &Filter) -> Result<T>,
    ) -> Result<Vec<T>> {
        if self.0.len() != other.0.len() {
            return Err(Error::Unsuitable("the filters have different numbers of shards"));
        }
        self.0.iter().zip(&other.0).map(|(own, others)| combine(own, others)).collect()
    }

    /// A copy, unless memory runs out.
    pub fn try_clone(&self) -> Result<Self> {
        self.0.iter().map(|shard| shard.try_clone(&Unlimited)).collect::<Result<_>>().map(Self)
    }

    /// The form of its shards.
    #[inline(always)]
    pub fn form(&self) -> Form {
        self.0[0].form()
    }

    /// The shards, in order.
    pub fn shards(&self) -> &[Filter] {
        &self.0
    }

    /// The same, to change them.
    pub fn shards_mut(&mut self) -> &mut [Filter] {
        &mut self.0
    }

    /// The same, to keep them.
    pub fn into_shards(self) -> Vec<Filter> {
        self.0
    }
}

fn scatter(
    form: Form,
    shards: usize,
    items: &[&[u8]],
    mut ask: impl FnMut(usize, &[&[u8]]) -> Result<Vec<bool>>,
) -> Result<Vec<bool>> {
    let mut answers = vec![false; items.len()];
    for (shard, places) in Sharded::places(form, items, shards) {
        let own: Vec<_> = places.iter().map(|&place| items[place]).collect();
        let found = ask(shard, &own).map_err(|error| match error {
            Error::Unreadable { index, cause } => Error::Unreadable { index: places[index], cause },
            _ => error,
        })?;
        places.iter().zip(found).for_each(|(&place, yes)| answers[place] = yes);
    }
    Ok(answers)
}
