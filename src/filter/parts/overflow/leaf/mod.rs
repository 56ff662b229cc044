//! A leaf: a few hundred prefixes, in order, at little more than their own bits.
//!
//! ```text
//! words 0 and 1    eight u16: the entries in the first 32 runs, the first 64 … all 256
//! the bitmap       for each run, a 1 for each of its entries, then a 0
//! the slots        from the next word on: each entry's remainder, a 1, and zeros
//! ```
//!
//! Outside a leaf an *entry* is a word: its run in the top byte, then its slot.
//!
//! For example, with slots of 4 bits and the first bits written on the left:
//!
//! ```text
//! run    0       1    2         3
//! holds  101     -    01, 110   -
//! bitmap 1 0     0    1 1 0     0
//! slots  1011         0110 1101
//! ```
//!
//! Run 2 starts after the second 0 of the bitmap, at bit 3. Two of the bits before it are zeros, so
//! one entry comes before it, and its own are slots 1 and 2. The last 1 of a slot marks where its
//! remainder ends: `0110` is the prefix `01`, and so matches the remainders `010` and `011`.

mod entries;

use std::hint::select_unpredictable;

use crate::filter::error::Result;
use crate::filter::parts::kernel::{Job, Kernel, dispatch};
use crate::filter::parts::storage::{prefetch, size_class, zeroed};

pub const RUN_BITS: u32 = 8;
const RUNS: usize = 1 << RUN_BITS;
const RUNS_PER_COUNT: usize = 32;
const COUNT_WORDS: usize = 2;
/// What a word holds when it starts at any bit of a byte.
const READ_BITS: usize = 57;
/// An entry must fit in a word.
pub const WIDEST_SLOT: u8 = 56;
/// A leaf takes no more entries than this before it forks, which bounds the bytes that an add moves.
/// Only adversarial items reach it, since an ordinary leaf is split at under 450.
pub const CROWDED: usize = 1024;

/// Little-endian words, in bytes so that a read can start at any of them.
pub type Leaf = Box<[u8]>;

/// The entries of one run.
#[derive(Clone, Copy, Default)]
pub struct Run {
    number: u16,
    first: u16,
    len: u16,
}

/// Where a new entry goes.
#[derive(Clone, Copy)]
pub struct Gap {
    run: u16,
    /// The entries before it.
    pub index: u16,
}

/// Reads and writes leaves whose slots have a given width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LeafCodec {
    pub width: u8,
    slots_per_read: u8,
    /// The lowest bit of each slot in a read.
    ones: u64,
}

#[inline(always)]
fn count(leaf: &[u8], group: usize) -> usize {
    u16::from_le_bytes(leaf[..8 * COUNT_WORDS].as_chunks().0[group % 8]).into()
}

#[inline(always)]
pub fn len(leaf: &[u8]) -> usize {
    count(leaf, 7)
}

/// Counts `entries` more in the run.
#[inline(always)]
fn count_in(leaf: &mut [u8], run: usize, entries: u16) {
    for (group, count) in leaf[..8 * COUNT_WORDS].as_chunks_mut().0.iter_mut().enumerate() {
        let more = if group >= run / RUNS_PER_COUNT { entries } else { 0 };
        *count = (u16::from_le_bytes(*count) + more).to_le_bytes();
    }
}

/// The word at which the slots of `len` entries start.
#[inline(always)]
fn slots_start(len: usize) -> usize {
    COUNT_WORDS + (RUNS + len).div_ceil(64)
}

/// At least [`READ_BITS`] bits from `bit` on, as far as the leaf has them.
#[inline(always)]
fn bits_at(leaf: &[u8], bit: usize) -> u64 {
    let start = (bit / 8).min(leaf.len() - 8);
    let word = leaf[start..].first_chunk().map_or(0, |&word| u64::from_le_bytes(word));
    word.wrapping_shr((bit - 8 * start) as u32)
}

