//! A filter's contents in any form, and the steps from one form to the next.

use super::base::answers::{Removal, Repeat};
use super::base::budget::{Allowance, Demand, Unlimited};
use super::base::error::{Error, Result};
use super::base::group::{Added, Mask, members, select};
use super::base::hash::{GOLDEN, Hash};
use super::base::spec::{LIVE_GENERATIONS, Spec, Version};
use super::base::storage::{Mover, relocate_box};
use super::dense::{Dense, with_chain};
use super::kinds::chain::{CANNOT_COUNT, Structure, Write};
use super::kinds::plain::Tiny;
use super::kinds::small::{self, Small};

pub enum Body {
    Small(Small),
    Tiny(Tiny),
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
            Self::Tiny(_) => Version::V2,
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
            Self::Tiny(tiny) => tiny.footprint(),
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
            Self::Tiny(tiny) => select(hashes, |&hash| tiny.holds(hash)),
            Self::Dense(dense) => {
                with_chain!(&**dense, chain => chain.contains(hashes, generation))
            }
        }
    }

    #[inline(always)]
    pub fn add(&mut self, hashes: &[Hash], write: &Write) -> Added {
        match self {
            Self::Dense(dense) => add_to_dense(dense, hashes, write),
            _ => self.add_before_dense(hashes, write),
        }
    }

    fn add_before_dense(&mut self, hashes: &[Hash], write: &Write) -> Added {
        let mut added = Added::default();
        for &hash in hashes {
            let effect = match self {
                Self::Small(small) => small.add(hash, write),
                Self::Tiny(tiny) => tiny.add(hash, write),
                Self::Dense(_) => Ok(None),
            };
            match effect {
                Ok(Some(effect)) => added.record(effect),
                Ok(None) => break,
                Err(refusal) => return added.refused(refusal),
            }
        }
        if added.taken == hashes.len() {
            return added;
        }
        let mut next = match self.next_form(write) {
            Ok(next) => next,
            Err(refusal) => return added.refused(refusal),
        };
        let mut rest = next.add(&hashes[added.taken..], write);
        // The new form is a change that replicas must repeat, so it stays only
        // if the item that called for it is taken, and counts as that item's.
        if rest.taken > 0 {
            *self = next;
            rest.changed |= 1;
        }
        added.extend(rest);
        added
    }

    /// The same items, in the form that follows this one.
    fn next_form(&self, write: &Write) -> Result<Self> {
        let dense = self.to_dense(write.spec, write.generation, write.budget)?;
        let chain = dense.as_plain().filter(|_| matches!(self, Self::Small(_)));
        Ok(chain
            .and_then(|chain| Tiny::of(chain, write.spec))
            .map_or_else(|| dense.into(), Self::Tiny))
    }

    /// Layers that hold the same items.
    pub fn to_dense(&self, spec: &Spec, generation: u64, budget: &dyn Allowance) -> Result<Dense> {
        match self {
            Self::Small(small) => {
                densify(small, &Write { spec, generation, repeat: Repeat::Usual, budget })
            }
            Self::Tiny(tiny) => tiny.to_chain(spec, budget).map(Dense::Plain),
            Self::Dense(dense) => dense.try_clone(spec, budget),
        }
    }

    pub fn count(&self, hash: Hash, spec: &Spec) -> Result<u64> {
        match self {
            Self::Small(small) => Ok(small.copies(hash, spec, 0)),
            Self::Tiny(_) => Err(CANNOT_COUNT),
            Self::Dense(dense) => dense.structure().count(hash),
        }
    }

    pub fn remove(&mut self, hash: Hash, spec: &Spec) -> Result<Removal> {
        match self {
            Self::Small(small) => Ok(small.remove(hash, spec)),
            Self::Tiny(_) => Err(CANNOT_COUNT),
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
        let ask = || Demand::whole(self.bytes()).submit(budget);
        match self {
            Self::Small(small) => ask().map(|()| Self::Small(small.clone())),
            Self::Tiny(tiny) => ask().map(|()| Self::Tiny(tiny.clone())),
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
            Self::Tiny(mut tiny) => {
                tiny.relocate(mover);
                (Self::Tiny(tiny), None)
            }
            Self::Dense(mut dense) => {
                let resume_at = dense.relocate(start, mover);
                (Self::Dense(relocate_box(dense, mover)), resume_at)
            }
        };
        resume_at
    }
}

fn densify(small: &Small, write: &Write) -> Result<Dense> {
    let items = small.oldest_first(write.spec);
    let generation = items.first().map_or(write.generation, |item| item.generation);
    let mut dense = Dense::planned(write.spec, small.version, generation)?;
    dense.allocate(write.budget)?;
    for item in items {
        let write = Write { generation: item.generation, ..*write };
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
