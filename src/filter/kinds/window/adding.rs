//! Adding to a window filter. A group goes in as runs, between the steps that change the chain.

use smallvec::SmallVec;

use super::sizing::{self, Next};
use super::{Generation, find, salted, version_1};
use crate::filter::base::error::{Error, Result};
use crate::filter::base::group::{Added, Mask, first};
use crate::filter::base::hash::Hash;
use crate::filter::base::spec::{Kind, Version};
use crate::filter::kinds::bloom::{insert, probe};
use crate::filter::kinds::chain::{Chain, Write};

/// Where the items of a run already are.
#[derive(Default)]
struct Known {
    anywhere: Mask,
    /// Those that an add leaves as they are.
    settled: Mask,
    /// The layers that hold the others, which an add refreshes.
    holders: SmallVec<[(usize, Mask); 8]>,
}

impl Chain<Generation> {
    pub(super) fn add_in(&mut self, hashes: &[Hash], write: &Write) -> Added {
        let mut added = Added::default();
        while added.taken < hashes.len() && added.refusal.is_none() {
            let rest = &hashes[added.taken..];
            let allowed = self.items_allowed(write);
            let ready = self.room_in(write.generation).min(allowed).min(rest.len() as u64);
            if ready > 0 {
                added.extend(self.add_run(&rest[..ready as usize], write));
                continue;
            }
            let known = self.known(&rest[..1], self.layers.len(), write);
            if known.settled != 0 {
                added.taken +=
                    self.known(rest, self.layers.len(), write).settled.trailing_ones() as usize;
            } else if allowed == 0 && known.anywhere == 0 {
                added.refusal = Some(Error::Full);
            } else if let Err(refusal) = self.make_room(write) {
                added.refusal = Some(refusal);
            } else {
                added.extend(self.add_run(&rest[..1], write));
            }
        }
        added
    }

    /// The new items that a non-scaling filter can still take in this window.
    #[inline]
    fn items_allowed(&self, write: &Write) -> u64 {
        if write.spec.scales() {
            return u64::MAX;
        }
        let recent = &self.layers[self.expired(write.generation + 1)..];
        recent.iter().fold(write.spec.capacity, |left, layer| left.saturating_sub(layer.items))
    }

    #[inline]
    fn room_in(&self, generation: u64) -> u64 {
        match self.newest() {
            newest if newest.shape.number < generation => 0,
            newest if newest.overflow.is_some() => u64::MAX,
            newest => newest.room(),
        }
    }

    /// Searches the live layers before `end`.
    #[inline(always)]
    fn known(&self, hashes: &[Hash], end: usize, write: &Write) -> Known {
        let (start, all) = (self.expired(write.generation), first(hashes.len()));
        if !matches!(write.spec.kind, Kind::Window { refresh: true, .. }) {
            let found = find(&self.layers[start..end], hashes, all);
            return Known { anywhere: found, settled: found, holders: SmallVec::new() };
        }
        let mut known = Known::default();
        for index in (start..end).rev() {
            let held = find(&self.layers[index..=index], hashes, all & !known.anywhere);
            if self.layers[index].shape.number == write.generation {
                known.settled |= held;
            } else if held != 0 {
                known.holders.push((index, held));
            }
            known.anywhere |= held;
            if known.anywhere == all {
                break;
            }
        }
        known
    }

    /// Adds items that the newest layer has room for.
    #[inline]
    fn add_run(&mut self, hashes: &[Hash], write: &Write) -> Added {
        let known = self.known(hashes, self.layers.len() - 1, write);
        let added = self.put(hashes, first(hashes.len()) & !known.settled, write);
        for (index, held) in known.holders {
            let items = &mut self.layers[index].items;
            *items = items.saturating_sub((held & added.changed).count_ones().into());
        }
        Added { new: added.new & !known.anywhere, ..added }
    }

    /// Puts those of the `wanted` items in the newest layer that it does not hold.
    #[inline]
    pub(super) fn put(&mut self, hashes: &[Hash], wanted: Mask, write: &Write) -> Added {
        let layer = self.newest_mut();
        let Generation { blocks, salt, .. } = layer.shape;
        if layer.overflow.is_some() {
            let held = probe::find(std::iter::once(layer.bits()), hashes, wanted);
            return self.add_to_overflow(&salted(hashes, salt), wanted & !held, write.budget);
        }
        let (new, filled) = insert::insert(blocks, &mut layer.pages, salt, hashes, wanted);
        layer.count_in(new.count_ones().into(), filled);
        Added::all(hashes, new)
    }

    /// Opens the generation or extends it, if it has no room for an item.
    pub(super) fn make_room(&mut self, write: &Write) -> Result<()> {
        if self.newest().shape.number < write.generation {
            self.open(write)
        } else if self.room_in(write.generation) == 0 {
            self.extend_generation(write)
        } else {
            Ok(())
        }
    }

    fn open(&mut self, write: &Write) -> Result<()> {
        let (version, load_of) = (self.state.version, |age| self.load_of(write.generation, age));
        let plan = match version {
            Version::V1 => version_1::first(write.spec, load_of(1).min(load_of(2))),
            Version::V2 => {
                sizing::first(write.spec, write.generation - self.layers[0].shape.number, load_of)
            }
        };
        let layer = Generation::layer(plan, version, write.generation, 0)?;
        self.append(layer, self.expired(write.generation), write.budget)
    }

    fn extend_generation(&mut self, write: &Write) -> Result<()> {
        let (version, newest) = (self.state.version, self.newest());
        let (number, position) = (newest.shape.number, newest.shape.position.saturating_add(1));
        let own = &self.layers[self.layers.partition_point(|layer| layer.shape.number < number)..];
        let held = own.iter().map(|layer| layer.plan.capacity).fold(0, u64::saturating_add);
        let next = sizing::next(write.spec, own[0].plan.capacity, held, newest.plan.spare);
        let layer = |plan| Generation::layer(plan, version, number, position);
        match next.filter(|_| version >= Version::V2) {
            Some(Next::Overflow(tuning)) => self.begin_overflow(tuning, write.budget),
            Some(Next::Layer(plan)) => self.append(layer(plan)?, 0, write.budget),
            None => self.append(
                layer(version_1::next(write.spec, &newest.plan, position))?,
                0,
                write.budget,
            ),
        }?;
        write.budget.note_growth();
        Ok(())
    }
}
