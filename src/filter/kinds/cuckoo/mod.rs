//! The native cuckoo filter: a chain of tables of packed fingerprints.
//!
//! An item has two buckets in a table (`layout`, `bucket`). When both are full, residents move
//! to their other buckets, and one that finds no slot goes to the table's *stash* (`eviction`).
//! Further copies of an item are counted beside the table (`copies`).
//!
//! A delete may take another item's equal fingerprint. That is harmless
//! because addressing is nested: items that look alike in one table look
//! alike in every earlier one. A delete takes the *latest* match, so the
//! copy that it leaves behind, in that table or an earlier one, serves both.

mod bucket;
mod compaction;
mod copies;
mod eviction;
mod layout;
mod table;
mod version_1;

pub use table::Table;

use super::chain::{Chain, Structure, Write};
use crate::filter::base::answers::{Removal, Repeat};
use crate::filter::base::budget::Allowance;
use crate::filter::base::error::Result;
use crate::filter::base::group::{Added, Effect, Mask, first};
use crate::filter::base::hash::Hash;
use crate::filter::base::spec::{Buckets, Spec, Version};
use crate::filter::base::wire::Reader;

/// Four slots reach a load of 93% with short walks, and the limit on a walk is Fan et al.'s.
pub const DEFAULT_BUCKETS: Buckets = Buckets { size: 4, max_iterations: 500 };

pub fn planned(spec: &Spec, version: Version, buckets: Buckets) -> Result<Chain<Table>> {
    Ok(Chain::of(version, vec![Table::first(spec, version, buckets)?]))
}

pub fn decode(version: Version, buckets: Buckets, reader: &mut Reader) -> Result<Chain<Table>> {
    Chain::read_from(version, reader, |previous, reader| {
        Table::decode(version, buckets, previous, reader)
    })
}

impl Chain<Table> {
    #[inline]
    fn add_one(&mut self, hash: Hash, write: &Write) -> Result<Effect> {
        let holder = || self.layers.iter().rposition(|table| table.holds(hash));
        if write.repeat == Repeat::Skip && holder().is_some() {
            return Ok(Effect::Unchanged);
        }
        // A full table can still count a copy.
        let index = match self.layers.iter().rposition(|table| table.room() > 0).or_else(holder) {
            Some(index) => index,
            None => self.expand(write).map(|()| self.layers.len() - 1)?,
        };
        self.within_budget(index, write.budget, |table, grant| {
            table.put(table.shape.layout.entry(hash), grant)
        })?;
        Ok(Effect::Added)
    }
}

impl Structure for Chain<Table> {
    fn contains(&self, hashes: &[Hash], _generation: u64) -> Mask {
        let all = first(hashes.len());
        self.layers.iter().rev().fold(0, |found, table| found | table.find(hashes, all & !found))
    }

    fn add(&mut self, hashes: &[Hash], write: &Write) -> Added {
        match write.repeat {
            Repeat::Usual => self.newest().prefetch(hashes),
            Repeat::Skip => self.layers.iter().for_each(|table| table.prefetch(hashes)),
        }
        Added::one_by_one(hashes, |hash| self.add_one(hash, write))
    }

    fn absorb(&mut self, hash: Hash, copies: u64, write: &Write) -> Result<()> {
        let (index, entry) = (self.layers.len() - 1, self.newest().shape.layout.entry(hash));
        self.within_budget(index, write.budget, |table, grant| table.take_in(entry, grant))?;
        self.within_budget(index, write.budget, |table, grant| {
            table.count_copies(entry, copies - 1, grant)
        })
    }

    fn count(&self, hash: Hash) -> Result<u64> {
        Ok(self.layers.iter().map(|table| table.copies(hash)).fold(0, u64::saturating_add))
    }

    fn remove(&mut self, hash: Hash) -> Result<Removal> {
        if !self.layers.iter_mut().rev().any(|table| table.remove(hash)) {
            return Ok(Removal::Absent);
        }
        self.state.deletes += 1;
        Ok(Removal::Removed)
    }

    fn compact(&mut self, budget: &dyn Allowance) -> Result<bool> {
        compaction::compact(self, budget)
    }

    fn scaled_capacity(&self, spec: &Spec, byte_limit: u64) -> u64 {
        self.reach(spec, byte_limit)
    }

    fn encode(&self, _: &Spec, out: &mut Vec<u8>) {
        self.write_to(out, Table::encode);
    }
}
