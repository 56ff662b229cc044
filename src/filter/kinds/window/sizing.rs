//! How version 2 sizes a generation's layers, so that its memory follows its items.
//!
//! A generation's *reserve* is a quarter of the capacity. It starts with that in a usual flow, with
//! less after quiet generations, and with more only after five in a row that needed more. So a
//! burst leaves nothing behind. Past its first layer it grows by layers, which are quick to
//! search, until it could hold a whole window's items, and from there in an overflow table.

use crate::filter::base::spec::{GENERATIONS_PER_WINDOW, LIVE_GENERATIONS, Spec};
use crate::filter::kinds::chain::Plan;
use crate::filter::kinds::overflow::Tuning;

/// The smallest first layer, of about 3 KB.
const LEAST_CAPACITY: u64 = 1024;
/// A quiet generation has room for this many times the items of the two before it, so that
/// a day's swing takes no second layer.
const QUIET_HEADROOM: u64 = 4;
/// Below the reserve, each layer multiplies the room by this: three steps from the least to 30 million.
const STEP_TO_RESERVE: u64 = 32;

/// The share of the spare rate that the layer which completes the reserve takes. In a steady flow that
/// is the only layer. At 1% it takes 14.2 bits an item, 0.6 more than with the whole rate.
const SHARE_OF_RESERVE: f64 = 0.75;
/// A layer below the reserve takes that in proportion to its size, but at least this much of it.
const LEAST_PROPORTION: f64 = 1.0 / 16.0;
/// Each of the at most three layers beyond the reserve takes this share, at 1.5 bits an item more than the last.
const SHARE_BEYOND_RESERVE: f64 = 0.5;

/// With this, an uneven but steady flow needs no second layer.
fn with_headroom(items: u64) -> u64 {
    items + items / 32 + 2 * items.isqrt()
}

fn reserve(spec: &Spec) -> u64 {
    with_headroom(spec.capacity.div_ceil(GENERATIONS_PER_WINDOW))
}

fn whole_rate(spec: &Spec) -> f64 {
    spec.error / LIVE_GENERATIONS as f64
}

fn plan(capacity: u64, share: f64, spare: f64) -> Plan {
    Plan { capacity, error: spare * share, spare: spare - spare * share }
}

/// A layer of about `wanted` items, in a generation that lacks `lacking` of its reserve.
fn towards_reserve(wanted: u64, lacking: u64, spare: f64) -> Plan {
    let capacity = if wanted >= lacking / 2 { lacking } else { wanted };
    plan(
        capacity,
        SHARE_OF_RESERVE * (capacity as f64 / lacking as f64).max(LEAST_PROPORTION),
        spare,
    )
}

/// The first layer of a generation that is known to be busy.
pub fn reserved(spec: &Spec) -> Plan {
    plan(reserve(spec), SHARE_OF_RESERVE, whole_rate(spec))
}

/// The first layer of a generation. `load_of` gives the items of the one that is some
/// generations older, and `known` is the age of the oldest that the filter has.
pub fn first(spec: &Spec, known: u64, load_of: impl Fn(u64) -> u64) -> Plan {
    let least_of_last = |generations| (1..=generations).map(&load_of).min().unwrap_or(0);
    // The oldest of these expires now, and gives back about as much as this takes.
    let sustained = least_of_last(LIVE_GENERATIONS);
    if sustained > reserve(spec) {
        let busiest = (1..=LIVE_GENERATIONS).map(&load_of).fold(0, u64::max);
        return plan(
            with_headroom(busiest.min(sustained + sustained / 8)),
            SHARE_OF_RESERVE,
            whole_rate(spec),
        );
    }
    let wanted = least_of_last(known.min(2)).saturating_mul(QUIET_HEADROOM).max(LEAST_CAPACITY);
    towards_reserve(wanted, reserve(spec), whole_rate(spec))
}

/// What follows a generation's full layers.
pub enum Next {
    Layer(Plan),
    Overflow(Tuning),
}

/// `first` and `held` are the capacities of the generation's first layer and of all its layers.
/// There is no answer for a rate too tight for a table.
pub fn next(spec: &Spec, first: u64, held: u64, spare: f64) -> Option<Next> {
    if held < reserve(spec) {
        let wanted = held.saturating_mul(STEP_TO_RESERVE - 1);
        return Some(Next::Layer(towards_reserve(wanted, reserve(spec) - held, spare)));
    }
    let lacking = spec.capacity.max(first.saturating_mul(2)).saturating_sub(held);
    if lacking == 0 {
        return Tuning::within(spare, 0).map(Next::Overflow);
    }
    // Steps of 1.6 lead from a quarter to the whole in three.
    let wanted = held.div_ceil(5) * 3;
    let capacity = if wanted + wanted / 2 >= lacking { lacking } else { wanted };
    Some(Next::Layer(plan(capacity, SHARE_BEYOND_RESERVE, spare)))
}

/// The items of a window whose generations each grow to `byte_limit`, at the cost of a table's item.
pub fn reach(spec: &Spec, byte_limit: u64) -> Option<u64> {
    // Less than any generation's layers leave.
    let tuning = Tuning::within(whole_rate(spec) / 64.0, 0)?;
    Some((tuning.items_within(byte_limit) * GENERATIONS_PER_WINDOW).max(spec.capacity))
}