/// Moves the bits from `bit` on up by `width`, and puts `value` in the gap.
#[inline(always)]
fn insert_bits(kernel: impl Kernel, words: &mut [[u8; 8]], bit: usize, width: u8, value: u64) {
    let (word, offset) = (u64::from_le_bytes(words[bit / 64]), bit % 64);
    let above = word & u64::MAX << offset;
    words[bit / 64] = (above << width | value << offset | word ^ above).to_le_bytes();
    kernel.shift_up(
        &mut words[bit / 64 + 1..],
        width,
        above >> (64 - width) | value >> 1 >> (63 - offset),
    );
}

/// Finds the run of `rest`, the bits of a key after those that chose the leaf.
#[inline(always)]
pub fn locate(kernel: impl Kernel, leaf: &[u8], rest: u64) -> Run {
    let number = (rest >> (64 - RUN_BITS)) as usize;
    let (group, mut skip) = (number / RUNS_PER_COUNT, (number % RUNS_PER_COUNT) as u32);
    let before = select_unpredictable(group == 0, 0, count(leaf, group.wrapping_sub(1)));
    // The 0 that ends the run before. For run 0 the top bit of the counts stands in.
    let mut bit = COUNT_WORDS * 64 + group * RUNS_PER_COUNT + before - 1;
    let ends_at = |bit| !bits_at(leaf, bit) & !(u64::MAX << READ_BITS);
    let mut ends = ends_at(bit);
    while ends.count_ones() <= skip {
        (skip, bit) = (skip - ends.count_ones(), bit + READ_BITS);
        ends = ends_at(bit);
    }
    let start = bit + kernel.select(ends, skip) as usize + 1;
    let mut end = start;
    while ends_at(end) == 0 {
        end += READ_BITS;
    }
    let len = end + ends_at(end).trailing_zeros() as usize - start;
    Run {
        number: number as u16,
        first: (start - COUNT_WORDS * 64 - number) as u16,
        len: len as u16,
    }
}

/// Zeros that fill the size class of `bytes`, so that a leaf moves only when it outgrows that.
pub fn room_for(bytes: usize) -> Result<Leaf> {
    zeroed(size_class(bytes as u64) as usize)
}

impl LeafCodec {
    pub fn new(width: u8) -> Self {
        let slots_per_read = READ_BITS as u8 / width;
        let ones = (0..slots_per_read).map(|slot| 1 << (slot * width)).sum();
        Self { width, slots_per_read, ones }
    }

    /// The length of a new item's prefix in a leaf of this depth.
    #[inline(always)]
    pub fn longest_prefix(self, depth: u32) -> u32 {
        depth + RUN_BITS + u32::from(self.width) - 1
    }

    #[inline(always)]
    pub fn bytes_for(self, len: usize) -> usize {
        8 * (slots_start(len) + (len * usize::from(self.width)).div_ceil(64))
    }

    #[inline(always)]
    fn slot_bit(self, leaf: &[u8], index: u16) -> usize {
        slots_start(len(leaf)) * 64 + usize::from(index) * usize::from(self.width)
    }

    /// The slot of a whole remainder.
    #[inline(always)]
    fn slot_of(self, rest: u64) -> u64 {
        rest << RUN_BITS >> (64 - self.width) | 1
    }

    /// Starts fetching the bytes at these offsets from the run's first slot.
    #[inline(always)]
    pub fn prefetch(self, leaf: &[u8], run: Run, offsets: &[usize]) {
        let start = self.slot_bit(leaf, run.first) / 8;
        offsets.iter().for_each(|offset| prefetch(&leaf[(start + offset).min(leaf.len() - 1)]));
    }

