//! A lightly used filter keeps its items' hashes, sorted, and no layers.

use super::bloom::{LIVE_SLICES, SATURATED};
use super::codec::{Reader, Writer, capped_tally};
use super::error::{Result, validate};
use super::group::Effect;
use super::hash::{Hash, TAG_MASK};
use super::kinds::first_chain;
use super::pages::{Mover, relocate_slice, size_class};
use super::spec::{Kind, Spec};
use super::structure::{Removal, Repeat, Structure, Write};

/// Bounds the bytes moved by an add, and the time taken to leave this form.
const MAX_ENTRIES: u64 = 1024;

/// A hash with a tag in its spare bits: the item's copies or, in a window
/// filter, how many slices it is older than the newest.
#[derive(Clone, Copy)]
struct Entry(Hash);

impl Entry {
    fn new(hash: Hash, tag: u64) -> Self {
        Self(Hash { high: hash.high | tag, ..hash })
    }

    fn hash(self) -> Hash {
        Hash { high: self.0.high & !TAG_MASK, ..self.0 }
    }

    fn tag(self) -> u64 {
        self.0.high & TAG_MASK
    }
}

#[derive(Clone, Default)]
pub struct Sparse {
    entries: Box<[Entry]>,
    /// The deletes so far or, in a window filter, the newest slice. No filter
    /// has both, and a second field would cost every key 16 bytes.
    tally: u64,
}

/// Whether a filter starts in this form. The others promise exact bits.
pub fn suits(kind: Kind) -> bool {
    matches!(kind, Kind::Bloom | Kind::Counting | Kind::Window { .. } | Kind::Cuckoo(_))
}

/// The hashes that take about half the memory of a plain layer.
fn entry_limit(spec: &Spec) -> usize {
    // The exponent stands in for a logarithm, which every add would pay for.
    let bits_an_item = (1023 - (spec.error.to_bits() >> 52)) * 3 / 2;
    (8 + spec.capacity * bits_an_item / 256).min(spec.capacity).min(MAX_ENTRIES) as usize
}

/// The largest tag. A count stops short of saturating, which only counters do.
fn tag_limit(kind: Kind) -> u64 {
    match kind {
        Kind::Counting => u64::from(SATURATED) - 1,
        Kind::Cuckoo(_) => TAG_MASK,
        Kind::Window { .. } => LIVE_SLICES - 1,
        _ => 1,
    }
}

impl Sparse {
    fn position(&self, hash: Hash) -> std::result::Result<usize, usize> {
        self.entries.binary_search_by_key(&hash, |entry| entry.hash())
    }

    fn copies_of(&self, entry: Entry, spec: &Spec, slice: u64) -> u64 {
        if spec.is_timed() {
            u64::from(self.tally - entry.tag() + LIVE_SLICES > slice)
        } else {
            entry.tag()
        }
    }

    pub fn copies(&self, hash: Hash, spec: &Spec, slice: u64) -> u64 {
        self.position(hash).map_or(0, |at| self.copies_of(self.entries[at], spec, slice))
    }

    pub fn items(&self, spec: &Spec, slice: u64) -> u64 {
        self.entries.iter().map(|&entry| self.copies_of(entry, spec, slice)).sum()
    }

    pub fn deletes(&self, spec: &Spec) -> u64 {
        if spec.is_timed() { 0 } else { self.tally }
    }

    pub fn hashes(&self) -> impl Iterator<Item = Hash> {
        self.entries.iter().map(|entry| entry.hash())
    }

    pub fn bytes(&self) -> u64 {
        size_class(size_of_val(&*self.entries) as u64)
    }

    /// Adds an item, or changes nothing and returns `None` if that takes layers.
    pub fn add(&mut self, hash: Hash, write: &Write) -> Option<Effect> {
        let kind = write.spec.kind;
        if let Kind::Window { refresh, .. } = kind {
            return self.add_timed(hash, refresh, write);
        }
        match self.position(hash) {
            Err(at) => (self.entries.len() < entry_limit(write.spec)).then(|| {
                self.splice(at..at, Some(Entry::new(hash, 1)));
                Effect::Added
            }),
            Ok(_) if !kind.counts() || write.repeat == Repeat::Skip => Some(Effect::Unchanged),
            Ok(at) => (self.entries[at].tag() < tag_limit(kind)).then(|| {
                self.entries[at].0.high += 1;
                if kind == Kind::Counting { Effect::Repeated } else { Effect::Added }
            }),
        }
    }

