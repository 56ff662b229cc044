//! What must hold for any input to the codec and the parsers. The fuzz targets
//! and the seeded tests both call these. Checksums are made right first, so
//! that the validation behind them is what gets tested.

#[allow(dead_code, reason = "each fuzz target uses one check")]
pub mod chunks;

use std::collections::VecDeque;

use ironbloom::ListBuilder;
use ironbloom::forms::Form;
use ironbloom::raw::parsers::options::{self, Dialect};
use ironbloom::raw::parsers::packed::{self, Verb};
use ironbloom::raw::{
    Adding, Budget, Demand, Error, Family, Filter, Format, Kind, Repeat, Result, Sink, Source,
    Spec, StoredType, Unlimited,
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The cursor of a native dump's only chunk.
const NATIVE_HEADER: u64 = 3 << 51;

struct Small;

impl Budget for Small {
    fn permit(&self, demand: Demand) -> Result<()> {
        demand.fit_within(1 << 16, "the test's limit")
    }
}

/// A saved value: its numbers and strings, each as a two-byte length and bytes.
#[derive(Default, Debug, PartialEq)]
struct Fields(VecDeque<Vec<u8>>);

impl Sink for Fields {
    fn unsigned(&mut self, value: u64) {
        self.0.push_back(value.to_le_bytes().into());
    }

    fn double(&mut self, value: f64) {
        Sink::unsigned(self, value.to_bits());
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.0.push_back(bytes.into());
    }
}

impl Source for Fields {
    fn unsigned(&mut self) -> Result<u64> {
        Source::bytes(self)?
            .first_chunk()
            .map(|bytes| u64::from_le_bytes(*bytes))
            .ok_or(Error::NotAHeader)
    }

    fn double(&mut self) -> Result<f64> {
        Source::unsigned(self).map(f64::from_bits)
    }

    fn bytes(&mut self) -> Result<Box<[u8]>> {
        self.0.pop_front().map(Into::into).ok_or(Error::NotAHeader)
    }
}

impl Fields {
    fn of(filter: &Filter) -> Self {
        let mut fields = Self::default();
        filter.save(&mut fields);
        fields
    }

    fn parse(mut input: &[u8]) -> Self {
        let next = || {
            let (len, rest) = input.split_first_chunk()?;
            let (field, rest) = rest.split_at(rest.len().min(u16::from_le_bytes(*len).into()));
            input = rest;
            Some(field.to_vec())
        };
        Self(std::iter::from_fn(next).collect())
    }

    fn fix_checksums(&mut self) {
        if let Some(header) = self.0.front_mut() {
            *header = resealed(header, 0);
        }
        for at in (2..self.0.len()).step_by(2) {
            self.0[at] = xxh3_64_with_seed(&self.0[at - 1], at as u64 / 2).to_le_bytes().into();
        }
    }
}

fn resealed(sealed: &[u8], place: u64) -> Vec<u8> {
    let bytes = &sealed[..sealed.len().saturating_sub(8)];
    [bytes, &xxh3_64_with_seed(bytes, place).to_le_bytes()].concat()
}

fn list(form: Form, entries: &str, exceptions: &str, later: &[&str]) -> Filter {
    let mut list = ListBuilder::new(form, 0.1).unwrap();
    entries.split(' ').for_each(|entry| list.add(entry).unwrap());
    exceptions.split(' ').for_each(|exception| list.except(exception).unwrap());
    let mut list = list.build().unwrap();
    list.insert_each(later).unwrap();
    list
}

/// Valid inputs for [`codec`], of every kind and stage.
#[allow(dead_code, reason = "the fuzz target for the parsers has no use for these")]
pub fn codec_seeds() -> Vec<Vec<u8>> {
    let buckets = ironbloom::raw::Buckets { size: 2, max_iterations: 3 };
    let kinds = [
        Kind::Bloom,
        Kind::Counting,
        Kind::Window { seconds: 4, refresh: true },
        Kind::Cuckoo(buckets),
        Kind::RedisBloom { rounded: false, stored_expansion: 2 },
        Kind::RedisCuckoo(buckets),
    ];
    let specs =
        kinds.map(|kind| Spec::new(kind, 0.1, 8)).into_iter().chain([Spec::textbook(500, 3)]);
    let mut filters = Vec::new();
    let stages = |spec: Spec| {
        let versions = if spec.kind.format() == Format::Native { 1..=2 } else { 1..=1 };
        // Only the native kinds take copies enough to need counts beside their layers.
        let copies = if spec.kind.format() == Format::Native { 17 } else { 3 };
        versions.flat_map(move |version| [(spec, version, 2, 3), (spec, version, 20, copies)])
    };
    for (spec, version, count, copies) in specs.flat_map(stages) {
        let mut filter = Filter::of_version(version, spec, &Unlimited).unwrap();
        for item in (0..count).chain(std::iter::repeat_n(0, copies)) {
            filter.add_one(
                &[item],
                &Adding { now: u64::from(item) * 100, repeat: Repeat::Usual, budget: &Unlimited },
            );
        }
        filters.push(filter);
    }
    // A merge makes a chain of what was tiny, with its overflow table.
    let tiny = &filters[3];
    let chain = Filter::union(tiny, &[], &Unlimited).unwrap();
    assert!(chain.figures(0).overflow_items > 0 && chain.bytes() > tiny.bytes());
    filters
        .extend([chain, Filter::from_redisson(&[0x5a; 9], 100, 3, 20, 0.1, &Unlimited).unwrap()]);
    filters.extend([
        list(Form::Domains, "*.a.example h2.b.example", "*.ok.a.example h0.a.example", &[]),
        list(Form::Ips, "10.0.0.0/15 10.2.0.2 ::/3", "10.1.0.0/16", &["10.1.0.1"]),
        Filter::bloom(8, 0.1).unwrap().with_form(Form::Hex).unwrap(),
    ]);
    let mut seeds = Vec::new();
    for filter in filters {
        let spec = filter.spec();
        let selector = u8::from(spec.kind.family() == Family::Cuckoo)
            | u8::from(spec.kind.format() == Format::RedisBloom) << 1;
        let framed = |field: Vec<u8>| [&(field.len() as u16).to_le_bytes()[..], &field].concat();
        seeds.push(
            [selector]
                .into_iter()
                .chain(Fields::of(&filter).0.into_iter().flat_map(framed))
                .collect(),
        );
        seeds.push([vec![selector | 4], filter.scan(0).unwrap().unwrap().data].concat());
    }
    seeds
}

/// Starts a fuzzer's corpus, which is the first argument that is no flag.
#[allow(dead_code, reason = "only the fuzz targets have a corpus")]
pub fn seed_corpus(seeds: impl IntoIterator<Item = Vec<u8>>) {
    let corpus = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let Some(corpus) = corpus.map(std::path::PathBuf::from).filter(|path| path.is_dir()) else {
        return;
    };
    for (number, seed) in seeds.into_iter().enumerate() {
        std::fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }
}

/// Loads `input` as its first byte says. Returns whether it was accepted.
#[allow(dead_code, reason = "each fuzz target uses one check")]
pub fn codec(input: &[u8]) -> bool {
    let Some((&selector, input)) = input.split_first() else { return false };
    let family = if selector & 1 == 0 { Family::Bloom } else { Family::Cuckoo };
    let stored = StoredType {
        family,
        format: if selector & 2 == 0 { Format::Native } else { Format::RedisBloom },
    };
    let loaded = match (selector & 4 != 0, stored.format) {
        (true, Format::Native) => {
            Filter::from_header(family, NATIVE_HEADER, &resealed(input, NATIVE_HEADER), &Small)
        }
        (true, Format::RedisBloom) => Filter::from_header(family, 1, input, &Small),
        (false, format) => {
            let mut fields = Fields::parse(input);
            if format == Format::Native {
                fields.fix_checksums();
            }
            Filter::load(
                stored,
                u32::from(stored.version()) ^ u32::from(selector >> 5),
                &mut fields,
                &Small,
            )
        }
    };
    loaded.map(exercise).is_ok()
}

/// An accepted filter never panics, finds what is added to it, and can always be stored again.
fn exercise(mut filter: Filter) {
    assert_stores(&filter);
    if filter.check_complete().is_err() {
        return;
    }
    let item = |number: u8| match filter.form() {
        Form::Lines | Form::Keys => vec![number],
        Form::Domains => {
            format!("h{number}.{}.example", ["a", "ok.a", "b"][usize::from(number % 3)]).into()
        }
        Form::Ips => format!("10.{}.0.{number}", number % 3).into(),
        Form::Hex => format!("{number:016X}").into(),
    };
    let items: Vec<_> = (0..40).map(item).collect();
    for (now, batch) in [(0, &items[..20]), (1500, &items[20..])] {
        let outcome = filter.add(
            batch.iter().map(|item| &item[..]),
            &Adding { now, repeat: Repeat::Usual, budget: &Small },
        );
        _ = (filter.estimate(now), filter.layers(now), filter.capacity(), filter.figures(now));
        let found = filter.contains(batch.iter().map(|item| &item[..]), now).unwrap();
        let taken = outcome.answers.iter().len();
        assert!(found.iter().take(taken).all(|found| found), "an added item is absent");
        assert!(taken == batch.len() || outcome.refusal.is_some());
    }
    assert_stores(&filter);
    _ = (filter.scaled_capacity(1 << 17), filter.scan_live(0));
    if let Ok(union) = Filter::union(&filter, &[&filter.try_clone(&Unlimited).unwrap()], &Small) {
        let holds = |filter: &Filter, item: &[u8]| filter.contains_one(item, 0).unwrap();
        assert!(
            items.iter().all(|item| holds(&union, item) || !holds(&filter, item)),
            "a union lost an item"
        );
        assert_stores(&union);
    }
    _ = filter.overlap(&filter);
    if let Ok(common) =
        Filter::intersection(&filter, &[&filter.try_clone(&Unlimited).unwrap()], &Small)
    {
        assert_stores(&common);
    }
    items.iter().for_each(|item| _ = (filter.count(item), filter.remove(item)));
    filter.compact().unwrap();
    assert_stores(&filter);
}

/// A filter that could be saved but not loaded would keep the server from starting.
fn assert_stores(filter: &Filter) {
    let stored = filter.stored_type();
    let reloaded =
        Filter::load(stored, stored.version().into(), &mut Fields::of(filter), &Unlimited).unwrap();
    assert_eq!(Fields::of(&reloaded), Fields::of(&filter.try_clone(&Unlimited).unwrap()));
    let mut chunked = None;
    filter.for_each_chunk(|chunk| match &mut chunked {
        None => {
            chunked = Some(
                Filter::from_header(stored.family, chunk.cursor, &chunk.data, &Unlimited).unwrap(),
            )
        }
        Some(copy) => _ = copy.load_chunk(chunk.cursor, &chunk.data).unwrap(),
    });
    assert_eq!(Fields::of(&chunked.unwrap()), Fields::of(&reloaded));
}

/// Parses the space-separated words of `input` as every command that has options.
/// Returns whether any accepted them.
#[allow(dead_code, reason = "each fuzz target uses one check")]
pub fn parsers(input: &[u8]) -> bool {
    let words: Vec<_> = input.split(|&byte| byte == b' ').collect();
    let mut accepted = false;
    for dialect in
        [Dialect::BloomReserve, Dialect::BloomInsert, Dialect::CuckooReserve, Dialect::CuckooInsert]
    {
        let lenient = options::parse(dialect, &words, || true);
        let Ok((options, items)) = options::parse(dialect, &words, || false) else { continue };
        assert_eq!(items.is_empty(), !dialect.inserts());
        assert!(
            options.error.is_none_or(|rate| rate > 0.0 && rate < 1.0)
                && options.capacity != Some(0)
        );
        let obeyed_items = lenient.map(|(_, items)| items);
        assert_eq!(obeyed_items, Ok(items), "a replica must find the items that its primary did");
        accepted = true;
    }
    for verb in [Verb::Add, Verb::Check, Verb::CuckooAdd, Verb::CuckooCheck] {
        let Ok(request) = packed::parse(&words, verb) else { continue };
        let count = request.packed.count() as usize;
        let prefix = [&words[..words.len() - 1], &[request.packed.prefix(count / 2)]].concat();
        assert_eq!(packed::parse(&prefix, verb).unwrap().packed.count() as usize, count / 2);
        accepted = true;
    }
    accepted
}
