//! Window filters under real patterns, beside an exact record of when each item was added.

use std::collections::HashMap;

use ironbloom::raw::{Adding, Filter, Kind, Spec};

use crate::harness::*;

/// A window of four seconds makes a generation of one.
const GENERATION: u64 = 1000;
const CAPACITY: u64 = 200_000;

fn window(refresh: bool, capacity: u64, expansion: u16) -> Spec {
    spec(Kind::Window { seconds: 4, refresh }, 0.01, capacity, expansion)
}

fn items(numbers: impl IntoIterator<Item = u64>) -> Vec<[u8; 8]> {
    numbers.into_iter().map(item).collect()
}

fn add(filter: &mut Filter, items: &[[u8; 8]], generation: u64) -> Vec<bool> {
    let adding = Adding { now: generation * GENERATION, ..USUAL };
    let outcome = filter.add(items.iter().map(|item| &item[..]), &adding);
    assert_eq!(outcome.refusal, None);
    outcome.answers.iter().collect()
}

fn hits(filter: &Filter, items: &[[u8; 8]], generation: u64) -> u64 {
    filter
        .contains(items.iter().map(|item| &item[..]), generation * GENERATION)
        .unwrap()
        .positives()
}

fn soak(refresh: bool, flow: impl Fn(u64) -> std::ops::Range<u64>) -> Vec<f64> {
    soak_at(CAPACITY, refresh, flow)
}

/// Runs 16 generations, checking each against the record. Gives the memory after each,
/// over that of a plain filter of the same capacity.
fn soak_at(capacity: u64, refresh: bool, flow: impl Fn(u64) -> std::ops::Range<u64>) -> Vec<f64> {
    let plain = Filter::reserved_bytes(spec(Kind::Bloom, 0.01, capacity, 2)).unwrap() as f64;
    let (mut filter, mut added_in) = (create(4, window(refresh, capacity, 2)), HashMap::new());
    let absent = items(NEVER_ADDED..NEVER_ADDED + 200_000);
    let step = |generation: u64| {
        for (number, is_new) in
            flow(generation).zip(add(&mut filter, &items(flow(generation)), generation))
        {
            if is_new || refresh {
                added_in.insert(number, generation);
            }
        }
        let aged = |ages: std::ops::Range<u64>| {
            items(
                added_in
                    .iter()
                    .filter(|&(_, then)| ages.contains(&(generation - then)))
                    .map(|(&number, _)| number),
            )
        };
        let (live, expired) = (aged(0..5), aged(5..6));
        assert_eq!(hits(&filter, &live, generation), live.len() as u64, "a false absent");
        for gone in [&expired, &absent] {
            assert!(hits(&filter, gone, generation) as f64 <= most_hits(0.01, gone.len() as u64));
        }
        filter = filter.reloaded();
        filter.bytes() as f64 / plain
    };
    (0..16).map(step).collect()
}

/// `count` numbers that no other generation has.
fn fresh(generation: u64, count: u64) -> std::ops::Range<u64> {
    generation << 24..(generation << 24) + count
}

#[track_caller]
fn assert_at_most(sizes: &[f64], most: f64) {
    assert!(sizes.iter().all(|&size| size <= most), "{sizes:.2?}");
}

#[test]
fn a_steady_flow_takes_under_twice_a_plain_filter() {
    assert_at_most(&soak(false, |generation| fresh(generation, CAPACITY / 4)), 2.0);
}

#[test]
fn a_light_flow_takes_less_than_the_reserve() {
    assert_at_most(&soak(false, |generation| fresh(generation, CAPACITY / 100))[8..], 0.5);
}

#[test]
fn one_batch_a_window_takes_two_batches_at_most_whatever_trickles_between() {
    let sizes = soak(false, |generation| {
        fresh(generation, if generation % 4 == 0 { CAPACITY } else { 10 })
    });
    assert_at_most(&sizes, 3.7);
    assert_at_most(&sizes[13..], 1.9);
}