    fn add_timed(&mut self, hash: Hash, refresh: bool, write: &Write) -> Option<Effect> {
        let slice = write.slice.max(self.tally);
        let elapsed = slice - self.tally;
        let age = |entry: &Entry| Some(entry.tag() + elapsed).filter(|&age| age < LIVE_SLICES);
        let known = self.position(hash).ok().and_then(|at| age(&self.entries[at]));
        if known.is_some_and(|age| age == 0 || !refresh) {
            return Some(Effect::Unchanged);
        }
        let others = self.entries.iter().filter(|entry| entry.hash() != hash);
        let mut kept: Vec<_> = others.filter_map(|e| Some(Entry::new(e.hash(), age(e)?))).collect();
        if kept.len() >= entry_limit(write.spec) {
            return None;
        }
        kept.insert(kept.partition_point(|entry| entry.hash() < hash), Entry::new(hash, 0));
        *self = Self { entries: kept.into(), tally: slice };
        Some(if known.is_some() { Effect::Repeated } else { Effect::Added })
    }

    pub fn remove(&mut self, hash: Hash) -> Removal {
        let Ok(at) = self.position(hash) else { return Removal::Absent };
        let copies = self.entries[at].tag();
        self.splice(at..at + 1, (copies > 1).then(|| Entry::new(hash, copies - 1)));
        self.tally = capped_tally(self.tally + 1);
        Removal::Removed
    }

    /// Keeps the allocation exactly as large as the entries.
    fn splice(&mut self, range: std::ops::Range<usize>, entry: Option<Entry>) {
        let (before, after) = (&self.entries[..range.start], &self.entries[range.end..]);
        self.entries = [before, entry.as_slice(), after].concat().into();
    }

    /// The layers that hold the same items.
    pub fn to_dense(&self, write: &Write) -> Result<Box<dyn Structure>> {
        let spec = write.spec;
        let slice_of = |entry: &Entry| if spec.is_timed() { self.tally - entry.tag() } else { 0 };
        let mut entries = self.entries.to_vec();
        entries.sort_by_key(slice_of);
        let mut dense = first_chain(spec, entries.first().map_or(write.slice, slice_of))?;
        dense.allocate(write.allowance)?;
        for entry in entries {
            let slice = slice_of(&entry);
            let copies = self.copies_of(entry, spec, slice);
            dense.absorb(
                entry.hash(),
                copies,
                &Write { slice, repeat: Repeat::Usual, ..*write },
            )?;
            dense.ledger_mut().note_change(entry.0.low ^ entry.0.high);
        }
        dense.ledger_mut().deletes = self.deletes(spec);
        Ok(dense)
    }

    pub fn relocate(&mut self, mover: &mut dyn Mover) {
        relocate_slice(&mut self.entries, mover);
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put(self.tally).put(self.entries.len() as u16);
        for entry in &self.entries {
            out.put(entry.0.low).put(entry.0.high);
        }
    }

    pub fn decode(spec: &Spec, reader: &mut Reader) -> Result<Self> {
        let tally = reader.tally()?;
        let len = usize::from(reader.get::<u16>()?);
        validate(suits(spec.kind) && len <= entry_limit(spec), "too many hashes")?;
        let entries: Box<[Entry]> = (0..len)
            .map(|_| Ok(Entry(Hash { low: reader.get()?, high: reader.get()? })))
            .collect::<Result<_>>()?;
        validate(entries.is_sorted_by(|a, b| a.hash() < b.hash()), "hashes are out of order")?;
        let limit = tag_limit(spec.kind);
        let tags = if spec.is_timed() { 0..=limit.min(tally) } else { 1..=limit };
        validate(entries.iter().all(|e| tags.contains(&e.tag())), "a count is out of range")?;
        Ok(Self { entries, tally })
    }
}
