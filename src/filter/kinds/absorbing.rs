//! The usual small stage: a hash array, in which each hash is tagged with its number of copies. Its
//! tally counts the deletes.

use super::contract::{Add, Delete};
use super::stages::{HASHES, Small, UNKNOWN_STAGE};
use crate::filter::error::Result;
use crate::filter::figures::{Figures, LayerReport};
use crate::filter::parts::answers::{Adding, Removal, Repeat};
use crate::filter::parts::budget::{Account, Budget};
use crate::filter::parts::group::Effect;
use crate::filter::parts::hash::Hash;
use crate::filter::parts::hash_array::{HashArray, Width, usual_limit};
use crate::filter::parts::storage::{Mover, PackedBox};
use crate::filter::parts::wire::{Reader, Writer};
use crate::filter::spec::Spec;

/// A kind that starts as a hash array.
pub trait Absorbing: Add {
    /// What adding an item again does.
    const REPEAT: Effect;
    /// An item with more copies than this makes the filter dense.
    const MOST_COPIES: u64;

    fn width(_: &Spec) -> Width {
        Width::Wide
    }

    /// The most hashes in the small stage, or 0 if the filter is dense from the start.
    fn limit(spec: &Spec) -> usize {
        usual_limit(spec.capacity, spec.error)
    }

    /// Moves an item of the small stage into the first layer, even if it already seems present.
    fn absorb(&mut self, hash: Hash, copies: u64, account: &mut Account) -> Result<()>;
}

impl<D: Absorbing> Small<D> for HashArray {
    fn empty(spec: &Spec) -> Option<Self> {
        (D::limit(spec) > 0).then(Self::default)
    }

    #[inline]
    fn holds(&self, hash: Hash, spec: &Spec, _now: u64) -> bool {
        self.search(hash, D::width(spec)).is_ok()
    }

    fn add(&mut self, hash: Hash, spec: &Spec, adding: &Adding) -> Result<Option<Effect>> {
        Ok(match self.search(hash, D::width(spec)) {
            Err(_) if self.len(D::width(spec)) >= D::limit(spec) => None,
            Err(_) => self
                .replace(D::width(spec).with(&self.words, hash)?, adding.budget)
                .map(|()| Some(Effect::Added))?,
            Ok(_) if D::REPEAT == Effect::Unchanged || adding.repeat == Repeat::Skip => {
                Some(Effect::Unchanged)
            }
            Ok((at, copies)) => (copies < D::MOST_COPIES).then(|| {
                self.words[2 * at + 1] += 1;
                D::REPEAT
            }),
        })
    }

    fn to_dense(&self, spec: &Spec, _now: u64, budget: &dyn Budget) -> Result<D> {
        let mut dense = D::planned(spec)?;
        dense.allocate(budget)?;
        let mut account = Account::new(budget, dense.footprint());
        for entry in self.entries(D::width(spec)) {
            dense.absorb(entry.hash, entry.tag, &mut account)?;
            dense.state_mut().note_change(entry.token());
        }
        dense.state_mut().deletes = self.tally();
        Ok(dense)
    }

    fn figures(&self, spec: &Spec, _now: u64) -> Figures {
        let items = self.entries(D::width(spec)).map(|entry| entry.tag).sum();
        Figures { items, deletes: self.tally(), ..Figures::default() }
    }

    fn report(&self, spec: &Spec, now: u64) -> Result<Vec<LayerReport>> {
        let items = Small::<D>::figures(self, spec, now).items;
        Ok(vec![LayerReport::planned(D::planned(spec)?.layer(0), items)])
    }

    fn bytes(&self) -> u64 {
        self.bytes()
    }

    fn try_clone(&self) -> Result<Self> {
        self.try_clone()
    }

    fn relocated(self, mover: &mut dyn Mover) -> Self {
        self.relocated(mover)
    }

    fn encode(&self, spec: &Spec, out: &mut Vec<u8>) {
        Self::write(self.tally(), &self.words, D::width(spec), out.put(HASHES));
    }

    fn decode(stage: u8, spec: &Spec, reader: &mut Reader) -> Result<Self> {
        (stage == HASHES).then_some(()).ok_or(UNKNOWN_STAGE)?;
        let admits = |copies, _| (1..=D::MOST_COPIES).contains(&copies);
        Self::decode(reader, D::width(spec), D::limit(spec), admits)
    }
}

impl Delete for HashArray {
    fn count(&self, hash: Hash) -> u64 {
        self.search(hash, Width::Wide).map_or(0, |(_, copies)| copies)
    }

    fn remove(&mut self, hash: Hash) -> Removal {
        match self.search(hash, Width::Wide) {
            Err(_) => return Removal::Absent,
            Ok((at, 1)) => {
                let mut words =
                    std::mem::replace(&mut self.words, PackedBox(Box::default())).0.into_vec();
                words.drain(2 * at..2 * at + 2);
                self.words = PackedBox(words.into());
            }
            Ok((at, _)) => self.words[2 * at + 1] -= 1,
        }
        self.set_tally(self.tally() + 1);
        Removal::Removed
    }
}
