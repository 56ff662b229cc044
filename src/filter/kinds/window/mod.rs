//! The Bloom filter whose items expire.
//!
//! Time is cut into *generations* of a quarter of the window. Each generation has its
//! own layers and a fifth of the promised rate, and lives for five generations from
//! its start; so an item stays between 1 and 1.25 windows. Lookups skip
//! expired layers, and the add that opens the next generation frees them.

use super::bloom::{Blocks, probe, reach};
use super::chain::{Chain, Layer, Plan, Reading, Shape, Structure, Write};
use crate::filter::base::error::{Error, Result, validate};
use crate::filter::base::group::{Added, Effect, Mask};
use crate::filter::base::hash::Hash;
use crate::filter::base::spec::{GENERATIONS_PER_WINDOW, Kind, LIVE_GENERATIONS, Spec, Version};
use crate::filter::base::storage::{Pages, prefetch};
use crate::filter::base::wire::{Reader, Writer};

pub fn planned(spec: &Spec, version: Version, generation: u64) -> Result<Chain<Generation>> {
    Ok(Chain::of(version, vec![Generation::first(spec, generation, 0)?]))
}

pub fn decode(version: Version, reader: &mut Reader) -> Result<Chain<Generation>> {
    Chain::read_from(version, reader, |previous: Option<&Generation>, reader| {
        let (blocks, number) = (Blocks::read_from(reader)?, reader.count()?);
        validate(previous.is_none_or(|p| p.number <= number), "generations are out of order")?;
        Ok(Generation { blocks, number, position: reader.get()? })
    })
}

/// A layer of one generation.
pub struct Generation {
    blocks: Blocks,
    number: u64,
    /// Its place among that generation's layers.
    position: u16,
}

impl Generation {
    /// The first layer of generation `number`, when recent generations took `flow` items each.
    pub fn first(spec: &Spec, number: u64, flow: u64) -> Result<Layer<Self>> {
        let expected = spec.capacity.div_ceil(GENERATIONS_PER_WINDOW).max(flow);
        // With some headroom, an uneven but steady flow needs no second layer.
        let capacity = expected + expected / 16 + expected.isqrt();
        let plan = Plan::first(capacity, spec.error / LIVE_GENERATIONS as f64, true);
        Ok(Layer::planned(plan, Self { blocks: Blocks::sized_for(&plan)?, number, position: 0 }))
    }
}

impl Shape for Generation {
    fn pages(&self) -> Pages {
        self.blocks.pages()
    }

    fn cells(&self) -> u64 {
        self.blocks.cells()
    }

    fn cells_per_item(&self) -> u32 {
        self.blocks.cells_per_item()
    }

    fn read(&self, pages: &Pages, fill: u64) -> Reading {
        self.blocks.read(pages, fill)
    }

    fn generation(&self) -> u64 {
        self.number
    }

    fn is_live(&self, generation: u64) -> bool {
        self.number + LIVE_GENERATIONS > generation
    }

    fn successor(last: &Layer<Self>, _index: usize, spec: &Spec) -> Result<Layer<Self>> {
        let position = last.shape.position.saturating_add(1);
        let mut plan =
            last.plan.next(position.into(), if spec.scales() { spec.expansion } else { 2 });
        // Most overflows are slight.
        if position == 1 {
            plan.capacity = last.plan.capacity.div_ceil(2);
        }
        Ok(Layer::planned(plan, Self { blocks: Blocks::sized_for(&plan)?, position, ..last.shape }))
    }
}

impl Layer<Generation> {
    fn bits(&self) -> (&Blocks, &Pages) {
        (&self.shape.blocks, &self.pages)
    }
}

impl Chain<Generation> {
    fn live(&self, generation: u64) -> impl Iterator<Item = &Layer<Generation>> {
        self.layers.iter().rev().take_while(move |layer| layer.shape.is_live(generation))
    }

    /// The items taken in the generation that began `age` generations before `generation`.
    fn load_of(&self, generation: u64, age: u64) -> u64 {
        let layers = self.layers.iter().filter(|layer| layer.shape.number + age == generation);
        layers.map(|layer| layer.load).fold(0, u64::saturating_add)
    }

