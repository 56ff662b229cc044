//! The counting Bloom filter: the plain geometry, with a four-bit counter for each bit.

use bitvec::prelude::*;

use super::bloom::{Blocks, reach};
use super::chain::{Chain, Layer, Plan, Reading, Shape, Structure, Write};
use crate::filter::base::answers::Removal;
use crate::filter::base::error::Result;
use crate::filter::base::group::{Added, Effect, Mask, select};
use crate::filter::base::hash::Hash;
use crate::filter::base::kernel::cell_numbers;
use crate::filter::base::spec::{Spec, Version};
use crate::filter::base::storage::{Pages, prefetch};
use crate::filter::base::wire::{Reader, Writer};

/// A counter that reaches this has lost count, and stays.
pub const SATURATED: u8 = 15;
/// The bytes of a block of counters.
const BLOCK_BYTES: usize = 256;

pub struct Counters {
    blocks: Blocks,
    /// Counters that no delete will free.
    saturated: u64,
}

/// A block, and a counter in it.
type Place = (u64, usize);

pub fn planned(spec: &Spec, version: Version) -> Result<Chain<Counters>> {
    let plan = Plan::first(spec.capacity, spec.error, spec.scales());
    Ok(Chain::of(version, vec![Counters::layer(plan)?]))
}

pub fn decode(version: Version, reader: &mut Reader) -> Result<Chain<Counters>> {
    Chain::read_from(version, reader, |_, reader| {
        Ok(Counters { blocks: Blocks::read_from(reader)?, saturated: reader.tally()? })
    })
}

impl Counters {
    fn of(blocks: Blocks) -> Self {
        Self { blocks, saturated: 0 }
    }

    fn layer(plan: Plan) -> Result<Layer<Self>> {
        Ok(Layer::planned(plan, Self::of(Blocks::sized_for(&plan)?)))
    }
}

fn places(blocks: Blocks, hash: Hash) -> impl Iterator<Item = Place> {
    (0..blocks.probes).flat_map(move |probe| {
        let target = blocks.probe(hash, probe);
        cell_numbers(target.cells, blocks.cells_per_block).map(move |cell| (target.block, cell))
    })
}

impl Layer<Counters> {
    #[inline]
    fn counter(&self, (block, cell): Place) -> u8 {
        self.pages.block::<BLOCK_BYTES>(block)[cell / 2] >> (cell % 2 * 4) & SATURATED
    }

    fn set_counter(&mut self, (block, cell): Place, value: u8) {
        let block = self.pages.block_mut::<BLOCK_BYTES>(block).view_bits_mut::<Lsb0>();
        block[cell * 4..][..4].store_le(value);
    }

    fn counters(&self, hash: Hash) -> impl Iterator<Item = u8> {
        places(self.shape.blocks, hash).map(|place| self.counter(place))
    }

    fn holds(&self, hash: Hash) -> bool {
        self.counters(hash).all(|counter| counter > 0)
    }

    /// Repeats take no new counters, so a layer whose count says full may still have room.
    fn has_room(&self) -> bool {
        let blocks = &self.shape.blocks;
        self.room() > self.shape.saturated
            || (self.fill + u64::from(blocks.cells_per_item())) as f64
                <= 0.95 * blocks.expected_fill(self.plan.capacity)
    }

    fn increment(&mut self, hash: Hash) {
        let mut filled = 0;
        for place in places(self.shape.blocks, hash) {
            let counter = self.counter(place);
            if counter < SATURATED {
                self.set_counter(place, counter + 1);
                filled += u64::from(counter == 0);
                self.shape.saturated += u64::from(counter + 1 == SATURATED);
            }
        }
        self.count_in(1, filled);
    }

