//! The counting Bloom filter: the plain geometry, with a four-bit counter for each bit.

use bitvec::prelude::*;

use super::geometry::{Lines, cell_numbers};
use crate::filter::chain::{Chain, Growing, Layer, Reading, Shape};
use crate::filter::codec::{Reader, Stored, Writer, write_chain};
use crate::filter::error::Result;
use crate::filter::group::{Added, Effect, Mask, select};
use crate::filter::hash::Hash;
use crate::filter::pages::{Pages, prefetch};
use crate::filter::spec::Spec;
use crate::filter::structure::{Removal, Structure, Write};

/// A counter that reaches this has lost count, and stays.
pub const SATURATED: u8 = 15;
/// The bytes of a line of counters.
const LINE_BYTES: usize = 256;

pub struct Counters {
    lines: Lines,
    /// Counters that no delete will free.
    saturated: u64,
}

/// A line, and a counter in it.
type Place = (u64, usize);

impl Counters {
    pub fn first(spec: &Spec) -> Result<Layer<Self>> {
        Lines::first(spec).map(Self::like)
    }

    fn like(bits: Layer<Lines>) -> Layer<Self> {
        Layer::planned(bits.plan, Self { lines: bits.shape, saturated: 0 })
    }
}

fn places(lines: Lines, hash: Hash) -> impl Iterator<Item = Place> {
    (0..lines.visits).flat_map(move |visit| {
        let spot = lines.spot(hash, visit);
        cell_numbers(spot.cells, lines.cells_per_line).map(move |cell| (spot.line, cell))
    })
}

impl Layer<Counters> {
    #[inline]
    fn counter(&self, (line, cell): Place) -> u8 {
        self.pages.block::<LINE_BYTES>(line)[cell / 2] >> (cell % 2 * 4) & SATURATED
    }

    fn set_counter(&mut self, (line, cell): Place, value: u8) {
        let line = self.pages.block_mut::<LINE_BYTES>(line).view_bits_mut::<Lsb0>();
        line[cell * 4..][..4].store_le(value);
    }

    fn counters(&self, hash: Hash) -> impl Iterator<Item = u8> {
        places(self.shape.lines, hash).map(|place| self.counter(place))
    }

    fn holds(&self, hash: Hash) -> bool {
        self.counters(hash).all(|counter| counter > 0)
    }

    /// Repeats take no new counters, so a layer whose count says full may still have room.
    fn has_room(&self) -> bool {
        let lines = &self.shape.lines;
        self.room() > self.shape.saturated
            || (self.fill + u64::from(lines.cells_per_item())) as f64
                <= 0.95 * lines.expected_fill(self.plan.capacity)
    }

    fn increment(&mut self, hash: Hash) {
        let mut filled = 0;
        for place in places(self.shape.lines, hash) {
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
        for place in places(self.shape.lines, hash) {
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
        Pages::planned(self.lines.count.saturating_mul(LINE_BYTES as u64))
    }

    fn cells(&self) -> u64 {
        self.lines.cell_count()
    }

    fn probes(&self) -> u32 {
        self.lines.cells_per_item()
    }

    fn read(&self, pages: &Pages, fill: u64) -> Reading {
        let in_use = |byte: &u8| u32::from(byte & 0x0f != 0) + u32::from(byte & 0xf0 != 0);
        self.lines.reading(fill, |line| pages.block::<LINE_BYTES>(line).iter().map(in_use).sum())
    }
}

impl Growing for Counters {
    fn successor(last: &Layer<Self>, index: usize, spec: &Spec) -> Result<Layer<Self>> {
        Lines::successor(&Layer::planned(last.plan, last.shape.lines), index, spec).map(Self::like)
    }
}

impl Stored for Counters {
    fn encode(&self, out: &mut Vec<u8>) {
        self.lines.write_to(out);
        out.put(self.saturated);
    }

    fn decode(_: &Spec, _: Option<&Self>, reader: &mut Reader) -> Result<Self> {
        Ok(Self { lines: Lines::read_from(reader)?, saturated: reader.tally()? })
    }
}

impl Chain<Counters> {
    fn prefetch(&self, hashes: &[Hash]) {
        let layer = self.newest();
        for (line, cell) in hashes.iter().flat_map(|&hash| places(layer.shape.lines, hash)) {
            prefetch(&layer.pages.block::<LINE_BYTES>(line)[cell / 2]);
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
    fn contains(&self, hashes: &[Hash], _slice: u64) -> Mask {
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
        self.ledger.deletes += 1;
        Ok(Removal::Removed)
    }

    fn scaled_capacity(&self, spec: &Spec, byte_limit: u64) -> u64 {
        self.reach(spec, byte_limit)
    }

    fn encode(&self, _: &Spec, out: &mut Vec<u8>) {
        write_chain(self, out);
    }
}
