//! One layer of counters, and the exact counts that it keeps beside them.

use arrayvec::ArrayVec;

use crate::filter::base::error::Result;
use crate::filter::base::group::{Effect, GROUP, Mask, members};
use crate::filter::base::hash::Hash;
use crate::filter::base::kernel::cell_numbers;
use crate::filter::base::spec::{Spec, Version};
use crate::filter::base::storage::{Mover, Pages, prefetch};
use crate::filter::base::wire::{Reader, Writer};
use crate::filter::kinds::bloom::Blocks;
use crate::filter::kinds::chain::{Grant, Granted, Layer, Plan, Reading, Shape};
use crate::filter::kinds::counts::{Counts, Key};

/// The most that four bits hold.
pub const SATURATED: u8 = 15;
const BLOCK_BYTES: usize = 256;
const BLOCK_CELLS: u64 = 2 * BLOCK_BYTES as u64;
/// Eleven bits of a cell's number leave five for its excess in a record of two bytes.
const EXCESS_SPAN_BITS: u8 = 11;
/// A claim names an item by its first block and these low bits of its hash. They fill a record
/// of eight bytes with a span of 256 blocks, and a wrong match has odds of 2^−52.
const CLAIM_TAG_BITS: u8 = 52;
const CLAIM_SPAN_BITS: u8 = 8;
/// Past its capacity in copies, a layer takes items up to this share of the fill that its capacity
/// in distinct items would give. That fill varies by 0.18/√capacity of itself, so from a capacity
/// of 100 up, distinct items are past this share by 2.8 deviations and get no more room.
const SHARE_OF_FULL_FILL: f64 = 0.95;
/// How far the fetching runs ahead of the work. On 2M items a lookup took 28 ns at 4, 21 ns from 16
/// to 32, and 27 ns at 64, where the requests come in one burst.
pub(super) const ITEMS_AHEAD: usize = 16;

/// Counter `n` is the low half of byte `n / 2` if `n` is even, else the high half. It is changed
/// by adding to its byte: through a bit slice, an add took four times as long.
type Block = [u8; BLOCK_BYTES];

pub struct Counters {
    pub(super) blocks: Blocks,
    rules: Rules,
}

/// What only one version of the format has.
enum Rules {
    V1 {
        /// The counters that have lost count, and that no delete will free.
        saturated: u64,
    },
    V2 {
        /// For each saturated counter, how far its count is past that.
        excess: Counts,
        /// The copies in this layer of items that an outgrown layer seemed to hold.
        claims: Counts,
        /// Whether it has taken new items while it was not the newest.
        has_reopened: bool,
    },
}

#[inline(always)]
fn counter(block: &Block, cell: usize) -> u8 {
    block[cell / 2] >> (cell % 2 * 4) & SATURATED
}

/// What a count of one adds to the counter's byte.
#[inline(always)]
fn unit(cell: usize) -> u8 {
    1 << (cell % 2 * 4)
}

/// Whether the first `count` counters numbered in `cells` are all in use. Each one's byte goes
/// into the nine bits that held its number, and then all are tested at once.
#[inline(always)]
fn all_in_use(block: &Block, cells: u64, count: u8) -> bool {
    /// The lowest bit of each of the seven numbers.
    const ONES: u64 = (u64::MAX >> 1) / 511;
    let byte =
        |lane: u32| u64::from(block[usize::from((cells >> (9 * lane + 1)) as u8)]) << (9 * lane);
    let bytes = (0..7).fold(0, |bytes, lane| bytes | byte(lane));
    let counters = bytes & ((ONES * 0x0f) ^ ((cells & ONES) * 0xff));
    let carries = ONES << 8 & ((1 << (9 * count)) - 1);
    (counters + ONES * 0xff) & carries == carries
}

fn excess_key(block: u64, cell: usize) -> Key {
    Key { position: block * BLOCK_CELLS + cell as u64, tag: 0 }
}

/// The block and the number of each of an item's counters.
fn places(blocks: Blocks, hash: Hash) -> impl Iterator<Item = (u64, usize)> {
    (0..blocks.probes).flat_map(move |probe| {
        let target = blocks.probe(hash, probe);
        cell_numbers(target.cells, blocks.cells_per_block).map(move |cell| (target.block, cell))
    })
}