    /// Whether an entry of the run is a prefix of `rest`, and where `rest` goes if none is.
    /// All the slots of one read are compared at once.
    #[inline(always)]
    pub fn search(self, leaf: &[u8], run: Run, rest: u64) -> (bool, Gap) {
        let (width, per_read) = (usize::from(self.width), usize::from(self.slots_per_read));
        let (wanted, tops) = (self.slot_of(rest) * self.ones, self.ones << (width - 1));
        let (mut bit, mut left) = (self.slot_bit(leaf, run.first), usize::from(run.len));
        let (mut matches, mut index) = (0, run.first);
        loop {
            let (slots, in_run) =
                (bits_at(leaf, bit), tops & !(u64::MAX << (left.min(per_read) * width)));
            // Taking one from a slot changes its marker and what follows, and not its remainder.
            let differing = (slots ^ wanted) & !(slots ^ slots.wrapping_sub(self.ones));
            matches |= differing.wrapping_sub(self.ones) & !differing & in_run;
            // A slot is less by its top bit or, where those agree, if the rest has to borrow.
            let borrows = !(slots | tops).wrapping_sub(wanted & !tops);
            index +=
                (((!slots & wanted) | (!(slots ^ wanted) & borrows)) & in_run).count_ones() as u16;
            if left <= per_read {
                return (matches != 0, Gap { run: run.number, index });
            }
            (bit, left) = (bit + per_read * width, left - per_read);
        }
    }

    /// Adds what the leaf does not hold. It must have the bytes for one more entry.
    #[inline(always)]
    pub fn insert(self, kernel: impl Kernel, leaf: &mut [u8], gap: Gap, rest: u64) {
        let (run, index, len) = (usize::from(gap.run), usize::from(gap.index), len(leaf));
        let (start, end) = (slots_start(len + 1), self.bytes_for(len + 1) / 8);
        count_in(leaf, run, 1);
        let words = leaf.as_chunks_mut().0;
        if start > slots_start(len) {
            words.copy_within(start - 1..end - 1, start);
            words[start - 1] = [0; 8];
        }
        insert_bits(
            kernel,
            &mut words[start..end],
            index * usize::from(self.width),
            self.width,
            self.slot_of(rest),
        );
        insert_bits(kernel, &mut words[COUNT_WORDS..start], index + run, 1, 1);
    }

    /// A copy of the leaf that also has `rest`, which it does not hold.
    pub fn with(self, leaf: &[u8], rest: u64) -> Result<Leaf> {
        let mut grown = room_for(self.bytes_for(len(leaf) + 1))?;
        let used = self.in_use(leaf);
        grown[..used.len()].copy_from_slice(used);
        dispatch(Insert { codec: self, leaf: &mut grown, rest });
        Ok(grown)
    }

    /// The leaf without its spare bytes, which is how it is stored.
    pub fn in_use(self, leaf: &[u8]) -> &[u8] {
        &leaf[..self.bytes_for(len(leaf))]
    }
}

struct Insert<'a> {
    codec: LeafCodec,
    leaf: &'a mut [u8],
    rest: u64,
}

impl Job for Insert<'_> {
    type Output = ();

    #[inline(always)]
    fn run(self, kernel: impl Kernel) {
        let Self { codec, leaf, rest } = self;
        let (_, gap) = codec.search(leaf, locate(kernel, leaf, rest), rest);
        codec.insert(kernel, leaf, gap, rest);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::filter::parts::kernel::Portable;

    #[test]
    fn inserting_gives_the_leaf_that_building_does_and_holds_exactly_its_entries() {
        let mut random = fastrand::Rng::with_seed(12);
        for width in 2..=WIDEST_SLOT {
            let codec = LeafCodec::new(width);
            let marker = 1 << (WIDEST_SLOT - width);
            // Every second width crowds a few runs, as adversarial items do.
            let runs = if width % 2 == 0 { u64::MAX } else { u64::MAX >> 7 };
            let (mut leaf, mut model) = (room_for(codec.bytes_for(600)).unwrap(), BTreeSet::new());
            for _ in 0..600 {
                let rest = random.u64(..) & runs;
                let (is_held, gap) = codec.search(&leaf, locate(Portable, &leaf, rest), rest);
                let is_new = model.insert(rest & !(marker - 1) | marker);
                assert_eq!(is_held, !is_new, "width {width}");
                if is_new {
                    codec.insert(Portable, &mut leaf, gap, rest);
                }
            }
            let entries = Vec::from_iter(model);
            assert_eq!(codec.entries(&leaf).unwrap(), entries);
            let used = codec.bytes_for(entries.len());
            assert_eq!(codec.build(&entries).unwrap()[..used], leaf[..used]);
        }
    }
}
