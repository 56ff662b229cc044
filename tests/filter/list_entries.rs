//! Filters with a form, and lists with covering entries and exceptions.

use ironbloom::forms::domains::Reach;
use ironbloom::forms::{Form, Unreadable};
use ironbloom::raw::{Error, Filter, Kind, Removal, Spec, Unlimited, Writer};
use ironbloom::{ListBuilder, Sharded};

use crate::harness::*;

fn build(
    form: Form,
    error: f64,
    shards: usize,
    entries: &[String],
    exceptions: &[String],
) -> Vec<Filter> {
    let mut builder = ListBuilder::sharded(form, error, shards).unwrap();
    exceptions.iter().for_each(|text| builder.except(text).unwrap());
    entries.iter().for_each(|text| builder.add(text).unwrap());
    builder.build_shards().unwrap()
}

fn through_a_file(shards: &[Filter]) -> Sharded {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = Writer::new(file.as_file(), shards.len() as u32).unwrap();
    shards.iter().for_each(|shard| writer.write(shard).unwrap());
    Sharded::read_file(file.path()).unwrap()
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}

#[test]
fn entries_cover_and_exceptions_win_in_any_number_of_shards() {
    let cases = [
        (
            Form::Domains,
            [
                "*.ads.example Exact.Example *.zip *.deep.ok.ads.example 192.0.2.1",
                "*.ok.ads.example one.ads.example good.zip",
            ],
            "ads.example https://CDN.Ads.example/x ann@a.b.ads.example x.one.ads.example exact.example. zip a.zip b.c.zip 192.0.2.1:80",
            "example badads.example x.exact.example ok.ads.example x.deep.ok.ads.example ONE.ads.example good.zip 192.0.2.2",
        ),
        (
            Form::Ips,
            [
                "10.0.0.0/8 192.0.2.0/24 198.51.100.7 2001:db8::/32 fc00::/7",
                "10.2.0.0/15 192.0.2.9 2001:db8:1::/48",
            ],
            "10.0.0.0 10.255.255.255 10.4.0.1 ::ffff:192.0.2.200 198.51.100.7 2001:DB8:0::1 fd12::1",
            "11.0.0.0 10.2.0.1 10.3.9.9 192.0.2.9 192.0.3.0 198.51.100.8 2001:db8:1::5 2001:db9:: fe00::",
        ),
    ];
    for (form, [entries, exceptions], present, absent) in cases {
        for shards in [1, 2, 61] {
            let built = build(form, 1e-9, shards, &words(entries), &words(exceptions));
            assert_eq!(built.iter().map(Filter::len).sum::<u64>(), 5, "{form} in {shards}");
            let list = through_a_file(&built);
            for (items, expected) in [(words(present), true), (words(absent), false)] {
                assert_eq!(
                    list.try_contains_each(&items).unwrap(),
                    vec![expected; items.len()],
                    "{items:?}"
                );
                assert!(items.iter().all(|item| list.might_contain(item) == expected));
            }
        }
    }
}

#[test]
fn a_shard_that_counts_no_entry_of_its_own_keeps_the_wide_ones() {
    let mut shard = build(Form::Domains, 1e-9, 2, &words("*.zip"), &[]).remove(1);
    assert_eq!((shard.len(), shard.compact()), (0, Ok(false)));
    assert_eq!(shard.try_contains("a.zip"), Ok(true));
    assert_eq!((shard.clear(), shard.try_contains("a.zip")), (Ok(true), Ok(false)));
}

#[test]
fn the_rate_is_tight_even_for_a_question_that_meets_every_scope() {
    const PROBES: u64 = 100_000;
    let ranges = (0..6000u32).map(|n| format!("10.{}.{}.0/{}", n / 256, n % 256, 9 + n % 24));
    let names = (0..6000).map(|n| format!("*.{}n{n}.example", "a.".repeat(n % 12)));
    let address =
        |n: u64| std::net::Ipv4Addr::from_bits((1 << 31) | (n * 21_467) as u32).to_string();
    let host = |n: u64| format!("{}other{n}.t{n}", "b.".repeat(14));
    let cases: [(_, Vec<_>, Vec<_>); 2] = [
        (Form::Ips, ranges.collect(), (0..PROBES).map(address).collect()),
        (Form::Domains, names.collect(), (0..PROBES).map(host).collect()),
    ];
    for (form, entries, probes) in cases {
        let list = build(form, 0.02, 1, &entries, &[]).remove(0);
        let hits = list.try_contains_each(&probes).unwrap().into_iter().filter(|&hit| hit).count();
        assert_eq!(hits, 0, "{form}");
    }
}

