//! The counting Bloom filter: the plain geometry, with a four-bit counter for each bit.
//!
//! A delete must know which layer has the item's counts, or it would take other items'. In
//! a filter that has grown, a second layer may match by chance. These rules settle it:
//!
//! - An item that a layer already seems to hold joins the oldest such layer. So the oldest
//!   match has the counts, unless that layer has since *reopened* to reuse the room of deletes.
//! - A layer that the filter has *outgrown* is joined no more, since chance matches would bury
//!   its own items' counts. An item that matches one goes to a later layer, which keeps a
//!   *claim* on it.

mod layer;
mod version_1;

use layer::ITEMS_AHEAD;
pub use layer::{Counters, SATURATED};

use super::bloom::reach;
use super::chain::{Chain, Layer, Plan, Structure, Write};
use crate::filter::base::answers::Removal;
use crate::filter::base::error::Result;
use crate::filter::base::group::{Added, Effect, Mask, first};
use crate::filter::base::hash::Hash;
use crate::filter::base::spec::{Spec, Version};
use crate::filter::base::storage::CACHED_BYTES;
use crate::filter::base::wire::Reader;

/// A layer is outgrown once the filter's capacity would send it more than this many chance
/// matches for each item of its own. At 1% those raise each of its counters with a chance of
/// 1 − e^(−1.4/4), and so all seven of an item's for 2 items in 10,000.
const MOST_MATCHES_AN_ITEM: f64 = 0.25;

pub fn planned(spec: &Spec, version: Version) -> Result<Chain<Counters>> {
    let plan = Plan::first(spec.capacity, spec.error, spec.scales());
    Ok(Chain::of(version, vec![Counters::layer(version, plan)?]))
}

pub fn decode(version: Version, reader: &mut Reader) -> Result<Chain<Counters>> {
    Chain::read_from(version, reader, |_, reader| Counters::decode(version, reader))
}

impl Chain<Counters> {
    fn older(&self) -> &[Layer<Counters>] {
        &self.layers[..self.layers.len() - 1]
    }

    /// How many of the oldest layers are outgrown.
    fn outgrown(&self) -> usize {
        let capacity = self.capacity() as f64;
        let is_outgrown =
            |plan: Plan| capacity * plan.error > MOST_MATCHES_AN_ITEM * plan.capacity as f64;
        self.older().iter().take_while(|layer| is_outgrown(layer.plan)).count()
    }

    /// Starts fetching the blocks that an add is sure to read.
    #[inline(always)]
    fn request(&self, hash: Hash) {
        for layer in self.older().iter().filter(|layer| layer.pages.len() > CACHED_BYTES) {
            layer.request(hash, 0);
        }
        let newest = self.newest();
        (0..newest.shape.blocks.probes).for_each(|probe| _ = newest.request(hash, probe));
    }

    #[inline(always)]
    fn add_one(&mut self, hash: Hash, write: &Write) -> Result<Effect> {
        if let [only] = &self.layers[..]
            && only.room() > 0
        {
            return self
                .within_budget(0, write.budget, |layer, grant| layer.increment(hash, grant));
        }
        self.add_to_any(hash, write)
    }

    fn add_to_any(&mut self, hash: Hash, write: &Write) -> Result<Effect> {
        let (depth, outgrown) = (self.layers.len(), self.outgrown());
        let is_claimed = self.layers[..outgrown].iter().any(|layer| layer.holds(hash));
        let holder = (outgrown..depth).find(|&index| self.layers[index].holds(hash));
        let index = match holder
            .or_else(|| (outgrown..depth).rfind(|&index| self.layers[index].has_room()))
        {
            Some(index) => index,
            None => self.grow(write).map(|()| depth)?,
        };
        let counted = self.within_budget(index, write.budget, |layer, grant| {
            if is_claimed {
                layer.claim(hash, grant).map(|()| Effect::Repeated)
            } else {
                layer.increment(hash, grant)
            }
        });
        if counted.is_err() {
            // Replicas will not hear of this item, so a layer made for it must go.
            self.layers.truncate(depth);
            self.layers.shrink_to_fit();
        } else if holder.is_none() && index < depth - 1 {
            self.layers[index].shape.reopen();
        }
        counted
    }

    /// Takes a copy from a layer that is certain to have one.
    fn remove_one(&mut self, hash: Hash) -> Removal {
        let (mut oldest, mut holders) = (None, 0);
        for (index, layer) in
            self.layers.iter_mut().enumerate().filter(|(_, layer)| layer.holds(hash))
        {
            if layer.release(hash) {
                return Removal::Removed;
            }
            (oldest, holders) = (oldest.or(Some(index)), holders + 1);
        }
        match oldest.map(|index| &mut self.layers[index]) {
            None => Removal::Absent,
            Some(layer) if holders > 1 && layer.shape.has_reopened() => Removal::Kept,
            Some(layer) => {
                layer.decrement(hash);
                Removal::Removed
            }
        }
    }
}

impl Structure for Chain<Counters> {
    fn contains(&self, hashes: &[Hash], _generation: u64) -> Mask {
        let all = first(hashes.len());
        self.layers.iter().rev().fold(0, |found, layer| found | layer.find(hashes, all & !found))
    }

    fn add(&mut self, hashes: &[Hash], write: &Write) -> Added {
        let (leading, mut ahead) = hashes.split_at(hashes.len().min(ITEMS_AHEAD));
        leading.iter().for_each(|&hash| self.request(hash));
        Added::one_by_one(hashes, |hash| {
            if let Some(&later) = ahead.split_off_first() {
                self.request(later);
            }
            match self.state.version {
                Version::V1 => self.add_as_version_1(hash, write),
                Version::V2 => self.add_one(hash, write),
            }
        })
    }

    /// Repeats that came early must not crowd out the items that came after them.
    fn absorb(&mut self, hash: Hash, copies: u64, write: &Write) -> Result<()> {
        let newest = self.layers.len() - 1;
        (0..copies).try_for_each(|_| {
            self.within_budget(newest, write.budget, |layer, grant| layer.increment(hash, grant))
                .map(drop)
        })
    }

    fn count(&self, hash: Hash) -> Result<u64> {
        let mut holders = self.layers.iter().filter(|layer| layer.holds(hash));
        let Some(oldest) = holders.next() else { return Ok(0) };
        let is_in_doubt = self.state.version == Version::V1 || oldest.shape.has_reopened();
        let later =
            holders.map(|layer| if is_in_doubt { layer.least(hash) } else { layer.claims(hash) });
        Ok(later.fold(oldest.least(hash), u64::saturating_add))
    }

    fn remove(&mut self, hash: Hash) -> Result<Removal> {
        let removal = match self.state.version {
            Version::V1 => self.remove_as_version_1(hash),
            Version::V2 => self.remove_one(hash),
        };
        self.state.deletes += u64::from(removal == Removal::Removed);
        Ok(removal)
    }

    fn scaled_capacity(&self, spec: &Spec, byte_limit: u64) -> u64 {
        reach(self, spec.expansion, byte_limit, |blocks| {
            Counters::empty(self.state.version, blocks)
        })
    }

    fn encode(&self, _: &Spec, out: &mut Vec<u8>) {
        self.write_to(out, Counters::encode);
    }
}
