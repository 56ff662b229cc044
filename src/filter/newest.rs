//! The add of a Bloom filter, in either format: an item that no layer holds
//! goes into the newest one.

use super::chain::{Chain, Growing, Layer};
use super::group::{Added, Mask, first};
use super::hash::Hash;
use super::structure::Write;

/// A shape whose cells are only ever set.
pub trait Additive: Growing {
    /// The items that any of the layers holds.
    fn find(layers: &[Layer<Self>], hashes: &[Hash]) -> Mask;

    /// Sets the bits of the `wanted` items, and returns those that were new.
    fn insert(layer: &mut Layer<Self>, hashes: &[Hash], wanted: Mask) -> Mask;
}

impl<S: Additive> Chain<S> {
    #[inline]
    pub fn add_to_newest(&mut self, hashes: &[Hash], write: &Write) -> Added {
        let mut added = Added::default();
        while added.taken < hashes.len() {
            let rest = &hashes[added.taken..];
            let room = self.newest().room();
            if room > 0 {
                let run = &rest[..room.min(rest.len() as u64) as usize];
                let older = &self.layers[..self.layers.len() - 1];
                let known = if older.is_empty() { 0 } else { S::find(older, run) };
                let new = S::insert(self.newest_mut(), run, first(run.len()) & !known);
                added.extend(Added { taken: run.len(), new, changed: new, refusal: None });
            } else if S::find(&self.layers, &rest[..1]) != 0 {
                added.taken += S::find(&self.layers, rest).trailing_ones() as usize;
            } else if let Err(refusal) = self.grow(write) {
                return added.refused(refusal);
            }
        }
        added
    }
}