#[test]
fn no_false_positive_covers_a_whole_suffix_or_network() {
    let suffixes = "com net org de uk co.uk org.uk com.au com.br co.jp com.cn co.in github.io";
    let hosts = Vec::from_iter(suffixes.split(' ').map(|suffix| format!("any.{suffix}")));
    let addresses = Vec::from_iter((1..224).map(|first| format!("{first}.1.2.3")));
    let mut random = fastrand::Rng::with_seed(28);
    for _ in 0..10_000 {
        let mut names = Vec::from_iter((0..20).map(|_| format!("*.h{}.example", random.u32(..))));
        let mut ranges = Vec::from_iter((0..20).map(|_| format!("240.{}.0.0/16", random.u8(..))));
        names.push("*.zip".into());
        ranges.push("250.0.0.0/8".into());
        for (form, entries, asked) in
            [(Form::Domains, names, &hosts), (Form::Ips, ranges, &addresses)]
        {
            let list = Filter::list(&entries, form, 0.01).unwrap();
            assert!(!list.might_contain_each(asked).contains(&true), "{entries:?}");
        }
    }
}

#[test]
fn the_narrowest_exception_or_reinstated_entry_decides() {
    for shards in [1, 7] {
        let mut builder = ListBuilder::sharded(Form::Domains, 1e-9, shards).unwrap();
        builder.add("*.example").unwrap();
        for exception in ["*.a.example", "ok.b.a.example", "*.c.b.a.example", "*.tie.a.example"] {
            builder.except(exception).unwrap();
        }
        for entry in [
            Reach::NameAndBelow.of(b"b.a.example"),
            Reach::Name.of(b"c.b.a.example"),
            Reach::NameAndBelow.of(b"tie.a.example"),
        ] {
            builder.add_entry(entry).and_then(|()| builder.reinstate_entry(entry)).unwrap();
        }
        let built = builder.build_shards().unwrap();
        // Only the shard that has them needs the new version.
        assert_eq!(built.iter().filter(|shard| shard.reloaded().version() == 4).count(), 1);
        let list = through_a_file(&built);
        let present = words("x.example b.a.example x.b.a.example x.ok.b.a.example c.b.a.example");
        let absent = words("a.example x.a.example ok.b.a.example x.c.b.a.example tie.a.example");
        assert_eq!(list.try_contains_each(present), Ok(vec![true; 5]));
        assert_eq!(list.try_contains_each(absent), Ok(vec![false; 5]));
    }
    let excepting = build(Form::Domains, 1e-9, 1, &words("*.example"), &words("*.a.example"));
    assert_eq!(excepting[0].version(), 3);
}

#[test]
fn no_false_positive_hits_an_exception_and_only_those_that_would_take_room() {
    let names =
        |prefix: &str, count| Vec::from_iter((0..count).map(|n| format!("{prefix}{n}.example")));
    let (entries, popular) = (names("bad", 20_000), names("popular", 50_000));
    let plain = build(Form::Domains, 0.05, 1, &entries, &[]).remove(0);
    let wrong = plain.might_contain_each(&popular).into_iter().filter(|&hit| hit).count();
    let list = build(Form::Domains, 0.05, 1, &entries, &popular).remove(0);
    assert!(wrong > 2000 && !list.might_contain_each(&popular).contains(&true));
    assert!(!list.might_contain_each(&entries).contains(&false));
    assert_eq!(list.chunks()[1].1.len(), plain.chunks()[1].1.len() + 16 * wrong);

    let mut shuffled = [&popular[..], &popular[..999]].concat();
    fastrand::Rng::with_seed(2).shuffle(&mut shuffled);
    assert_eq!(build(Form::Domains, 0.05, 1, &entries, &shuffled)[0].chunks(), list.chunks());
}

