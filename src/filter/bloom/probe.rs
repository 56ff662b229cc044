//! The hot loops: a group of items against layers of bits.

use arrayvec::ArrayVec;

use super::geometry::Lines;
use super::kernel::{self, Job, Kernel, Line, dispatch};
use crate::filter::group::{GROUP, Mask, first, members};
use crate::filter::hash::Hash;
use crate::filter::pages::{Pages, prefetch};

/// A layer of up to this many lines is assumed to be in the cache.
const CACHED_LINES: u64 = 4096;

/// The items that any of the layers holds.
#[inline]
pub fn find<'a>(layers: impl Iterator<Item = (&'a Lines, &'a Pages)>, hashes: &[Hash]) -> Mask {
    dispatch(Find { layers, hashes })
}

/// Sets the bits of the `wanted` items. Returns those that were new, and the bits that were clear.
#[inline]
pub fn insert(lines: &Lines, pages: &mut Pages, hashes: &[Hash], wanted: Mask) -> (Mask, u64) {
    dispatch(Insert { lines: *lines, pages, hashes, wanted })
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
        for (lines, pages) in self.layers {
            let mut candidates = all & !found;
            for visit in 0..lines.visits {
                candidates = sift(kernel, *lines, pages, self.hashes, candidates, visit);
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

/// The candidates that pass one visit. Nothing branches on a line's contents,
/// so the loads of different items overlap.
#[inline(always)]
fn sift(
    kernel: impl Kernel,
    lines: Lines,
    pages: &Pages,
    hashes: &[Hash],
    candidates: Mask,
    visit: u8,
) -> Mask {
    let mut passed = 0;
    if lines.count <= CACHED_LINES || hashes.len() == 1 {
        for index in members(candidates) {
            let spot = lines.spot(hashes[index], visit);
            let holds = kernel.holds(pages.block(spot.line), spot.cells, lines.cells_per_line);
            passed |= Mask::from(holds) << index;
        }
        return passed;
    }
    let mut fetched = ArrayVec::<(&Line, u64), GROUP>::new();
    fetched.extend(members(candidates).map(|index| {
        let spot = lines.spot(hashes[index], visit);
        let line: &Line = pages.block(spot.line);
        prefetch(line);
        (line, spot.cells)
    }));
    for (index, &(line, cells)) in members(candidates).zip(&fetched) {
        passed |= Mask::from(kernel.holds(line, cells, lines.cells_per_line)) << index;
    }
    passed
}

struct Insert<'a> {
    lines: Lines,
    pages: &'a mut Pages,
    hashes: &'a [Hash],
    wanted: Mask,
}

impl Job for Insert<'_> {
    type Output = (Mask, u64);

    /// An item is new if any visit finds a clear bit, and each bit is first set
    /// by some item; so going visit by visit would credit bits to the wrong
    /// one. Items go whole and in order, after their lines have been requested.
    #[inline(always)]
    fn run(self, kernel: impl Kernel) -> (Mask, u64) {
        let Self { lines, pages, hashes, wanted } = self;
        if lines.count > CACHED_LINES {
            for visit in 0..lines.visits {
                for index in members(wanted) {
                    prefetch(pages.block::<64>(lines.spot(hashes[index], visit).line));
                }
            }
        }
        let (mut new, mut filled) = (0, 0);
        for index in members(wanted) {
            for visit in 0..lines.visits {
                let spot = lines.spot(hashes[index], visit);
                let line = pages.block_mut(spot.line);
                // Testing first keeps a repeat from dirtying a page that a fork shares.
                if !kernel.holds(line, spot.cells, lines.cells_per_line) {
                    filled += kernel::set(line, spot.cells, lines.cells_per_line);
                    new |= 1 << index;
                }
            }
        }
        (new, filled)
    }
}
