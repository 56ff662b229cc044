//! Moving the newest tables' entries into the room that deletes left in the older ones.
//!
//! What the moves will cost in stash and counts is not known until they are made. So they are
//! made in drafts of the tables that take entries, and the filter changes only at the end.

use super::layout::Entry;
use super::table::Table;
use crate::filter::base::budget::{Allowance, Demand};
use crate::filter::base::error::{Error, Result};
use crate::filter::base::hash::{GOLDEN, scale};
use crate::filter::base::spec::Version;
use crate::filter::kinds::chain::{Chain, Layer, Shape, with_grant};
use crate::filter::kinds::counts::Counts;

/// Says whether anything changed.
pub fn compact(chain: &mut Chain<Table>, budget: &dyn Allowance) -> Result<bool> {
    let tables = &chain.layers;
    let mut draft =
        Draft { tables, kept: tables.iter().map(|_| None).collect(), filling: 0, budget };
    match chain.state.version {
        Version::V1 => draft.fold_as_version_1()?,
        Version::V2 => draft.fold()?,
    }
    let before: u64 = tables.iter().map(Layer::footprint).sum();
    let after: u64 = (0..draft.kept.len()).map(|index| draft.table(index).footprint()).sum();
    // Another build may count bytes differently, so a replica leaves this choice to its primary.
    let is_wanted = after < before || chain.state.version == Version::V1 || budget.is_replay();
    if draft.kept.len() == tables.len() || !is_wanted {
        return Ok(false);
    }
    if after > before {
        // The drafts hold the memory already.
        Demand { extra: 0, total: chain.footprint() - before + after }.submit(budget)?;
    }
    let kept = draft.kept;
    let mut garbage = chain.layers.split_off(kept.len());
    for (table, redrafted) in chain.layers.iter_mut().zip(kept) {
        garbage.extend(redrafted.map(|redrafted| std::mem::replace(table, redrafted)));
    }
    chain.layers.shrink_to_fit();
    chain.state.deletes = 0;
    let bytes = garbage.iter().map(Layer::footprint).sum();
    budget.discard(Box::new(garbage), bytes);
    Ok(true)
}

struct Draft<'a> {
    tables: &'a [Layer<Table>],
    /// For each table that stays, its new state if it has taken entries.
    kept: Vec<Option<Layer<Table>>>,
    /// No table before this one has room.
    filling: usize,
    budget: &'a dyn Allowance,
}

impl Draft<'_> {
    fn table(&self, index: usize) -> &Layer<Table> {
        self.kept[index].as_ref().unwrap_or(&self.tables[index])
    }

    /// Keeps the fewest tables whose capacity covers the whole load, and moves each other entry once.
    fn fold(&mut self) -> Result<()> {
        let tables = self.tables;
        let mut room = tables.iter().map(Layer::room).fold(0, u64::saturating_add);
        let mut load = 0u64;
        for newest in tables[1..].iter().rev() {
            (room, load) = (room.saturating_sub(newest.room()), load.saturating_add(newest.load));
            if load > room {
                break;
            }
            self.kept.pop();
        }
        // Entries come in the order of their buckets, so a table that took them in a run
        // would get them all at one end. They are dealt out in proportion to the room.
        let (stay, go) = tables.split_at(self.kept.len());
        let sum = |total: &mut u64, table: &Layer<Table>| {
            *total = total.saturating_add(table.room());
            Some(*total)
        };
        let (shares, mut dice) = (Vec::from_iter(stay.iter().scan(0, sum)), 0u64);
        for source in go {
            for (entry, copies) in source.entries() {
                dice = dice.wrapping_add(GOLDEN);
                let point = scale(dice, shares[stay.len() - 1]);
                let dealt = shares[..stay.len() - 1].partition_point(|&share| share <= point);
                let Some(index) = self.with_room(dealt) else {
                    // Only a forged table holds more than its load says.
                    self.kept.resize_with(tables.len(), || None);
                    return Ok(());
                };
                self.take_in(index, source, entry, copies)?;
            }
        }
        Ok(())
    }

    /// Moves the newest table's entries into the others for as long as they fit.
    fn fold_as_version_1(&mut self) -> Result<()> {
        while let newest @ 1.. = self.kept.len() - 1 {
            let room =
                (0..newest).map(|index| self.table(index).room()).fold(0, u64::saturating_add);
            let source = self.table(newest);
            if source.load > room || source.entries_as_version_1().count() as u64 > room {
                break;
            }
            let (redrafted, tables) = (self.kept.pop().flatten(), self.tables);
            let source = redrafted.as_ref().unwrap_or(&tables[newest]);
            for (entry, copies) in source.entries_as_version_1() {
                let oldest = self.with_room(0).ok_or(Error::Full)?;
                self.take_in(oldest, source, entry, copies)?;
            }
        }
        Ok(())
    }

    /// The `preferred` table if it has room, or else the oldest that has.
    fn with_room(&mut self, preferred: usize) -> Option<usize> {
        if self.table(preferred).room() > 0 {
            return Some(preferred);
        }
        self.filling =
            (self.filling..self.kept.len()).find(|&index| self.table(index).room() > 0)?;
        Some(self.filling)
    }

    /// Gives table `index` an entry of `source`.
    fn take_in(
        &mut self,
        index: usize,
        source: &Layer<Table>,
        entry: Entry,
        copies: u64,
    ) -> Result<()> {
        // A draft is no part of the filter, whose limit must not keep it from shrinking.
        let ask = |_: &Layer<Table>, bytes| Demand::whole(bytes).submit(self.budget);
        let original = &self.tables[index];
        let table = match &mut self.kept[index] {
            Some(table) => table,
            untouched => {
                ask(original, original.footprint())?;
                untouched.insert(original.redraft()?)
            }
        };
        let entry = source.shape.layout.narrow(entry, &table.shape.layout);
        with_grant(table, ask, |table, grant| table.take_in(entry, grant))?;
        with_grant(table, ask, |table, grant| table.count_copies(entry, copies - 1, grant))
    }
}

impl Layer<Table> {
    fn redraft(&self) -> Result<Self> {
        let mut pages = self.shape.pages();
        pages.allocate()?;
        pages
            .iter_mut()
            .zip(self.pages.iter())
            .for_each(|(page, source)| page.copy_from_slice(source));
        Ok(Self { pages, shape: self.shape.clone(), overflow: None, ..*self })
    }

    /// Every slot in use and every stashed entry, with its copies.
    fn entries(&self) -> impl Iterator<Item = (Entry, u64)> {
        let Table { layout, counted, .. } = &self.shape;
        // The counted copies go with the entry's first slot, or if it has none with its place in the stash.
        let counted_at = move |place, entry| match counted.get(self.shape.key(entry)) {
            copies @ 1.. if self.locate(layout.canonical(entry)) == place => copies,
            _ => 0,
        };
        let slots = (0..layout.buckets()).flat_map(|bucket| self.residents(bucket));
        let stashed = self.shape.stash().into_iter().flat_map(Counts::iter);
        slots
            .map(move |(slot, entry)| (entry, 1 + counted_at(Some((entry.bucket, slot)), entry)))
            .chain(
                stashed
                    .map(move |(key, copies)| (key.into(), copies + counted_at(None, key.into()))),
            )
    }
}
