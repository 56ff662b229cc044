//! The textbook Bloom layer of other programs: one array, with each of an item's bits anywhere in it.

use bitvec::prelude::*;
use libm::{log1p, pow};

use crate::filter::base::group::{GROUP, Mask, first, members};
use crate::filter::base::hash::Hash;
use crate::filter::base::storage::{CACHED_BYTES, Pages, prefetch};
use crate::filter::kinds::chain::{Layer, Reading, Shape};

/// Bit `n` is `1 << (n % 8)` of byte `n / 8`.
pub trait Scattered: Shape {
    /// The bit of one of an item's probes.
    fn position(&self, hash: Hash, probe: u32) -> u64;

    fn byte(pages: &Pages, index: u64) -> &u8;

    fn byte_mut(pages: &mut Pages, index: u64) -> &mut u8;
}

#[inline(always)]
fn is_set<S: Scattered>(layer: &Layer<S>, bit: u64) -> bool {
    S::byte(&layer.pages, bit / 8).view_bits::<Lsb0>()[bit as usize % 8]
}

/// The items that any of the layers holds.
pub fn find<S: Scattered>(layers: &[Layer<S>], hashes: &[Hash]) -> Mask {
    if let &[hash] = hashes {
        let holds = |layer: &Layer<S>| {
            (0..layer.shape.cells_per_item())
                .all(|probe| is_set(layer, layer.shape.position(hash, probe)))
        };
        return layers.iter().rev().any(holds).into();
    }
    layers
        .iter()
        .rev()
        .fold(0, |found, layer| found | sift(layer, hashes, first(hashes.len()) & !found))
}

/// The candidates that the layer holds. Each round fetches one bit for every item still in the running.
fn sift<S: Scattered>(layer: &Layer<S>, hashes: &[Hash], mut candidates: Mask) -> Mask {
    let mut positions = [0; GROUP];
    for probe in 0..layer.shape.cells_per_item() {
        for index in members(candidates) {
            positions[index] = layer.shape.position(hashes[index], probe);
            prefetch(S::byte(&layer.pages, positions[index] / 8));
        }
        let passes = |index: usize| Mask::from(is_set(layer, positions[index])) << index;
        candidates = members(candidates).map(passes).sum();
        if candidates == 0 {
            break;
        }
    }
    candidates
}

/// Sets the bits of the `wanted` items, and gives those that were new.
pub fn insert<S: Scattered>(layer: &mut Layer<S>, hashes: &[Hash], wanted: Mask) -> Mask {
    let probes = 0..layer.shape.cells_per_item();
    if layer.pages.len() > CACHED_BYTES && hashes.len() > 1 {
        for index in members(wanted) {
            let bits = probes.clone().map(|probe| layer.shape.position(hashes[index], probe));
            bits.for_each(|bit| prefetch(S::byte(&layer.pages, bit / 8)));
        }
    }
    members(wanted).fold(0, |new, index| {
        let set = |probe| {
            let bit = layer.shape.position(hashes[index], probe);
            let byte = S::byte_mut(&mut layer.pages, bit / 8).view_bits_mut::<Lsb0>();
            u64::from(!byte.replace(bit as usize % 8, true))
        };
        let filled = probes.clone().map(set).sum();
        layer.count_in((filled > 0).into(), filled);
        new | Mask::from(filled > 0) << index
    })
}

/// The textbook's formulas.
pub fn reading(shape: &impl Scattered, fill: u64) -> Reading {
    let (bits, hashes) = (shape.cells() as f64, f64::from(shape.cells_per_item()));
    let ratio = fill.min(shape.cells() - 1) as f64 / bits;
    Reading { error: pow(ratio, hashes), items: -bits / hashes * log1p(-ratio) }
}
