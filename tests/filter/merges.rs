//! A union never loses an item, and never breaks the promise.

use std::ops::Range;

use ironbloom::raw::{Error, Filter, Kind, Spec, Unlimited};

use crate::harness::*;

const PAIRS_OF_VERSIONS: [(u8, u8); 4] = [(1, 1), (1, 2), (2, 1), (2, 2)];

fn holding(version: u8, spec: Spec, numbers: Range<u64>) -> Filter {
    let mut filter = create(version, spec);
    filter.add_numbers(numbers);
    filter
}

/// The union, unless it is refused for its error rate.
fn unite(first: &Filter, second: &Filter) -> Option<Filter> {
    let union = Filter::union(first, &[second], &Unlimited);
    union
        .inspect_err(|refusal| assert!(refusal.to_string().contains("error rate"), "{refusal}"))
        .ok()
}

#[test]
fn shards_merge_into_the_whole_with_its_count_estimated() {
    let seeded = Spec { seed: 5, ..spec(Kind::Bloom, 0.01, 100_000, 2) };
    for spec in [spec(Kind::Bloom, 0.01, 100_000, 0), seeded, Spec::textbook(1_000_000, 7)] {
        for (one, other) in PAIRS_OF_VERSIONS {
            let a = holding(one, spec, 0..40_000);
            let b = holding(other, spec, 30_000..70_000);
            let c = holding(other, spec, 60_000..100_000);
            let all = Filter::union(&a, &[&b, &a, &c], &Unlimited).unwrap();
            all.assert_has(0..100_000);
            assert!(all.figures(0).items.abs_diff(100_000) < 1000);
            all.assert_rate(0.01, 500_000, &(spec, one, other));
        }
    }
}

#[test]
fn any_stages_and_depths_merge_and_go_on_growing_within_the_promise() {
    let (spec, sizes) = (spec(Kind::Bloom, 0.01, 1000, 2), [0, 3, 30, 100, 500, 1000, 1500, 9000]);
    for (one, other) in PAIRS_OF_VERSIONS {
        let mut merged = 0;
        for (first, second) in
            sizes.into_iter().flat_map(|first| sizes.map(|second| (first, second)))
        {
            let (both, case) = (first + second, (one, first, other, second));
            let Some(mut union) =
                unite(&holding(one, spec, 0..first), &holding(other, spec, first..both))
            else {
                assert!(both > 1000 && first.min(second) > 30, "{case:?}");
                continue;
            };
            merged += 1;
            for total in [both, 40_000] {
                union.add_numbers(both..total);
                union.assert_has(0..total);
                union.assert_rate(0.01, 200_000, &case);
            }
        }
        assert!((42..64).contains(&merged), "{one} and {other}: {merged}");
    }
}

#[test]
fn an_overfull_union_is_judged_by_the_bits_that_it_sets() {
    for (expansion, part) in [(2, 80), (0, 75)] {
        let spec = spec(Kind::Bloom, 0.01, 100, expansion);
        let unions = (0..200).map(|round| 1000 * round).filter_map(|start| {
            unite(
                &holding(1, spec, start..start + part),
                &holding(1, spec, start + part..start + 2 * part),
            )
        });
        let errors: Vec<_> = unions.map(|union| union.estimate(0).unwrap().error).collect();
        assert!((1..200).contains(&errors.len()) && errors.iter().all(|&error| error <= 0.01));
    }
}

#[test]
fn filters_grown_from_the_defaults_merge_and_the_union_keeps_the_promise_as_it_grows() {
    let spec = spec(Kind::Bloom, 0.01, 100, 2);
    let sizes = [200_000, 150, 3000, 60_000];
    let sources: Vec<_> =
        (0..).zip(sizes).map(|(at, size)| holding(2, spec, at << 24..(at << 24) + size)).collect();
    let mut union =
        Filter::union(&sources[0], &Vec::from_iter(&sources), &Unlimited).unwrap().reloaded();
    assert!(union.figures(0).items.abs_diff(sources.iter().map(Filter::len).sum()) < 1000);
    // Four have spent nearly all the promise, so the table needs wider slots than their 18 bits.
    assert!(union.bytes() * 8 < 25 * sizes.iter().sum::<u64>(), "{}", union.bytes());
    for more in [0, 1_000_000] {
        union.add_numbers(1 << 32..(1 << 32) + more);
        (0..).zip(sizes).for_each(|(at, size)| union.assert_has(at << 24..(at << 24) + size));
        union.assert_rate(0.01, 1_000_000, &more);
    }
    for source in &sources {
        let again = Filter::union(&union, &[source], &Unlimited).unwrap();
        assert!(!union.become_union(again), "a source that it holds changed it");
    }
}

