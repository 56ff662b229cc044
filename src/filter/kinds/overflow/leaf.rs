//! A leaf: a few hundred prefixes, in order, at little more than their own bits.
//!
//! ```text
//! words 0 and 1    eight u16: the entries in the first 32 runs, the first 64 … all 256
//! the bitmap       for each run, a 1 for each of its entries, then a 0
//! the slots        from the next word on: each entry's remainder, a 1, and zeros
//! ```
//!
//! Outside a leaf an *entry* is a word: its run in the top byte, then its slot.

use crate::filter::base::error::{Result, validate};
use crate::filter::base::group::members;
use crate::filter::base::kernel::Kernel;
use crate::filter::base::storage::{prefetch, size_class};

pub const RUN_BITS: u32 = 8;
const RUNS: usize = 1 << RUN_BITS;
const RUNS_PER_COUNT: usize = 32;
const COUNT_WORDS: usize = 2;
/// An entry must fit in a word.
pub const WIDEST_SLOT: u8 = 56;
/// An entry with no remainder left is its run and this. It matches the whole run.
const SPENT: u64 = 1 << 55;
/// A leaf takes no more entries than this before it forks, which bounds the bytes that an
/// add moves. Only chosen items get here: an ordinary leaf is split at under 450.
pub const CROWDED: usize = 1024;

pub type Leaf = Box<[u64]>;

/// The entries of one run.
#[derive(Clone, Copy, Default)]
pub struct Run {
    number: usize,
    first: usize,
    len: usize,
}

/// Reads and writes leaves whose slots have a given width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LeafCodec {
    pub width: u8,
    slots_per_word: u8,
    /// The lowest bit of each slot in a word.
    ones: u64,
}

#[inline(always)]
pub fn len(leaf: &[u64]) -> usize {
    (leaf[1] >> 48) as usize
}

#[inline(always)]
fn counts(leaf: &[u64]) -> u128 {
    u128::from(leaf[1]) << 64 | u128::from(leaf[0])
}

/// Counts `entries` more in the run.
#[inline(always)]
fn count_in(leaf: &mut [u64], run: usize, entries: u128) {
    const EACH: u128 = u128::MAX / 0xffff;
    let counts = counts(leaf) + ((entries * EACH) << (run / RUNS_PER_COUNT * 16));
    (leaf[0], leaf[1]) = (counts as u64, (counts >> 64) as u64);
}

#[inline(always)]
fn slots_start(len: usize) -> usize {
    COUNT_WORDS + (RUNS + len).div_ceil(64)
}

/// The 64 bits from `bit` on, and zeros past the end.
#[inline(always)]
fn bits_at(words: &[u64], bit: usize) -> u64 {
    let word = |index: usize| u128::from(words.get(index).map_or(0, |&word| word));
    ((word(bit / 64 + 1) << 64 | word(bit / 64)) >> (bit % 64)) as u64
}

/// Moves the bits from `bit` on up by `width`, and puts `value` in the gap.
#[inline(always)]
fn insert_bits(words: &mut [u64], bit: usize, width: u8, value: u64) {
    let words = &mut words[bit / 64..];
    let (below, offset) = (words[0] & !(u64::MAX << (bit % 64)), bit % 64);
    let opened = u128::from(words[0] ^ below) << width | u128::from(value) << offset;
    for index in (2..words.len()).rev() {
        words[index] = words[index] << width | words[index - 1] >> (64 - width);
    }
    words[0] = opened as u64 | below;
    if let Some(next) = words.get_mut(1) {
        *next = *next << width | (opened >> 64) as u64;
    }
}

/// Finds the run of `rest`, the bits of a key after those that chose the leaf.
#[inline(always)]
pub fn locate(kernel: impl Kernel, leaf: &[u64], rest: u64) -> Run {
    let number = (rest >> (64 - RUN_BITS)) as usize;
    let (group, mut skip) = (number / RUNS_PER_COUNT, (number % RUNS_PER_COUNT) as u32);
    let before = usize::from((counts(leaf) << 16 >> (group * 16)) as u16);
    // The 0 that ends the run before. For run 0 the top bit of the counts stands in.
    let mut bit = COUNT_WORDS * 64 + group * RUNS_PER_COUNT + before - 1;
    let mut ends = !bits_at(leaf, bit);
    while ends.count_ones() <= skip {
        skip -= ends.count_ones();
        bit += 64;
        ends = !bits_at(leaf, bit);
    }
    let start = bit + kernel.select(ends, skip) as usize + 1;
    let mut len = 0;
    loop {
        let ones = bits_at(leaf, start + len).trailing_ones() as usize;
        len += ones;
        if ones < 64 {
            return Run { number, first: start - COUNT_WORDS * 64 - number, len };
        }
    }
}

/// The first and the last word that an entry matches.
fn span(entry: u64) -> (u64, u64) {
    (entry & (entry - 1), entry | (entry - 1))
}

