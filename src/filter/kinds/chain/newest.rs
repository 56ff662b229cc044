//! The add of a chain of Bloom layers, in any format: an item that no layer holds
//! goes into the newest one.

use super::{Chain, Layer, Shape, Write};
use crate::filter::base::group::{Added, Mask, first};
use crate::filter::base::hash::Hash;

impl<S: Shape> Chain<S> {
    /// `find` gives the items that any of the layers holds. `insert` sets the bits
    /// of the items in its mask, and gives those that were new.
    #[inline]
    pub fn add_to_newest(
        &mut self,
        hashes: &[Hash],
        write: &Write,
        find: impl Fn(&[Layer<S>], &[Hash]) -> Mask,
        insert: impl Fn(&mut Layer<S>, &[Hash], Mask) -> Mask,
    ) -> Added {
        let mut added = Added::default();
        while added.taken < hashes.len() {
            let rest = &hashes[added.taken..];
            let room = self.newest().room();
            if room > 0 {
                let run = &rest[..room.min(rest.len() as u64) as usize];
                let older = &self.layers[..self.layers.len() - 1];
                let known = if older.is_empty() { 0 } else { find(older, run) };
                let new = insert(self.newest_mut(), run, first(run.len()) & !known);
                added.extend(Added { taken: run.len(), new, changed: new, refusal: None });
            } else if find(&self.layers, &rest[..1]) != 0 {
                added.taken += find(&self.layers, rest).trailing_ones() as usize;
            } else if let Err(refusal) = self.grow(write) {
                return added.refused(refusal);
            }
        }
        added
    }
}
