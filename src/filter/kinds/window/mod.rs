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

use super::bloom::{Blocks, probe};
use super::chain::{Chain, Layer, Plan, Reading, Shape, Structure, Write};
use crate::filter::base::error::{Result, validate};
use crate::filter::base::group::{Added, GROUP, Mask, first};
use crate::filter::base::hash::{Hash, ROOT_3};
use crate::filter::base::spec::{LIVE_GENERATIONS, Spec, Version};
use crate::filter::base::storage::Pages;
use crate::filter::base::wire::{Reader, Writer};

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

    /// Fills `salted` with the hashes as this generation sees them.
    #[inline(always)]
    fn salt_into(&self, hashes: &[Hash], salted: &mut ArrayVec<Hash, GROUP>) {
        salted.clear();
        salted.extend(
            hashes.iter().map(|&hash| Hash { low: hash.low.wrapping_mul(self.salt), ..hash }),
        );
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

/// The items that any of the layers holds. `note` hears which are in each, newest first.
#[inline(always)]
fn search(
    layers: &[Layer<Generation>],
    hashes: &[Hash],
    mut note: impl FnMut(usize, Mask),
) -> Mask {
    let (all, mut found) = (first(hashes.len()), 0);
    let (mut salt, mut salted) = (0, ArrayVec::new());
    for (index, Layer { shape, pages, overflow, .. }) in layers.iter().enumerate().rev() {
        if std::mem::replace(&mut salt, shape.salt) != shape.salt {
            shape.salt_into(hashes, &mut salted);
        }
        let mut held = probe::find(&shape.blocks, pages, &salted, all & !found);
        if let Some(table) = overflow {
            held |= table.find(&salted, all & !found & !held);
        }
        note(index, held);
        found |= held;
        if found == all {
            break;
        }
    }
    found
}

impl Chain<Generation> {
    /// How many of the oldest layers have expired by `generation`.
    #[inline(always)]
    fn expired(&self, generation: u64) -> usize {
        self.layers.partition_point(|layer| !layer.shape.is_live(generation))
    }

    /// The items taken in the generation that began `age` generations before `generation`.
    fn load_of(&self, generation: u64, age: u64) -> u64 {
        let layers = self.layers.iter().filter(|layer| layer.shape.number + age == generation);
        layers.map(|layer| layer.load).fold(0, u64::saturating_add)
    }
}

impl Structure for Chain<Generation> {
    fn contains(&self, hashes: &[Hash], generation: u64) -> Mask {
        search(&self.layers[self.expired(generation)..], hashes, |_, _| {})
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
