//! A filter of one kind, in either of its two stages.
//!
//! Most kinds start *small*: one allocation that is stored inside the header, and costs a light
//! user almost nothing. The add that does not fit there makes the filter *dense*, with layers.

use super::contract::{Add, Answer, Delete, Store, add_in_groups, find_in_groups};
use crate::filter::error::{Error, Result, validate};
use crate::filter::figures::{Figures, LayerReport};
use crate::filter::parts::answers::{Adding, Answers, Outcome, Removal};
use crate::filter::parts::budget::{Account, Budget, Unlimited};
use crate::filter::parts::group::{Added, Effect, select};
use crate::filter::parts::hash::Hash;
use crate::filter::parts::storage::{Mover, PackedBox, boxed, relocate_box};
use crate::filter::parts::wire::{Reader, Writer};
use crate::filter::spec::Spec;

/// The numbers of the stages in a header. A header with no stage stands for an empty filter.
pub const NO_STAGE: u8 = 0;
pub const HASHES: u8 = 1;
const DENSE: u8 = 2;
pub const TINY: u8 = 3;

pub const UNKNOWN_STAGE: Error = Error::Damaged("unknown stage");

pub enum Stages<D, S = NoSmallStage> {
    Small(S),
    Dense(PackedBox<D>),
}

/// The stage before `D`. Its methods mean what those of [`Answer`], [`Store`] and [`Add`] do.
pub trait Small<D>: Sized {
    /// None if a filter of this spec is dense from the start.
    fn empty(spec: &Spec) -> Option<Self>;

    fn holds(&self, hash: Hash, spec: &Spec, now: u64) -> bool;

    /// Adds an item. If that needs the dense stage, it changes nothing and gives `None`.
    fn add(&mut self, hash: Hash, spec: &Spec, adding: &Adding) -> Result<Option<Effect>>;

    /// Layers that hold the same items.
    fn to_dense(&self, spec: &Spec, now: u64, budget: &dyn Budget) -> Result<D>;

    fn figures(&self, spec: &Spec, now: u64) -> Figures;

    fn report(&self, spec: &Spec, now: u64) -> Result<Vec<LayerReport>>;

    /// The memory of the whole filter.
    fn bytes(&self) -> u64;

    fn try_clone(&self) -> Result<Self>;

    fn relocated(self, mover: &mut dyn Mover) -> Self;

    /// Starts with the stage's number.
    fn encode(&self, spec: &Spec, out: &mut Vec<u8>);

    fn decode(stage: u8, spec: &Spec, reader: &mut Reader) -> Result<Self>;
}

impl<D: Answer + Store, S: Small<D>> Stages<D, S> {
    pub fn of(dense: D) -> Result<Self> {
        boxed(dense).map(|dense| Self::Dense(PackedBox(dense)))
    }

    #[inline(always)]
    pub fn dense(&self) -> Option<&D> {
        if let Self::Dense(dense) = self { Some(dense) } else { None }
    }

    pub fn dense_mut(&mut self) -> Option<&mut D> {
        if let Self::Dense(dense) = self { Some(dense) } else { None }
    }

    #[inline(always)]
    pub fn check_complete(&self) -> Result<()> {
        let is_complete = self.dense().is_none_or(|dense| dense.state().missing.is_empty());
        is_complete.then_some(()).ok_or(Error::Incomplete)
    }

    /// One function for each kind, with only the dense stage inline, so that it saves few registers.
    #[inline(never)]
    pub fn contains(&self, item: &[u8], spec: &Spec, now: u64) -> Result<bool> {
        self.check_complete()?;
        Ok(match self {
            Self::Small(small) => Self::holds_while_small(small, item, spec, now),
            Self::Dense(dense) => dense.find_one(item, spec, now),
        })
    }

    #[inline(never)]
    fn holds_while_small(small: &S, item: &[u8], spec: &Spec, now: u64) -> bool {
        small.holds(D::hashing(spec).hash(item), spec, now)
    }

