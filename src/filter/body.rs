//! A filter's contents in either form, and the step from the small form to the dense one.

use super::base::answers::{Removal, Repeat};
use super::base::budget::{Allowance, Demand, Unlimited};
use super::base::error::{Error, Result};
use super::base::group::{Added, Mask, members, select};
use super::base::hash::{GOLDEN, Hash};
use super::base::spec::{LIVE_GENERATIONS, Spec, Version};
use super::base::storage::{Mover, relocate_box};
use super::dense::{Dense, with_chain};
use super::kinds::chain::{Structure, Write};
use super::kinds::small::{self, Small};

pub enum Body {
    Small(Small),
    Dense(Box<Dense>),
}

impl From<Dense> for Body {
    fn from(dense: Dense) -> Self {
        Self::Dense(Box::new(dense))
    }
}

/// The bytes that a filter takes once it holds its reserved capacity.
pub fn reserved_bytes(spec: &Spec, version: Version) -> Result<u64> {
    let generations = if spec.is_timed() { LIVE_GENERATIONS } else { 1 };
    Ok(Dense::planned(spec, version, 0)?.bytes().saturating_mul(generations))
}

impl Body {
    /// It is refused unless its full size is allowed now, although the small form takes none of it.
    pub fn empty(spec: &Spec, version: Version, budget: &dyn Allowance) -> Result<Self> {
        if small::suits(spec.kind) {
            Demand::whole(reserved_bytes(spec, version)?).submit(budget)?;
            return Ok(Self::Small(Small::new(version)));
        }
        let mut dense = Dense::planned(spec, version, 0)?;
        dense.allocate(budget)?;
        Ok(dense.into())
    }

    /// Whether it holds no more memory than when it was created, as far as layers go.
    pub fn is_at_first_size(&self, spec: &Spec) -> bool {
        self.dense().is_none_or(|dense| !small::suits(spec.kind) && dense.depth() == 1)
    }

    /// The budget is asked only if the empty body is the larger, so that a
    /// filter can be cleared on a server that is out of memory.
    pub fn clear(&mut self, spec: &Spec, budget: &dyn Allowance) -> Result<()> {
        let (held, version) = (self.bytes(), self.version());
        let shrinks = small::suits(spec.kind) || reserved_bytes(spec, version)? <= held;
        let empty = Self::empty(spec, version, if shrinks { &Unlimited } else { budget })?;
        budget.discard(Box::new(std::mem::replace(self, empty)), held);
        Ok(())
    }

    /// Moves the body out, leaving one that holds no memory.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::Small(Small::new(self.version())))
    }

    pub fn version(&self) -> Version {
        match self {
            Self::Small(small) => small.version,
            Self::Dense(dense) => dense.state().version,
        }
    }

    #[inline(always)]
    pub fn dense(&self) -> Option<&Dense> {
        let Self::Dense(dense) = self else { return None };
        Some(dense)
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Self::Small(small) => small.footprint(),
            Self::Dense(dense) => dense.bytes(),
        }
    }

    #[inline(always)]
    pub fn check_complete(&self) -> Result<()> {
        match self.dense() {
            Some(dense) if !dense.state().missing.is_empty() => Err(Error::Incomplete),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    pub fn find(&self, hashes: &[Hash], spec: &Spec, generation: u64) -> Mask {
        match self {
            Self::Small(small) => select(hashes, |&hash| small.copies(hash, spec, generation) > 0),
            Self::Dense(dense) => {
                with_chain!(&**dense, chain => chain.contains(hashes, generation))
            }
        }
    }

    #[inline(always)]
    pub fn add(&mut self, hashes: &[Hash], write: &Write) -> Added {
        let (added, promoted) = match self {
            Self::Dense(dense) => return add_to_dense(dense, hashes, write),
            Self::Small(small) => add_to_small(small, hashes, write),
        };
        if let Some(dense) = promoted {
            *self = dense.into();
        }
        added
    }

    pub fn count(&self, hash: Hash, spec: &Spec) -> Result<u64> {
        match self {
            Self::Small(small) => Ok(small.copies(hash, spec, 0)),
            Self::Dense(dense) => dense.structure().count(hash),
        }
    }

    pub fn remove(&mut self, hash: Hash, spec: &Spec) -> Result<Removal> {
        match self {
            Self::Small(small) => Ok(small.remove(hash, spec)),
            Self::Dense(dense) => dense.structure_mut().remove(hash).inspect(|&removal| {
                if removal == Removal::Removed {
                    dense.state_mut().note_change(!hash.low);
                }
            }),
        }
    }

    pub fn compact(&mut self, budget: &dyn Allowance) -> Result<bool> {
        let Self::Dense(dense) = self else { return Ok(false) };
        let changed = dense.structure_mut().compact(budget)?;
        if changed {
            dense.state_mut().note_change(GOLDEN);
        }
        Ok(changed)
    }

    pub fn try_clone(&self, spec: &Spec, budget: &dyn Allowance) -> Result<Self> {
        match self {
            Self::Small(small) => {
                Demand::whole(small.footprint()).submit(budget)?;
                Ok(Self::Small(small.clone()))
            }
            Self::Dense(dense) => dense.try_clone(spec, budget).map(Self::from),
        }
    }

    pub fn relocate(&mut self, start: usize, mover: &mut dyn Mover) -> Option<usize> {
        let resume_at;
        (*self, resume_at) = match self.take() {
            Self::Small(mut small) => {
                small.relocate(mover);
                (Self::Small(small), None)
            }
            Self::Dense(mut dense) => {
                let resume_at = dense.relocate(start, mover);
                (Self::Dense(relocate_box(dense, mover)), resume_at)
            }
        };
        resume_at
    }
}

/// Also returns the layers that take the small form's place, if the items outgrew it.
fn add_to_small(small: &mut Small, hashes: &[Hash], write: &Write) -> (Added, Option<Dense>) {
    let mut added = Added::default();
    for &hash in hashes {
        match small.add(hash, write) {
            Ok(Some(effect)) => added.record(effect),
            Ok(None) => break,
            Err(refusal) => return (added.refused(refusal), None),
        }
    }
    if added.taken == hashes.len() {
        return (added, None);
    }
    let mut dense = match densify(small, write) {
        Ok(dense) => dense,
        Err(refusal) => return (added.refused(refusal), None),
    };
    let mut rest = add_to_dense(&mut dense, &hashes[added.taken..], write);
    // The new form is a change that replicas must repeat, so it stays only
    // if the item that called for it is taken, and counts as that item's.
    let promoted = (rest.taken > 0).then_some(dense);
    rest.changed |= Mask::from(promoted.is_some());
    added.extend(rest);
    (added, promoted)
}

/// The layers that hold the same items.
pub fn densify(small: &Small, write: &Write) -> Result<Dense> {
    let items = small.oldest_first(write.spec);
    let generation = items.first().map_or(write.generation, |item| item.generation);
    let mut dense = Dense::planned(write.spec, small.version, generation)?;
    dense.allocate(write.budget)?;
    for item in items {
        let write = Write { generation: item.generation, repeat: Repeat::Usual, ..*write };
        dense.structure_mut().absorb(item.hash, item.copies, &write)?;
        dense.state_mut().note_change(item.token);
    }
    dense.state_mut().deletes = small.deletes(write.spec);
    Ok(dense)
}

#[inline(always)]
fn add_to_dense(dense: &mut Dense, hashes: &[Hash], write: &Write) -> Added {
    let added = with_chain!(dense, chain => chain.add(hashes, write));
    let state = dense.state_mut();
    members(added.changed).for_each(|index| state.note_change(hashes[index].low));
    added
}
