//! The native cuckoo filter: a chain of tables of packed fingerprints.
//!
//! A delete may take another item's equal fingerprint. That is harmless
//! because addressing is nested (`layout`): items that look alike in one table
//! look alike in every earlier one. A delete takes the *latest* match, so the
//! copy that it leaves behind, in that table or an earlier one, serves both.

mod bucket;
mod layout;
mod table;

pub use table::Table;

use super::chain::{Chain, Layer, Structure, Write};
use crate::filter::base::answers::{Removal, Repeat};
use crate::filter::base::budget::Allowance;
use crate::filter::base::error::Result;
use crate::filter::base::group::{Added, Effect, Mask, first};
use crate::filter::base::hash::Hash;
use crate::filter::base::spec::{Buckets, Spec, Version};
use crate::filter::base::wire::Reader;

pub fn planned(spec: &Spec, version: Version, buckets: Buckets) -> Result<Chain<Table>> {
    Ok(Chain::of(version, vec![Table::first(spec, buckets)?]))
}

pub fn decode(version: Version, buckets: Buckets, reader: &mut Reader) -> Result<Chain<Table>> {
    Chain::read_from(version, reader, |previous, reader| Table::decode(buckets, previous, reader))
}

impl Chain<Table> {
    #[inline]
    fn add_one(&mut self, hash: Hash, write: &Write) -> Result<Effect> {
        if write.repeat == Repeat::Skip && self.layers.iter().rev().any(|table| table.holds(hash)) {
            return Ok(Effect::Unchanged);
        }
        // Copies may fill one bucket's worth of slots; more would lock other items out.
        let roomy = self.layers.iter().rposition(|table| table.room() > 0);
        if let Some(table) = roomy.map(|index| &mut self.layers[index]) {
            let entry = table.shape.layout.entry(hash);
            if !table.is_crowded_by(entry) {
                table.place(entry);
                return Ok(Effect::Added);
            }
        }
        match roomy.or_else(|| self.layers.iter().rposition(|table| table.holds(hash))) {
            Some(index) => self.count_copy(index, hash, write)?,
            None => {
                self.expand(write)?;
                let table = self.newest_mut();
                table.place(table.shape.layout.entry(hash));
            }
        }
        Ok(Effect::Added)
    }

    fn count_copy(&mut self, index: usize, hash: Hash, write: &Write) -> Result<()> {
        let entry = self.layers[index].shape.layout.entry(hash);
        if !self.layers[index].has_counter(entry) {
            self.ask(table::COUNTER_BYTES, write.budget)?;
        }
        self.layers[index].add_to_counter(entry, 1);
        Ok(())
    }

    /// Moves the newest table's items into the room left in the others, if they all fit.
    fn fold_newest(&mut self) -> bool {
        let [older @ .., newest] = self.layers.as_mut_slice() else { return false };
        let room = older.iter().map(Layer::room).fold(0, u64::saturating_add);
        if older.is_empty() || newest.load > room || newest.entries().count() as u64 > room {
            return false;
        }
        let mut tables = older.iter_mut().peekable();
        for (entry, copies) in newest.entries() {
            while tables.next_if(|table| table.room() == 0).is_some() {}
            if let Some(table) = tables.peek_mut() {
                table.take_in(newest.shape.layout.narrow(entry, &table.shape.layout), copies);
            }
        }
        self.layers.pop();
        self.layers.shrink_to_fit();
        true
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

    fn absorb(&mut self, hash: Hash, copies: u64, _: &Write) -> Result<()> {
        let table = self.newest_mut();
        table.take_in(table.shape.layout.entry(hash), copies);
        Ok(())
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

    fn compact(&mut self, _: &dyn Allowance) -> Result<bool> {
        let depth = self.layers.len();
        while self.fold_newest() {}
        let changed = self.layers.len() < depth;
        if changed {
            self.state.deletes = 0;
        }
        Ok(changed)
    }

    fn scaled_capacity(&self, spec: &Spec, byte_limit: u64) -> u64 {
        self.reach(spec, byte_limit)
    }

    fn encode(&self, _: &Spec, out: &mut Vec<u8>) {
        self.write_to(out, Table::encode);
    }
}
