//! A lightly used filter keeps its items' hashes, sorted, and no layers.

use super::chain::{FILTER_BYTES, Write};
use super::counting::SATURATED;
use crate::filter::base::answers::{Removal, Repeat};
use crate::filter::base::budget::Demand;
use crate::filter::base::error::{Result, validate};
use crate::filter::base::group::Effect;
use crate::filter::base::hash::{Hash, TAG_MASK};
use crate::filter::base::spec::{Kind, LIVE_GENERATIONS, Spec, Version};
use crate::filter::base::storage::{Mover, relocate_slice, size_class};
use crate::filter::base::wire::{Reader, Writer, capped_tally};

/// Bounds the bytes that an add moves to 16 KiB, and the adds that leaving this form replays.
const MOST_HASHES: u64 = 1024;
/// What the records of a dense filter take, beside its layer's bytes.
const DENSE_OVERHEAD_BYTES: u64 = 256;

/// A hash, and in its spare bits the item's copies or, in a window filter, how many
/// generations it is older than the newest.
#[derive(Clone, Copy)]
struct Tagged {
    hash: Hash,
    tag: u64,
}

/// An item on its way to the dense form.
pub struct Listed {
    pub hash: Hash,
    pub copies: u64,
    pub generation: u64,
    /// What it adds to the filter's history.
    pub token: u64,
}

#[derive(Clone)]
pub struct Small {
    /// Each hash's `low`, then its `high` and tag, unless the list is [`narrow`].
    words: Box<[u64]>,
    /// The deletes so far or, in a window filter, the newest generation. No filter has both,
    /// and one more byte would cost every key 16.
    tally: [u8; 7],
    pub version: Version,
}

/// Whether a filter starts in this form. The others promise exact bits.
pub fn suits(kind: Kind) -> bool {
    matches!(kind, Kind::Bloom | Kind::Counting | Kind::Window { .. } | Kind::Cuckoo(_))
}

/// Whether a hash takes one word, as it can with no `high` and no tag to keep.
#[inline(always)]
fn narrow(spec: &Spec, version: Version) -> bool {
    version >= Version::V2 && spec.kind == Kind::Bloom && !spec.needs_long_hash()
}

/// The largest tag. A count stops short of saturating, which only counters do.
fn tag_limit(kind: Kind) -> u64 {
    match kind {
        Kind::Counting => u64::from(SATURATED) - 1,
        Kind::Cuckoo(_) => TAG_MASK,
        Kind::Window { .. } => LIVE_GENERATIONS - 1,
        _ => 1,
    }
}

impl Small {
    pub fn new(version: Version) -> Self {
        Self { words: Box::default(), tally: [0; 7], version }
    }

    fn tally(&self) -> u64 {
        self.tally.iter().rev().fold(0, |tally, &byte| tally << 8 | u64::from(byte))
    }

    fn set_tally(&mut self, tally: u64) {
        self.tally.copy_from_slice(&capped_tally(tally).to_le_bytes()[..7]);
    }

    fn words_per_hash(&self, spec: &Spec) -> usize {
        if narrow(spec, self.version) { 1 } else { 2 }
    }

    fn len(&self, spec: &Spec) -> usize {
        self.words.len() / self.words_per_hash(spec)
    }

    /// The most hashes: in a plain filter of version 2, as many as take the memory of
    /// the dense form; otherwise about half that of a plain layer.
    fn limit(&self, spec: &Spec) -> usize {
        // The exponent stands in for a logarithm, which every add would pay for.
        let bits_an_item = (1023 - (spec.error.to_bits() >> 52)) * 3 / 2;
        let layer_bytes = spec.capacity * bits_an_item / 8;
        let hashes = if self.version >= Version::V2 && spec.kind == Kind::Bloom {
            (layer_bytes + DENSE_OVERHEAD_BYTES) / 8 / self.words_per_hash(spec) as u64
        } else {
            8 + layer_bytes / 32
        };
        hashes.min(spec.capacity).min(MOST_HASHES) as usize
    }

    /// Whether a filter of another version would have left this form.
    pub fn outgrows(&self, spec: &Spec, version: Version) -> bool {
        self.len(spec) > Self::new(version).limit(spec)
    }

    fn entries(&self, spec: &Spec) -> impl Iterator<Item = Tagged> {
        self.words.chunks_exact(self.words_per_hash(spec)).map(untag)
    }

    /// The item's place and tag, or the place where it belongs.
    #[inline]
    fn position(&self, hash: Hash, spec: &Spec) -> std::result::Result<(usize, u64), usize> {
        if narrow(spec, self.version) {
            return self.words.binary_search(&hash.low).map(|at| (at, 1));
        }
        let pairs = self.words.as_chunks::<2>().0;
        pairs
            .binary_search_by_key(&hash, |pair| untag(pair).hash)
            .map(|at| (at, untag(&pairs[at]).tag))
    }

    fn copies_with(&self, tag: u64, spec: &Spec, generation: u64) -> u64 {
        if spec.is_timed() {
            u64::from(self.tally() - tag + LIVE_GENERATIONS > generation)
        } else {
            tag
        }
    }

    #[inline]
    pub fn copies(&self, hash: Hash, spec: &Spec, generation: u64) -> u64 {
        self.position(hash, spec).map_or(0, |(_, tag)| self.copies_with(tag, spec, generation))
    }

    pub fn items(&self, spec: &Spec, generation: u64) -> u64 {
        self.entries(spec).map(|entry| self.copies_with(entry.tag, spec, generation)).sum()
    }

    pub fn deletes(&self, spec: &Spec) -> u64 {
        if spec.is_timed() { 0 } else { self.tally() }
    }

