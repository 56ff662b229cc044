//! How many keys have each problem, and some of them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::problems::Problem;
use crate::protocol::Key;

/// The largest filters come first, since they are the most worth fixing.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub bytes: Reverse<u64>,
    pub key: Key,
    pub database: i64,
    pub node: String,
    /// The figures that show the problem.
    pub detail: String,
}

#[derive(Default)]
struct Group {
    /// Hashes of the keys, because `SCAN` may give one twice.
    keys: HashSet<u64>,
    examples: BTreeSet<Finding>,
}

pub struct Findings {
    most_examples: usize,
    groups: BTreeMap<Problem, Group>,
}

impl Findings {
    pub fn new(most_examples: usize) -> Self {
        Self { most_examples, groups: BTreeMap::new() }
    }

    pub fn note(&mut self, problem: Problem, finding: Finding) {
        let Group { keys, examples } = self.groups.entry(problem).or_default();
        if keys.insert(xxh3_64_with_seed(&finding.key, finding.database as u64)) {
            examples.insert(finding);
        }
        if examples.len() > self.most_examples {
            examples.pop_last();
        }
    }

    pub fn count(&self, problem: Problem) -> usize {
        self.groups.get(&problem).map_or(0, |group| group.keys.len())
    }

    pub fn examples(&self, problem: Problem) -> impl Iterator<Item = &Finding> {
        self.groups.get(&problem).into_iter().flat_map(|group| &group.examples)
    }
}