impl Counters {
    pub(super) fn empty(version: Version, blocks: Blocks) -> Self {
        let rules = match version {
            Version::V1 => Rules::V1 { saturated: 0 },
            Version::V2 => Rules::V2 {
                excess: Counts::new(EXCESS_SPAN_BITS, 0),
                claims: Counts::new(CLAIM_SPAN_BITS, CLAIM_TAG_BITS),
                has_reopened: false,
            },
        };
        Self { blocks, rules }
    }

    pub(super) fn layer(version: Version, plan: Plan) -> Result<Layer<Self>> {
        Ok(Layer::planned(plan, Self::empty(version, Blocks::sized_for(&plan)?)))
    }

    pub(super) fn has_reopened(&self) -> bool {
        matches!(self.rules, Rules::V2 { has_reopened: true, .. })
    }

    pub(super) fn reopen(&mut self) {
        if let Rules::V2 { has_reopened, .. } = &mut self.rules {
            *has_reopened = true;
        }
    }

    fn claim_key(&self, hash: Hash) -> Key {
        Key {
            position: self.blocks.probe(hash, 0).block,
            tag: hash.low & ((1 << CLAIM_TAG_BITS) - 1),
        }
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        self.blocks.write_to(out);
        match &self.rules {
            Rules::V1 { saturated } => _ = out.put(*saturated),
            Rules::V2 { excess, claims, has_reopened } => {
                excess.write_to(out.put(u8::from(*has_reopened)));
                claims.write_to(out);
            }
        }
    }

    pub(super) fn decode(version: Version, reader: &mut Reader) -> Result<Self> {
        let Self { blocks, mut rules } = Self::empty(version, Blocks::read_from(reader)?);
        match &mut rules {
            Rules::V1 { saturated } => *saturated = reader.tally()?,
            Rules::V2 { excess, claims, has_reopened } => {
                *has_reopened = reader.flag()?;
                excess.read_from(reader, |key| key.position < blocks.cell_count())?;
                claims.read_from(reader, |key| key.position < blocks.count)?;
            }
        }
        Ok(Self { blocks, rules })
    }
}

impl Layer<Counters> {
    #[inline(always)]
    fn target(&self, hash: Hash, probe: u8) -> (&Block, u64) {
        let target = self.shape.blocks.probe(hash, probe);
        (self.pages.block(target.block), target.cells)
    }

    #[inline(always)]
    pub(super) fn holds(&self, hash: Hash) -> bool {
        (0..self.shape.blocks.probes).all(|probe| {
            let (block, cells) = self.target(hash, probe);
            all_in_use(block, cells, self.shape.blocks.cells_per_block)
        })
    }

    /// Finds the block of one probe, and starts fetching its four cache lines.
    #[inline(always)]
    pub(super) fn request(&self, hash: Hash, probe: u8) -> (&Block, u64) {
        let (block, cells) = self.target(hash, probe);
        block.as_chunks::<64>().0.iter().for_each(prefetch);
        (block, cells)
    }

    /// The `wanted` items that this layer holds.
    pub(super) fn find(&self, hashes: &[Hash], wanted: Mask) -> Mask {
        let Blocks { probes, cells_per_block, .. } = self.shape.blocks;
        (0..probes).fold(wanted, |candidates, probe| {
            let (mut ahead, mut targets) = (members(candidates), ArrayVec::<_, GROUP>::new());
            for index in ahead.by_ref().take(ITEMS_AHEAD) {
                targets.push(self.request(hashes[index], probe));
            }
            members(candidates).enumerate().fold(0, |passed, (turn, index)| {
                if let Some(later) = ahead.next() {
                    targets.push(self.request(hashes[later], probe));
                }
                let (block, cells) = targets[turn];
                passed | Mask::from(all_in_use(block, cells, cells_per_block)) << index
            })
        })
    }

    /// The least of the item's counts.
    pub(super) fn least(&self, hash: Hash) -> u64 {
        let count =
            |(block, cell)| match (counter(self.pages.block(block), cell), &self.shape.rules) {
                (SATURATED, Rules::V2 { excess, .. }) => {
                    u64::from(SATURATED) + excess.get(excess_key(block, cell))
                }
                (count, _) => count.into(),
            };
        places(self.shape.blocks, hash).map(count).min().unwrap_or(0)
    }

    /// Repeats take no new counters, so a layer whose count says full may still have room.
    pub(super) fn has_room(&self) -> bool {
        let lost = match self.shape.rules {
            Rules::V1 { saturated } => saturated,
            Rules::V2 { .. } => 0,
        };
        self.room() > lost
            || (self.fill + u64::from(self.shape.cells_per_item())) as f64
                <= SHARE_OF_FULL_FILL * self.shape.blocks.expected_fill(self.plan.capacity)
    }

