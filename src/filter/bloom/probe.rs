//! The hot loops: a group of items against layers of bits.
//!
//! A group first requests all its lines, and then reads them. Two short loops
//! overlap more cache misses than one long one. A lone item has nothing to
//! overlap with, and a small layer has no misses, so both skip the staging.

use arrayvec::ArrayVec;

use super::geometry::{Lines, Spot};
use super::kernel::{Job, Kernel, Line, dispatch};
use crate::filter::group::{GROUP, Mask, first, members};
use crate::filter::hash::Hash;
use crate::filter::pages::{CACHED_BYTES, Pages, prefetch};

/// The items that any of the layers holds.
#[inline]
pub fn find<'a>(layers: impl Iterator<Item = (&'a Lines, &'a Pages)>, hashes: &[Hash]) -> Mask {
    match *hashes {
        [hash] => dispatch(FindOne { layers, hash }).into(),
        _ => dispatch(Find { layers, hashes }),
    }
}

/// Sets the bits of the `wanted` items. Returns those that were new, and the bits that were clear.
#[inline]
pub fn insert(lines: &Lines, pages: &mut Pages, hashes: &[Hash], wanted: Mask) -> (Mask, u64) {
    match (hashes, wanted) {
        (&[hash], 1) => {
            let filled = dispatch(InsertOne { lines, pages, hash, first: lines.spot(hash, 0) });
            ((filled > 0).into(), filled)
        }
        _ => dispatch(Insert { lines: *lines, pages, hashes, wanted }),
    }
}

struct FindOne<L> {
    layers: L,
    hash: Hash,
}

impl<'a, L: Iterator<Item = (&'a Lines, &'a Pages)>> Job for FindOne<L> {
    type Output = bool;

    #[inline(always)]
    fn run(self, kernel: impl Kernel) -> bool {
        'layers: for (lines, pages) in self.layers {
            for visit in 0..lines.visits {
                let spot = lines.spot(self.hash, visit);
                if !kernel.holds(pages.block(spot.line), spot.cells, lines.cells_per_line) {
                    continue 'layers;
                }
            }
            return true;
        }
        false
    }
}

struct Find<'a, L> {
    layers: L,
    hashes: &'a [Hash],
}

impl<'a, L: Iterator<Item = (&'a Lines, &'a Pages)>> Job for Find<'_, L> {
    type Output = Mask;

    #[inline(always)]
    fn run(self, kernel: impl Kernel) -> Mask {
        let all = first(self.hashes.len());
        let mut found = 0;
        for (&lines, pages) in self.layers {
            let sieve = Sieve { kernel, lines, pages, hashes: self.hashes };
            let mut candidates = sieve.sift(all & !found, 0);
            for visit in 1..lines.visits {
                if candidates == 0 {
                    break;
                }
                candidates = sieve.sift(candidates, visit);
            }
            found |= candidates;
            if found == all {
                break;
            }
        }
        found
    }
}

/// A group, and one layer.
struct Sieve<'a, K> {
    kernel: K,
    lines: Lines,
    pages: &'a Pages,
    hashes: &'a [Hash],
}

impl<K: Kernel> Sieve<'_, K> {
    /// The candidates that have all their bits of one visit.
    #[inline(always)]
    fn sift(&self, candidates: Mask, visit: u8) -> Mask {
        let Self { kernel, lines, pages, hashes } = *self;
        let mut passed = 0;
        if pages.len() <= CACHED_BYTES && candidates.count_ones() as usize * 2 > hashes.len() {
            let all_lines = pages.whole().as_chunks().0;
            for &hash in hashes.iter().rev() {
                let spot = lines.spot(hash, visit);
                let line = &all_lines[spot.line as usize];
                passed =
                    passed * 2 + Mask::from(kernel.holds(line, spot.cells, lines.cells_per_line));
            }
            return passed & candidates;
        }
        let mut requested = ArrayVec::<(&Line, u64), GROUP>::new();
        for index in members(candidates) {
            let spot = lines.spot(hashes[index], visit);
            let line = pages.block(spot.line);
            prefetch(line);
            requested.push((line, spot.cells));
        }
        for (index, &(line, cells)) in members(candidates).zip(&requested) {
            passed |= Mask::from(kernel.holds(line, cells, lines.cells_per_line)) << index;
        }
        passed
    }
}

struct InsertOne<'a> {
    lines: &'a Lines,
    pages: &'a mut Pages,
    hash: Hash,
    first: Spot,
}

impl Job for InsertOne<'_> {
    type Output = u64;

    #[inline(always)]
    fn run(self, kernel: impl Kernel) -> u64 {
        let Self { lines, pages, hash, first } = self;
        let mut filled = kernel.set(pages.block_mut(first.line), first.cells, lines.cells_per_line);
        for visit in 1..lines.visits {
            let spot = lines.spot(hash, visit);
            filled += kernel.set(pages.block_mut(spot.line), spot.cells, lines.cells_per_line);
        }
        filled
    }
}

struct Insert<'a> {
    lines: Lines,
    pages: &'a mut Pages,
    hashes: &'a [Hash],
    wanted: Mask,
}

impl Job for Insert<'_> {
    type Output = (Mask, u64);

    /// Items go in whole and in order. Going visit by visit would let a later
    /// item set an earlier one's bit, and answers would depend on the grouping.
    #[inline(always)]
    fn run(self, kernel: impl Kernel) -> (Mask, u64) {
        let Self { lines, pages, hashes, wanted } = self;
        let mut firsts = [Spot { line: 0, cells: 0 }; GROUP];
        for visit in (0..lines.visits).rev() {
            for index in members(wanted) {
                firsts[index] = lines.spot(hashes[index], visit);
                prefetch(pages.block::<64>(firsts[index].line));
            }
        }
        let (mut new, mut filled) = (0, 0);
        for index in members(wanted) {
            let own = InsertOne { lines: &lines, pages, hash: hashes[index], first: firsts[index] }
                .run(kernel);
            new |= Mask::from(own > 0) << index;
            filled += own;
        }
        (new, filled)
    }
}
