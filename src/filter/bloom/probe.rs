//! The hot loops: a group of items against layers of bits.
//!
//! A group first requests all its lines, and then reads them. Two short loops
//! overlap more cache misses than one long one. A lone item has nothing to
//! overlap with, and skips the staging.

use super::geometry::{Lines, Spot};
use super::kernel::{Job, Kernel, Line, dispatch};
use crate::filter::group::{GROUP, Mask, first, members};
use crate::filter::hash::Hash;
use crate::filter::pages::{Pages, prefetch};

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
        let mut requested: [(&Line, u64); GROUP] = [(&[0; 64], 0); GROUP];
        for (&lines, pages) in self.layers {
            let mut candidates = all & !found;
            for visit in 0..lines.visits {
                for index in members(candidates) {
                    let spot = lines.spot(self.hashes[index], visit);
                    requested[index] = (pages.block(spot.line), spot.cells);
                    prefetch(requested[index].0);
                }
                let mut passed = 0;
                for index in members(candidates) {
                    let (line, cells) = requested[index];
                    passed |= Mask::from(kernel.holds(line, cells, lines.cells_per_line)) << index;
                }
                candidates = passed;
                if candidates == 0 {
                    break;
                }
            }
            found |= candidates;
            if found == all {
                break;
            }
        }
        found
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