    #[inline]
    pub fn contains_each<'a>(
        &self,
        items: impl Iterator<Item = &'a [u8]>,
        spec: &Spec,
        now: u64,
    ) -> Result<Answers> {
        self.check_complete()?;
        Ok(match self {
            Self::Small(small) => find_in_groups(D::hashing(spec), items, &|hashes| {
                select(hashes, |&hash| small.holds(hash, spec, now))
            }),
            Self::Dense(dense) => dense.find_each(items, spec, now),
        })
    }

    pub fn figures(&self, spec: &Spec, now: u64) -> Figures {
        match self {
            Self::Small(small) => {
                Figures { layers: 1, capacity: spec.capacity, ..small.figures(spec, now) }
            }
            Self::Dense(dense) => dense.figures(spec, now),
        }
    }

    pub fn report(&self, spec: &Spec, now: u64) -> Result<Vec<LayerReport>> {
        match self {
            Self::Small(small) => small.report(spec, now),
            Self::Dense(dense) => dense.report(spec, now),
        }
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Self::Small(small) => small.bytes(),
            Self::Dense(dense) => dense.footprint(),
        }
    }

    pub fn try_clone(&self, spec: &Spec, budget: &dyn Budget) -> Result<Self> {
        Account::new(budget, 0).spend(self.bytes())?;
        match self {
            Self::Small(small) => small.try_clone().map(Self::Small),
            Self::Dense(dense) => {
                let mut header = Vec::new();
                dense.encode(spec, &mut header);
                let mut copy = D::decode(spec, &mut Reader(&header))?;
                copy.copy_from(&**dense).and_then(|()| Self::of(copy))
            }
        }
    }

    /// The filter after `mover` has had its allocations from `start` on, and where to resume.
    pub fn relocated(self, start: usize, mover: &mut dyn Mover) -> (Self, Option<usize>) {
        match self {
            Self::Small(small) => (Self::Small(small.relocated(mover)), None),
            Self::Dense(PackedBox(mut dense)) => {
                let resume_at = dense.relocate(start, mover);
                (Self::Dense(PackedBox(relocate_box(dense, mover))), resume_at)
            }
        }
    }

    pub fn encode(&self, spec: &Spec, out: &mut Vec<u8>) {
        match self {
            Self::Small(small) => small.encode(spec, out),
            Self::Dense(dense) => dense.encode(spec, out.put(DENSE)),
        }
    }

    pub fn decode(stage: u8, spec: &Spec, reader: &mut Reader) -> Result<Self> {
        if stage == DENSE {
            return Self::of(D::decode(spec, reader)?);
        }
        validate(S::empty(spec).is_some(), "a filter of this kind is never small")?;
        S::decode(stage, spec, reader).map(Self::Small)
    }
}

impl<D: Add + Store, S: Small<D>> Stages<D, S> {
    /// It is refused unless its full size is allowed now, although the small stage takes none of it.
    pub fn empty(spec: &Spec, budget: &dyn Budget) -> Result<Self> {
        let mut dense = D::planned(spec)?;
        match S::empty(spec) {
            Some(small) => {
                Account::new(budget, 0).spend(dense.reserved_bytes()).map(|()| Self::Small(small))
            }
            None => dense.allocate(budget).and_then(|()| Self::of(dense)),
        }
    }

    /// The dense stage, not allocated.
    pub fn planned(spec: &Spec) -> Result<Self> {
        Self::of(D::planned(spec)?)
    }

    pub fn reserved_bytes(&self, spec: &Spec) -> Result<u64> {
        Ok(D::planned(spec)?.reserved_bytes())
    }

    pub fn scaled_capacity(&self, spec: &Spec, byte_limit: u64) -> Result<u64> {
        Ok(match self {
            Self::Small(_) => D::planned(spec)?.scaled_capacity(spec, byte_limit),
            Self::Dense(dense) => dense.scaled_capacity(spec, byte_limit),
        })
    }

    /// Says whether anything changed. The budget is asked only if the empty filter is the larger,
    /// so that one can be cleared on a server that is out of memory.
    pub fn clear(&mut self, spec: &Spec, budget: &dyn Budget) -> Result<bool>
    where
        S: Send + 'static,
    {
        let (held, starts_small) = (self.bytes(), S::empty(spec).is_some());
        let has_grown = self.dense().is_some_and(|dense| starts_small || dense.depth() > 1);
        if let (false, Figures { items: 0, deletes: 0, .. }) = (has_grown, self.figures(spec, 0)) {
            return Ok(false);
        }
        let empty = match S::empty(spec) {
            Some(small) => Self::Small(small),
            None if self.reserved_bytes(spec)? <= held => Self::empty(spec, &Unlimited)?,
            None => Self::empty(spec, budget)?,
        };
        budget.discard(Box::new(std::mem::replace(self, empty)), held);
        Ok(true)
    }

