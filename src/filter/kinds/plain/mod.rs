//! The plain Bloom filter, and the textbook one, which takes one bit in each block that it probes.

mod streaming;
mod tiny;
mod union;

pub use tiny::Tiny;
pub use union::unite;

use super::bloom::probe::{self, Bits};
use super::bloom::{Blocks, insert, reach};
use super::chain::{Chain, Layer, Plan, Shape, Structure, Write};
use super::overflow::Tuning;
use crate::filter::base::error::{Result, validate};
use crate::filter::base::group::{Added, Mask, first};
use crate::filter::base::hash::Hash;
use crate::filter::base::spec::{Kind, Spec, Version};
use crate::filter::base::wire::Reader;

/// The share that a filter keeps for growth when its layers have spent the whole promise.
const LEAST_SPARE: f64 = 0.01;

pub fn planned(spec: &Spec, version: Version) -> Result<Chain<Blocks>> {
    let plan = Plan::first(spec.capacity, spec.error, spec.scales());
    let layer = match spec.kind {
        Kind::Textbook { lines, hashes } => {
            Layer::planned(plan, Blocks { count: lines.into(), probes: hashes, cells_per_block: 1 })
        }
        _ => Blocks::layer(plan)?,
    };
    Ok(Chain::of(version, vec![layer]))
}

pub fn decode(spec: &Spec, version: Version, reader: &mut Reader) -> Result<Chain<Blocks>> {
    let chain = Chain::read_from(version, reader, |_, reader| Blocks::read_from(reader))?;
    let may_overflow = usize::from(spec.scales());
    let mut others = chain.layers.iter().rev().skip(may_overflow);
    validate(others.all(|layer| layer.overflow.is_none()), "an overflow table is out of place")?;
    Ok(chain)
}

/// The overflow table that stays within `spare`, if the filter grows by one.
fn tuning_for(spec: &Spec, version: Version, spare: f64) -> Option<Tuning> {
    Tuning::within(spare, 0).filter(|_| version >= Version::V2 && spec.scales())
}

/// The false-positive rate that the layers' bits give.
fn error_of_bits(layers: &[Layer<Blocks>]) -> f64 {
    layers.iter().map(|layer| layer.shape.read(&layer.pages, layer.fill).error).sum()
}

/// The table for a chain that has just filled. Its layers will not change again, so the
/// table gets all that they have really left, which for a small layer is nearly the whole promise.
fn overflow_of(chain: &Chain<Blocks>, spec: &Spec) -> Option<Tuning> {
    tuning_for(spec, chain.state.version, chain.newest().plan.spare)?;
    let spare = (spec.error - error_of_bits(&chain.layers)).max(LEAST_SPARE * spec.error);
    Some(Tuning::within(spare, 0).unwrap_or_else(Tuning::widest))
}

/// The layers and the capacity that a scaling filter of `items` would have if it grew by
/// layers, which is what clients of RedisBloom expect to be told.
pub fn nominal_chain(spec: &Spec, items: u64) -> (u64, u64) {
    if spec.expansion == 1 {
        let depth = items.div_ceil(spec.capacity).max(1);
        return (depth, depth.saturating_mul(spec.capacity));
    }
    let (mut depth, mut layer, mut capacity) = (1, spec.capacity, spec.capacity);
    while capacity < items {
        layer = layer.saturating_mul(spec.expansion.into());
        (depth, capacity) = (depth + 1, capacity.saturating_add(layer));
    }
    (depth, capacity)
}

/// Tells the budget of each nominal layer that the last `new` of the `items` began.
fn note_steps(items: u64, new: u64, write: &Write) {
    let depth = |items| nominal_chain(write.spec, items).0;
    (depth(items.saturating_sub(new))..depth(items)).for_each(|_| write.budget.note_growth());
}

#[inline]
fn find<'a>(layers: &'a [Layer<Blocks>], hashes: &[Hash]) -> Mask {
    // The newest layer is the largest, so it settles the most items.
    let bits =
        |layer: &'a Layer<Blocks>| Bits { blocks: &layer.shape, pages: &layer.pages, salt: 1 };
    probe::find(layers.iter().rev().map(bits), hashes, first(hashes.len()))
}

#[inline]
fn insert(layer: &mut Layer<Blocks>, hashes: &[Hash], wanted: Mask) -> Mask {
    let (new, filled) = insert::insert(layer.shape, &mut layer.pages, 1, hashes, wanted);
    layer.count_in(new.count_ones().into(), filled);
    new
}

impl Structure for Chain<Blocks> {
    fn contains(&self, hashes: &[Hash], _generation: u64) -> Mask {
        let found = find(&self.layers, hashes);
        let Some(table) = &self.newest().overflow else { return found };
        found | table.find(hashes, first(hashes.len()) & !found)
    }

    fn add(&mut self, hashes: &[Hash], write: &Write) -> Added {
        if let Kind::Textbook { .. } = write.spec.kind {
            return Added::all(hashes, insert(self.newest_mut(), hashes, first(hashes.len())));
        }
        let added =
            self.add_to_newest(hashes, write, find, insert, |chain| overflow_of(chain, write.spec));
        if self.newest().overflow.is_some() {
            note_steps(self.items(), added.new.count_ones().into(), write);
        }
        added
    }

    fn absorb(&mut self, hash: Hash, _copies: u64, _: &Write) -> Result<()> {
        let layer = self.newest_mut();
        let (_, filled) = insert::insert(layer.shape, &mut layer.pages, 1, &[hash], 1);
        layer.count_in(1, filled);
        Ok(())
    }

    fn scaled_capacity(&self, spec: &Spec, byte_limit: u64) -> u64 {
        let newest = self.newest();
        let table = newest.overflow.as_ref();
        let planned = || tuning_for(spec, self.state.version, newest.plan.spare);
        let Some(tuning) = table.map(|table| table.tuning()).or_else(planned) else {
            return reach(self, spec.expansion, byte_limit, |blocks| blocks);
        };
        let held = if table.is_some() { self.items() } else { self.capacity() };
        held.saturating_add(tuning.items_within(byte_limit.saturating_sub(self.footprint())))
    }

    fn encode(&self, _: &Spec, out: &mut Vec<u8>) {
        self.write_to(out, Blocks::write_to);
    }
}