    fn add_one(&mut self, hash: Hash, write: &Write) -> Result<Effect> {
        // If the clock has stepped back, the newest generation serves until it catches up.
        let generation = write.generation.max(self.newest().shape.number);
        let holds =
            |layer: &Layer<Generation>| probe::find([layer.bits()].into_iter(), &[hash]) != 0;
        let holder = self.live(generation).position(holds).map(|age| self.layers.len() - 1 - age);
        let refresh = matches!(write.spec.kind, Kind::Window { refresh: true, .. });
        if holder.is_some_and(|at| !refresh || self.layers[at].shape.number == generation) {
            return Ok(Effect::Unchanged);
        }
        if !write.spec.scales() && holder.is_none() {
            let recent = self.live(generation + 1).map(|layer| layer.items);
            if recent.fold(0, u64::saturating_add) >= write.spec.capacity {
                return Err(Error::Full);
            }
        }
        let expired = self.insert(hash, generation, write)?;
        let Some(holder) = holder else { return Ok(Effect::Added) };
        let former = &mut self.layers[holder - expired];
        former.items = former.items.saturating_sub(1);
        Ok(Effect::Repeated)
    }

    /// Puts the item in `generation`, and returns how many expired layers made way for it.
    fn insert(&mut self, hash: Hash, generation: u64, write: &Write) -> Result<usize> {
        let mut expired = 0;
        if self.newest().shape.number < generation {
            expired = self.layers.len() - self.live(generation).count();
            // Two generations must agree, so that one burst does not inflate the next.
            let flow = self.load_of(generation, 1).min(self.load_of(generation, 2));
            self.append(Generation::first(write.spec, generation, flow)?, expired, write.budget)?;
        } else if self.newest().room() == 0 {
            self.extend(write)?;
        }
        let layer = self.newest_mut();
        let (_, filled) = probe::insert(&layer.shape.blocks, &mut layer.pages, &[hash], 1);
        layer.count_in(1, filled);
        Ok(expired)
    }
}

impl Structure for Chain<Generation> {
    fn contains(&self, hashes: &[Hash], generation: u64) -> Mask {
        probe::find(self.live(generation).map(Layer::bits), hashes)
    }

    fn add(&mut self, hashes: &[Hash], write: &Write) -> Added {
        for (blocks, pages) in self.live(write.generation).map(Layer::bits) {
            hashes
                .iter()
                .for_each(|&hash| prefetch(pages.block::<64>(blocks.probe(hash, 0).block)));
        }
        Added::one_by_one(hashes, |hash| self.add_one(hash, write))
    }

    fn absorb(&mut self, hash: Hash, _copies: u64, write: &Write) -> Result<()> {
        self.insert(hash, write.generation, write).map(drop)
    }

    /// The items in a window that a steady flow can reach.
    fn scaled_capacity(&self, spec: &Spec, byte_limit: u64) -> u64 {
        let first = Generation::first(spec, 0, 0).ok().filter(|_| spec.scales());
        first.map_or(spec.capacity, |first| {
            let (limit, shape) = (byte_limit / LIVE_GENERATIONS, |blocks| Generation {
                blocks,
                number: 0,
                position: 0,
            });
            let mut chain = Self::of(self.state.version, vec![first]);
            // The second layer has a rule of its own.
            let second = Generation::successor(chain.newest(), 1, spec).ok();
            let second = second.filter(|layer| chain.footprint() + layer.footprint() <= limit);
            let expansion = if second.is_some() { spec.expansion } else { 0 };
            chain.layers.extend(second);
            reach(&chain, expansion, limit, shape).saturating_mul(GENERATIONS_PER_WINDOW)
        })
    }

    fn encode(&self, _: &Spec, out: &mut Vec<u8>) {
        self.write_to(out, |generation, out| {
            generation.blocks.write_to(out);
            out.put(generation.number).put(generation.position);
        });
    }
}