fn is_spent(entry: u64) -> bool {
    entry << RUN_BITS == SPENT << RUN_BITS
}

/// Zeros that fill the size class of `words`, so that a leaf moves only when it outgrows that.
pub fn room_for(words: usize) -> Leaf {
    vec![0; size_class(8 * words as u64) as usize / 8].into()
}

impl LeafCodec {
    pub fn new(width: u8) -> Self {
        let slots_per_word = 63 / width;
        let ones = (0..slots_per_word).map(|slot| 1 << (slot * width)).sum();
        Self { width, slots_per_word, ones }
    }

    #[inline(always)]
    pub fn words_for(self, len: usize) -> usize {
        slots_start(len) + (len * usize::from(self.width)).div_ceil(64)
    }

    #[inline(always)]
    fn slot_bit(self, leaf: &[u64], index: usize) -> usize {
        slots_start(len(leaf)) * 64 + index * usize::from(self.width)
    }

    #[inline(always)]
    fn slot(self, leaf: &[u64], index: usize) -> u64 {
        bits_at(leaf, self.slot_bit(leaf, index)) & !(u64::MAX << self.width)
    }

    /// The slot of a whole remainder.
    #[inline(always)]
    fn slot_of(self, rest: u64) -> u64 {
        rest << RUN_BITS >> (64 - self.width) | 1
    }

    #[inline(always)]
    pub fn prefetch(self, leaf: &[u64], run: Run) {
        prefetch(&leaf[(self.slot_bit(leaf, run.first) / 64).min(leaf.len() - 1)]);
    }

    /// Whether an entry of the run is a prefix of `rest`. A word of slots is compared at once.
    #[inline(always)]
    pub fn holds(self, leaf: &[u64], run: Run, rest: u64) -> bool {
        let (width, per_word) = (usize::from(self.width), usize::from(self.slots_per_word));
        let (wanted, tops) = (self.slot_of(rest) * self.ones, self.ones << (width - 1));
        let (mut bit, mut left, mut matches) = (self.slot_bit(leaf, run.first), run.len, 0);
        loop {
            let slots = bits_at(leaf, bit);
            // Taking one from a slot changes its marker and what follows, and not its remainder.
            let differing = (slots ^ wanted) & !(slots ^ slots.wrapping_sub(self.ones));
            let in_run = !(u64::MAX << (left.min(per_word) * width));
            matches |= differing.wrapping_sub(self.ones) & !differing & tops & in_run;
            if left <= per_word {
                return matches != 0;
            }
            (bit, left) = (bit + per_word * width, left - per_word);
        }
    }

    /// Adds what the leaf does not hold. It must have the words for one more entry.
    #[inline(always)]
    pub fn insert(self, leaf: &mut [u64], run: Run, rest: u64) {
        let (slot, len) = (self.slot_of(rest), len(leaf));
        let in_run = run.first..run.first + run.len;
        let index = run.first + in_run.filter(|&index| self.slot(leaf, index) < slot).count();
        let (start, end) = (slots_start(len + 1), self.words_for(len + 1));
        if start > slots_start(len) {
            leaf.copy_within(start - 1..end - 1, start);
            leaf[start - 1] = 0;
        }
        insert_bits(&mut leaf[start..end], index * usize::from(self.width), self.width, slot);
        insert_bits(&mut leaf[COUNT_WORDS..start], run.first + run.number, 1, 1);
        count_in(leaf, run.number, 1);
    }

    /// The entries, in order.
    pub fn entries(self, leaf: &[u64]) -> Vec<u64> {
        let mut entries = Vec::with_capacity(len(leaf) + RUNS / 8);
        for (word, &ones) in leaf[COUNT_WORDS..slots_start(len(leaf))].iter().enumerate() {
            for bit in members(ones) {
                let (run, slot) = (word * 64 + bit - entries.len(), self.slot(leaf, entries.len()));
                entries.push((run as u64) << WIDEST_SLOT | slot << (WIDEST_SLOT - self.width));
            }
        }
        entries
    }

    /// The leaf of entries that are in order, and of which none is a prefix of another.
    pub fn build(self, entries: &[u64]) -> Leaf {
        let (start, width) = (slots_start(entries.len()), usize::from(self.width));
        let mut leaf = room_for(self.words_for(entries.len()));
        let (mut word, mut pending, mut filled) = (start, 0u128, 0);
        for (index, &entry) in entries.iter().enumerate() {
            let bit = (entry >> WIDEST_SLOT) as usize + index;
            leaf[COUNT_WORDS + bit / 64] |= 1 << (bit % 64);
            pending |= u128::from(entry << RUN_BITS >> (64 - width)) << filled;
            filled += width;
            leaf[word] = pending as u64;
            if filled >= 64 {
                (word, pending, filled) = (word + 1, pending >> 64, filled - 64);
            }
        }
        if filled > 0 {
            leaf[word] = pending as u64;
        }
        let mut counted = 0;
        for run in (0..RUNS).step_by(RUNS_PER_COUNT) {
            let is_before_next =
                |&entry: &u64| ((entry >> WIDEST_SLOT) as usize) < run + RUNS_PER_COUNT;
            let entries = entries[counted..].partition_point(is_before_next);
            count_in(&mut leaf, run, entries as u128);
            counted += entries;
        }
        leaf
    }

