//! The items that two layers or tables share: what they have in common beyond what chance would give.

use std::iter::Sum;

use libm::{log, log1p, pow};

use crate::filter::parts::blocks::{BLOCK_CELLS, BitLayer};
use crate::filter::parts::kernel::{Block, bits_set};
use crate::filter::parts::overflow::{Coverage, OverflowTable, Prefix};

const CELLS: f64 = BLOCK_CELLS as f64;

/// A count that is right on average, and so may be negative.
#[derive(Clone, Copy, Default)]
pub struct Measure {
    pub items: f64,
    pub variance: f64,
}

impl Measure {
    const UNKNOWN: Self = Self { items: 0.0, variance: f64::INFINITY };

    fn times(self, factor: f64) -> Self {
        Self { items: self.items * factor, variance: self.variance * factor * factor }
    }

    /// Allows for the items that a table with this false-positive `rate` did not store. That is
    /// rough, since the rate rose as they came, and the other table may lack the same ones.
    pub fn with_unstored(self, rate: f64) -> Self {
        let doubt = self.items * rate / 2.0;
        Self { variance: self.variance + doubt * doubt, ..self }.times(1.0 / (1.0 - rate))
    }
}

impl Sum for Measure {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let plus =
            |a: Self, b: Self| Self { items: a.items + b.items, variance: a.variance + b.variance };
        parts.fold(Self::default(), plus)
    }
}

fn clear_bits(block: &Block) -> f64 {
    CELLS - bits_set(block) as f64
}

/// A shared item sets the same cells in both layers, so more cells are clear in both than if the
/// layers were independent. The ratio of the two is exponential in the shared items of a block.
/// It reads up to `most` blocks of each layer.
pub fn shared_by_bits(one: &BitLayer, other: &BitLayer, most: u64) -> Measure {
    let (a, b) = (one.shape.blocks, other.shape.blocks);
    let (mut at, mut pairs, mut clear, mut by_chance, mut variance) = ([0, 0], 0.0, 0.0, 0.0, 0.0);
    // A block is a range of hashes. These are the pairs whose ranges meet.
    while at[0] < a.count && at[0].max(at[1]) < most {
        let (left, right) = (one.pages.block::<64>(at[0]), other.pages.block::<64>(at[1]));
        let (in_left, in_right) = (clear_bits(left), clear_bits(right));
        let expected = in_left * in_right / CELLS;
        clear += clear_bits(&std::array::from_fn(|byte| left[byte] | right[byte]));
        by_chance += expected;
        variance += expected * (1.0 - in_left / CELLS) * (1.0 - in_right / CELLS);
        pairs += 1.0;
        let ends = [
            u128::from(at[0] + 1) * u128::from(b.count),
            u128::from(at[1] + 1) * u128::from(a.count),
        ];
        at = [at[0] + u64::from(ends[0] <= ends[1]), at[1] + u64::from(ends[1] <= ends[0])];
    }
    let stays_clear = pow(1.0 - 1.0 / CELLS, a.cells_per_block.min(b.cells_per_block).into());
    let (for_an_item, probes) =
        (stays_clear * (1.0 - stays_clear), f64::from(a.probes.min(b.probes)));
    // Half a cell keeps the ratio finite for layers that are full.
    let [clear, by_chance, variance] = [clear, by_chance, variance].map(|it| f64::max(it, 0.5));
    let items = log(clear / by_chance) / for_an_item * pairs / probes;
    let noise = variance * pow(pairs / (by_chance * for_an_item * probes), 2.0);
    let share_read = f64::max(at[0] as f64 / a.count as f64, at[1] as f64 / b.count as f64);
    // The formula is itself up to a thousandth too low.
    let variance = noise + pow(items / 1000.0, 2.0) + items.max(0.0) * (1.0 - share_read);
    Measure { items, variance }.times(1.0 / share_read)
}

