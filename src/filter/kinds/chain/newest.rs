//! The add of a chain of Bloom layers, in any format: an item that no layer holds
//! goes into the newest one.

use super::{Chain, Layer, Shape, Write};
use crate::filter::base::group::{Added, Mask, first};
use crate::filter::base::hash::Hash;
use crate::filter::kinds::overflow::Tuning;

impl<S: Shape> Chain<S> {
    /// `find` gives the items whose bits are set in any of the layers. `insert` sets the bits of the
    /// items in its mask, and gives those that were new. A full chain goes on in the table that
    /// `overflow` describes, or without one in another layer.
    #[inline]
    pub fn add_to_newest(
        &mut self,
        hashes: &[Hash],
        write: &Write,
        find: impl Fn(&[Layer<S>], &[Hash]) -> Mask,
        insert: impl Fn(&mut Layer<S>, &[Hash], Mask) -> Mask,
        overflow: impl Fn(&Self) -> Option<Tuning>,
    ) -> Added {
        let mut added = Added::default();
        while added.taken < hashes.len() && added.refusal.is_none() {
            let rest = &hashes[added.taken..];
            let room = self.newest().room();
            if self.newest().overflow.is_some() {
                let unknown = first(rest.len()) & !find(&self.layers, rest);
                added.extend(self.add_to_overflow(rest, unknown, write.budget));
            } else if room > 0 {
                let run = &rest[..room.min(rest.len() as u64) as usize];
                let older = &self.layers[..self.layers.len() - 1];
                let known = if older.is_empty() { 0 } else { find(older, run) };
                let new = insert(self.newest_mut(), run, first(run.len()) & !known);
                added.extend(Added::all(run, new));
            } else if find(&self.layers, &rest[..1]) != 0 {
                added.taken += find(&self.layers, rest).trailing_ones() as usize;
            } else if let Some(tuning) = overflow(self) {
                added.refusal = self.begin_overflow(tuning, write.budget).err();
            } else {
                added.refusal = self.grow(write).err();
            }
        }
        added
    }
}
