//! The interface that every kind of filter implements, in any format.

use crate::filter::base::answers::{Adding, Removal, Repeat};
use crate::filter::base::budget::Allowance;
use crate::filter::base::error::{Error, Result};
use crate::filter::base::group::{Added, Mask};
use crate::filter::base::hash::Hash;
use crate::filter::base::spec::Spec;

/// The circumstances of an add.
pub struct Write<'a> {
    pub spec: &'a Spec,
    /// The time, as [`Spec::generation_at`] counts it.
    pub generation: u64,
    pub repeat: Repeat,
    pub budget: &'a dyn Allowance,
}

impl<'a> Write<'a> {
    #[inline(always)]
    pub fn of(spec: &'a Spec, adding: &Adding<'a>) -> Self {
        let generation = spec.generation_at(adding.now);
        Self { spec, generation, repeat: adding.repeat, budget: adding.allowance }
    }
}

pub const CANNOT_COUNT: Error = Error::Unsuitable(
    "this filter keeps no counts; create it with COUNTING to count or delete items",
);

/// An allocated filter. Groups have at most [`GROUP`](crate::filter::base::group::GROUP) items.
pub trait Structure {
    fn contains(&self, hashes: &[Hash], generation: u64) -> Mask;

    /// An item sees those before it in its own group, and the result is the same in any grouping.
    fn add(&mut self, hashes: &[Hash], write: &Write) -> Added;

    /// Takes in an item of the small form, even if it already seems present.
    fn absorb(&mut self, hash: Hash, copies: u64, write: &Write) -> Result<()> {
        (0..copies).try_for_each(|_| self.add(&[hash], write).refusal.map_or(Ok(()), Err))
    }

    fn count(&self, _hash: Hash) -> Result<u64> {
        Err(CANNOT_COUNT)
    }

    fn remove(&mut self, _hash: Hash) -> Result<Removal> {
        Err(CANNOT_COUNT)
    }

    /// Gives memory back, if it can, and says whether anything changed.
    fn compact(&mut self, _budget: &dyn Allowance) -> Result<bool> {
        Ok(false)
    }

    /// The capacity that growth would reach within `byte_limit`.
    fn scaled_capacity(&self, spec: &Spec, byte_limit: u64) -> u64;

    /// Appends everything but the spec and the pages.
    fn encode(&self, spec: &Spec, out: &mut Vec<u8>);
}
