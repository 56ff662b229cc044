//! The union of plain filters: their layers ORed together, and their overflow tables merged.

use crate::filter::base::budget::{Allowance, Demand};
use crate::filter::base::error::{Error, Result};
use crate::filter::base::kernel::bits_set;
use crate::filter::base::spec::{Kind, Spec, Version};
use crate::filter::kinds::bloom::Blocks;
use crate::filter::kinds::chain::{Chain, Layer, MAX_LAYERS, Plan};
use crate::filter::kinds::overflow::{Overflow, Tuning, Union};

use super::{LEAST_SPARE, error_of_bits, tuning_for};

type Bits = Layer<Blocks>;

/// How far past its promised rate version 1 lets a union be.
const TOLERANCE: f64 = 1.1;
/// Layers that are kept apart are still joined while they come to no more than this share of the
/// promise, which is at about half their capacity. Many light sources then make few layers.
const SHARE_OF_A_LIGHT_LAYER: f64 = 1.0 / 32.0;
/// The layers that one source layer is tried against, which keeps a union of long chains linear.
const MOST_TRIALS: usize = 64;

const GREW_APART: Error =
    Error::Unsuitable("cannot merge filters whose shapes differ: they grew apart after a merge");

/// The union of one or more chains of the same spec, for a filter of `version`.
/// An overflow table among them makes it version 2.
pub fn unite(
    spec: &Spec,
    version: Version,
    chains: &[&Chain<Blocks>],
    budget: &dyn Allowance,
) -> Result<Chain<Blocks>> {
    let tables: Vec<_> =
        chains.iter().filter_map(|chain| chain.newest().overflow.as_deref()).collect();
    let version = if tables.is_empty() { version } else { version.max(Version::V2) };
    let mut union =
        if tables.is_empty() && tuning_for(spec, version, spec.error * LEAST_SPARE).is_none() {
            unite_layers(spec, version, chains, budget)?
        } else {
            unite_with_overflow(spec, chains, &tables, budget)?
        };
    chains.iter().for_each(|chain| union.state.note_change(!chain.state.history));
    Ok(union)
}

fn deepest<'a>(chains: &[&'a Chain<Blocks>]) -> &'a Chain<Blocks> {
    chains.iter().fold(chains[0], |a, &b| if b.layers.len() > a.layers.len() { b } else { a })
}

/// Layer `i` of each chain in one, if they have the same shapes.
fn layer_by_layer(
    version: Version,
    chains: &[&Chain<Blocks>],
    budget: &dyn Allowance,
) -> Result<Option<Chain<Blocks>>> {
    let deepest = deepest(chains);
    let alike = |chain: &&Chain<Blocks>| {
        chain.layers.iter().zip(&deepest.layers).all(|(a, b)| a.shape == b.shape)
    };
    if !chains.iter().all(alike) {
        return Ok(None);
    }
    let layers = deepest.layers.iter().map(|l| Layer::planned(l.plan, l.shape)).collect();
    let mut union = Chain::of(version, layers);
    union.allocate(budget)?;
    for (index, layer) in union.layers.iter_mut().enumerate() {
        let parts: Vec<_> = chains.iter().filter_map(|chain| chain.layers.get(index)).collect();
        take_in(layer, &parts);
    }
    Ok(Some(union))
}

fn take_in(layer: &mut Bits, parts: &[&Bits]) {
    for part in parts {
        for (page, source) in layer.pages.iter_mut().zip(part.pages.iter()) {
            page.iter_mut().zip(source).for_each(|(byte, other)| *byte |= other);
        }
    }
    layer.fill = layer.pages.iter().map(bits_set).sum();
    // The parts' counts bound the estimate, which is rough for a small layer.
    let counts = || parts.iter().map(|part| part.items_in_pages()).chain([layer.items]);
    let (least, most) = (counts().fold(0, u64::max), counts().fold(0, u64::saturating_add));
    layer.items = (libm::round(layer.shape.items_for(layer.fill)) as u64).clamp(least, most);
    layer.load = layer.items;
}

fn is_within_capacity(chain: &Chain<Blocks>) -> bool {
    chain.layers.iter().all(|layer| layer.load <= layer.plan.capacity)
}

/// The union of filters that grow by layers, or not at all. An overfull one is refused,
/// and what a lesser excess costs is charged to the layers still to come.
fn unite_layers(
    spec: &Spec,
    version: Version,
    chains: &[&Chain<Blocks>],
    budget: &dyn Allowance,
) -> Result<Chain<Blocks>> {
    let mut union = layer_by_layer(version, chains, budget)?.ok_or(GREW_APART)?;
    if spec.kind != Kind::Bloom || is_within_capacity(&union) {
        return Ok(union);
    }
    // Read from the bits: past its capacity, a small layer has no margin left for bad luck.
    let (promise, current) = (spec.error, error_of_bits(&union.layers));
    if current > TOLERANCE * promise {
        return Err(Error::Overfull(current));
    }
    let newest = union.newest_mut();
    let to_come = newest.plan.error - newest.shape.expected_error(newest.load as f64);
    let mut committed = current + to_come.max(0.0);
    if committed > promise {
        newest.load = newest.load.max(newest.plan.capacity);
        committed = current;
    }
    newest.plan.spare = newest.plan.spare.min((promise - committed).max(LEAST_SPARE * promise));
    Ok(union)
}