/// A prefix tells an item's block, but not its cells. A shared item is in that block's load and among
/// the table's entries for it, so the shared items are the covariance of the two. This is the rough
/// measure: it is off by about 7 times the root of the table's items. It reads up to `most` blocks and nodes.
pub fn shared_by_bits_and_table(layer: &BitLayer, table: &OverflowTable, most: u64) -> Measure {
    let (blocks, mut rank_of) = (layer.shape.blocks, table.ranks());
    let read = (most * blocks.count / (blocks.count + table.nodes())).min(blocks.count);
    // The noise would then be more than all of the layer's items.
    if read < 2 || table.items / read > layer.reading().items as u64 {
        return Measure::UNKNOWN;
    }
    let for_each_item = f64::from(blocks.cells_per_block) * log1p(-1.0 / CELLS);
    let (mut sums, mut before) = ([0.0; 5], 0);
    for block in 0..read {
        let load = log(clear_bits(layer.pages.block::<64>(block)).max(0.5) / CELLS) / for_each_item;
        let rank = rank_of((((u128::from(block + 1) << 64) - 1) / u128::from(blocks.count)) as u64);
        let entries = (rank - std::mem::replace(&mut before, rank)) as f64;
        let terms = [load, entries, load * load, entries * entries, load * entries];
        sums = std::array::from_fn(|index| sums[index] + terms[index]);
    }
    let [load, entries, loads, squares, product] = sums.map(|sum| sum / read as f64);
    let covariance = product - load * entries;
    // Counts vary at least as Poisson's do, even if a few blocks happen to agree.
    let noise = (loads - load * load).max(load) * (squares - entries * entries).max(entries);
    let (read, all) = (read as f64, blocks.count as f64);
    Measure { items: covariance, variance: (noise + covariance * covariance) / read }
        .times(all * read / (read - 1.0))
}

/// A shared item has a prefix in each table, of which one covers the other. So do some other pairs.
/// It reads about `most` prefixes of the larger table.
pub fn shared_by_tables(one: &OverflowTable, other: &OverflowTable, most: usize) -> Measure {
    let (small, large) = if one.items <= other.items { (one, other) } else { (other, one) };
    let [own, others] = small.sample_beside(large, most);
    if own.is_empty() {
        return Measure::UNKNOWN;
    }
    let (mut pairs, mut at) = (Lengths::default(), [0, 0]);
    while let (Some(&a), Some(&b)) = (own.get(at[0]), others.get(at[1])) {
        if a.start() <= b.end() && b.start() <= a.end() {
            pairs.count_in(if a.length() >= b.length() { a } else { b });
        }
        at = [at[0] + usize::from(a.end() <= b.end()), at[1] + usize::from(b.end() <= a.end())];
    }
    // A prefix covers the other table's longer ones by chance. Nothing more can be under a matched one,
    // since a table takes no item that it seems to hold.
    let (a, b) = (Lengths::of(&own), Lengths::of(&others));
    let (mut by_chance, mut longer) = (0.0, [0.0, 0.0]);
    for ((a, b), pairs) in a.0.into_iter().zip(b.0).zip(pairs.0).rev() {
        let unmatched = |side: Coverage| side.rate() - pairs.1.rate();
        by_chance += unmatched(a.1) * (longer[1] + b.0) + unmatched(b.1) * longer[0];
        longer = [longer[0] + a.0, longer[1] + b.0];
    }
    let offered = large.items as f64 / (1.0 - large.error().min(0.5));
    let by_chance = by_chance * offered / others.len().max(1) as f64;
    let items = pairs.0.iter().map(|length| length.0).sum::<f64>() - by_chance;
    let share_read = (own.len() as f64 / small.items.max(1) as f64).min(1.0);
    let of_sampling = (items.max(0.0) + 1.0) * (1.0 - share_read);
    // Coverage is itself up to a hundredth too high.
    let variance = by_chance.abs() + pow(by_chance / 100.0, 2.0) + of_sampling;
    Measure { items, variance }.times(1.0 / share_read)
}

/// For each length, how many prefixes have it, and what they cover.
#[derive(Clone, Copy)]
struct Lengths([(f64, Coverage); 128]);

impl Default for Lengths {
    fn default() -> Self {
        Self([Default::default(); 128])
    }
}

impl Lengths {
    fn of(prefixes: &[Prefix]) -> Self {
        let mut lengths = Self::default();
        prefixes.iter().for_each(|&prefix| lengths.count_in(prefix));
        lengths
    }

    fn count_in(&mut self, prefix: Prefix) {
        let (count, coverage) = &mut self.0[prefix.length() as usize];
        *count += 1.0;
        coverage.include(prefix.start(), prefix.length());
    }
}
