//! Adds that go to the overflow table of a chain's newest layer.

use super::{Chain, Shape};
use crate::filter::base::budget::Allowance;
use crate::filter::base::error::Result;
use crate::filter::base::group::{Added, Mask, members};
use crate::filter::base::hash::Hash;
use crate::filter::kinds::overflow::{Attempt, Overflow, Tuning};

impl<S: Shape> Chain<S> {
    /// Gives the newest layer a table, which cannot refuse its first item. The layer takes no more.
    pub fn begin_overflow(&mut self, tuning: Tuning, budget: &dyn Allowance) -> Result<()> {
        let table = Overflow::empty(tuning);
        self.ask(table.footprint(), budget)?;
        self.newest_mut().overflow = Some(Box::new(table));
        Ok(())
    }

    /// Puts the `wanted` items in that table, until one is refused.
    #[inline]
    pub fn add_to_overflow(
        &mut self,
        hashes: &[Hash],
        wanted: Mask,
        budget: &dyn Allowance,
    ) -> Added {
        if let (Some(table), 2..) = (&self.newest().overflow, hashes.len()) {
            table.request(hashes, wanted);
        }
        let mut added = Added { taken: hashes.len(), ..Added::default() };
        for index in members(wanted) {
            match self.add_one_to_overflow(hashes[index], budget) {
                Ok(is_new) => added.new |= Mask::from(is_new) << index,
                Err(refusal) => {
                    (added.taken, added.refusal) = (index, Some(refusal));
                    break;
                }
            }
        }
        self.newest_mut().count_in(added.new.count_ones().into(), 0);
        Added { changed: added.new, ..added }
    }

    #[inline(always)]
    fn add_one_to_overflow(&mut self, hash: Hash, budget: &dyn Allowance) -> Result<bool> {
        match self.table_mut().try_insert(hash) {
            Attempt::Present => return Ok(false),
            Attempt::Inserted => {}
            Attempt::Needs(bytes) => {
                self.ask(bytes, budget)?;
                self.table_mut().grow_for(hash)?;
            }
        }
        Ok(true)
    }

    #[inline(always)]
    fn table_mut(&mut self) -> &mut Overflow {
        self.newest_mut().overflow.as_mut().expect("the overflow has begun")
    }
}