    /// Counts one copy, which is a repeat if all its counters were in use.
    #[inline(always)]
    pub(super) fn increment(&mut self, hash: Hash, grant: &mut Grant) -> Granted<Effect> {
        let (blocks, mut filled, mut done) = (self.shape.blocks, 0, 0);
        for probe in 0..blocks.probes {
            let target = blocks.probe(hash, probe);
            let block = self.pages.block_mut(target.block);
            for cell in cell_numbers(target.cells, blocks.cells_per_block) {
                let count = counter(block, cell);
                if count < SATURATED - 1 {
                    block[cell / 2] += unit(cell);
                } else if let Err(shortfall) =
                    self.shape.rules.saturate(block, target.block, cell, grant)
                {
                    self.lower(places(blocks, hash).take(done));
                    return Err(shortfall);
                }
                filled += u64::from(count == 0);
                done += 1;
            }
        }
        self.count_in(1, filled);
        Ok(if filled > 0 { Effect::Added } else { Effect::Repeated })
    }

    /// Takes one from each count, and returns how many reached 0.
    fn lower(&mut self, places: impl Iterator<Item = (u64, usize)>) -> u64 {
        let mut freed = 0;
        for (number, cell) in places {
            let block = self.pages.block_mut(number);
            let count = counter(block, cell);
            let stays = match (count, &mut self.shape.rules) {
                (0, _) | (SATURATED, Rules::V1 { .. }) => true,
                (SATURATED, Rules::V2 { excess, .. }) => excess.lower(excess_key(number, cell)),
                _ => false,
            };
            if !stays {
                block[cell / 2] -= unit(cell);
            }
            freed += u64::from(count == 1);
        }
        freed
    }

    pub(super) fn decrement(&mut self, hash: Hash) {
        let freed = self.lower(places(self.shape.blocks, hash));
        self.fill = self.fill.saturating_sub(freed);
        self.load = self.load.saturating_sub(1);
        self.items = self.items.saturating_sub(1);
    }

    /// The item's copies that are known to be in this layer.
    pub(super) fn claims(&self, hash: Hash) -> u64 {
        let Rules::V2 { claims, .. } = &self.shape.rules else { return 0 };
        claims.get(self.shape.claim_key(hash))
    }

    /// Counts one copy, and records that it is here.
    pub(super) fn claim(&mut self, hash: Hash, grant: &mut Grant) -> Granted {
        self.increment(hash, grant)?;
        let key = self.shape.claim_key(hash);
        let Rules::V2 { claims, .. } = &mut self.shape.rules else { return Ok(()) };
        claims.raise(key, 1, grant).inspect_err(|_| self.decrement(hash))
    }

    /// Removes a copy that this layer has claimed, and says whether there was one.
    pub(super) fn release(&mut self, hash: Hash) -> bool {
        let key = self.shape.claim_key(hash);
        let Rules::V2 { claims, .. } = &mut self.shape.rules else { return false };
        claims.lower(key).then(|| self.decrement(hash)).is_some()
    }
}

impl Rules {
    /// Raises a counter that is saturated, or one short of it.
    #[cold]
    fn saturate(
        &mut self,
        block: &mut Block,
        number: u64,
        cell: usize,
        grant: &mut Grant,
    ) -> Granted {
        let is_saturated = counter(block, cell) == SATURATED;
        match self {
            Self::V1 { saturated } => *saturated += u64::from(!is_saturated),
            Self::V2 { excess, .. } if is_saturated => {
                excess.raise(excess_key(number, cell), 1, grant)?
            }
            Self::V2 { .. } => {}
        }
        if !is_saturated {
            block[cell / 2] += unit(cell);
        }
        Ok(())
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

    fn side_bytes(&self) -> u64 {
        let Rules::V2 { excess, claims, .. } = &self.rules else { return 0 };
        excess.bytes() + claims.bytes()
    }

    fn relocate(&mut self, mover: &mut dyn Mover) {
        if let Rules::V2 { excess, claims, .. } = &mut self.rules {
            excess.relocate(mover);
            claims.relocate(mover);
        }
    }

    fn successor(last: &Layer<Self>, index: usize, spec: &Spec) -> Result<Layer<Self>> {
        let version = match last.shape.rules {
            Rules::V1 { .. } => Version::V1,
            Rules::V2 { .. } => Version::V2,
        };
        Self::layer(version, last.plan.next(index, spec.expansion))
    }
}
