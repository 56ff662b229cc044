//! Solving one *segment* of a level: the entries whose hashes lie in one of its equal ranges.
//!
//! It is Gaussian elimination, done as the equations come. Each slot holds at most one equation,
//! which starts there. A new one that finds its slot taken is XORed with the holder. That clears its
//! first coefficient, so it moves right, and it still spans no more than 64 slots:
//!
//! ```text
//! slot      5  6  7  8  9
//! holder    1  0  1  1      = 101
//! new       1  0  0  1  1   = 011
//! moved           1  0  1   = 110     now tries slot 7
//! ```
//!
//! If nothing is left of it, it contradicts the others, and is bumped. Once all are placed, the
//! slots are filled from the last to the first, since each depends only on those after it.
//!
//! The bucket in which two segments meet is bumped whole. So they share no slot, and can be solved
//! on different threads with the same result.

use std::array::from_fn;
use std::ops::Range;

use arrayvec::ArrayVec;

use super::ribbon::{BLOCK_SLOTS, BUCKET_SLOTS, Level, bumped, coefficients, fingerprint};
use crate::filter::parts::hash::Hash;
use crate::filter::parts::kernel::{Job, Kernel, dispatch};

/// A segment has at least this many slots. The bucket at its end wastes about a hundred.
pub const SEGMENT_SLOTS: u64 = 1 << 16;
/// Each step of an equation waits for the one before, so this many move at once. The order of the
/// steps does not change the solution.
const ABREAST: usize = 4;

/// One segment's share of a level.
#[derive(Default)]
pub struct Solved {
    pub blocks: Vec<u8>,
    pub thresholds: Vec<u8>,
    /// The hashes for the next level.
    pub bumped: Vec<Hash>,
}

impl Level {
    /// How many segments it has: a power of two, as `most` must be.
    pub fn segments(&self, most: usize) -> usize {
        most.min(1 << (self.blocks * BLOCK_SLOTS / SEGMENT_SLOTS).max(1).ilog2())
    }

    /// `hashes` are sorted, distinct, and all those of this segment.
    pub fn solve(&self, segment: usize, segments: usize, hashes: &[Hash]) -> Solved {
        let first_bucket = |segment: usize| match segment {
            0 => 0,
            _ if segment == segments => self.buckets(),
            _ => {
                let low = (((segment as u128) << 64) / segments as u128) as u64;
                self.start_of(Hash { low, high: 0 }) / BUCKET_SLOTS + 1
            }
        };
        let buckets = first_bucket(segment)..first_bucket(segment + 1);
        dispatch(Solve { level: self, buckets, ends_level: segment + 1 == segments, hashes })
    }
}

struct Solve<'a> {
    level: &'a Level,
    buckets: Range<u64>,
    ends_level: bool,
    hashes: &'a [Hash],
}

impl Job for Solve<'_> {
    type Output = Solved;

    #[inline(always)]
    fn run(self, _: impl Kernel) -> Solved {
        if self.level.columns <= 64 { self.with::<2>() } else { self.with::<3>() }
    }
}

impl Solve<'_> {
    /// An equation takes `WORDS`: one of coefficients, and the rest for its fingerprint.
    #[inline(always)]
    fn with<const WORDS: usize>(self) -> Solved {
        let Self { level, buckets, ends_level, mut hashes } = self;
        let mut take_before = |bucket: u64| {
            let is_before = |&&hash: &&Hash| level.start_of(hash) < bucket * BUCKET_SLOTS;
            let before;
            (before, hashes) = hashes.split_at(hashes.iter().take_while(is_before).count());
            before
        };
        let (mut system, mut solved) = (System::<WORDS>::of(level, &buckets), Solved::default());
        solved.bumped.extend(take_before(buckets.start).iter().copied().map(bumped));
        for bucket in buckets.clone() {
            let entries = take_before(bucket + 1);
            let is_seam = bucket + 1 == buckets.end && !ends_level;
            let (threshold, left_out) =
                if is_seam { (BUCKET_SLOTS as u8, entries) } else { system.place_bucket(entries) };
            solved.thresholds.push(threshold);
            solved.bumped.extend(left_out.iter().copied().map(bumped));
        }
        Solved { blocks: system.substitute(), ..solved }
    }
}

/// An equation that is looking for a slot.
#[derive(Clone, Copy)]
struct Equation<const WORDS: usize> {
    slot: usize,
    row: [u64; WORDS],
}

