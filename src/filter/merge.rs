//! The union of Bloom filters that were created alike.
//!
//! Layer `i` of each has the same geometry, so their bits can be ORed.
//! Small filters contribute their hashes, as ordinary adds.

use super::Filter;
use super::base::answers::Repeat;
use super::base::budget::Allowance;
use super::base::error::{Error, Result};
use super::base::spec::{Kind, Spec};
use super::body::Body;
use super::dense::Dense;
use super::kinds::chain::Write;
use super::kinds::plain;
use super::kinds::small::Small;

pub fn union(first: &Filter, others: &[&Filter], budget: &dyn Allowance) -> Result<Filter> {
    let mut sources: Vec<&Filter> = [&[first], others].concat();
    sources.iter().try_for_each(|source| check_mergeable(&first.spec, source))?;
    // A filter that is named twice must not be counted twice.
    let mut seen = std::collections::BTreeSet::new();
    sources.retain(|source| seen.insert(std::ptr::from_ref(*source)));

    let spec = Spec { reserved: sources.iter().all(|s| s.spec.reserved), ..first.spec };
    let dense = sources.iter().filter_map(|source| source.body.dense());
    let chains: Vec<_> = dense
        .filter_map(|dense| if let Dense::Plain(chain) = dense { Some(chain) } else { None })
        .collect();
    let mut body = if chains.is_empty() {
        Body::Small(Small::new(first.body.version()))
    } else {
        Dense::Plain(plain::unite(&spec, &chains, budget)?).into()
    };
    let write = Write { spec: &spec, generation: 0, repeat: Repeat::Usual, budget };
    for source in sources {
        let Body::Small(small) = &source.body else { continue };
        let items = small.oldest_first(&spec);
        match items.iter().find_map(|item| body.add(&[item.hash], &write).refusal) {
            Some(Error::Full) => return Err(NO_ROOM),
            Some(refusal) => return Err(refusal),
            None => {}
        }
    }
    Ok(Filter { spec, body })
}

/// What grows whenever a union takes in anything new.
pub fn extent(filter: &Filter) -> (usize, u64) {
    match &filter.body {
        Body::Small(small) => (0, small.items(&filter.spec, 0)),
        Body::Dense(dense) => (dense.depth(), dense.layers().map(|layer| layer.fill).sum()),
    }
}

const NO_ROOM: Error = Error::Unsuitable(
    "the union would pass the capacity, and so the error rate, of a non-scaling filter",
);

fn check_mergeable(wanted: &Spec, source: &Filter) -> Result<()> {
    source.check_complete()?;
    let spec = &source.spec;
    let obstacle = match spec.kind {
        Kind::RedisBloom { .. } | Kind::RedisCuckoo(_) => {
            "cannot merge filters in RedisBloom's format"
        }
        Kind::Counting => "cannot merge counting filters",
        Kind::Window { .. } => "cannot merge window filters",
        Kind::Cuckoo(_) => "cannot merge cuckoo filters",
        _ if spec.seed != wanted.seed => "cannot merge filters whose seeds differ",
        kind if kind != wanted.kind => {
            "cannot merge filters whose shapes differ: kind or dimensions"
        }
        _ if spec.capacity != wanted.capacity => {
            "cannot merge filters whose shapes differ: capacity"
        }
        _ if spec.error != wanted.error => "cannot merge filters whose shapes differ: error rate",
        _ if spec.expansion != wanted.expansion => {
            "cannot merge filters whose shapes differ: expansion"
        }
        _ => return Ok(()),
    };
    Err(Error::Unsuitable(obstacle))
}
