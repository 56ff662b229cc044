//! The native cuckoo filter: a chain of tables of packed fingerprints.
//!
//! An item has two buckets in a table (`layout`, `bucket`). When both are full, residents move
//! to their other buckets, and one that finds no slot goes to the table's *stash* (`eviction`).
//! Further copies of an item are counted beside the table (`copies`, `stash`).
//!
//! A delete may take another item's equal fingerprint. That is harmless
//! because addressing is nested: items that look alike in one table look
//! alike in every earlier one. A delete takes the *latest* match, so the
//! copy that it leaves behind, in that table or an earlier one, serves both.

mod bucket;
pub mod compaction;
mod copies;
mod eviction;
mod layout;
mod stash;
mod table;

pub use layout::Entry;
pub use stash::Stash;
pub use table::{Rules, Table};

use super::absorbing::Absorbing;
use super::contract::{Add, Answer, Store};
use crate::filter::error::Result;
use crate::filter::parts::answers::{Adding, Repeat};
use crate::filter::parts::budget::Account;
use crate::filter::parts::group::{Added, Effect, Mask, first};
use crate::filter::parts::hash::{Hash, Hashing, TAG_MASK};
use crate::filter::parts::layers::{Chain, Layer, Layers};
use crate::filter::parts::wire::Reader;
use crate::filter::spec::{Buckets, Spec};

pub type Cuckoo<R = Stash> = Chain<Table<R>>;

/// Four slots reach a load of 93% with short walks, and the limit on a walk is Fan et al.'s.
pub const DEFAULT_BUCKETS: Buckets = Buckets { size: 4, max_iterations: 500 };

fn buckets_of(spec: &Spec) -> Buckets {
    spec.kind.buckets().expect("a cuckoo filter has buckets")
}

impl<R: Rules> Answer for Cuckoo<R> {
    /// Buckets and fingerprints both lengthen as the filter grows.
    #[inline(always)]
    fn hashing(spec: &Spec) -> Hashing {
        Hashing::Long(spec.seed)
    }

    fn find(&self, hashes: &[Hash], _: &Spec, _now: u64) -> Mask {
        let all = first(hashes.len());
        self.layers.iter().rev().fold(0, |found, table| found | table.find(hashes, all & !found))
    }
}

impl<R: Rules> Store for Cuckoo<R> {
    fn encode(&self, _: &Spec, out: &mut Vec<u8>) {
        let apart = self.has_counts_apart();
        self.write_to(out, |table, out| table.encode(apart, out));
    }

    fn decode(spec: &Spec, reader: &mut Reader) -> Result<Self> {
        Self::read_from(reader, |previous, reader| {
            Table::decode(buckets_of(spec), previous, reader)
        })
    }
}

impl<R: Rules> Add for Cuckoo<R> {
    fn planned(spec: &Spec) -> Result<Self> {
        Self::starting_with(Table::first(spec, buckets_of(spec))?)
    }

    fn scaled_capacity(&self, spec: &Spec, byte_limit: u64) -> u64 {
        self.reach(spec.expansion, Table::next, byte_limit)
    }

    fn add(&mut self, hashes: &[Hash], spec: &Spec, adding: &Adding) -> Added {
        match adding.repeat {
            Repeat::Usual => self.newest().prefetch(hashes),
            Repeat::Skip => self.layers.iter().for_each(|table| table.prefetch(hashes)),
        }
        let account = &mut self.account(adding.budget);
        let added = Added::one_by_one(hashes, |hash| {
            let holder = || self.layers.iter().rposition(|table| table.holds(hash));
            if adding.repeat == Repeat::Skip && holder().is_some() {
                return Ok(Effect::Unchanged);
            }
            // A full table can still count a copy.
            let index = match self.layers.iter().rposition(|table| table.room() > 0).or_else(holder)
            {
                Some(index) => index,
                None => self
                    .expand(spec.expansion, Table::next, account)
                    .map(|()| self.layers.len() - 1)?,
            };
            let table = &mut self.layers[index];
            table.put(table.shape.layout.entry(hash), account).map(|()| Effect::Added)
        });
        self.state.note_added(hashes, &added);
        added
    }
}

impl<R: Rules> Absorbing for Cuckoo<R> {
    const REPEAT: Effect = Effect::Added;
    const MOST_COPIES: u64 = TAG_MASK;

    fn absorb(&mut self, hash: Hash, copies: u64, account: &mut Account) -> Result<()> {
        let table: &mut Layer<_> = self.newest_mut();
        table.take_in(table.shape.layout.entry(hash), copies, account)
    }
}
