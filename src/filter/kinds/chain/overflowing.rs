//! Adds that go to the overflow table of a chain's newest layer.

use super::{Chain, Shape};
use crate::filter::base::budget::{Allowance, Demand};
use crate::filter::base::error::Result;
use crate::filter::base::group::{Added, Mask};
use crate::filter::base::hash::Hash;
use crate::filter::kinds::overflow::{Overflow, Tuning};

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
        let mut table = self.newest_mut().overflow.take().expect("the overflow has begun");
        let ask = |held, extra| Demand::on_top_of(self.footprint() + held, extra).submit(budget);
        let added = table.add(hashes, wanted, &ask);
        let newest = self.newest_mut();
        newest.overflow = Some(table);
        newest.count_in(added.new.count_ones().into(), 0);
        added
    }
}
