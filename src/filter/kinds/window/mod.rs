//! The Bloom filter whose items expire.
//!
//! Time is cut into *generations* of a quarter of the window. Each has its own layers and a
//! fifth of the promised rate, and lives for five generations from its start; so an item stays
//! between 1 and 1.25 windows. Lookups skip expired layers, and the add that opens the next
//! generation frees them.

mod adding;
mod sizing;
mod version_1;

use arrayvec::ArrayVec;

use super::bloom::Blocks;
use super::bloom::probe::{self, Bits};
use super::chain::{Chain, Layer, Plan, Reading, Shape, Structure, Write};
use crate::filter::base::error::{Result, validate};
use crate::filter::base::group::{Added, GROUP, Mask, first};
use crate::filter::base::hash::{Hash, ROOT_3};
use crate::filter::base::spec::{LIVE_GENERATIONS, Spec, Version};
use crate::filter::base::storage::Pages;
use crate::filter::base::wire::{Reader, Writer, capped_tally};

pub fn planned(spec: &Spec, version: Version, generation: u64) -> Result<Chain<Generation>> {
    let plan = match version {
        Version::V1 => version_1::first(spec, 0),
        Version::V2 => sizing::reserved(spec),
    };
    Ok(Chain::of(version, vec![Generation::layer(plan, version, generation, 0)?]))
}

pub fn decode(version: Version, reader: &mut Reader) -> Result<Chain<Generation>> {
    Chain::read_from(version, reader, |previous: Option<&Generation>, reader| {
        let (blocks, number) = (Blocks::read_from(reader)?, reader.count()?);
        validate(previous.is_none_or(|p| p.number <= number), "generations are out of order")?;
        Ok(Generation::of(blocks, version, number, reader.get()?))
    })
}

/// A layer of one generation.
pub struct Generation {
    blocks: Blocks,
    number: u64,
    /// Its place among that generation's layers.
    position: u16,
    /// Multiplies each hash, so that items which collide in one generation do not in the next.
    salt: u64,
}

impl Generation {
    fn of(blocks: Blocks, version: Version, number: u64, position: u16) -> Self {
        let salt = match version {
            Version::V1 => 1,
            Version::V2 => Hash { low: number, high: ROOT_3.rotate_left(32) }.draw(1) | 1,
        };
        Self { blocks, number, position, salt }
    }

    fn layer(plan: Plan, version: Version, number: u64, position: u16) -> Result<Layer<Self>> {
        Ok(Layer::planned(plan, Self::of(Blocks::sized_for(&plan)?, version, number, position)))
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

    fn can_overflow(&self) -> bool {
        true
    }

    fn generation(&self) -> u64 {
        self.number
    }

    fn is_live(&self, generation: u64) -> bool {
        self.number + LIVE_GENERATIONS > generation
    }
}

impl Layer<Generation> {
    #[inline(always)]
    fn bits(&self) -> Bits<'_> {
        Bits { blocks: &self.shape.blocks, pages: &self.pages, salt: self.shape.salt }
    }
}

/// The `wanted` items that any of the layers holds.
#[inline(always)]
fn find(layers: &[Layer<Generation>], hashes: &[Hash], wanted: Mask) -> Mask {
    if layers.is_empty() {
        return 0;
    }
    let mut found = probe::find(layers.iter().rev().map(Layer::bits), hashes, wanted);
    for layer in layers {
        if let Some(table) = &layer.overflow {
            found |= table.find(&salted(hashes, layer.shape.salt), wanted & !found);
        }
    }
    found
}

fn salted(hashes: &[Hash], salt: u64) -> ArrayVec<Hash, GROUP> {
    hashes.iter().map(|hash| hash.salted(salt)).collect()
}

impl Chain<Generation> {
    /// How many of the oldest layers have expired by `generation`.
    #[inline(always)]
    fn expired(&self, generation: u64) -> usize {
        self.layers.iter().take_while(|layer| !layer.shape.is_live(generation)).count()
    }

    /// The items taken in the generation that began `age` generations before `generation`.
    fn load_of(&self, generation: u64, age: u64) -> u64 {
        let layers = self.layers.iter().filter(|layer| layer.shape.number + age == generation);
        capped_tally(layers.map(|layer| layer.load).fold(0, u64::saturating_add))
    }
}

impl Structure for Chain<Generation> {
    fn contains(&self, hashes: &[Hash], generation: u64) -> Mask {
        find(&self.layers[self.expired(generation)..], hashes, first(hashes.len()))
    }

    fn add(&mut self, hashes: &[Hash], write: &Write) -> Added {
        // If the clock has stepped back, the newest generation serves until it catches up.
        let generation = write.generation.max(self.newest().shape.number);
        self.add_in(hashes, &Write { generation, ..*write })
    }

    fn absorb(&mut self, hash: Hash, _copies: u64, write: &Write) -> Result<()> {
        self.make_room(write)?;
        let added = self.put(&[hash], 1, write);
        // It counts even if its bits were set already.
        self.newest_mut().count_in(1 - added.new, 0);
        added.refusal.map_or(Ok(()), Err)
    }

    /// The items in a window that a steady flow can reach.
    fn scaled_capacity(&self, spec: &Spec, byte_limit: u64) -> u64 {
        if !spec.scales() {
            return spec.capacity;
        }
        let in_a_generation = byte_limit / LIVE_GENERATIONS;
        let by_overflow =
            sizing::reach(spec, in_a_generation).filter(|_| self.state.version >= Version::V2);
        by_overflow.unwrap_or_else(|| version_1::reach(spec, in_a_generation))
    }

    fn encode(&self, _: &Spec, out: &mut Vec<u8>) {
        self.write_to(out, |generation, out| {
            generation.blocks.write_to(out);
            out.put(generation.number).put(generation.position);
        });
    }
}