#[test]
fn a_refreshed_hot_set_settles_at_five_copies() {
    let sizes = soak(true, |_| 0..CAPACITY);
    assert_at_most(&sizes, 9.0);
    assert_at_most(&sizes[10..], 6.6);
}

#[test]
fn the_capacities_that_round_worst_stay_within_the_manual_s_peaks() {
    assert_at_most(&soak_at(17_410, false, |generation| fresh(generation, 17_410 / 4)), 2.1);
    let batches = |generation| fresh(generation, if generation % 4 == 0 { 10_000 } else { 10 });
    assert_at_most(&soak_at(10_000, false, batches), 4.6);
    assert_at_most(&soak_at(91_879, true, |_| 0..91_879)[10..], 7.5);
    assert_at_most(&soak_at(93_717, true, |_| 0..93_717), 9.7);
}

#[test]
fn a_burst_leaves_nothing_behind() {
    let sizes = soak(false, |generation| {
        fresh(generation, if (6..8).contains(&generation) { 3 * CAPACITY } else { CAPACITY / 4 })
    });
    assert!(sizes[8] <= sizes[7] + 0.01, "{sizes:.2?}");
    assert_at_most(&sizes[12..], 2.0);
}

#[test]
fn a_flow_far_over_the_capacity_ends_up_in_layers_of_its_size() {
    let mut filter = create(2, window(false, 100, 2));
    for generation in 0..12 {
        add(&mut filter, &items(fresh(generation, 50_000)), generation);
        assert!(filter.bytes() * 8 < 27 * 5 * 50_000);
    }
    let actual = filter.figures(11 * GENERATION);
    assert_eq!((actual.layers, actual.overflow_items), (5, 0));
}

#[test]
fn a_false_positive_does_not_come_back_in_the_next_crawl() {
    let crawl = items(0..CAPACITY);
    for (version, repeats) in [(1, true), (2, false)] {
        let mut filter = create(version, window(false, CAPACITY, 2));
        let [first, second] = [40, 80].map(|generation| add(&mut filter, &crawl, generation));
        let skipped = first.iter().filter(|&&is_new| !is_new).count();
        let twice = first.iter().zip(second).filter(|&(&first, second)| !first && !second).count();
        assert!(
            skipped > 100 && if repeats { twice == skipped } else { twice <= 4 },
            "{twice} of {skipped}"
        );
    }
}

/// Each size, after `count` items that are spread evenly over so many generations.
fn sizes_while_adding(version: u8, count: u64, generations: u64) -> Vec<u64> {
    let mut filter = create(version, window(true, 1000, 2));
    let size_after = |number| {
        add(&mut filter, &[item(number)], 100 + number * generations / count);
        filter.bytes()
    };
    (0..count).map(size_after).collect()
}

#[test]
fn a_steady_user_takes_ten_bytes_an_item_and_never_more_than_in_version_2() {
    for (count, generations) in
        (5..=1000).step_by(15).flat_map(|it| [1, 2, 3, 4, 5].map(|n| (it, n)))
    {
        let [new, old] = [4, 2].map(|version| sizes_while_adding(version, count, generations));
        assert!(new.iter().zip(&old).all(|(new, old)| new <= old), "{count} in {generations}");
        assert!(new[new.len() - 1] <= 128 + 10 * count, "{count} in {generations}: {new:?}");
    }
}

/// Replicas must change stage at the same item.
#[test]
fn the_small_stage_ends_where_each_version_says() {
    for (version, generations, most) in
        [(2, 1, 47), (2, 5, 47), (4, 1, 95), (4, 2, 191), (4, 3, 255), (4, 4, 383), (4, 5, 447)]
    {
        let mut filter = create(version, window(true, 1000, 2));
        for number in 0..=most {
            assert_eq!(filter.chunks().len(), 1, "version {version}, {number} items");
            add(&mut filter, &[item(number)], 100 + number.min(generations - 1));
        }
        assert!(filter.chunks().len() > 1, "version {version}, {generations} generations");
        assert_eq!(hits(&filter, &items(0..=most), 100 + generations - 1), most + 1);
    }
}

