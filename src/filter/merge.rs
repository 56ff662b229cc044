//! The union of Bloom filters that were created alike.
//!
//! Layer `i` of each has the same geometry, so their bits can be ORed.
//! Sparse filters contribute their hashes, as ordinary adds.

use std::any::Any;

use super::allowance::Allowance;
use super::bloom::{Lines, unite};
use super::chain::Chain;
use super::error::{Error, Result};
use super::spec::{Format, Kind, Spec};
use super::structure::{Repeat, Write};
use super::{Body, Filter};

impl Filter {
    /// A new filter that holds every item of `first` and of `others`.
    pub fn union(first: &Self, others: &[&Self], allowance: &dyn Allowance) -> Result<Self> {
        let mut sources: Vec<&Self> = [&[first], others].concat();
        sources.iter().try_for_each(|source| check_mergeable(&first.spec, source))?;
        // A filter that is named twice must not be counted twice.
        let mut seen = std::collections::BTreeSet::new();
        sources.retain(|source| seen.insert(std::ptr::from_ref(*source)));

        let spec = Spec { reserved: sources.iter().all(|s| s.spec.reserved), ..first.spec };
        let chains: Vec<_> = sources.iter().filter_map(|source| source.lines()).collect();
        let mut body = Body::default();
        if !chains.is_empty() {
            body = Body::Dense(Box::new(unite(&spec, &chains, allowance)?));
        }
        let write = Write { spec: &spec, slice: 0, repeat: Repeat::Usual, allowance };
        for source in sources {
            let Body::Sparse(sparse) = &source.body else { continue };
            match sparse.hashes().find_map(|hash| body.add(&[hash], &write).refusal) {
                Some(Error::Full) => return Err(NO_ROOM),
                Some(refusal) => return Err(refusal),
                None => {}
            }
        }
        Ok(Self { spec, body })
    }

    /// Takes the contents of a `union` that included this filter. Says whether that changed it.
    pub fn become_union(&mut self, union: Self) -> bool {
        let extent = |filter: &Self| match &filter.body {
            Body::Sparse(sparse) => (0, sparse.hashes().count() as u64),
            Body::Dense(dense) => (dense.depth(), dense.layers().map(|l| l.fill).sum()),
        };
        let changed = extent(self) != extent(&union);
        if changed {
            self.body = union.body;
        }
        changed
    }

    fn lines(&self) -> Option<&Chain<Lines>> {
        let Body::Dense(dense) = &self.body else { return None };
        (&**dense as &dyn Any).downcast_ref()
    }
}

const NO_ROOM: Error = Error::Unsuitable(
    "the union would pass the capacity, and so the error rate, of a non-scaling filter",
);

fn check_mergeable(wanted: &Spec, source: &Filter) -> Result<()> {
    source.check_complete()?;
    let spec = &source.spec;
    let obstacle = match spec.kind {
        kind if kind.format() == Format::RedisBloom => {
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
