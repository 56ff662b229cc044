//! The counting Bloom filter: the plain filter's geometry, with a four-bit counter for each bit.

mod claims;
mod layer;

pub use claims::Claims;
pub use layer::{Counters, Rules, SATURATED};

use super::absorbing::Absorbing;
use super::contract::{Add, Answer, Store};
use crate::filter::error::Result;
use crate::filter::parts::answers::Adding;
use crate::filter::parts::blocks::{Blocks, reach};
use crate::filter::parts::budget::Account;
use crate::filter::parts::group::{Added, Effect, Mask, first};
use crate::filter::parts::hash::Hash;
use crate::filter::parts::layers::{Chain, Layer, Layers, Plan};
use crate::filter::parts::storage::CACHED_BYTES;
use crate::filter::parts::wire::Reader;
use crate::filter::spec::Spec;
use layer::ITEMS_AHEAD;

pub type Counting<R = Claims> = Chain<Counters<R>>;

impl<R: Rules> Answer for Counting<R> {
    fn find(&self, hashes: &[Hash], _: &Spec, _now: u64) -> Mask {
        let all = first(hashes.len());
        self.layers.iter().rev().fold(0, |found, layer| found | layer.find(hashes, all & !found))
    }
}

impl<R: Rules> Store for Counting<R> {
    fn encode(&self, _: &Spec, out: &mut Vec<u8>) {
        let apart = self.has_counts_apart();
        self.write_to(out, |counters, out| {
            counters.blocks.write_to(out);
            counters.rules.encode(apart, out);
        });
    }

    fn decode(_: &Spec, reader: &mut Reader) -> Result<Self> {
        Self::read_from(reader, |_, reader| {
            let blocks = Blocks::read_from(reader)?;
            Ok(Counters { blocks, rules: R::decode(blocks, reader)? })
        })
    }
}

impl<R: Rules> Add for Counting<R> {
    fn planned(spec: &Spec) -> Result<Self> {
        let plan = Plan::first(spec.capacity, spec.error, spec.scales());
        Self::starting_with(Layer::<Counters<R>>::sized_for(plan)?)
    }

    fn scaled_capacity(&self, spec: &Spec, byte_limit: u64) -> u64 {
        reach(self, spec.expansion, byte_limit, Layer::<Counters<R>>::sized_for)
    }

    fn add(&mut self, hashes: &[Hash], spec: &Spec, adding: &Adding) -> Added {
        let (leading, mut ahead) = hashes.split_at(hashes.len().min(ITEMS_AHEAD));
        leading.iter().for_each(|&hash| self.request(hash));
        let account = &mut self.account(adding.budget);
        let added = Added::one_by_one(hashes, |hash| {
            if let Some(&later) = ahead.split_off_first() {
                self.request(later);
            }
            R::add(self, hash, spec.expansion, account)
        });
        self.state.note_added(hashes, &added);
        added
    }
}

impl<R: Rules> Absorbing for Counting<R> {
    const REPEAT: Effect = Effect::Repeated;
    /// The small stage stops short of saturating, which only a real counter can handle.
    const MOST_COPIES: u64 = SATURATED as u64 - 1;

    fn absorb(&mut self, hash: Hash, copies: u64, account: &mut Account) -> Result<()> {
        (0..copies).try_for_each(|_| self.newest_mut().increment(hash, account).map(drop))
    }
}

impl<R: Rules> Counting<R> {
    /// Starts fetching the blocks that an add is sure to read.
    #[inline(always)]
    fn request(&self, hash: Hash) {
        let Some((newest, older)) = self.layers.split_last() else { return };
        for layer in older.iter().filter(|layer| layer.pages.len() > CACHED_BYTES) {
            layer.request(hash, 0);
        }
        (0..newest.shape.blocks.probes).for_each(|probe| _ = newest.request(hash, probe));
    }
}
