//! The Bloom filter whose items expire.
//!
//! Time is cut into *slices* of a quarter of the window. Each slice has its
//! own layers and a fifth of the promised rate, and lives for five slices from
//! its start; so an item stays between 1 and 1.25 windows. Lookups skip
//! expired layers, and the add that opens the next slice frees them.

use super::geometry::Lines;
use super::probe;
use crate::filter::chain::{Chain, Growing, Layer, Reading, Shape};
use crate::filter::codec::{Reader, Stored, Writer, write_chain};
use crate::filter::error::{Error, Result, validate};
use crate::filter::group::{Added, Effect, Mask};
use crate::filter::growth::Plan;
use crate::filter::hash::Hash;
use crate::filter::pages::{Pages, prefetch};
use crate::filter::spec::{Kind, Spec};
use crate::filter::structure::{Structure, Write};

/// The slices that can hold live items at one time.
pub const LIVE_SLICES: u64 = 5;
const SLICES_PER_WINDOW: u64 = LIVE_SLICES - 1;

/// A layer of one slice.
pub struct Slice {
    lines: Lines,
    number: u64,
    /// Its place among that slice's layers.
    position: u16,
}

impl Slice {
    /// The first layer of slice `number`, when recent slices took `flow` items each.
    pub fn first(spec: &Spec, number: u64, flow: u64) -> Result<Layer<Self>> {
        let expected = spec.capacity.div_ceil(SLICES_PER_WINDOW).max(flow);
        // With some headroom, an uneven but steady flow needs no second layer.
        let capacity = expected + expected / 16 + expected.isqrt();
        let plan = Plan::first(capacity, spec.error / LIVE_SLICES as f64, true);
        Ok(Layer::planned(plan, Self { lines: Lines::sized_for(&plan)?, number, position: 0 }))
    }
}

impl Shape for Slice {
    fn pages(&self) -> Pages {
        self.lines.pages()
    }

    fn cells(&self) -> u64 {
        self.lines.cells()
    }

    fn probes(&self) -> u32 {
        self.lines.probes()
    }

    fn read(&self, pages: &Pages, fill: u64) -> Reading {
        self.lines.read(pages, fill)
    }

    fn is_live(&self, slice: u64) -> bool {
        self.number + LIVE_SLICES > slice
    }
}

impl Growing for Slice {
    fn successor(last: &Layer<Self>, _index: usize, spec: &Spec) -> Result<Layer<Self>> {
        let position = last.shape.position.saturating_add(1);
        let mut plan =
            last.plan.next(position.into(), if spec.scales() { spec.expansion } else { 2 });
        // Most overflows are slight.
        if position == 1 {
            plan.capacity = last.plan.capacity.div_ceil(2);
        }
        Ok(Layer::planned(plan, Self { lines: Lines::sized_for(&plan)?, position, ..last.shape }))
    }
}

impl Stored for Slice {
    fn encode(&self, out: &mut Vec<u8>) {
        self.lines.write_to(out);
        out.put(self.number).put(self.position);
    }

    fn decode(_: &Spec, previous: Option<&Self>, reader: &mut Reader) -> Result<Self> {
        let slice = Self {
            lines: Lines::read_from(reader)?,
            number: reader.count()?,
            position: reader.get()?,
        };
        validate(previous.is_none_or(|p| p.number <= slice.number), "slices are out of order")?;
        Ok(slice)
    }
}

impl Layer<Slice> {
    fn bits(&self) -> (&Lines, &Pages) {
        (&self.shape.lines, &self.pages)
    }
}

impl Chain<Slice> {
    fn live(&self, slice: u64) -> impl Iterator<Item = &Layer<Slice>> {
        self.layers.iter().rev().take_while(move |layer| layer.shape.is_live(slice))
    }

    /// The items taken in the slice that began `age` slices before `slice`.
    fn load_of(&self, slice: u64, age: u64) -> u64 {
        let layers = self.layers.iter().filter(|layer| layer.shape.number + age == slice);
        layers.map(|layer| layer.load).fold(0, u64::saturating_add)
    }

    fn add_one(&mut self, hash: Hash, write: &Write) -> Result<Effect> {
        // If the clock has stepped back, the newest slice serves until it catches up.
        let slice = write.slice.max(self.newest().shape.number);
        let holds = |layer: &Layer<Slice>| probe::find([layer.bits()].into_iter(), &[hash]) != 0;
        let holder = self.live(slice).position(holds).map(|age| self.layers.len() - 1 - age);
        let refresh = matches!(write.spec.kind, Kind::Window { refresh: true, .. });
        if holder.is_some_and(|at| !refresh || self.layers[at].shape.number == slice) {
            return Ok(Effect::Unchanged);
        }
        if !write.spec.scales() && holder.is_none() {
            let recent = self.live(slice + 1).map(|layer| layer.items);
            if recent.fold(0, u64::saturating_add) >= write.spec.capacity {
                return Err(Error::Full);
            }
        }
        let expired = self.insert(hash, slice, write)?;
        let Some(holder) = holder else { return Ok(Effect::Added) };
        let former = &mut self.layers[holder - expired];
        former.items = former.items.saturating_sub(1);
        Ok(Effect::Repeated)
    }

    /// Puts the item in `slice`, and returns how many expired layers made way for it.
    fn insert(&mut self, hash: Hash, slice: u64, write: &Write) -> Result<usize> {
        let mut expired = 0;
        if self.newest().shape.number < slice {
            expired = self.layers.len() - self.live(slice).count();
            // Two slices must agree, so that one burst does not inflate the next.
            let flow = self.load_of(slice, 1).min(self.load_of(slice, 2));
            self.append(Slice::first(write.spec, slice, flow)?, expired, write.allowance)?;
        } else if self.newest().room() == 0 {
            self.extend(write)?;
        }
        let layer = self.newest_mut();
        let (_, filled) = probe::insert(&layer.shape.lines, &mut layer.pages, &[hash], 1);
        layer.count_in(1, filled);
        Ok(expired)
    }
}

impl Structure for Chain<Slice> {
    fn contains(&self, hashes: &[Hash], slice: u64) -> Mask {
        probe::find(self.live(slice).map(Layer::bits), hashes)
    }

    fn add(&mut self, hashes: &[Hash], write: &Write) -> Added {
        for (lines, pages) in self.live(write.slice).map(Layer::bits) {
            hashes.iter().for_each(|&hash| prefetch(pages.block::<64>(lines.spot(hash, 0).line)));
        }
        Added::one_by_one(hashes, |hash| self.add_one(hash, write))
    }

    fn absorb(&mut self, hash: Hash, _copies: u64, write: &Write) -> Result<()> {
        self.insert(hash, write.slice, write).map(drop)
    }

    /// The items in a window that a steady flow can reach.
    fn scaled_capacity(&self, spec: &Spec, byte_limit: u64) -> u64 {
        let first = Slice::first(spec, 0, 0).ok().filter(|_| spec.scales());
        first.map_or(spec.capacity, |first| {
            Self::of(vec![first]).reach(spec, byte_limit / LIVE_SLICES) * SLICES_PER_WINDOW
        })
    }

    fn encode(&self, _: &Spec, out: &mut Vec<u8>) {
        write_chain(self, out);
    }
}