/// The union of filters that grow in an overflow table. Unless it fits in its layers, they
/// take no more items, and the table is tuned anew for what is left of the promise.
fn unite_with_overflow(
    spec: &Spec,
    chains: &[&Chain<Blocks>],
    tables: &[&Overflow],
    budget: &dyn Allowance,
) -> Result<Chain<Blocks>> {
    let overflow = Union::of(tables);
    let error = |chain: &Chain<Blocks>| error_of_bits(&chain.layers) + overflow.error;
    // Whatever its luck, a source can always be merged with what it already holds.
    let own_error = |chain: &&Chain<Blocks>| {
        error_of_bits(&chain.layers)
            + chain.newest().overflow.as_ref().map_or(0.0, |table| table.error())
    };
    let limit = chains.iter().map(own_error).fold(spec.error, f64::max);

    // Layers that an earlier merge kept apart do not line up with anyone's.
    let has_layers_apart =
        chains.iter().any(|it| it.layers.len() > 1 && it.newest().overflow.is_some());
    let mut union = match layer_by_layer(Version::V2, chains, budget)? {
        Some(joined) if tables.is_empty() && is_within_capacity(&joined) => return Ok(joined),
        Some(joined) if error(&joined) <= limit && !has_layers_apart => joined,
        joined => {
            let joined_error = joined.as_ref().map_or(f64::INFINITY, error);
            let is_tolerated = joined.is_some_and(|joined| {
                let as_layers =
                    || error_of_bits(&joined.layers) + error_as_layers(spec, tables, &overflow);
                joined_error <= limit || joined_error.max(as_layers()) <= TOLERANCE * spec.error
            });
            let apart = match kept_apart(spec, chains, limit, budget) {
                Ok(apart) if error(&apart) <= limit.min(joined_error) => Ok(apart),
                Ok(apart) => Err(error(&apart)),
                Err(Error::Overfull(so_far)) => Err(so_far),
                Err(refusal) => return Err(refusal),
            };
            match apart {
                Ok(apart) => apart,
                Err(_) if is_tolerated => {
                    layer_by_layer(Version::V2, chains, budget)?.ok_or(GREW_APART)?
                }
                Err(apart_error) => return Err(Error::Overfull(apart_error.min(joined_error))),
            }
        }
    };

    let spares = [spec.error - error(&union), LEAST_SPARE * spec.error];
    let tuning = spares.into_iter().find_map(|spare| Tuning::within(spare, overflow.least_width()));
    let tuning = tuning.unwrap_or_else(Tuning::widest);
    Demand::on_top_of(union.footprint(), tuning.most_bytes(overflow.items)).submit(budget)?;
    let table = overflow.build(tuning);
    // Chosen items can make a table of any shape.
    Demand::on_top_of(union.footprint() + table.footprint(), 0).submit(budget)?;
    let newest = union.newest_mut();
    newest.count_in(table.items, 0);
    newest.overflow = Some(Box::new(table));
    Ok(union)
}

/// About the least that the tables' items would cost a union in version 1, whose merges must all
/// go on working: the layers of the largest source, with the others' items spread over them.
fn error_as_layers(spec: &Spec, tables: &[&Overflow], union: &Union) -> f64 {
    let mut left = tables.iter().map(|table| table.items).max().unwrap_or(0);
    let crowding = union.items as f64 / left as f64;
    let (mut plan, mut error) = (Plan::first(spec.capacity, spec.error, true), 0.0);
    for index in 1..MAX_LAYERS {
        if left == 0 {
            return error;
        }
        plan = plan.next(index, spec.expansion);
        let Ok(blocks) = Blocks::sized_for(&plan) else { break };
        error += blocks.expected_error(crowding * left.min(plan.capacity) as f64);
        left = left.saturating_sub(plan.capacity);
    }
    f64::INFINITY
}

/// Every layer on its own, but for those that are no worse joined. Two full layers have twice
/// the rate of one, where ORed they would have twenty times. It refuses once it is far over the `limit`.
fn kept_apart(
    spec: &Spec,
    chains: &[&Chain<Blocks>],
    limit: f64,
    budget: &dyn Allowance,
) -> Result<Chain<Blocks>> {
    let (mut union, mut total) = (Chain::<Blocks>::of(Version::V2, Vec::new()), 0.0);
    let error = |layer: &Bits| error_of_bits(std::slice::from_ref(layer));
    for source in chains.iter().flat_map(|chain| &chain.layers) {
        let alike =
            union.layers.iter().enumerate().filter(|(_, layer)| layer.shape == source.shape);
        let trials = alike.take(MOST_TRIALS).filter_map(|(index, layer)| {
            let (joined, before) = (error_if_joined(layer, source), error(layer));
            let bearable = (before + error(source)).max(SHARE_OF_A_LIGHT_LAYER * spec.error);
            (joined <= bearable).then_some((joined - before, index))
        });
        let cheapest = trials.min_by(|a, b| a.0.total_cmp(&b.0));
        let (cost, index) = cheapest.unwrap_or((error(source), union.layers.len()));
        if cheapest.is_none() {
            union.append(Layer::planned(source.plan, source.shape), 0, budget)?;
        }
        take_in(&mut union.layers[index], &[source]);
        total += cost;
        if total > 2.0 * limit {
            return Err(Error::Overfull(total));
        }
    }
    Ok(union)
}

fn error_if_joined(one: &Bits, other: &Bits) -> f64 {
    let block_fill = |block| {
        let (one, other) = (one.pages.block::<64>(block), other.pages.block::<64>(block));
        bits_set(&std::array::from_fn::<_, 64, _>(|byte| one[byte] | other[byte])) as u32
    };
    let fill = (0..one.shape.count).map(|block| u64::from(block_fill(block))).sum();
    one.shape.reading(fill, block_fill).error
}
