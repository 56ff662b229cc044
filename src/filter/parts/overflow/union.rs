//! The union of tables, by merging their prefixes in order.

use super::OverflowTable;
use super::directory::Place;
use super::prefixes::{build, merged_by_node};
use super::rates::{Coverage, Tuning};
use crate::filter::error::Result;
use crate::filter::parts::storage::boxed;

/// What a union of tables comes to, before it is built.
pub struct Union<'a> {
    tables: &'a [&'a OverflowTable],
    pub items: u64,
    pub error: f64,
}

fn most_nodes(tables: &[&OverflowTable]) -> u64 {
    tables.iter().map(|table| table.directory.len()).fold(1, u64::max)
}

impl<'a> Union<'a> {
    pub fn of(tables: &'a [&'a OverflowTable]) -> Result<Self> {
        let (mut distinct, mut coverage) = (0, Coverage::default());
        merged_by_node(tables, most_nodes(tables), |number, prefixes| {
            // A short prefix lies over several nodes, and counts in the first.
            let start = Place::of(number).start;
            let own = &prefixes[prefixes.partition_point(|prefix| prefix.start() < start)..];
            let mut covered = Coverage::default();
            own.iter().for_each(|prefix| covered.include(prefix.start(), prefix.length()));
            (distinct, coverage) = (distinct + own.len() as u128, coverage.plus(covered));
            Ok(())
        })?;
        let sum = |count: fn(&OverflowTable) -> u64| {
            tables.iter().map(|table| u128::from(count(table))).sum::<u128>()
        };
        // Entries outnumber items a little, in the union as in its sources.
        let entries = sum(|table| table.entries);
        let items = (distinct * sum(|table| table.items) / entries.max(1)).min(distinct) as u64;
        let items = tables.iter().map(|table| table.items).fold(items, u64::max);
        Ok(Self { tables, items, error: coverage.rate() })
    }

    /// Narrower slots than this would cut prefixes short.
    pub fn least_width(&self) -> u8 {
        self.tables.iter().map(|table| table.tuning.codec.width).max().unwrap_or(0)
    }

    /// The table is as deep as every source, for the same reason.
    pub fn build(&self, tuning: Tuning) -> Result<Box<OverflowTable>> {
        let entries = self.tables.iter().map(|table| table.entries).sum();
        let needed = self.items.min(entries).div_ceil(tuning.mean_load.into());
        let nodes = needed.max(most_nodes(self.tables));
        let mut table = OverflowTable::planned(tuning, nodes, self.items);
        merged_by_node(self.tables, nodes, |number, prefixes| {
            let node = build(prefixes, Place::of(number), tuning.codec, &mut table.coverage)?;
            table.put(number, node)
        })?;
        boxed(table)
    }
}
