//! Create, add, ask, delete and merge, with only the documented items.

use std::time::Duration;

use ironbloom::{Error, Filter, Removal};

pub fn every_kind(capacity: u64) -> [Filter; 4] {
    let century = Duration::from_secs(100 * 365 * 86_400);
    [
        Filter::bloom(capacity, 0.01),
        Filter::counting(capacity, 0.01),
        Filter::cuckoo(capacity, 0.01),
        Filter::window(capacity, 0.01, century),
    ]
    .map(Result::unwrap)
}

pub fn numbers(range: std::ops::Range<u32>) -> impl Iterator<Item = [u8; 4]> + Clone {
    range.map(u32::to_le_bytes)
}

#[test]
fn batches_do_what_single_calls_do_and_keep_both_promises() {
    let pairs = every_kind(100).into_iter().zip(every_kind(100));
    for ((mut single, mut batched), is_cuckoo) in pairs.zip([false, false, true, false]) {
        assert!(single.is_empty());
        let items = numbers(0..5000).chain(numbers(0..10));
        let were_new: Vec<_> = items.clone().map(|item| single.insert(item).unwrap()).collect();
        assert_eq!(batched.insert_each(items).unwrap(), were_new);
        assert!(were_new[5000..] == [is_cuckoo; 10] && batched.len() == single.len());

        let answers = batched.might_contain_each(numbers(0..105_000));
        assert!(numbers(0..105_000).map(|item| single.might_contain(item)).eq(answers.clone()));
        assert!(!answers[..5000].contains(&false), "{single:?}");
        assert!(answers[5000..].iter().filter(|&&found| found).count() <= 1000, "{single:?}");
        assert!(batched.clear().unwrap() && batched.is_empty() && !batched.might_contain([0; 4]));
    }
}

#[test]
fn only_counting_and_cuckoo_filters_count_and_delete() {
    for (mut filter, deletes) in every_kind(100).into_iter().zip([false, true, true, false]) {
        filter.insert_each(["a", "a"]).unwrap();
        assert_eq!(filter.count(b"a").ok(), deletes.then_some(2));
        for expected in [Removal::Removed, Removal::Removed, Removal::Absent] {
            assert_eq!(filter.delete("a").ok(), deletes.then_some(expected));
        }
        assert_eq!(filter.might_contain("a"), !deletes);
    }
}

#[test]
fn a_window_follows_the_clock() {
    let mut filter = Filter::window(100, 0.01, Duration::from_millis(1)).unwrap();
    let before = std::time::Instant::now();
    filter.insert("a").unwrap();
    while filter.might_contain("a") {
        assert!(before.elapsed() < Duration::from_secs(120), "the item never expired");
        std::thread::sleep(Duration::from_millis(20));
    }
    assert!(before.elapsed() >= Duration::from_secs(1) && filter.is_empty());
}

#[test]
fn a_refused_merge_changes_nothing() {
    let [mut bloom, others @ ..] = every_kind(2000);
    bloom.insert_each(numbers(0..1000)).unwrap();
    let before = bloom.might_contain_each(numbers(0..50_000));
    for mut other in others.into_iter().chain(Filter::bloom(2000, 0.1)) {
        other.insert_each(numbers(1000..2000)).unwrap();
        assert!(bloom.merge(&other).is_err(), "{other:?}");
    }
    assert!(bloom.might_contain_each(numbers(0..50_000)) == before);
}

#[test]
fn parameters_out_of_range_are_errors() {
    for (capacity, error) in
        [(0, 0.01), (u64::MAX, 0.01), (10, 0.0), (10, -1.0), (10, 1.0), (10, f64::NAN)]
    {
        for create in [Filter::bloom, Filter::counting, Filter::cuckoo] {
            assert!(create(capacity, error).is_err(), "{capacity} at {error}");
        }
    }
    assert_eq!(Filter::cuckoo(10, 1e-15).err(), Some(Error::RateTooSmall(1e-12)));
    for window in [Duration::ZERO, Duration::MAX] {
        assert!(Filter::window(10, 0.01, window).is_err());
    }
}

#[test]
fn threads_can_share_and_own_a_filter() {
    for mut filter in every_kind(100) {
        filter.insert_each(numbers(0..1000)).unwrap();
        let finds_all = |filter: &Filter| numbers(0..1000).all(|item| filter.might_contain(item));
        std::thread::scope(|scope| {
            [(); 2].map(|()| scope.spawn(|| assert!(finds_all(&filter)))).len()
        });
        assert!(std::thread::spawn(move || finds_all(&filter)).join().unwrap());
    }
}
