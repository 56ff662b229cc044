//! The Bloom filter whose items expire.
//!
//! Time is cut into *generations* of a quarter of the window. Each has its own layers and a
//! fifth of the promised rate, and lives for five generations from its start; so an item stays
//! between 1 and 1.25 windows. Lookups skip expired layers, and the add that opens the next
//! generation frees them.

mod adding;
pub mod generations;
pub mod sizing;
mod small;

pub use sizing::{FollowsLoad, Sizing};
pub use small::AgedHashes;

use super::contract::{Add, Answer, Store};
use super::stages::Stages;
use crate::filter::error::{Result, validate};
use crate::filter::figures::{Figures, LayerReport};
use crate::filter::parts::answers::Adding;
use crate::filter::parts::blocks::{BitBlocks, BitLayer, Blocks, find};
use crate::filter::parts::group::{Added, Mask, first};
use crate::filter::parts::hash::Hash;
use crate::filter::parts::layers::{Chain, Layers, Plan};
use crate::filter::parts::overflow::OverflowTable;
use crate::filter::parts::wire::{Reader, Writer};
use crate::filter::spec::Spec;
use generations::{Generation, LIVE_GENERATIONS, generation_at, is_live, start_of};

pub type Window<Z = FollowsLoad> = Chain<BitBlocks<Generation>, Timing<Z>>;

#[derive(Default)]
pub struct Timing<Z> {
    /// See [`Stages::lead`]. It is not stored.
    lead: u64,
    _sizing: Z,
}

/// The `wanted` items that any of the layers holds, in its bits or its table.
#[inline(always)]
fn find_in(layers: &[BitLayer<Generation>], hashes: &[Hash], wanted: Mask) -> Mask {
    let found = if layers.is_empty() { 0 } else { find(layers, hashes, wanted) };
    layers
        .iter()
        .fold(found, |found, layer| found | layer.find_in_overflow(hashes, wanted & !found))
}

impl<Z: Sizing> Window<Z> {
    fn layer_for(plan: Plan, number: u64, position: u16) -> Result<BitLayer<Generation>> {
        BitLayer::sized_for(plan, Generation { number, position, salt: Z::salt(number) })
    }

    fn newest_generation(&self) -> u64 {
        self.newest().shape.label.number
    }

    /// How many of the oldest layers have expired by `generation`.
    #[inline(always)]
    fn expired(&self, generation: u64) -> usize {
        self.layers.iter().take_while(|it| !is_live(it.shape.label.number, generation)).count()
    }

    #[inline(always)]
    fn live(&self, spec: &Spec, now: u64) -> &[BitLayer<Generation>] {
        &self.layers[self.expired(generation_at(spec, now))..]
    }
}

impl<Z: Sizing> Answer for Window<Z> {
    fn find(&self, hashes: &[Hash], spec: &Spec, now: u64) -> Mask {
        find_in(self.live(spec, now), hashes, first(hashes.len()))
    }

    fn figures(&self, spec: &Spec, now: u64) -> Figures {
        let live = Figures::of(self.live(spec, now).iter().map(|layer| layer as _));
        let clock = Some(start_of(spec, self.newest_generation()));
        Figures { layers: live.layers.max(1), capacity: spec.capacity, clock, ..live }
    }

    fn report(&self, spec: &Spec, now: u64) -> Result<Vec<LayerReport>> {
        // A refreshed item is in the bits of several layers, but belongs to one.
        let report = |layer: &BitLayer<Generation>| {
            let (report, owned) =
                (LayerReport::of(layer), layer.items as f64 / layer.load.max(1) as f64);
            LayerReport { estimated_items: report.estimated_items * owned, ..report }
        };
        Ok(match self.live(spec, now) {
            [] => vec![LayerReport::planned(Self::planned(spec)?.layer(0), 0)],
            live => live.iter().map(report).collect(),
        })
    }
}

impl<Z: Sizing> Store for Window<Z> {
    fn encode(&self, _: &Spec, out: &mut Vec<u8>) {
        self.write_to(out, |BitBlocks { blocks, overflow, label }, out| {
            blocks.write_to(out);
            out.put(label.number).put(label.position);
            if Z::HAS_TABLES {
                OverflowTable::encode(overflow.as_deref(), out);
            }
        });
    }

    fn decode(_: &Spec, reader: &mut Reader) -> Result<Self> {
        Self::read_from(reader, |previous, reader| {
            let (blocks, number) = (Blocks::read_from(reader)?, reader.count()?);
            let is_in_order = previous.is_none_or(|previous| previous.label.number <= number);
            validate(is_in_order, "generations are out of order")?;
            let label = Generation { number, position: reader.get()?, salt: Z::salt(number) };
            let overflow = if Z::HAS_TABLES { OverflowTable::decode(reader)? } else { None };
            Ok(BitBlocks { blocks, overflow, label })
        })
    }
}

impl<Z: Sizing> Add for Window<Z> {
    fn planned(spec: &Spec) -> Result<Self> {
        Self::starting_with(Self::layer_for(Z::reserved(spec), 0, 0)?)
    }

    fn reserved_bytes(&self) -> u64 {
        self.footprint().saturating_mul(LIVE_GENERATIONS)
    }

    /// The items in a window that a steady flow can reach.
    fn scaled_capacity(&self, spec: &Spec, byte_limit: u64) -> u64 {
        if spec.scales() { Z::reach(spec, byte_limit / LIVE_GENERATIONS) } else { spec.capacity }
    }

    fn add(&mut self, hashes: &[Hash], spec: &Spec, adding: &Adding) -> Added {
        // An add with an earlier time goes to the newest generation.
        let generation = generation_at(spec, adding.now).max(self.newest_generation());
        let added = self.add_in(generation, hashes, spec, adding.budget);
        self.state.note_added(hashes, &added);
        added
    }
}

/// A filter's time cannot step back, since its generations salt their hashes. So once a clock that
/// was ahead is put right, the filter keeps the difference, and its items still expire on time.
impl<Z: Sizing, const WHILE_SMALLER: bool> Stages<Window<Z>, AgedHashes<WHILE_SMALLER>> {
    /// When its newest generation began, and the lead that it has kept.
    #[inline]
    fn timing(&self, spec: &Spec) -> (u64, u64) {
        match self {
            Self::Small(array) => (start_of(spec, array.newest_generation()), array.lead()),
            Self::Dense(window) => (start_of(spec, window.newest_generation()), window.own.lead),
        }
    }

    /// How far the filter's time is ahead of a clock that reads `now`. A clock that
    /// reaches the newest generation was only behind for a while, and is believed again.
    #[inline]
    pub fn lead(&self, spec: &Spec, now: u64) -> u64 {
        let (start, lead) = self.timing(spec);
        if now < start { lead } else { 0 }
    }

    /// Makes the lead large enough that `now` falls in the newest generation, or later.
    #[inline]
    pub fn follow_clock(&mut self, spec: &Spec, now: u64) {
        let lead = self.lead(spec, now).max(self.timing(spec).0.saturating_sub(now));
        self.set_lead(lead);
    }

    #[inline]
    pub fn set_lead(&mut self, lead: u64) {
        match self {
            Self::Small(array) => array.set_lead(lead),
            Self::Dense(window) => window.own.lead = lead,
        }
    }
}