    /// The generation of a window filter's last add, or 0.
    pub fn newest_generation(&self, spec: &Spec) -> u64 {
        if spec.is_timed() { self.tally() } else { 0 }
    }

    /// The memory of the whole filter.
    pub fn footprint(&self) -> u64 {
        footprint_of(self.words.len())
    }

    /// Adds an item, or changes nothing and gives `None` if that takes layers.
    pub fn add(&mut self, hash: Hash, write: &Write) -> Result<Option<Effect>> {
        let spec = write.spec;
        if let Kind::Window { refresh, .. } = spec.kind {
            return self.add_timed(hash, refresh, write);
        }
        Ok(match self.position(hash, spec) {
            Err(_) if self.len(spec) >= self.limit(spec) => None,
            Err(at) => {
                let width = self.words_per_hash(spec);
                self.ask(self.words.len() + width, write)?;
                let (before, after) = self.words.split_at(at * width);
                self.words = [before, &[hash.low, hash.high | 1][..width], after].concat().into();
                Some(Effect::Added)
            }
            Ok(_) if !spec.kind.counts() || write.repeat == Repeat::Skip => Some(Effect::Unchanged),
            Ok((at, copies)) => (copies < tag_limit(spec.kind)).then(|| {
                self.words[2 * at + 1] += 1;
                if spec.kind == Kind::Counting { Effect::Repeated } else { Effect::Added }
            }),
        })
    }

    /// Asks the budget before the list takes `words`.
    fn ask(&self, words: usize, write: &Write) -> Result<()> {
        let (held, total) = (self.footprint(), footprint_of(words));
        if total > held {
            Demand::on_top_of(held, total - held).submit(write.budget)
        } else {
            Ok(())
        }
    }

    fn add_timed(&mut self, hash: Hash, refresh: bool, write: &Write) -> Result<Option<Effect>> {
        let generation = write.generation.max(self.tally());
        let elapsed = generation - self.tally();
        let age = |tag: u64| Some(tag + elapsed).filter(|&age| age < LIVE_GENERATIONS);
        let known = self.position(hash, write.spec).ok().and_then(|(_, tag)| age(tag));
        if known.is_some_and(|age| age == 0 || !refresh) {
            return Ok(Some(Effect::Unchanged));
        }
        let others = self.entries(write.spec).filter(|entry| entry.hash != hash);
        let aged = |Tagged { hash, tag }| Some([hash.low, hash.high | age(tag)?]);
        let mut kept: Vec<_> = others.filter_map(aged).collect();
        if kept.len() >= self.limit(write.spec) {
            return Ok(None);
        }
        kept.insert(kept.partition_point(|pair| untag(pair).hash < hash), [hash.low, hash.high]);
        self.ask(2 * kept.len(), write)?;
        self.words = kept.into_flattened().into();
        self.set_tally(generation);
        Ok(Some(if known.is_some() { Effect::Repeated } else { Effect::Added }))
    }

    /// For the kinds that count.
    pub fn remove(&mut self, hash: Hash, spec: &Spec) -> Removal {
        match self.position(hash, spec) {
            Err(_) => return Removal::Absent,
            Ok((at, 1)) => {
                self.words = [&self.words[..2 * at], &self.words[2 * at + 2..]].concat().into()
            }
            Ok((at, _)) => self.words[2 * at + 1] -= 1,
        }
        self.set_tally(self.tally() + 1);
        Removal::Removed
    }

    /// The items, by generation and then by hash.
    pub fn oldest_first(&self, spec: &Spec) -> Vec<Listed> {
        let listed = |Tagged { hash, tag }| {
            let (copies, generation) =
                if spec.is_timed() { (1, self.tally() - tag) } else { (tag, 0) };
            Listed { hash, copies, generation, token: hash.low ^ (hash.high | tag) }
        };
        let mut items: Vec<_> = self.entries(spec).map(listed).collect();
        items.sort_by_key(|item| item.generation);
        items
    }

    pub fn relocate(&mut self, mover: &mut dyn Mover) {
        relocate_slice(&mut self.words, mover);
    }

    pub fn encode(&self, spec: &Spec, out: &mut Vec<u8>) {
        out.put(self.tally()).put(self.len(spec) as u16);
        self.words.iter().for_each(|&word| _ = out.put(word));
    }

    pub fn decode(spec: &Spec, version: Version, reader: &mut Reader) -> Result<Self> {
        let mut small = Self::new(version);
        small.set_tally(reader.get()?);
        let len = usize::from(reader.get::<u16>()?);
        validate(suits(spec.kind) && len <= small.limit(spec), "too many hashes")?;
        small.words =
            (0..len * small.words_per_hash(spec)).map(|_| reader.get()).collect::<Result<_>>()?;
        validate(
            small.entries(spec).is_sorted_by(|a, b| a.hash < b.hash),
            "hashes are out of order",
        )?;
        let limit = tag_limit(spec.kind);
        let tags = if spec.is_timed() { 0..=limit.min(small.tally()) } else { 1..=limit };
        validate(
            small.entries(spec).all(|entry| tags.contains(&entry.tag)),
            "a count is out of range",
        )?;
        Ok(small)
    }
}

#[inline(always)]
fn untag(words: &[u64]) -> Tagged {
    let high = words.get(1).map_or(1, |&high| high);
    Tagged { hash: Hash { low: words[0], high: high & !TAG_MASK }, tag: high & TAG_MASK }
}

fn footprint_of(words: usize) -> u64 {
    FILTER_BYTES + size_class(8 * words as u64)
}
