//! What only version 1 does: any layer may be joined, and a saturated counter stays.

use super::layer::{Counters, SATURATED};
use crate::filter::base::answers::Removal;
use crate::filter::base::error::Result;
use crate::filter::base::group::Effect;
use crate::filter::base::hash::Hash;
use crate::filter::kinds::chain::{Chain, Layer, Write};

impl Chain<Counters> {
    #[inline]
    pub(super) fn add_as_version_1(&mut self, hash: Hash, write: &Write) -> Result<Effect> {
        // An item in two layers could never be deleted, so a repeat joins its first copy.
        let holder = self.layers.iter().rposition(|layer| layer.holds(hash));
        let index = match holder.or_else(|| self.layers.iter().rposition(Layer::has_room)) {
            Some(index) => index,
            None => self.grow(write).map(|()| self.layers.len() - 1)?,
        };
        self.within_budget(index, write.budget, |layer, grant| layer.increment(hash, grant))
    }

    pub(super) fn remove_as_version_1(&mut self, hash: Hash) -> Removal {
        let mut holders = self.layers.iter_mut().filter(|layer| layer.holds(hash));
        let Some(layer) = holders.next() else { return Removal::Absent };
        // With two holders, one may be a false positive made of other items' counts.
        if holders.next().is_some() || layer.least(hash) == SATURATED.into() {
            return Removal::Kept;
        }
        layer.decrement(hash);
        Removal::Removed
    }
}
