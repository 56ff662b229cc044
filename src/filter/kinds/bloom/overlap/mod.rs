//! Estimating how many items two plain filters share.
//!
//! An item is in a filter's bits or in its table, so the estimate is a sum over four kinds of pair.
//! Each is measured in a sample of bounded size, and so takes no longer for larger filters.

mod measures;

pub use measures::shared_by_bits;

use super::merge::{Source, table_of};
use super::{Bloom, error_of_bits};
use crate::filter::error::{Error, Result};
use crate::filter::parts::blocks::BitLayer;
use crate::filter::parts::overflow::OverflowTable;
use crate::filter::spec::Spec;
use measures::{Measure, shared_by_bits_and_table, shared_by_tables};

/// Each layer is compared with each of the other filter's.
const MOST_LAYERS: usize = 64;
/// The sizes of the samples, which each take a few milliseconds. Where a tenth of the items are
/// shared, those of blocks and of prefixes give a standard deviation of about 0.3% and 0.8%.
const BLOCK_PAIRS: u64 = 1 << 17;
const BLOCKS_AND_NODES: u64 = 40_000;
const PREFIXES: usize = 160_000;

/// How many items two filters have between them, and in common. Both are estimates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overlap {
    /// The items that are in either.
    pub union: u64,
    /// The items that are in both.
    pub intersection: u64,
    /// The true intersection is within this many items of the estimate, about 99 times in 100.
    pub error: u64,
}

/// A number of shared items, and how far it may be off.
#[derive(Clone, Copy)]
struct Shared {
    items: f64,
    error: f64,
}

impl Measure {
    /// The `guess` stands unless the measure contradicts it, so noise is not reported as an overlap.
    /// The truth is from 0 to `most`.
    fn against(self, guess: f64, most: f64) -> Shared {
        let (deviation, possible) = (self.variance.sqrt(), |items: f64| items.min(most).max(0.0));
        let is_contradicted = (self.items - guess).abs() > 2.0 * deviation;
        let items = possible(if is_contradicted { self.items } else { guess });
        let [least, greatest] = [-3.0, 3.0].map(|times| possible(self.items + times * deviation));
        Shared { items, error: (items - least).max(greatest - items) }
    }
}

/// One of the two filters.
struct Side<'a> {
    source: Source<'a>,
    layers: &'a [BitLayer],
    table: Option<&'a OverflowTable>,
    /// Its false-positive rate. That share of new items did not reach its table.
    rate: f64,
    in_bits: f64,
    in_table: f64,
}

impl<'a> Side<'a> {
    fn of(source: Source<'a>, spec: &Spec, spare: &'a mut Option<Bloom>) -> Result<Self> {
        let layers = source.layers(spec, spare)?;
        if layers.len() > MOST_LAYERS {
            return Err(Error::Unsuitable("cannot compare a filter of more than 64 layers"));
        }
        let table = table_of(layers);
        let rate = (error_of_bits(layers) + table.map_or(0.0, OverflowTable::error)).min(0.5);
        let in_bits = layers.iter().map(|layer| layer.reading().items).sum();
        let in_table = table.map_or(0.0, |table| table.items as f64 / (1.0 - rate));
        Ok(Self { source, layers, table, rate, in_bits, in_table })
    }

    fn items(&self) -> f64 {
        self.source.hashes().count() as f64 + self.in_bits + self.in_table
    }
}

pub fn overlap(spec: &Spec, one: Source, other: Source) -> Result<Overlap> {
    let (mut own, mut others) = (None, None);
    let (a, b) = (Side::of(one, spec, &mut own)?, Side::of(other, spec, &mut others)?);
    let most = a.items().min(b.items());
    let Shared { items, error } = match (a.layers, b.layers) {
        ([], _) => looked_up(&a, &b).against(0.0, most),
        (_, []) => looked_up(&b, &a).against(0.0, most),
        _ => sampled(&a, &b),
    };
    let shared = items.min(most);
    Ok(Overlap {
        union: (a.items() + b.items() - shared).round() as u64,
        intersection: shared.round() as u64,
        error: error.min(shared.max(most - shared)).ceil() as u64,
    })
}

/// The whole hashes of a small filter that the other holds, less its false positives.
fn looked_up(small: &Side, other: &Side) -> Measure {
    let misses = small.source.hashes().filter(|&hash| !other.source.holds(hash)).count();
    let unshared = misses as f64 / (1.0 - other.rate);
    // Even with no miss, an item may be a false positive.
    let variance = (unshared + 1.0) * other.rate / (1.0 - other.rate);
    Measure { items: small.items() - unshared, variance }
}

fn sampled(a: &Side, b: &Side) -> Shared {
    let bits = in_both_bits(a.layers, b.layers).against(0.0, a.in_bits.min(b.in_bits));
    let tables = a.table.zip(b.table).map(|(one, other)| shared_by_tables(one, other, PREFIXES));
    let tables = tables.unwrap_or_default().with_unstored(a.rate).with_unstored(b.rate);
    let tables = tables.against(0.0, a.in_table.min(b.in_table));
    let [one, other] = [(a, b), (b, a)].map(|(a, b)| {
        let (left_in_bits, left_in_table) = (a.in_bits - bits.items, b.in_table - tables.items);
        // A large table drowns out a small layer, whose items are then taken to be like those after them.
        let guess = left_in_bits * tables.items / a.in_table.max(1.0);
        let steps = BLOCKS_AND_NODES / a.layers.len() as u64;
        let of_layers =
            |table| a.layers.iter().map(|it| shared_by_bits_and_table(it, table, steps)).sum();
        let measure: Measure = b.table.map(of_layers).unwrap_or_default();
        measure.with_unstored(b.rate).against(guess, left_in_bits.min(left_in_table))
    });
    let sum = |figure: fn(Shared) -> f64| [bits, tables, one, other].map(figure).iter().sum();
    Shared { items: sum(|it| it.items), error: sum(|it| it.error) }
}

/// All pairs of layers are read over the same share of the hashes, but for the smallest.
fn in_both_bits(one: &[BitLayer], other: &[BitLayer]) -> Measure {
    let pairs = || one.iter().flat_map(|a| other.iter().map(move |b| (a, b)));
    let blocks = |(a, b): (&BitLayer, &BitLayer)| a.shape.blocks.count.max(b.shape.blocks.count);
    let share = BLOCK_PAIRS as f64 / pairs().map(blocks).sum::<u64>() as f64;
    let least = BLOCK_PAIRS / (MOST_LAYERS * MOST_LAYERS) as u64;
    pairs()
        .map(|(a, b)| shared_by_bits(a, b, least.max((share * blocks((a, b)) as f64) as u64)))
        .sum()
}