struct System<'a, const WORDS: usize> {
    level: &'a Level,
    first_slot: u64,
    /// The equation that each slot holds: its coefficients, or 0 for none, and then its fingerprint.
    rows: Vec<[u64; WORDS]>,
}

impl<'a, const WORDS: usize> System<'a, WORDS> {
    fn of(level: &'a Level, buckets: &Range<u64>) -> Self {
        let first_slot = buckets.start * BUCKET_SLOTS;
        let end = (buckets.end * BUCKET_SLOTS).min(level.blocks * BLOCK_SLOTS);
        let slots = (end - first_slot) as usize;
        Self { level, first_slot, rows: vec![[0; WORDS]; slots] }
    }

    /// Gives the bucket's threshold, and the entries before it. It goes from right to left, because
    /// the left is crowded with equations that have moved in from the bucket before.
    #[inline(always)]
    fn place_bucket<'h>(&mut self, entries: &'h [Hash]) -> (u8, &'h [Hash]) {
        // An equation ends up within 64 slots of the furthest start.
        let mut taken = ArrayVec::<_, { (BUCKET_SLOTS + BLOCK_SLOTS) as usize }>::new();
        for some in entries.rchunks(ABREAST) {
            let mut moving = [self.equation_of(some[0]); ABREAST];
            for (equation, &hash) in moving.iter_mut().zip(some.iter().rev()) {
                *equation = self.equation_of(hash);
            }
            while moving.iter_mut().fold(0, |moved, equation| moved | self.step(equation)) != 0 {}
            for (mut equation, &hash) in moving.into_iter().zip(some.iter().rev()) {
                while self.step(&mut equation) != 0 {}
                if self.rows[equation.slot][0] == 0 {
                    self.rows[equation.slot] = equation.row;
                    taken.push(equation.slot);
                    continue;
                }
                // A threshold cannot part the entries that share a start.
                let start = self.level.start_of(hash);
                let bumped = entries.partition_point(|&it| self.level.start_of(it) <= start);
                taken[entries.len() - bumped..]
                    .iter()
                    .for_each(|&slot| self.rows[slot] = [0; WORDS]);
                return ((start % BUCKET_SLOTS) as u8 + 1, &entries[..bumped]);
            }
        }
        (0, &[])
    }

    #[inline(always)]
    fn equation_of(&self, hash: Hash) -> Equation<WORDS> {
        let (slot, [low, high]) = (self.level.start_of(hash) - self.first_slot, fingerprint(hash));
        Equation { slot: slot as usize, row: from_fn(|word| [coefficients(hash), low, high][word]) }
    }

    /// Gives the number of slots that the equation moved. One that stays has found a free slot, or
    /// else depends on those that are placed. It stays at every later step too, so there is no branch.
    #[inline(always)]
    fn step(&self, Equation { slot, row }: &mut Equation<WORDS>) -> u32 {
        let holder = self.rows[*slot];
        *row = from_fn(|word| row[word] ^ holder[word]);
        let moved = row[0].trailing_zeros() % 64;
        (*slot, row[0]) = (*slot + moved as usize, row[0] >> moved);
        moved
    }

    /// The stored blocks. A slot with no equation is free, and gets zeros.
    #[inline(always)]
    fn substitute(&self) -> Vec<u8> {
        /// So many columns are filled at once, in registers.
        const LANES: usize = 8;
        let first = self.first_slot / BLOCK_SLOTS;
        let offset_of =
            |block| (self.level.offset_of(block) - self.level.offset_of(first)) as usize;
        let blocks = self.rows.as_chunks::<{ BLOCK_SLOTS as usize }>().0;
        let mut bytes = vec![0; offset_of(first + blocks.len() as u64)];
        for column in (0..self.level.columns as usize).step_by(LANES) {
            // For each column, its bits in the 64 slots that were filled last.
            let mut recent = [0u64; LANES];
            for (block, rows) in blocks.iter().enumerate().rev() {
                for row in rows.iter().rev() {
                    let wanted = row[1 + column / 64] >> (column % 64);
                    for (lane, bits) in recent.iter_mut().enumerate() {
                        let others = u64::from((*bits << 1 & row[0]).count_ones());
                        *bits = *bits << 1 | (others ^ wanted >> lane) & 1;
                    }
                }
                let block = first + block as u64;
                let words = bytes[offset_of(block)..offset_of(block + 1)].as_chunks_mut().0;
                for (word, bits) in words.iter_mut().skip(column).zip(recent) {
                    *word = bits.to_le_bytes();
                }
            }
        }
        bytes
    }
}
