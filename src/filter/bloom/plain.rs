//! The plain Bloom filter, and the textbook one, which takes one bit in each line that it visits.

use super::geometry::Lines;
use super::kernel::Line;
use super::probe;
use crate::filter::chain::{Chain, Growing, Layer, Reading, Shape};
use crate::filter::codec::{Reader, Stored, write_chain};
use crate::filter::error::Result;
use crate::filter::group::{Added, Mask, first};
use crate::filter::growth::Plan;
use crate::filter::hash::Hash;
use crate::filter::newest::Additive;
use crate::filter::pages::Pages;
use crate::filter::spec::{Kind, Spec};
use crate::filter::structure::{Structure, Write};

impl Lines {
    pub fn first(spec: &Spec) -> Result<Layer<Self>> {
        let plan = Plan::first(spec.capacity, spec.error, spec.scales());
        let lines = match spec.kind {
            Kind::Textbook { lines, hashes } => {
                Self { count: lines.into(), visits: hashes, cells_per_line: 1 }
            }
            _ => Self::sized_for(&plan)?,
        };
        Ok(Layer::planned(plan, lines))
    }
}

impl Shape for Lines {
    fn pages(&self) -> Pages {
        Pages::planned(self.count.saturating_mul(size_of::<Line>() as u64))
    }

    fn cells(&self) -> u64 {
        self.cell_count()
    }

    fn probes(&self) -> u32 {
        self.cells_per_item()
    }

    fn read(&self, pages: &Pages, fill: u64) -> Reading {
        self.reading(fill, |line| {
            pages.block::<64>(line).iter().map(|byte| byte.count_ones()).sum()
        })
    }
}

impl Growing for Lines {
    fn successor(last: &Layer<Self>, index: usize, spec: &Spec) -> Result<Layer<Self>> {
        let plan = last.plan.next(index, spec.expansion);
        Ok(Layer::planned(plan, Self::sized_for(&plan)?))
    }
}

impl Additive for Lines {
    #[inline]
    fn find(layers: &[Layer<Self>], hashes: &[Hash]) -> Mask {
        // The newest layer is the largest, so it settles the most items.
        probe::find(layers.iter().rev().map(|layer| (&layer.shape, &layer.pages)), hashes)
    }

    #[inline]
    fn insert(layer: &mut Layer<Self>, hashes: &[Hash], wanted: Mask) -> Mask {
        let (new, filled) = probe::insert(&layer.shape, &mut layer.pages, hashes, wanted);
        layer.count_in(new.count_ones().into(), filled);
        new
    }
}

impl Stored for Lines {
    fn encode(&self, out: &mut Vec<u8>) {
        self.write_to(out);
    }

    fn decode(_: &Spec, _: Option<&Self>, reader: &mut Reader) -> Result<Self> {
        Self::read_from(reader)
    }
}

impl Structure for Chain<Lines> {
    fn contains(&self, hashes: &[Hash], _slice: u64) -> Mask {
        Lines::find(&self.layers, hashes)
    }

    fn add(&mut self, hashes: &[Hash], write: &Write) -> Added {
        if let Kind::Textbook { .. } = write.spec.kind {
            let new = Lines::insert(self.newest_mut(), hashes, first(hashes.len()));
            return Added { taken: hashes.len(), new, changed: new, refusal: None };
        }
        self.add_to_newest(hashes, write)
    }

    fn absorb(&mut self, hash: Hash, _copies: u64, _: &Write) -> Result<()> {
        let layer = self.newest_mut();
        let (_, filled) = probe::insert(&layer.shape, &mut layer.pages, &[hash], 1);
        layer.count_in(1, filled);
        Ok(())
    }

    fn scaled_capacity(&self, spec: &Spec, byte_limit: u64) -> u64 {
        self.reach(spec, byte_limit)
    }

    fn encode(&self, _: &Spec, out: &mut Vec<u8>) {
        write_chain(self, out);
    }
}
