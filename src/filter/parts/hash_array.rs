//! A sorted array of whole hashes, which is all that a lightly used filter needs.

use super::budget::{Account, Budget};
use super::hash::{Hash, Hashing, TAG_MASK};
use super::layers::FILTER_BYTES;
use super::storage::{Mover, PackedBox, concat, relocate_slice, size_class};
use super::wire::{Reader, Writer, capped_tally};
use crate::filter::error::{Result, validate};

/// This bounds the bytes that an add moves to 16 KiB, and the adds that are replayed when the filter
/// becomes dense.
pub const MOST_HASHES: u64 = 1024;

/// About the memory that a filter takes for one layer, beside the layer's bytes.
pub const BOOKKEEPING_BYTES: u64 = 256;

/// The words of an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    /// The hash's `low`. It has no `high`, and its tag is always 1.
    Narrow = 1,
    /// Its `low`, and then its `high` with the tag in the spare bits.
    Wide = 2,
}

/// A hash's index and tag, or else the index at which it belongs.
type Position = std::result::Result<(usize, u64), usize>;

/// These take the words of sorted entries.
impl Width {
    /// The narrowest that holds such hashes whole.
    #[inline(always)]
    pub fn of(hashing: Hashing) -> Self {
        if let Hashing::Short(_) = hashing { Self::Narrow } else { Self::Wide }
    }

    pub fn entries(self, words: &[u64]) -> impl Iterator<Item = Entry> + Clone {
        words.chunks_exact(self as usize).map(Entry::of)
    }

    #[inline]
    pub fn search(self, words: &[u64], hash: Hash) -> Position {
        if self == Self::Narrow {
            return words.binary_search(&hash.low).map(|at| (at, 1));
        }
        let pairs = words.as_chunks::<2>().0;
        let found = pairs.binary_search_by_key(&hash, |pair| Entry::of(pair).hash);
        found.map(|at| (at, Entry::of(&pairs[at]).tag))
    }

    /// A copy that also has this hash, with the tag 1.
    pub fn with(self, words: &[u64], hash: Hash) -> Result<Box<[u64]>> {
        let (Ok((at, _)) | Err(at)) = self.search(words, hash);
        let (before, after) = words.split_at(at * self as usize);
        concat(&[before, &Entry { hash, tag: 1 }.words()[..self as usize], after])
    }
}

/// A hash, and a small number whose meaning the kind decides.
#[derive(Clone, Copy)]
pub struct Entry {
    pub hash: Hash,
    pub tag: u64,
}

impl Entry {
    #[inline(always)]
    fn of(words: &[u64]) -> Self {
        let high = words.get(1).map_or(1, |&high| high);
        Self { hash: Hash { low: words[0], high: high & !TAG_MASK }, tag: high & TAG_MASK }
    }

    pub fn words(self) -> [u64; 2] {
        [self.hash.low, self.hash.high | self.tag]
    }

    /// What it adds to the history of the filter that takes it in.
    pub fn token(self) -> u64 {
        self.hash.low ^ (self.hash.high | self.tag)
    }
}

pub struct HashArray {
    pub words: PackedBox<[u64]>,
    /// One number for the kind's own use. An eighth byte would make every filter 16 bytes larger.
    tally: [u8; 7],
}

/// About the bytes of a Bloom layer. The exponent stands in for a logarithm, which every add would pay for.
pub fn layer_bytes(capacity: u64, error: f64) -> u64 {
    capacity * ((1023 - (error.to_bits() >> 52)) * 3 / 2) / 8
}

/// The most hashes in most kinds' arrays: about half the memory of a Bloom layer.
pub fn usual_limit(capacity: u64, error: f64) -> usize {
    (8 + layer_bytes(capacity, error) / 32).min(capacity).min(MOST_HASHES) as usize
}

impl Default for HashArray {
    fn default() -> Self {
        Self { words: PackedBox(Box::default()), tally: [0; 7] }
    }
}

impl HashArray {
    pub fn tally(&self) -> u64 {
        self.tally.iter().rev().fold(0, |tally, &byte| tally << 8 | u64::from(byte))
    }

    pub fn set_tally(&mut self, tally: u64) {
        self.tally.copy_from_slice(&capped_tally(tally).to_le_bytes()[..7]);
    }

    pub fn len(&self, width: Width) -> usize {
        self.words.len() / width as usize
    }

    pub fn entries(&self, width: Width) -> impl Iterator<Item = Entry> + Clone {
        width.entries(&self.words)
    }

    #[inline]
    pub fn search(&self, hash: Hash, width: Width) -> Position {
        width.search(&self.words, hash)
    }

    /// Takes other words, if the budget allows them.
    pub fn replace(&mut self, words: Box<[u64]>, budget: &dyn Budget) -> Result<()> {
        Account::new(budget, self.bytes()).resize(self.bytes(), bytes_for(&words))?;
        self.words = PackedBox(words);
        Ok(())
    }

    /// The memory of a filter that consists only of this hash array.
    pub fn bytes(&self) -> u64 {
        bytes_for(&self.words)
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self { words: PackedBox(concat(&[&self.words])?), tally: self.tally })
    }

    pub fn relocated(self, mover: &mut dyn Mover) -> Self {
        Self { words: PackedBox(relocate_slice(self.words.0, mover)), ..self }
    }

    /// Writes the array of this tally and these words.
    pub fn write(tally: u64, words: &[u64], width: Width, out: &mut Vec<u8>) {
        out.put(tally).put((words.len() / width as usize) as u16);
        words.iter().for_each(|&word| _ = out.put(word));
    }

    /// `admits` is given each tag, and the tally.
    pub fn decode(
        reader: &mut Reader,
        width: Width,
        limit: usize,
        admits: impl Fn(u64, u64) -> bool,
    ) -> Result<Self> {
        let mut array = Self::default();
        array.set_tally(reader.get()?);
        let len = usize::from(reader.get::<u16>()?);
        validate(len <= limit, "too many hashes")?;
        let words = (0..len * width as usize).map(|_| reader.get());
        array.words = PackedBox(words.collect::<Result<_>>()?);
        let is_sorted = array.entries(width).is_sorted_by(|a, b| a.hash < b.hash);
        validate(is_sorted, "hashes are out of order")?;
        let tags_fit = array.entries(width).all(|entry| admits(entry.tag, array.tally()));
        validate(tags_fit, "a count is out of range")?;
        Ok(array)
    }
}

fn bytes_for(words: &[u64]) -> u64 {
    FILTER_BYTES + size_class(size_of_val(words) as u64)
}
