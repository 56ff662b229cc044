//! Adding, counting and removing the copies of an entry.
//!
//! All copies want the same two buckets, so a table that gave each a slot would stop taking
//! entries long before its design load. Only the first copy needs one, and the rest are counted.
//! But two items with one entry look like copies too, and a filter of distinct items should
//! need no memory beyond its table. So a table lets a few duplicates take slots.

use super::layout::Entry;
use super::table::{Rules, Table};
use crate::filter::base::hash::Hash;
use crate::filter::base::wire::capped_tally;
use crate::filter::kinds::chain::{Grant, Granted, Layer};

/// A table's quota of duplicates is this many more than its capacity times its error rate. That
/// product is twice the chance matches expected as it fills, so they pass the quota in fewer than
/// one table in 200,000, whatever their mean.
const SPARE_DUPLICATES: u64 = 8;

impl Layer<Table> {
    /// Stores one copy, in a table that has room or already holds the entry.
    #[inline(always)]
    pub fn put(&mut self, entry: Entry, grant: &mut Grant) -> Granted {
        let other = self.shape.layout.other(entry);
        if self.holds_entry(entry, other) {
            self.put_again(entry, grant)
        } else {
            self.place(entry, other, grant)
        }
    }

    fn put_again(&mut self, entry: Entry, grant: &mut Grant) -> Granted {
        if !self.has_slot_for_duplicate(entry) {
            return self.count_copies(entry, 1, grant);
        }
        self.place(entry, self.shape.layout.other(entry), grant)?;
        if let Rules::V2 { duplicates, .. } = &mut self.shape.rules {
            *duplicates += 1;
        }
        Ok(())
    }

    fn has_slot_for_duplicate(&self, entry: Entry) -> bool {
        let is_within_quota = match self.shape.rules {
            Rules::V1 { .. } => true,
            Rules::V2 { duplicates, .. } => {
                duplicates < (self.plan.capacity as f64 * self.plan.error) as u64 + SPARE_DUPLICATES
            }
        };
        // More than one bucket's worth would lock other entries out of both.
        is_within_quota
            && self.room() > 0
            && self.shape.counted.get(self.shape.key(entry)) == 0
            && self.copies_in_slots(entry) < self.shape.layout.codec.slots.into()
    }

    /// Stores the first copy of an entry that comes from the small form or from another table.
    pub fn take_in(&mut self, entry: Entry, grant: &mut Grant) -> Granted {
        match self.shape.rules {
            Rules::V1 { .. } => self.place(entry, self.shape.layout.other(entry), grant),
            Rules::V2 { .. } => self.put(entry, grant),
        }
    }

    /// Counts further copies of an entry that the table holds. They take no room.
    pub fn count_copies(&mut self, entry: Entry, copies: u64, grant: &mut Grant) -> Granted {
        if copies > 0 {
            self.shape.counted.raise(self.shape.key(entry), copies, grant)?;
            self.items = capped_tally(self.items + copies);
        }
        Ok(())
    }

    fn copies_in_slots(&self, entry: Entry) -> u64 {
        let other = self.shape.layout.other(entry);
        let in_bucket = |entry: Entry| {
            self.residents(entry.bucket).filter(|&(_, held)| held == entry).count() as u64
        };
        in_bucket(entry) + if other == entry { 0 } else { in_bucket(other) }
    }

    pub fn copies(&self, hash: Hash) -> u64 {
        let entry = self.shape.layout.entry(hash);
        let key = self.shape.key(entry);
        let stashed = match &self.shape.rules {
            Rules::V1 { .. } => 0,
            Rules::V2 { stash, .. } => stash.get(key),
        };
        self.copies_in_slots(entry) + stashed + self.shape.counted.get(key)
    }

    /// Removes one copy. The counted ones go first, so that they never outlast the entry's slot.
    pub fn remove(&mut self, hash: Hash) -> bool {
        let entry = self.shape.layout.entry(hash);
        let removed = match self.shape.rules {
            Rules::V1 { .. } => self.remove_as_version_1(entry),
            Rules::V2 { .. } => {
                self.shape.counted.lower(self.shape.key(entry)) || self.vacate(entry)
            }
        };
        self.items = self.items.saturating_sub(removed.into());
        removed
    }

    /// Frees the entry's place in the stash, or else a slot.
    fn vacate(&mut self, entry: Entry) -> bool {
        let key = self.shape.key(entry);
        if let Rules::V2 { stash, .. } = &mut self.shape.rules
            && stash.lower(key)
        {
            self.load = self.load.saturating_sub(1);
        } else if !self.clear_slot(entry) {
            return false;
        }
        let was_duplicate = self.holds_entry(entry, self.shape.layout.other(entry));
        if let Rules::V2 { duplicates, .. } = &mut self.shape.rules {
            *duplicates = duplicates.saturating_sub(was_duplicate.into());
        }
        true
    }

    pub fn clear_slot(&mut self, entry: Entry) -> bool {
        let Some((bucket, slot)) = self.locate(entry) else { return false };
        self.shape.layout.codec.set(&mut self.pages, bucket, slot, 0);
        self.fill = self.fill.saturating_sub(1);
        self.load = self.load.saturating_sub(1);
        true
    }
}