    fn decrement(&mut self, hash: Hash) {
        for place in places(self.shape.blocks, hash) {
            let counter = self.counter(place);
            if (1..SATURATED).contains(&counter) {
                self.set_counter(place, counter - 1);
                self.fill = self.fill.saturating_sub(u64::from(counter == 1));
            }
        }
        self.load = self.load.saturating_sub(1);
        self.items = self.items.saturating_sub(1);
    }
}

impl Shape for Counters {
    fn pages(&self) -> Pages {
        Pages::planned(self.blocks.count.saturating_mul(BLOCK_BYTES as u64))
    }

    fn cells(&self) -> u64 {
        self.blocks.cell_count()
    }

    fn cells_per_item(&self) -> u32 {
        self.blocks.cells_per_item()
    }

    fn read(&self, pages: &Pages, fill: u64) -> Reading {
        let in_use = |byte: &u8| u32::from(byte & 0x0f != 0) + u32::from(byte & 0xf0 != 0);
        self.blocks
            .reading(fill, |block| pages.block::<BLOCK_BYTES>(block).iter().map(in_use).sum())
    }

    fn successor(last: &Layer<Self>, index: usize, spec: &Spec) -> Result<Layer<Self>> {
        Self::layer(last.plan.next(index, spec.expansion))
    }
}

impl Chain<Counters> {
    fn prefetch(&self, hashes: &[Hash]) {
        let layer = self.newest();
        for (block, cell) in hashes.iter().flat_map(|&hash| places(layer.shape.blocks, hash)) {
            prefetch(&layer.pages.block::<BLOCK_BYTES>(block)[cell / 2]);
        }
    }

    fn add_one(&mut self, hash: Hash, write: &Write) -> Result<Effect> {
        // An item in two layers could never be deleted, so a repeat joins its first copy.
        if let Some(layer) = self.layers.iter_mut().rfind(|layer| layer.holds(hash)) {
            layer.increment(hash);
            return Ok(Effect::Repeated);
        }
        if let Some(layer) = self.layers.iter_mut().rfind(|layer| layer.has_room()) {
            layer.increment(hash);
        } else {
            self.grow(write)?;
            self.newest_mut().increment(hash);
        }
        Ok(Effect::Added)
    }
}

impl Structure for Chain<Counters> {
    fn contains(&self, hashes: &[Hash], _generation: u64) -> Mask {
        self.prefetch(hashes);
        select(hashes, |&hash| self.layers.iter().rev().any(|layer| layer.holds(hash)))
    }

    fn add(&mut self, hashes: &[Hash], write: &Write) -> Added {
        self.prefetch(hashes);
        Added::one_by_one(hashes, |hash| self.add_one(hash, write))
    }

    /// Repeats that came early must not crowd out the items that came after them.
    fn absorb(&mut self, hash: Hash, copies: u64, _: &Write) -> Result<()> {
        (0..copies).for_each(|_| self.newest_mut().increment(hash));
        Ok(())
    }

    fn count(&self, hash: Hash) -> Result<u64> {
        Ok(self.layers.iter().filter_map(|layer| layer.counters(hash).min()).map(u64::from).sum())
    }

    fn remove(&mut self, hash: Hash) -> Result<Removal> {
        let mut holders = self.layers.iter_mut().filter(|layer| layer.holds(hash));
        let Some(layer) = holders.next() else { return Ok(Removal::Absent) };
        // With two holders, one may be a false positive made of other items' counts.
        if holders.next().is_some() || layer.counters(hash).all(|counter| counter == SATURATED) {
            return Ok(Removal::Kept);
        }
        layer.decrement(hash);
        self.state.deletes += 1;
        Ok(Removal::Removed)
    }

    fn scaled_capacity(&self, spec: &Spec, byte_limit: u64) -> u64 {
        reach(self, spec.expansion, byte_limit, Counters::of)
    }

    fn encode(&self, _: &Spec, out: &mut Vec<u8>) {
        self.write_to(out, |counters, out| {
            counters.blocks.write_to(out);
            out.put(counters.saturated);
        });
    }
}
