//! Overlap is estimated closely, and an intersection keeps every shared item and the error rate.

use std::ops::Range;

use ironbloom::raw::{Filter, Kind, Spec, Unlimited};

use crate::harness::*;

const ITEMS: u64 = 1_000_000;

fn holding(version: u8, spec: Spec, numbers: impl IntoIterator<Item = u64>) -> Filter {
    let mut filter = create(version, spec);
    filter.add_numbers(numbers);
    filter
}

/// How far the estimates are off, for `ITEMS` in each and the last `shared` of one first in the other.
fn errors(version: u8, spec: Spec, shared: &[u64]) -> Vec<(u64, u64)> {
    let one = holding(version, spec, 0..ITEMS);
    let errors = shared.iter().map(|&shared| {
        let overlap =
            one.overlap(&holding(version, spec, ITEMS - shared..2 * ITEMS - shared)).unwrap();
        println!("version {version}, capacity {}, {shared} shared: {overlap:?}", { spec.capacity });
        assert!(overlap.intersection.abs_diff(shared) <= overlap.error);
        (overlap.intersection.abs_diff(shared), overlap.union.abs_diff(2 * ITEMS - shared))
    });
    errors.collect()
}

#[test]
fn a_tenth_or_more_is_estimated_within_3_percent_and_less_within_2000_items() {
    let shared = [0, 10_000, 100_000, ITEMS];
    for spec in [
        spec(Kind::Bloom, 0.01, ITEMS, 2),
        spec(Kind::Bloom, 0.01, 100, 2),
        spec(Kind::Bloom, 1e-6, ITEMS, 0),
    ] {
        for (shared, (in_both, in_either)) in shared.into_iter().zip(errors(2, spec, &shared)) {
            assert!(
                in_both <= 2000.max(shared * 3 / 100) && in_either <= ITEMS / 100,
                "{spec:?}, {shared}"
            );
        }
    }
}

#[test]
fn a_sample_of_large_filters_is_still_within_3_percent() {
    for capacity in [100, 10 * ITEMS] {
        let spec = spec(Kind::Bloom, 0.01, capacity, 2);
        let [one, other] = [0, 9 * ITEMS / 2].map(|from| holding(2, spec, from..from + 5 * ITEMS));
        let overlap = one.overlap(&other).unwrap();
        let off = overlap.intersection.abs_diff(ITEMS / 2);
        assert!(off <= overlap.error && overlap.error <= ITEMS / 2 * 3 / 100, "{overlap:?}");
    }
}

#[test]
fn items_that_are_in_different_layers_or_tables_are_found_too() {
    let shared = [0, 100_000, 500_000];
    for (version, capacity) in [(2, 500_000), (2, 100_000), (1, 100_000)] {
        for (in_both, _) in errors(version, spec(Kind::Bloom, 0.01, capacity, 2), &shared) {
            assert!(in_both <= 20_000, "version {version}, capacity {capacity}: {in_both}");
        }
    }
}

#[test]
fn a_few_items_beside_millions_are_neither_all_inside_nor_all_outside() {
    let defaults = spec(Kind::Bloom, 0.01, 100, 2);
    let large = holding(2, defaults, 0..4 * ITEMS);
    let compare = |start: u64, items| {
        let small = holding(2, defaults, start..start + items);
        let overlap = small.overlap(&large).unwrap();
        assert_eq!(large.overlap(&small).unwrap().intersection, overlap.intersection);
        overlap
    };
    for (items, most_error) in [(45, 3), (300, 310), (30_000, 3000)] {
        for round in 0..10 {
            let (outside, inside) =
                (compare((round + 1) << 32, items), compare(round * 300_000, items));
            assert!(outside.intersection <= outside.error.min(items / 3), "{outside:?}");
            assert!(
                items.abs_diff(inside.intersection) <= inside.error.min(items / 2),
                "{inside:?}"
            );
            assert!(outside.error.max(inside.error) <= most_error, "{outside:?}, {inside:?}");
        }
    }
}