    /// The two leaves that are one bit deeper. Each remainder gives its first bit to
    /// the run, and an entry that has none goes into both the runs that it could be in.
    pub fn split(self, leaf: &[u64]) -> [Leaf; 2] {
        let entries = self.entries(leaf);
        let (low, high) = entries.split_at(entries.partition_point(|entry| entry >> 63 == 0));
        [low, high].map(|half| {
            let mut deeper = Vec::with_capacity(half.len() + RUNS / 8);
            for &entry in half {
                if is_spent(entry) {
                    deeper.push((entry ^ SPENT) << 1 | SPENT);
                }
                deeper.push(entry << 1 | if is_spent(entry) { SPENT } else { 0 });
            }
            self.build(&deeper)
        })
    }

    pub fn write(self, leaf: &[u64], out: &mut Vec<u8>) {
        out.extend(leaf[..self.words_for(len(leaf))].iter().flat_map(|word| word.to_le_bytes()));
    }

    /// Takes a leaf from the front of `bytes`, and gives it with its entries.
    pub fn read(self, bytes: &mut &[u8]) -> Result<(Leaf, Vec<u64>)> {
        const CUT_SHORT: &str = "a leaf is cut short";
        let words = bytes.as_chunks().0;
        validate(words.len() >= COUNT_WORDS, CUT_SHORT)?;
        let stated = (u64::from_le_bytes(words[1]) >> 48) as usize;
        let used = self.words_for(stated);
        validate(words.len() >= used, CUT_SHORT)?;
        let stored: Vec<_> = words[..used].iter().map(|&word| u64::from_le_bytes(word)).collect();
        *bytes = &bytes[8 * used..];

        let entries = self.entries(&stored);
        let sound = entries.iter().all(|&entry| entry << RUN_BITS != 0)
            && entries.is_sorted_by(|&a, &b| span(a).1 < span(b).0)
            && entries.iter().filter(|&&entry| !is_spent(entry)).count() <= CROWDED;
        validate(sound, "a leaf's entries are impossible")?;
        let leaf = self.build(&entries);
        validate(leaf.starts_with(&stored), "a leaf's counts disagree")?;
        Ok((leaf, entries))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::filter::base::kernel::Portable;

    #[test]
    fn inserting_gives_the_leaf_that_building_does_and_holds_exactly_its_entries() {
        let mut random = fastrand::Rng::with_seed(12);
        for width in 2..=WIDEST_SLOT {
            let codec = LeafCodec::new(width);
            let marker = 1 << (WIDEST_SLOT - width);
            // Every other width crowds a few runs, as chosen items do.
            let runs = if width % 2 == 0 { u64::MAX } else { u64::MAX >> 7 };
            let (mut leaf, mut model) = (room_for(codec.words_for(600)), BTreeSet::new());
            for _ in 0..600 {
                let rest = random.u64(..) & runs;
                let run = locate(Portable, &leaf, rest);
                let is_new = model.insert(rest & !(marker - 1) | marker);
                assert_eq!(codec.holds(&leaf, run, rest), !is_new, "width {width}");
                if is_new {
                    codec.insert(&mut leaf, run, rest);
                }
            }
            let entries = Vec::from_iter(model);
            assert_eq!(codec.entries(&leaf), entries);
            let used = codec.words_for(entries.len());
            assert_eq!(codec.build(&entries)[..used], leaf[..used]);
        }
    }

    #[test]
    fn a_split_changes_no_answer_even_once_remainders_are_spent() {
        let (codec, mut random) = (LeafCodec::new(4), fastrand::Rng::with_seed(13));
        let holds = |leaf: &[u64], rest| codec.holds(leaf, locate(Portable, leaf, rest), rest);
        let entries: BTreeSet<_> = (0..400).map(|_| (random.u64(..) >> 52 | 1) << 52).collect();
        let mut leaf = codec.build(&Vec::from_iter(entries));
        for _ in 0..7 {
            let halves = codec.split(&leaf);
            for rest in (0..5000).map(|_| random.u64(..)) {
                assert_eq!(holds(&halves[(rest >> 63) as usize], rest << 1), holds(&leaf, rest));
            }
            [leaf, _] = halves;
        }
        assert!(len(&leaf) > 0 && codec.entries(&leaf).into_iter().all(is_spent));
    }
}