/// Random pairs that overlap by any amount, from nearly empty to far over their capacity.
#[test]
fn no_union_exceeds_the_promised_rate() {
    let (mut random, mut merged, mut refused) = (fastrand::Rng::with_seed(21), 0, 0);
    for round in 0..3000 {
        let capacity = [20, 100, 1000, 5000][round % 4];
        let spec = spec(Kind::Bloom, 0.01, capacity, [2, 2, 1, 0, 4][round % 5]);
        let most = if spec.scales() { capacity * [1, 2, 6][round % 3] } else { capacity };
        let (start, shift) = ((round as u64) << 20, random.u64(..=most).pow(2) / most);
        let parts = [start, start + shift].map(|from| from..from + random.u64(..=most));
        for (one, other) in PAIRS_OF_VERSIONS {
            let sources =
                [holding(one, spec, parts[0].clone()), holding(other, spec, parts[1].clone())];
            let Some(union) = unite(&sources[0], &sources[1]) else {
                refused += 1;
                continue;
            };
            parts.iter().for_each(|part| union.assert_has(part.clone()));
            let error = union.estimate(0).unwrap().error;
            assert!(error <= 0.01, "{error}: versions {one} and {other}, {spec:?}, {parts:?}");
            merged += 1;
        }
    }
    assert!(merged > 8000 && refused > 300, "{merged} and {refused}");
}

#[test]
fn many_grown_parts_are_refused_before_they_exceed_the_rate_unless_a_primary_took_them() {
    for (error, capacity, items) in [(0.1, 5, 1100), (0.01, 1, 120)] {
        let spec = spec(Kind::Bloom, error, capacity, 2);
        let parts: Vec<_> =
            (0..60).map(|at| holding(2, spec, at << 24..(at << 24) + items)).collect();
        let union_of = |count: usize, budget: &dyn ironbloom::raw::Budget| {
            Filter::union(&parts[0], &Vec::from_iter(&parts[..count]), budget)
        };
        let too_many = (2..60).find(|&count| union_of(count, &Unlimited).is_err()).unwrap();
        assert!(too_many > 5 && matches!(union_of(too_many, &Unlimited), Err(Error::Overfull(_))));
        let mut union = union_of(too_many - 1, &Unlimited).unwrap();
        union.assert_rate(error, 2_000_000, &spec);
        union.add_numbers(1 << 36..(1 << 36) + 100_000);
        union.assert_rate(error, 2_000_000, &spec);
        let replayed = union_of(too_many + 1, &Replay).unwrap();
        (0..=too_many as u64).for_each(|at| replayed.assert_has(at << 24..(at << 24) + items));
    }
}

#[test]
fn a_source_of_any_kind_is_refused_or_loses_nothing() {
    let (mut merged, mut refused) = (0, 0);
    for ((one, first), (other, second)) in
        every_kind().flat_map(|a| every_kind().map(move |b| (a, b)))
    {
        for items in [2, 40] {
            let (a, b) = (holding(one, first, 0..items), holding(other, second, items..2 * items));
            let can_merge =
                first == second && matches!(first.kind, Kind::Bloom | Kind::Textbook { .. });
            match Filter::union(&a, &[&b], &Replay) {
                Ok(union) if can_merge => {
                    union.assert_has(0..2 * items);
                    merged += 1;
                }
                Err(Error::Unsuitable(why)) if !can_merge && why.starts_with("cannot merge") => {
                    refused += 1
                }
                wrong => panic!("{first:?} and {second:?}: {wrong:?}"),
            }
        }
    }
    assert!(merged > 0 && refused > 0);
}

#[test]
fn a_union_with_as_many_layers_and_bits_but_other_items_is_a_change() {
    let part = |at: u64| holding(2, spec(Kind::Bloom, 0.01, 1000, 2), at << 24..(at << 24) + 500);
    let mut whole = Filter::union(&part(0), &[&part(1), &part(2)], &Unlimited).unwrap();
    let error = whole.estimate(0).unwrap().error;
    whole.merge(&part(1)).unwrap();
    assert_eq!(whole.estimate(0).unwrap().error, error, "a source that it held cost it something");
    // Some of these have just as many bits as one that it holds.
    for at in 3..300 {
        let mut copy = whole.try_clone(&Unlimited).unwrap();
        assert!(copy.become_union(Filter::union(&whole, &[&part(at)], &Unlimited).unwrap()));
        copy.assert_has(at << 24..(at << 24) + 500);
    }
}

/// Replicas redo a merge. The checksums are those of release 0.3.
#[test]
fn many_tables_of_every_depth_unite_into_the_bytes_that_they_always_did() {
    let spec = spec(Kind::Bloom, 0.01, 100, 2);
    let checksums = [(2, 17), (3, 15), (40, 13), (300, 9)].map(|(count, bits)| {
        let mut random = fastrand::Rng::with_seed(count);
        let part = |_| holding(2, spec, 0..100 + (random.u64(..1 << bits) >> random.u8(..bits)));
        let mut parts: Vec<_> = (0..count).map(part).collect();
        for (part, start) in parts.iter_mut().zip((1..).map(|at| at << 24)) {
            part.add_numbers(start..start + 50);
        }
        let union = Filter::union(&parts[0], &Vec::from_iter(&parts), &Replay).unwrap();
        (1..=count).for_each(|at| union.assert_has(at << 24..(at << 24) + 50));
        crc32fast::hash(&Vec::from_iter(union.chunks().into_iter().flat_map(|chunk| chunk.1)))
    });
    assert_eq!(checksums, [317593278, 947803037, 3743088826, 56032645]);
}
