//! The union of plain filters: their layers ORed together, and their overflow tables merged.
//!
//! Replicas redo a merge, so every choice here is part of the format. The decision to refuse is not,
//! since only a primary makes it.

use super::tiny::Tiny;
use super::{Bloom, LEAST_SPARE, SmallBloom, error_of_bits, is_textbook, tuning_for};
use crate::filter::error::{Error, Result};
use crate::filter::kinds::absorbing::Absorbing;
use crate::filter::kinds::stages::{Small, Stages};
use crate::filter::parts::blocks::{BitLayer, find};
use crate::filter::parts::budget::{Budget, Unlimited};
use crate::filter::parts::hash::Hash;
use crate::filter::parts::hash_array::{HashArray, Width, usual_limit};
use crate::filter::parts::kernel::{Job, Kernel, bits_set, dispatch};
use crate::filter::parts::layers::{Layers, Shape};
use crate::filter::parts::overflow::{OverflowTable, Tuning, Union};
use crate::filter::spec::Spec;

/// Layers that are kept apart are still joined while they come to no more than this share of the
/// rate, which is at about half their capacity. Many light sources then make few layers.
const SHARE_OF_A_LIGHT_LAYER: f64 = 1.0 / 32.0;
/// The layers that one source layer is tried against, which keeps a union of long chains linear.
const MOST_TRIALS: usize = 64;

const GREW_APART: Error =
    Error::Unsuitable("cannot merge filters whose shapes differ: they grew apart after a merge");

