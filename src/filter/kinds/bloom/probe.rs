//! The hot loops: a group of items against layers of bits.
//!
//! A group first requests all its blocks, and then reads them. Two short loops
//! overlap more cache misses than one long one. A lone item has nothing to
//! overlap with, and a small layer has no misses, so both skip the staging.

use arrayvec::ArrayVec;

use super::geometry::{Blocks, Probe};
use crate::filter::base::group::{GROUP, Mask, first, members};
use crate::filter::base::hash::Hash;
use crate::filter::base::kernel::{Block, Job, Kernel, dispatch};
use crate::filter::base::storage::{CACHED_BYTES, Pages, prefetch};

/// The items that any of the layers holds.
#[inline]
pub fn find_in_any<'a>(
    layers: impl Iterator<Item = (&'a Blocks, &'a Pages)>,
    hashes: &[Hash],
) -> Mask {
    match *hashes {
        [hash] => dispatch(FindOne { layers, hash }).into(),
        _ => dispatch(Find { layers, hashes, wanted: first(hashes.len()) }),
    }
}

/// The `wanted` items that one layer holds.
#[inline]
pub fn find(blocks: &Blocks, pages: &Pages, hashes: &[Hash], wanted: Mask) -> Mask {
    let layers = std::iter::once((blocks, pages));
    match *hashes {
        [hash] => Mask::from(dispatch(FindOne { layers, hash })) & wanted,
        _ => dispatch(Find { layers, hashes, wanted }),
    }
}

/// Sets the bits of the `wanted` items. Returns those that were new, and the bits that were clear.
#[inline]
pub fn insert(blocks: &Blocks, pages: &mut Pages, hashes: &[Hash], wanted: Mask) -> (Mask, u64) {
    match (hashes, wanted) {
        (&[hash], 1) => {
            let filled = dispatch(InsertOne { blocks, pages, hash, first: blocks.probe(hash, 0) });
            ((filled > 0).into(), filled)
        }
        _ => dispatch(Insert { blocks: *blocks, pages, hashes, wanted }),
    }
}

struct FindOne<L> {
    layers: L,
    hash: Hash,
}

impl<'a, L: Iterator<Item = (&'a Blocks, &'a Pages)>> Job for FindOne<L> {
    type Output = bool;

    #[inline(always)]
    fn run(self, kernel: impl Kernel) -> bool {
        'layers: for (blocks, pages) in self.layers {
            for probe in 0..blocks.probes {
                let target = blocks.probe(self.hash, probe);
                if !kernel.holds(pages.block(target.block), target.cells, blocks.cells_per_block) {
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
    wanted: Mask,
}

impl<'a, L: Iterator<Item = (&'a Blocks, &'a Pages)>> Job for Find<'_, L> {
    type Output = Mask;

    #[inline(always)]
    fn run(self, kernel: impl Kernel) -> Mask {
        let all = self.wanted;
        let mut found = 0;
        for (&blocks, pages) in self.layers {
            let sieve = Sieve { kernel, blocks, pages, hashes: self.hashes };
            let mut candidates = sieve.sift(all & !found, 0);
            for probe in 1..blocks.probes {
                if candidates == 0 {
                    break;
                }
                candidates = sieve.sift(candidates, probe);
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
    blocks: Blocks,
    pages: &'a Pages,
    hashes: &'a [Hash],
}

impl<K: Kernel> Sieve<'_, K> {
    /// The candidates that have all their bits of one probe.
    #[inline(always)]
    fn sift(&self, candidates: Mask, probe: u8) -> Mask {
        let Self { kernel, blocks, pages, hashes } = *self;
        let mut passed = 0;
        if pages.len() <= CACHED_BYTES && candidates.count_ones() as usize * 2 > hashes.len() {
            let all_blocks = pages.whole().as_chunks().0;
            for &hash in hashes.iter().rev() {
                let target = blocks.probe(hash, probe);
                let block = &all_blocks[target.block as usize];
                passed = passed * 2
                    + Mask::from(kernel.holds(block, target.cells, blocks.cells_per_block));
            }
            return passed & candidates;
        }
        let mut requested = ArrayVec::<(&Block, u64), GROUP>::new();
        for index in members(candidates) {
            let target = blocks.probe(hashes[index], probe);
            let block = pages.block(target.block);
            prefetch(block);
            requested.push((block, target.cells));
        }
        for (index, &(block, cells)) in members(candidates).zip(&requested) {
            passed |= Mask::from(kernel.holds(block, cells, blocks.cells_per_block)) << index;
        }
        passed
    }
}

struct InsertOne<'a> {
    blocks: &'a Blocks,
    pages: &'a mut Pages,
    hash: Hash,
    first: Probe,
}

impl Job for InsertOne<'_> {
    type Output = u64;

    #[inline(always)]
    fn run(self, kernel: impl Kernel) -> u64 {
        let Self { blocks, pages, hash, first } = self;
        let mut filled =
            kernel.set(pages.block_mut(first.block), first.cells, blocks.cells_per_block);
        for probe in 1..blocks.probes {
            let target = blocks.probe(hash, probe);
            filled +=
                kernel.set(pages.block_mut(target.block), target.cells, blocks.cells_per_block);
        }
        filled
    }
}

struct Insert<'a> {
    blocks: Blocks,
    pages: &'a mut Pages,
    hashes: &'a [Hash],
    wanted: Mask,
}

impl Job for Insert<'_> {
    type Output = (Mask, u64);

    /// Items go in whole and in order. Going probe by probe would let a later
    /// item set an earlier one's bit, and answers would depend on the grouping.
    #[inline(always)]
    fn run(self, kernel: impl Kernel) -> (Mask, u64) {
        let Self { blocks, pages, hashes, wanted } = self;
        let mut firsts = [Probe { block: 0, cells: 0 }; GROUP];
        for probe in (0..blocks.probes).rev() {
            for index in members(wanted) {
                firsts[index] = blocks.probe(hashes[index], probe);
                prefetch(pages.block::<64>(firsts[index].block));
            }
        }
        let (mut new, mut filled) = (0, 0);
        for index in members(wanted) {
            let own =
                InsertOne { blocks: &blocks, pages, hash: hashes[index], first: firsts[index] }
                    .run(kernel);
            new |= Mask::from(own > 0) << index;
            filled += own;
        }
        (new, filled)
    }
}
