//! A table before its first split is one leaf, which can be kept with no records of its own.

use super::batch::rest_of;
use super::directory::{Node, Place};
use super::rates::{Tuning, key_of};
use super::{Grow, Overflow, leaf};
use crate::filter::base::error::{Result, validate};
use crate::filter::base::hash::Hash;
use crate::filter::base::kernel::{Portable, dispatch};

#[derive(Clone, Copy)]
pub struct LoneLeaf<'a> {
    pub tuning: Tuning,
    pub bytes: &'a [u8],
}

impl<'a> LoneLeaf<'a> {
    pub fn empty(tuning: Tuning) -> Self {
        const ZEROS: &[u8] = &[0; 64];
        Self { tuning, bytes: &ZEROS[..tuning.codec.bytes_for(0)] }
    }

    /// Takes one from the front of `bytes`.
    pub fn read(tuning: Tuning, bytes: &mut &'a [u8]) -> Result<Self> {
        let all = *bytes;
        let (_, entries) = tuning.codec.read(bytes)?;
        validate(entries.len() <= tuning.mean_load.into(), "a lone leaf has too many entries")?;
        Ok(Self { tuning, bytes: &all[..all.len() - bytes.len()] })
    }

    pub fn items(self) -> u64 {
        leaf::len(self.bytes) as u64
    }

    /// Whether another item would split it.
    pub fn is_full(self) -> bool {
        self.items() >= self.tuning.mean_load.into()
    }

    /// Its bytes, without those that it has to spare.
    pub fn in_use(self) -> &'a [u8] {
        &self.bytes[..self.tuning.codec.bytes_for(leaf::len(self.bytes))]
    }

    pub fn holds(self, hash: Hash) -> bool {
        let rest = rest_of(key_of(hash), 0);
        self.tuning.codec.search(self.bytes, leaf::locate(Portable, self.bytes, rest), rest).0
    }

    /// The leaf that also has an item which this does not hold.
    pub fn with(self, hash: Hash) -> Box<[u8]> {
        dispatch(Grow {
            leaf: self.bytes,
            rest: rest_of(key_of(hash), 0),
            codec: self.tuning.codec,
        })
    }

    pub fn to_table(self) -> Overflow {
        let (mut table, entries) = (
            Overflow::planned(self.tuning, 1, self.items()),
            self.tuning.codec.entries(self.bytes),
        );
        table.mass.include_all(Place::of(1), &entries);
        table.put(1, Node::Leaf(self.tuning.codec.build(&entries)));
        table
    }
}
