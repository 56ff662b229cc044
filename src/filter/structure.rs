//! The interface that every kind of filter implements, in either format.

use std::any::Any;

use super::allowance::{Allowance, Demand};
use super::chain::{Layer, Layers, Shape};
use super::error::{Error, Result};
use super::group::{Added, Mask};
use super::hash::Hash;
use super::spec::Spec;

/// What adding an item that is already present does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// Whatever is usual for the kind: a cuckoo filter stores another copy.
    Usual,
    /// A cuckoo filter leaves it, as for `CF.ADDNX`.
    Skip,
}

/// What deleting an item did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    /// One copy is gone.
    Removed,
    /// It was not there.
    Absent,
    /// It stays, because removing it could erase another item.
    Kept,
}

/// The circumstances of an add.
pub struct Write<'a> {
    pub spec: &'a Spec,
    /// The time, as [`Spec::slice_at`] counts it.
    pub slice: u64,
    pub repeat: Repeat,
    pub allowance: &'a dyn Allowance,
}

pub const CANNOT_COUNT: Error = Error::Unsuitable(
    "this filter keeps no counts; create it with COUNTING to count or delete items",
);

/// An allocated filter. Groups have at most [`GROUP`](super::group::GROUP) items.
pub trait Structure: Layers + Any {
    fn contains(&self, hashes: &[Hash], slice: u64) -> Mask;

    /// An item sees those before it in its own group.
    fn add(&mut self, hashes: &[Hash], write: &Write) -> Added;

    /// Takes in an item of the sparse form, even if it already seems present.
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
    fn compact(&mut self) -> bool {
        false
    }

    /// The capacity that growth would reach within `byte_limit`.
    fn scaled_capacity(&self, spec: &Spec, byte_limit: u64) -> u64;

    /// Appends everything but the spec and the pages.
    fn encode(&self, spec: &Spec, out: &mut Vec<u8>);
}

impl dyn Structure {
    pub fn layers(&self) -> impl Iterator<Item = &Layer<dyn Shape>> {
        (0..self.depth()).map(|index| self.layer(index))
    }

    /// Gives the planned layers of a new filter their memory, if the limits allow.
    pub fn allocate(&mut self, allowance: &dyn Allowance) -> Result<()> {
        Demand::whole(self.bytes()).submit(allowance)?;
        (0..self.depth()).try_for_each(|index| self.layer_mut(index).pages.allocate())
    }
}
