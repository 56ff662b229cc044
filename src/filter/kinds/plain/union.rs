//! ORing chains of bits together, layer by layer.

use crate::filter::base::budget::Allowance;
use crate::filter::base::error::{Error, Result};
use crate::filter::base::spec::{Kind, Spec};
use crate::filter::kinds::bloom::Blocks;
use crate::filter::kinds::chain::{Chain, Layer, Shape};

/// How far past its promised rate a union may be.
const TOLERANCE: f64 = 1.1;
/// What a union that has spent its whole promise keeps for growth.
const LEAST_SPARE: f64 = 0.01;

/// The union of one or more chains of the same spec.
pub fn unite(
    spec: &Spec,
    chains: &[&Chain<Blocks>],
    budget: &dyn Allowance,
) -> Result<Chain<Blocks>> {
    let deepest =
        chains.iter().fold(chains[0], |a, &b| if b.layers.len() > a.layers.len() { b } else { a });
    let alike = |chain: &&Chain<Blocks>| {
        chain.layers.iter().zip(&deepest.layers).all(|(a, b)| a.shape == b.shape)
    };
    if !chains.iter().all(alike) {
        return Err(Error::Unsuitable(
            "cannot merge filters whose shapes differ: they grew apart after a merge",
        ));
    }
    let layers = deepest.layers.iter().map(|l| Layer::planned(l.plan, l.shape)).collect();
    let mut union = Chain::of(deepest.state.version, layers);
    union.allocate(budget)?;
    for (index, layer) in union.layers.iter_mut().enumerate() {
        let parts: Vec<_> = chains.iter().filter_map(|chain| chain.layers.get(index)).collect();
        fill_with(layer, &parts);
    }
    chains.iter().for_each(|chain| union.state.note_change(!chain.state.history));
    if spec.kind == Kind::Bloom {
        keep_promise(&mut union, spec.error)?;
    }
    Ok(union)
}

fn fill_with(layer: &mut Layer<Blocks>, parts: &[&Layer<Blocks>]) {
    for part in parts {
        for (page, source) in layer.pages.iter_mut().zip(part.pages.iter()) {
            page.iter_mut().zip(source).for_each(|(byte, other)| *byte |= other);
        }
    }
    let words = layer.pages.iter().flat_map(|page| page.as_chunks().0);
    layer.fill = words.map(|&word| u64::from(u64::from_ne_bytes(word).count_ones())).sum();
    // The parts' counts bound the estimate, which is rough for a small layer.
    let counts = || parts.iter().map(|part| part.items);
    let (least, most) = (counts().fold(0, u64::max), counts().fold(0, u64::saturating_add));
    layer.items = (libm::round(layer.shape.items_for(layer.fill)) as u64).clamp(least, most);
    layer.load = layer.items;
}

/// Refuses an overfull union, and charges what a lesser excess costs to the layers still to come.
fn keep_promise(union: &mut Chain<Blocks>, promise: f64) -> Result<()> {
    if union.layers.iter().all(|layer| layer.load <= layer.plan.capacity) {
        return Ok(());
    }
    // Read from the bits: past its capacity, a small layer has no margin left for bad luck.
    let current: f64 =
        union.layers.iter().map(|layer| layer.shape.read(&layer.pages, layer.fill).error).sum();
    if current > TOLERANCE * promise {
        return Err(Error::Overfull(current));
    }
    let newest = union.newest_mut();
    let to_come = newest.plan.error - newest.shape.expected_error(newest.load as f64);
    let mut committed = current + to_come.max(0.0);
    if committed > promise {
        newest.load = newest.load.max(newest.plan.capacity);
        committed = current;
    }
    newest.plan.spare = newest.plan.spare.min((promise - committed).max(LEAST_SPARE * promise));
    Ok(())
}