#[test]
fn a_later_add_wins_over_an_exception() {
    let mut list =
        build(Form::Domains, 1e-9, 1, &words("*.a.example"), &words("*.ok.a.example")).remove(0);
    let added = list.insert_each(["x.a.example", "X.ok.a.example", "b.example", "x.ok.a.example."]);
    assert_eq!(added, Ok(vec![false, true, true, false]));
    let found = list.reloaded().try_contains_each([
        "x.ok.a.example",
        "ok.a.example",
        "B.example",
        "x.b.example",
    ]);
    assert_eq!(found, Ok(vec![true, false, true, false]));
}

#[test]
fn every_native_kind_spells_its_items_and_refuses_what_it_cannot_read() {
    let kinds = [
        Kind::Bloom,
        Kind::Counting,
        Kind::Window { seconds: 1 << 30, refresh: false },
        CUCKOO,
        Kind::List,
    ];
    let digest = |number: usize| format!("{number:040X}");
    let unreadable = |index| Error::Unreadable { index, cause: Unreadable::HexCharacter };
    for kind in kinds {
        let spec = Spec { form: Form::Hex, ..Spec::new(kind, 1e-9, 100) };
        assert!(Filter::of_version(2, spec, &Unlimited).is_err());
        let mut filter = create(3, spec);
        let mut items: Vec<_> = (0..3000).map(|number| digest(number) + ":17").collect();
        items[2500] = "password".into();

        let (before, outcome) =
            (filter.chunks(), filter.add(items.iter().map(String::as_bytes), &USUAL));
        assert_eq!((outcome.refusal, filter.chunks()), (Some(unreadable(2500)), before));
        assert_eq!(filter.insert_each(&items), Err(unreadable(2500)));
        assert_eq!((filter.len(), filter.insert("password")), (2500, Err(unreadable(0))));

        let mut filter = filter.reloaded();
        assert_eq!((filter.form(), filter.version()), (Form::Hex, 3));
        assert_eq!(filter.try_contains_each(&items), Err(unreadable(2500)));
        assert_eq!(
            filter.contains(items.iter().map(String::as_bytes), 0).err(),
            Some(unreadable(2500))
        );
        let lower: Vec<_> = (0..3000).map(|number| digest(number).to_lowercase()).collect();
        let found =
            filter.contains(lower.iter().map(String::as_bytes), ironbloom::raw::now()).unwrap();
        assert!(found.iter().eq((0..3000).map(|number| number < 2500)), "{kind:?}");
        assert_eq!(filter.might_contain_each(&items[2499..2502]), [true, true, false]);
        if kind.counts() {
            assert_eq!(filter.count(digest(0xab).as_bytes()), Ok(1));
            assert_eq!(filter.delete(digest(0xab)), Ok(Removal::Removed));
            assert_eq!(filter.delete("password"), Err(unreadable(0)));
        }
    }
}

#[test]
fn a_form_is_given_only_to_an_empty_filter_and_must_match_to_merge() {
    let mut plain = Filter::bloom(100, 0.01).unwrap();
    let hosts = || Filter::bloom(100, 0.01).unwrap().with_form(Form::Domains).unwrap();
    assert!(plain.merge(&hosts()).unwrap_err().to_string().contains("forms differ"));
    let (mut first, mut second) = (hosts(), hosts());
    second.insert("B.example").unwrap();
    first.merge(&second).unwrap();
    assert_eq!((first.try_contains("b.EXAMPLE"), first.version()), (Ok(true), 3));
    plain.insert("A").unwrap();
    assert_eq!(plain.version(), 2);
    assert!(plain.with_form(Form::Domains).is_err());
}

#[test]
fn an_unreadable_entry_is_named_and_the_builder_goes_on() {
    let error = Filter::list(["10.0.0.1", "10.0.0.0/33"], Form::Ips, 0.01).unwrap_err();
    assert!(error.to_string().starts_with("cannot read item 2: not a range"), "{error}");
    let mut builder = ListBuilder::new(Form::Ips, 0.01).unwrap();
    assert!(builder.add("ten").is_err() && builder.except("ten").is_err());
    builder.add("::FFFF:10.0.0.1").unwrap();
    let list = builder.build().unwrap();
    assert_eq!((list.len(), list.try_contains("10.0.0.1")), (1, Ok(true)));
}
