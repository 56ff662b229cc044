//! Filters of numbered items, in any version of the format.

use std::ops::Range;

use ironbloom::raw::{
    Adding, Buckets, Budget, Demand, Filter, JavaLibrary, Kind, Repeat, Result, Spec, Unlimited,
};

pub const VERSIONS: [u8; 2] = [1, 2];
/// No test adds a number from here on.
pub const NEVER_ADDED: u64 = 1 << 40;
pub const USUAL: Adding = Adding { now: 0, repeat: Repeat::Usual, budget: &Unlimited };

/// A cuckoo filter with the server's default tuning.
pub const CUCKOO: Kind = cuckoo(4, 500);

pub const fn cuckoo(size: u8, max_iterations: u16) -> Kind {
    Kind::Cuckoo(Buckets { size, max_iterations })
}

pub fn spec(kind: Kind, error: f64, capacity: u64, expansion: u16) -> Spec {
    Spec { expansion, ..Spec::new(kind, error, capacity) }
}

/// A small filter of each kind, in each version that has it.
pub fn every_kind() -> impl Iterator<Item = (u8, Spec)> {
    let native = [Kind::Bloom, Kind::Counting, Kind::Window { seconds: 4, refresh: false }, CUCKOO];
    let native = native.map(|kind| spec(kind, 0.01, 20, 2)).into_iter();
    let native = native.chain([spec(Kind::Bloom, 1e-18, 300, 2), Spec::textbook(50_000, 3)]);
    let java = Kind::Java { library: JavaLibrary::Guava, hashes: 3, words: 1000, unused_bits: 0 };
    let foreign = [
        spec(Kind::RedisBloom { rounded: false, stored_expansion: 2 }, 0.01, 20, 2),
        spec(Kind::RedisCuckoo(Buckets { size: 32, max_iterations: 20 }), 0.01, 64, 2),
        spec(java, 0.01, 1000, 0),
    ];
    native
        .flat_map(|spec| VERSIONS.map(|version| (version, spec)))
        .chain(foreign.map(|spec| (2, spec)))
        .chain([(3, spec(Kind::List, 0.01, 20, 2))])
        .chain([(4, spec(Kind::Window { seconds: 4, refresh: true }, 0.01, 300, 2))])
}

/// What a replica gives a step that its primary has taken.
pub struct Replay;

impl Budget for Replay {
    fn permit(&self, _: Demand) -> Result<()> {
        Ok(())
    }

    fn is_replay(&self) -> bool {
        true
    }
}

pub fn create(version: u8, spec: Spec) -> Filter {
    Filter::of_version(version, spec, &Unlimited).unwrap()
}

pub fn item(number: u64) -> [u8; 8] {
    number.to_le_bytes()
}

/// The most hits that `probes` lookups at `rate` give, but for a chance of one in a million or so.
pub fn most_hits(rate: f64, probes: u64) -> f64 {
    let expected = rate * probes as f64;
    expected + 5.0 * expected.sqrt() + 2.0
}

/// Hands the items to `take` in batches, and sums what it returns.
fn in_batches(
    numbers: impl IntoIterator<Item = u64>,
    mut take: impl FnMut(&mut dyn Iterator<Item = &[u8]>) -> u64,
) -> u64 {
    let mut items = numbers.into_iter().map(item);
    let batch =
        || Some(Vec::from_iter(items.by_ref().take(4096))).filter(|batch| !batch.is_empty());
    std::iter::from_fn(batch).map(|batch| take(&mut batch.iter().map(|item| &item[..]))).sum()
}

pub trait Numbered: Sized {
    /// Adds them all, and returns how many were new. None may be refused.
    fn add_numbers(&mut self, numbers: impl IntoIterator<Item = u64>) -> u64;

    /// How many of them seem present.
    fn hits(&self, numbers: impl IntoIterator<Item = u64>) -> u64;

    /// Everything that is stored, as cursors and chunks.
    fn chunks(&self) -> Vec<(u64, Vec<u8>)>;

    /// A copy that has been through the stored form.
    fn reloaded(&self) -> Self;

    #[track_caller]
    fn assert_has(&self, numbers: Range<u64>) {
        assert_eq!(self.hits(numbers.clone()), numbers.end - numbers.start, "a false absent");
    }

    /// Counts real false positives among `probes` items.
    #[track_caller]
    fn assert_rate(&self, rate: f64, probes: u64, case: &dyn std::fmt::Debug) {
        let hits = self.hits(NEVER_ADDED..NEVER_ADDED + probes);
        assert!(hits as f64 <= most_hits(rate, probes), "{case:?}: {hits} in {probes}");
    }
}

impl Numbered for Filter {
    #[track_caller]
    fn add_numbers(&mut self, numbers: impl IntoIterator<Item = u64>) -> u64 {
        in_batches(numbers, |items| {
            let outcome = self.add(items, &USUAL);
            assert_eq!(outcome.refusal, None, "{:?}", self.spec());
            outcome.answers.positives()
        })
    }

    fn hits(&self, numbers: impl IntoIterator<Item = u64>) -> u64 {
        in_batches(numbers, |items| self.contains(items, 0).unwrap().positives())
    }

    fn chunks(&self) -> Vec<(u64, Vec<u8>)> {
        let mut chunks = Vec::new();
        self.for_each_chunk(|chunk| chunks.push((chunk.cursor, chunk.data)));
        chunks
    }

    fn reloaded(&self) -> Self {
        crate::old_script::load(self.spec().kind.family(), &self.chunks())
    }
}