/// A filter that is merged or compared.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Hashes(&'a HashArray, Width),
    Tiny(&'a Tiny),
    /// The layers, and the filter's history.
    Dense(&'a [BitLayer], u64),
}

impl<'a> Source<'a> {
    pub fn of(filter: &'a Stages<Bloom, SmallBloom>, spec: &Spec) -> Self {
        match filter {
            Stages::Small(SmallBloom::Hashes(array)) => Self::Hashes(array, Bloom::width(spec)),
            Stages::Small(SmallBloom::Tiny(tiny)) => Self::Tiny(tiny),
            Stages::Dense(bloom) => Self::Dense(&bloom.layers, bloom.state.history),
        }
    }

    pub fn holds(self, hash: Hash) -> bool {
        match self {
            Self::Hashes(array, width) => array.search(hash, width).is_ok(),
            Self::Tiny(tiny) => tiny.holds(hash),
            Self::Dense(layers, _) => {
                find(layers, &[hash], 1) != 0
                    || layers.iter().any(|layer| layer.find_in_overflow(&[hash], 1) != 0)
            }
        }
    }

    /// The hashes of a source in the small stage. The other stages have none.
    pub fn hashes(self) -> impl Iterator<Item = Hash> {
        let entries =
            if let Self::Hashes(array, width) = self { Some(array.entries(width)) } else { None };
        entries.into_iter().flatten().map(|entry| entry.hash)
    }

    /// The source's layers. A small source has none, and a tiny one's are built in `spare`.
    pub fn layers(self, spec: &Spec, spare: &'a mut Option<Bloom>) -> Result<&'a [BitLayer]> {
        Ok(match self {
            Self::Hashes(..) => &[],
            Self::Tiny(tiny) => &spare.insert(tiny.to_dense(spec, &Unlimited)?).layers,
            Self::Dense(layers, _) => layers,
        })
    }
}

/// The union of the sources that have bits, if any do, and the hashes of the others, which are
/// still to be added. A filter that `grows_by_layers` gets a table only if a source has one.
pub fn unite(
    spec: &Spec,
    sources: &[Source],
    grows_by_layers: bool,
    budget: &dyn Budget,
) -> Result<(Option<Bloom>, Vec<Hash>)> {
    let (mut hashes, mut dense, mut densified) = (Vec::new(), Vec::new(), Vec::new());
    // A full non-scaling filter refuses adds but can take bits, so a long hash array is merged as bits.
    let longest = if spec.scales() { usize::MAX } else { usual_limit(spec.capacity, spec.error) };
    for &source in sources {
        match source {
            Source::Hashes(array, width) if array.len(width) <= longest => {
                hashes.extend(source.hashes())
            }
            Source::Hashes(array, _) => densified.push(array.to_dense(spec, 0, budget)?),
            Source::Tiny(tiny) => densified.push(tiny.to_dense(spec, budget)?),
            Source::Dense(layers, history) => dense.push((layers, history)),
        }
    }
    dense.extend(densified.iter().map(|bloom: &Bloom| (&bloom.layers[..], bloom.state.history)));
    let chains: Vec<_> = dense.iter().map(|&(layers, _)| layers).collect();
    let tables: Vec<_> = chains.iter().filter_map(|layers| table_of(layers)).collect();
    let may_overflow = !grows_by_layers && tuning_for(spec, spec.error * LEAST_SPARE).is_some();
    let mut union = match (&chains[..], &tables[..]) {
        ([], _) => return Ok((None, hashes)),
        (_, []) if !may_overflow => unite_layers(spec, &chains, budget)?,
        _ => unite_with_overflow(spec, &chains, &tables, budget)?,
    };
    dense.iter().for_each(|(_, history)| union.state.note_change(!history));
    Ok((Some(union), hashes))
}

/// Whether a `union` that included the filter holds nothing more. It gives false when it cannot tell.
pub fn adds_nothing(spec: &Spec, filter: Source, union: Source) -> bool {
    // A table that has all of another's prefixes covers more keys if it has any more.
    let coverage =
        |layer: &BitLayer| layer.shape.table().map(OverflowTable::coverage).unwrap_or_default();
    let is_same = |one: &[BitLayer], other: &[BitLayer]| {
        one.len() == other.len()
            && one.iter().zip(other).all(|(a, b)| {
                a.fill == b.fill && coverage(a) == coverage(b) && a.pages.iter().eq(b.pages.iter())
            })
    };
    match (filter, union) {
        (Source::Hashes(one, width), Source::Hashes(other, _)) => {
            one.len(width) == other.len(width)
        }
        (Source::Tiny(tiny), Source::Dense(other, _)) => {
            tiny.to_dense(spec, &Unlimited).is_ok_and(|one| is_same(&one.layers, other))
        }
        (Source::Dense(one, _), Source::Dense(other, _)) => is_same(one, other),
        _ => false,
    }
}

pub fn table_of(layers: &[BitLayer]) -> Option<&OverflowTable> {
    layers.last()?.shape.table()
}

/// The highest error rate among the sources. A union may always reach this, so that even an unlucky
/// filter can be merged with items that it already holds.
fn worst_error(chains: &[&[BitLayer]]) -> f64 {
    let error = |layers| error_of_bits(layers) + table_of(layers).map_or(0.0, OverflowTable::error);
    chains.iter().copied().map(error).fold(0.0, f64::max)
}

/// Refuses a union of this rate if it breaks the promise, now or as it grows.
fn check_rate(error: f64, spec: &Spec, chains: &[&[BitLayer]], budget: &dyn Budget) -> Result<()> {
    let for_growth = if spec.scales() { LEAST_SPARE * spec.error } else { 0.0 };
    let is_kept = error + for_growth <= spec.error || error <= worst_error(chains);
    (is_kept || budget.is_replay()).then_some(()).ok_or(Error::Overfull(error))
}

/// Layer `i` of each chain in one, if they have the same shapes.
fn layer_by_layer(chains: &[&[BitLayer]], budget: &dyn Budget) -> Result<Option<Bloom>> {
    let deepest = chains.iter().fold(chains[0], |a, &b| if b.len() > a.len() { b } else { a });
    let mut pairs = chains.iter().flat_map(|layers| layers.iter().zip(deepest));
    if pairs.any(|(a, b)| a.shape.blocks != b.shape.blocks) {
        return Ok(None);
    }
    let mut union = Bloom::of(deepest.iter().map(empty_like).collect());
    union.allocate(budget)?;
    for (index, layer) in union.layers.iter_mut().enumerate() {
        take_in(layer, &Vec::from_iter(chains.iter().filter_map(|layers| layers.get(index))));
    }
    Ok(Some(union))
}

pub fn empty_like(layer: &BitLayer) -> BitLayer {
    BitLayer::of(layer.plan, layer.shape.blocks, ())
}

fn take_in(layer: &mut BitLayer, sources: &[&BitLayer]) {
    for source in sources {
        for (page, source) in layer.pages.iter_mut().zip(source.pages.iter()) {
            page.iter_mut().zip(source).for_each(|(byte, other)| *byte |= other);
        }
    }
    layer.fill = layer.pages.iter().map(bits_set).sum();
    // The sources' counts bound the estimate, which is rough for a small layer.
    let in_bits =
        |it: &&BitLayer| it.items.saturating_sub(it.shape.table().map_or(0, |table| table.items));
    let counts = || sources.iter().map(in_bits).chain([layer.items]);
    let (least, most) = (counts().fold(0, u64::max), counts().fold(0, u64::saturating_add));
    layer.items = (libm::round(layer.shape.blocks.items_for(layer.fill)) as u64).clamp(least, most);
    layer.load = layer.items;
}

fn is_within_capacity(bloom: &Bloom) -> bool {
    bloom.layers.iter().all(|layer| layer.load <= layer.plan.capacity)
}

/// The union of filters that grow by layers, or not at all. What an overfull
/// layer costs is charged to the layers still to come.
fn unite_layers(spec: &Spec, chains: &[&[BitLayer]], budget: &dyn Budget) -> Result<Bloom> {
    let mut union = layer_by_layer(chains, budget)?.ok_or(GREW_APART)?;
    if is_textbook(spec) || is_within_capacity(&union) {
        return Ok(union);
    }
    // Read from the bits: past its capacity, a small layer has no margin left for bad luck.
    let (promise, current) = (spec.error, error_of_bits(&union.layers));
    check_rate(current, spec, chains, budget)?;
    let newest = union.newest_mut();
    let to_come = newest.plan.error - newest.shape.blocks.expected_error(newest.load as f64);
    let mut committed = current + to_come.max(0.0);
    if committed > promise {
        newest.load = newest.load.max(newest.plan.capacity);
        committed = current;
    }
    newest.plan.spare = newest.plan.spare.min((promise - committed).max(LEAST_SPARE * promise));
    Ok(union)
}

/// The union of filters that grow in an overflow table. Unless it fits in its layers, they
/// take no more items, and the table is tuned anew for what is left of the rate.
fn unite_with_overflow(
    spec: &Spec,
    chains: &[&[BitLayer]],
    tables: &[&OverflowTable],
    budget: &dyn Budget,
) -> Result<Bloom> {
    let overflow = Union::of(tables)?;
    let error = |bloom: &Bloom| error_of_bits(&bloom.layers) + overflow.error;
    let limit = worst_error(chains).max(spec.error);
    // Layers that an earlier merge kept apart do not line up with anyone's.
    let has_layers_apart = chains.iter().any(|it| it.len() > 1 && table_of(it).is_some());
    let mut union = match layer_by_layer(chains, budget)? {
        Some(joined) if tables.is_empty() && is_within_capacity(&joined) => return Ok(joined),
        Some(joined) if error(&joined) <= limit && !has_layers_apart => joined,
        joined => {
            // It is built again if it is wanted, rather than held meanwhile.
            let joined_error = joined.map_or(f64::INFINITY, |joined| error(&joined));
            let apart = kept_apart(spec, chains, limit, budget)?;
            if error(&apart) <= limit.min(joined_error) {
                apart
            } else {
                check_rate(error(&apart).min(joined_error), spec, chains, budget)?;
                drop(apart);
                layer_by_layer(chains, budget)?.ok_or(GREW_APART)?
            }
        }
    };
    check_rate(error(&union), spec, chains, budget)?;

    let spares = [spec.error - error(&union), LEAST_SPARE * spec.error];
    let tuning = spares.into_iter().find_map(|spare| Tuning::within(spare, overflow.least_width()));
    let tuning = tuning.unwrap_or_else(Tuning::widest);
    let (mut account, expected) = (union.account(budget), tuning.most_bytes(overflow.items));
    account.spend(expected)?;
    let table = overflow.build(tuning)?;
    // Chosen items can make a table of any shape.
    account.resize(expected, table.footprint())?;
    let newest = union.newest_mut();
    newest.count_in(table.items, 0);
    newest.shape.overflow = Some(table);
    Ok(union)
}

/// Keeps the layers separate, except for those that can be joined at no cost in error rate. Two full
/// layers have twice the rate of one, but ORed together they would have twenty times. It stops once the
/// rate is far over `limit`.
fn kept_apart(
    spec: &Spec,
    chains: &[&[BitLayer]],
    limit: f64,
    budget: &dyn Budget,
) -> Result<Bloom> {
    let (mut union, mut errors, mut total) = (Bloom::of(Vec::new()), Vec::<f64>::new(), 0.0);
    for source in chains.iter().copied().flatten() {
        let (own, layers) = (source.reading().error, union.layers.iter().enumerate());
        let alike = layers.filter(|(_, layer)| layer.shape.blocks == source.shape.blocks);
        let trials = alike.take(MOST_TRIALS).filter_map(|(index, layer)| {
            let (joined, before) = (dispatch(ErrorIfJoined(layer, source)), errors[index]);
            let bearable = f64::max(before + own, SHARE_OF_A_LIGHT_LAYER * spec.error);
            (joined <= bearable).then_some((joined - before, index))
        });
        let cheapest = trials.min_by(|a, b| a.0.total_cmp(&b.0));
        let (cost, index) = cheapest.unwrap_or((own, union.layers.len()));
        if cheapest.is_none() {
            union.push(empty_like(source), &mut union.account(budget))?;
            errors.push(0.0);
        }
        take_in(&mut union.layers[index], &[source]);
        errors[index] = union.layers[index].reading().error;
        total += cost;
        if total > 2.0 * limit {
            break;
        }
    }
    Ok(union)
}

/// It is a job for the sake of the kernel's instructions, which count bits several times as quickly.
struct ErrorIfJoined<'a>(&'a BitLayer, &'a BitLayer);

#[inline(always)]
fn bits_in_either(one: &[u8], other: &[u8]) -> u64 {
    let mut bits = 0;
    for (&a, &b) in one.as_chunks().0.iter().zip(other.as_chunks().0) {
        bits += u64::from((u64::from_ne_bytes(a) | u64::from_ne_bytes(b)).count_ones());
    }
    bits
}

impl Job for ErrorIfJoined<'_> {
    type Output = f64;

    #[inline(always)]
    fn run(self, _: impl Kernel) -> f64 {
        let (one, other, mut fill) = (&self.0.pages, &self.1.pages, 0);
        for (page, beside) in one.iter().zip(other.iter()) {
            fill += bits_in_either(page, beside);
        }
        let block_fill = |at| bits_in_either(one.block::<64>(at), other.block::<64>(at)) as u32;
        self.0.shape.blocks.reading(fill, block_fill).error
    }
}
