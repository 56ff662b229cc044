//! How version 1 sizes a generation's layers.

use super::Generation;
use crate::filter::base::spec::{GENERATIONS_PER_WINDOW, LIVE_GENERATIONS, Spec, Version};
use crate::filter::kinds::bloom;
use crate::filter::kinds::chain::{Chain, Plan};

/// The first layer, when the last two generations both took `flow` items.
pub fn first(spec: &Spec, flow: u64) -> Plan {
    let expected = spec.capacity.div_ceil(GENERATIONS_PER_WINDOW).max(flow);
    // With some headroom, an uneven but steady flow needs no second layer.
    let capacity = expected + expected / 16 + expected.isqrt();
    Plan::first(capacity, spec.error / LIVE_GENERATIONS as f64, true)
}

/// The layer at `position` in its generation, after `last`.
pub fn next(spec: &Spec, last: &Plan, position: u16) -> Plan {
    let plan = last.next(position.into(), if spec.scales() { spec.expansion } else { 2 });
    // Most overflows are slight.
    if position == 1 { Plan { capacity: last.capacity.div_ceil(2), ..plan } } else { plan }
}

/// The items of a window whose generations each grow to `byte_limit`.
pub fn reach(spec: &Spec, byte_limit: u64) -> u64 {
    let layer = |plan| Generation::layer(plan, Version::V1, 0, 0);
    let Ok(first) = layer(first(spec, 0)) else { return spec.capacity };
    let mut chain = Chain::of(Version::V1, vec![first]);
    let second = layer(next(spec, &chain.newest().plan, 1)).ok();
    let second = second.filter(|layer| chain.footprint() + layer.footprint() <= byte_limit);
    let expansion = if second.is_some() { spec.expansion } else { 0 };
    chain.layers.extend(second);
    let shape = |blocks| Generation::of(blocks, Version::V1, 0, 0);
    bloom::reach(&chain, expansion, byte_limit, shape).saturating_mul(GENERATIONS_PER_WINDOW)
}