#[test]
fn the_small_stage_is_exact_through_refreshes_gaps_and_reloads() {
    let mut random = fastrand::Rng::with_seed(31);
    for (refresh, error) in [(false, 0.01), (true, 0.01), (false, 1e-9), (true, 1e-9)] {
        let mut filter = create(4, Spec { error, ..window(refresh, 10_000, 2) });
        let (mut added_in, mut generation) = (HashMap::new(), 0);
        for _ in 0..300 {
            for number in Vec::from_iter((0..random.u64(..40)).map(|_| random.u64(..300))) {
                let is_new = added_in.get(&number).is_none_or(|then| generation - then >= 5);
                assert_eq!(add(&mut filter, &[item(number)], generation), [is_new]);
                if is_new || refresh {
                    added_in.insert(number, generation);
                }
            }
            generation += [0, 0, 0, 1, 1, 2, 7][random.usize(..7)];
            filter = filter.reloaded();
            let live = added_in.iter().filter(|&(_, then)| generation - then < 5);
            let live = items(live.map(|(&number, _)| number));
            let counted = filter.figures(generation * GENERATION).items;
            let found = [&live, &items(0..300)].map(|items| hits(&filter, items, generation));
            assert_eq!([found[0], found[1], counted], [live.len() as u64; 3]);
        }
    }
}

#[test]
fn any_grouping_gives_the_same_answers_and_bytes() {
    let mut random = fastrand::Rng::with_seed(9);
    let tunings = [(false, 2), (true, 2), (false, 0), (true, 0)];
    for (version, (refresh, expansion)) in
        [1, 2, 4].into_iter().flat_map(|it| tunings.map(|tuning| (it, tuning)))
    {
        let [mut single, mut batched] =
            [version; 2].map(|it| create(it, window(refresh, 600, expansion)));
        let (mut now, mut refused) = (0, 0);
        for _ in 0..1500 {
            now += random.u64(..80) + if random.u8(..) == 0 { 9000 } else { 0 };
            let adding = Adding { now: now.saturating_sub(random.u64(..300)), ..USUAL };
            let batch = items((0..random.u64(..150)).map(|_| random.u64(..6000)));
            let outcome = batched.add(batch.iter().map(|item| &item[..]), &adding);
            let singly = batch.iter().map(|item| single.add_one(item, &adding));
            let singly = singly
                .take_while(|one| one.refusal.is_none())
                .map(|one| (one.answers, one.changed));
            assert!(outcome.answers.iter().zip(outcome.answers.changes().iter()).eq(singly));
            refused += usize::from(outcome.refusal.is_some());
        }
        assert_eq!((refused > 0, single.chunks()), (expansion == 0, batched.chunks()));
    }
}

#[test]
fn items_expire_on_time_after_a_clock_that_was_ahead_is_put_right() {
    const DAY: u64 = 86_400_000;
    for (version, others) in
        [1, 2, 4].into_iter().flat_map(|version| [(version, 1), (version, 5000)])
    {
        let mut filter = create(version, window(false, 1000, 2));
        let add_at = |filter: &mut Filter, number, clock: u64| {
            filter.follow_clock(clock);
            filter.add_one(&item(number), &Adding { now: clock + filter.lead(clock), ..USUAL });
        };
        let holds_at = |filter: &Filter, number, clock: u64| {
            filter.contains_one(&item(number), clock + filter.lead(clock)).unwrap()
        };
        (0..others).for_each(|number| add_at(&mut filter, number, 2 * DAY + 500));
        for (number, clock) in (1 << 20..).zip((DAY..DAY + 60_000).step_by(7300)) {
            add_at(&mut filter, number, clock);
            assert!(holds_at(&filter, number, clock + 4000), "version {version}, at {clock}");
            assert!(!holds_at(&filter, number, clock + 5000), "version {version}, at {clock}");
        }
    }
}
