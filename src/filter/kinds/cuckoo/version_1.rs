//! What only version 1 does. Its counted copies and its stash are one and the same.

use super::layout::Entry;
use super::table::{Rules, Table};
use crate::filter::base::error::Result;
use crate::filter::base::wire::{Reader, Writer};
use crate::filter::kinds::chain::Layer;
use crate::filter::kinds::counts::{Counts, Key};

pub fn write_counts(has_stash: bool, counted: &Counts, out: &mut Vec<u8>) {
    out.put(u8::from(has_stash)).put(counted.len());
    for (key, copies) in counted.iter() {
        out.put(key.position).put(key.tag).put(copies);
    }
}

/// Returns whether the counts include a stash.
pub fn read_counts(
    counted: &mut Counts,
    reader: &mut Reader,
    admits: impl Fn(Key) -> bool,
) -> Result<bool> {
    let has_stash = reader.flag()?;
    counted.read_with(reader, admits, |reader| {
        Ok((Key { position: reader.get()?, tag: reader.get()? }, reader.tally()?))
    })?;
    Ok(has_stash)
}

impl Layer<Table> {
    pub fn remove_as_version_1(&mut self, entry: Entry) -> bool {
        if self.shape.counted.lower(self.shape.key(entry)) {
            if self.shape.counted.is_empty() {
                self.shape.rules = Rules::V1 { has_stash: false };
            }
        } else if !self.clear_slot(entry) {
            return false;
        }
        // A stashed entry took room, and there cannot be more of them than counts.
        self.load = self.load.min(self.fill + self.shape.stash().map_or(0, Counts::len));
        true
    }

    /// Every slot in use and then every count, each as an entry of its own, with its copies.
    pub fn entries_as_version_1(&self) -> impl Iterator<Item = (Entry, u64)> {
        let slots = (0..self.shape.layout.buckets()).flat_map(|bucket| self.residents(bucket));
        let counted = self.shape.counted.iter().map(|(key, copies)| (key.into(), copies));
        slots.map(|(_, entry)| (entry, 1)).chain(counted)
    }
}