#[test]
fn the_error_covers_the_truth_for_any_sizes_rates_and_orders() {
    let (mut random, mut missed, mut are_tight) = (fastrand::Rng::with_seed(31), Vec::new(), 0);
    for round in 0..600 {
        let (rate, capacity) = ([0.1, 0.01, 1e-6][round % 3], [20, 100, 1000, 10_000][round % 4]);
        let (spec, version) = (spec(Kind::Bloom, rate, capacity, 2), [1, 2, 2, 2, 2][round % 5]);
        let sizes = [(); 2].map(|()| 10f64.powf(1.0 + 3.7 * random.f64()) as u64);
        let least = sizes[0].min(sizes[1]);
        let shared = [0, least / 10, random.u64(..=least), least][random.usize(..4)];
        let start = (round as u64) << 32;
        let [one, other] =
            [(start, sizes[0]), (start + sizes[0] - shared, sizes[1])].map(|(from, size)| {
                let mut numbers = Vec::from_iter(from..from + size);
                match random.u8(..3) {
                    0 => numbers.reverse(),
                    1 => random.shuffle(&mut numbers),
                    _ => {}
                }
                holding(version, spec, numbers)
            });
        let overlap = one.overlap(&other).unwrap();
        if overlap.intersection.abs_diff(shared) > overlap.error {
            missed.push((version, rate, capacity, sizes, shared, overlap));
        }
        are_tight += u32::from(overlap.error <= 3 + least / 10);
    }
    assert!(missed.len() <= 6 && are_tight >= 300, "{are_tight}, {missed:?}");
}

#[test]
fn any_stages_compare_and_full_filters_give_a_number() {
    let (small, sizes) = (spec(Kind::Bloom, 0.001, 20, 2), [0, 10, 60, 4000]);
    for (first, second) in sizes.into_iter().flat_map(|first| sizes.map(|second| (first, second))) {
        let overlap = holding(2, small, 0..first).overlap(&holding(2, small, 0..second)).unwrap();
        let (least, most) = (first.min(second), first.max(second));
        assert!(
            overlap.intersection.abs_diff(least) <= 3 + least / 30,
            "{first} and {second}: {overlap:?}"
        );
        assert!(overlap.union.abs_diff(most) <= 3 + most / 30, "{first} and {second}: {overlap:?}");
    }
    let full = holding(2, Spec::textbook(1000, 3), 0..100_000);
    let overlap = full.overlap(&full).unwrap();
    assert!(overlap.intersection <= overlap.union && (1000..100_000).contains(&overlap.union));
    let refusal = full.overlap(&Filter::counting(10, 0.1).unwrap()).unwrap_err();
    assert!(refusal.to_string().contains("counting"));
}

#[test]
fn an_intersection_has_every_shared_item_and_keeps_the_rate_as_it_grows() {
    let spec = spec(Kind::Bloom, 0.01, 20_000, 2);
    let cases: [[Range<u64>; 3]; 4] = [
        [0..20_000, 15_000..35_000, 10_000..30_000],
        [0..20_000, 0..20_000, 0..20_000],
        [0..20_000, 19_990..20_010, 0..90_000],
        [0..20_000, 20_000..40_000, 40_000..60_000],
    ];
    for (version, ranges) in
        VERSIONS.into_iter().flat_map(|it| cases.clone().map(|case| (it, case)))
    {
        let [a, b, c] = ranges.clone().map(|numbers| holding(version, spec, numbers));
        let mut common = Filter::intersection(&a, &[&b, &c], &Unlimited).unwrap().reloaded();
        let start = ranges.iter().map(|range| range.start).max().unwrap();
        let end = ranges.iter().map(|range| range.end).min().unwrap().max(start);
        assert!(common.len().abs_diff(end - start) <= 400, "{ranges:?}: {}", common.len());
        for more in [0, 15_000, 100_000] {
            common.add_numbers(1 << 32..(1 << 32) + more);
            common.assert_has(start..end);
            common.assert_rate(0.01, 200_000, &(&ranges, more));
        }
    }
}

#[test]
fn grown_filters_are_refused_and_left_as_they_were() {
    for (version, items) in [(1, 5000), (2, 5000), (2, 60)] {
        let mut grown = holding(version, spec(Kind::Bloom, 0.01, 20, 2), 0..items);
        let (before, twin) = (grown.chunks(), grown.reloaded());
        assert!(grown.intersect(&twin).unwrap_err().to_string().contains("have grown"));
        assert_eq!(grown.chunks(), before);
    }
}
