//! The plain Bloom filter, and the textbook one, which takes one bit in each block that it probes.

mod union;

pub use union::unite;

use super::bloom::{Blocks, probe, reach};
use super::chain::{Chain, Layer, Plan, Structure, Write};
use crate::filter::base::error::Result;
use crate::filter::base::group::{Added, Mask, first};
use crate::filter::base::hash::Hash;
use crate::filter::base::spec::{Kind, Spec, Version};
use crate::filter::base::wire::Reader;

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

pub fn decode(version: Version, reader: &mut Reader) -> Result<Chain<Blocks>> {
    Chain::read_from(version, reader, |_, reader| Blocks::read_from(reader))
}

#[inline]
fn find(layers: &[Layer<Blocks>], hashes: &[Hash]) -> Mask {
    // The newest layer is the largest, so it settles the most items.
    probe::find(layers.iter().rev().map(|layer| (&layer.shape, &layer.pages)), hashes)
}

#[inline]
fn insert(layer: &mut Layer<Blocks>, hashes: &[Hash], wanted: Mask) -> Mask {
    let (new, filled) = probe::insert(&layer.shape, &mut layer.pages, hashes, wanted);
    layer.count_in(new.count_ones().into(), filled);
    new
}

impl Structure for Chain<Blocks> {
    fn contains(&self, hashes: &[Hash], _generation: u64) -> Mask {
        find(&self.layers, hashes)
    }

    fn add(&mut self, hashes: &[Hash], write: &Write) -> Added {
        if let Kind::Textbook { .. } = write.spec.kind {
            let new = insert(self.newest_mut(), hashes, first(hashes.len()));
            return Added { taken: hashes.len(), new, changed: new, refusal: None };
        }
        self.add_to_newest(hashes, write, find, insert)
    }

    fn absorb(&mut self, hash: Hash, _copies: u64, _: &Write) -> Result<()> {
        let layer = self.newest_mut();
        let (_, filled) = probe::insert(&layer.shape, &mut layer.pages, &[hash], 1);
        layer.count_in(1, filled);
        Ok(())
    }

    fn scaled_capacity(&self, spec: &Spec, byte_limit: u64) -> u64 {
        reach(self, spec.expansion, byte_limit, |blocks| blocks)
    }

    fn encode(&self, _: &Spec, out: &mut Vec<u8>) {
        self.write_to(out, Blocks::write_to);
    }
}