    #[inline(never)]
    pub fn add_one(&mut self, item: &[u8], spec: &Spec, adding: &Adding) -> Added {
        match (self.check_complete(), &mut *self) {
            (Err(refusal), _) => Added::default().refused(refusal),
            (_, Self::Small(_)) => {
                self.add_while_small(&[D::hashing(spec).hash(item)], spec, adding)
            }
            (_, Self::Dense(dense)) => dense.add_one(item, spec, adding),
        }
    }

    #[inline]
    pub fn add_each<'a>(
        &mut self,
        items: impl Iterator<Item = &'a [u8]>,
        spec: &Spec,
        adding: &Adding,
    ) -> Outcome<Answers> {
        let mut outcome = Outcome { refusal: self.check_complete().err(), ..Outcome::default() };
        match self {
            _ if outcome.refusal.is_some() => {}
            Self::Small(_) => add_in_groups(D::hashing(spec), items, &mut outcome, &mut |hashes| {
                self.add(hashes, spec, adding)
            }),
            Self::Dense(dense) => dense.add_each(items, spec, adding, &mut outcome),
        }
        outcome
    }

    #[inline(always)]
    pub fn add(&mut self, hashes: &[Hash], spec: &Spec, adding: &Adding) -> Added {
        match self {
            Self::Small(_) => self.add_while_small(hashes, spec, adding),
            Self::Dense(dense) => dense.add(hashes, spec, adding),
        }
    }

    #[inline(never)]
    fn add_while_small(&mut self, hashes: &[Hash], spec: &Spec, adding: &Adding) -> Added {
        Added::in_runs(hashes, |rest| {
            let Self::Small(small) = self else { return Ok(self.add(rest, spec, adding)) };
            if let Some(effect) = small.add(rest[0], spec, adding)? {
                return Ok(Added::one_by_one(&rest[..1], |_| Ok(effect)));
            }
            let mut next = Self::of(small.to_dense(spec, adding.now, adding.budget)?)?;
            let mut added = next.add(rest, spec, adding);
            // Replicas must repeat the change of stage. So it is kept only if the item that caused it
            // is accepted, and that item is reported as having changed the filter.
            if added.taken > 0 {
                *self = next;
                added.changed |= 1;
            }
            Ok(added)
        })
    }
}

impl<D: Answer + Store + Delete, S: Small<D> + Delete> Stages<D, S> {
    pub fn count(&self, item: &[u8], spec: &Spec) -> u64 {
        let hash = D::hashing(spec).hash(item);
        match self {
            Self::Small(small) => small.count(hash),
            Self::Dense(dense) => dense.count(hash),
        }
    }

    pub fn remove(&mut self, item: &[u8], spec: &Spec) -> Removal {
        let hash = D::hashing(spec).hash(item);
        match self {
            Self::Small(small) => small.remove(hash),
            Self::Dense(dense) => dense.remove(hash),
        }
    }

    pub fn compact(&mut self, budget: &dyn Budget) -> Result<bool> {
        self.dense_mut().map_or(Ok(false), |dense| dense.compact(budget))
    }
}

/// For a kind that is dense from the start. It has no values, so only its constructors can be called.
pub enum NoSmallStage {}

#[rustfmt::skip]
impl<D> Small<D> for NoSmallStage {
    fn empty(_: &Spec) -> Option<Self> { None }
    fn decode(_: u8, _: &Spec, _: &mut Reader) -> Result<Self> { Err(UNKNOWN_STAGE) }
    fn holds(&self, _: Hash, _: &Spec, _: u64) -> bool { match *self {} }
    fn add(&mut self, _: Hash, _: &Spec, _: &Adding) -> Result<Option<Effect>> { match *self {} }
    fn to_dense(&self, _: &Spec, _: u64, _: &dyn Budget) -> Result<D> { match *self {} }
    fn figures(&self, _: &Spec, _: u64) -> Figures { match *self {} }
    fn report(&self, _: &Spec, _: u64) -> Result<Vec<LayerReport>> { match *self {} }
    fn bytes(&self) -> u64 { match *self {} }
    fn try_clone(&self) -> Result<Self> { match *self {} }
    fn relocated(self, _: &mut dyn Mover) -> Self { self }
    fn encode(&self, _: &Spec, _: &mut Vec<u8>) { match *self {} }
}

#[rustfmt::skip]
impl Delete for NoSmallStage {
    fn count(&self, _: Hash) -> u64 { match *self {} }
    fn remove(&mut self, _: Hash) -> Removal { match *self {} }
}
