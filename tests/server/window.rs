//! Items that expire. `AT` stands in for the clock wherever a test needs exact times.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use crate::harness::*;

/// A window of this many seconds has slices that no test run can cross.
const WINDOW_SECONDS: u64 = 4_000_000;
const WINDOW_MS: u64 = WINDOW_SECONDS * 1000;
const SLICE_MS: u64 = WINDOW_MS / 4;
/// The start of a slice in the far future, so that lookups see whatever the last add left.
const START: u64 = 100_000 * SLICE_MS;

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

fn add_at(client: &mut Client, key: &str, time: u64, numbers: Range<u64>) -> u64 {
    client.with(&format!("BF.PADD {key} WIDTH 8 AT {time}"), records(numbers))
}

/// A sparse filter and a dense one, each with `count` items at a time.
const FORMS: [(&str, u64); 2] = [("sparse", 3), ("dense", 500)];

fn reserve(client: &mut Client, key: &str, options: &str) {
    client.run(&format!("BF.RESERVE {key} 0.000001 2000 WINDOW {WINDOW_SECONDS} {options}"));
}

#[test]
fn an_item_stays_for_a_window_and_is_gone_after_a_quarter_more() {
    let server = Server::start();
    let mut client = server.client();
    for (key, count) in FORMS {
        for offset in [0, SLICE_MS / 2, SLICE_MS - 1] {
            client.run(&format!("DEL {key}"));
            reserve(&mut client, key, "");
            let added = START + offset;
            assert_eq!(add_at(&mut client, key, added, 0..count), count);
            assert_eq!(add_at(&mut client, key, added + WINDOW_MS, 0..count + 1), 1);
            assert_eq!(add_at(&mut client, key, added + WINDOW_MS + SLICE_MS, 0..count), count);
            assert_eq!(client.int(&format!("BF.CARD {key}")), count as i64 + 1);
        }
    }
}

#[test]
fn refresh_restarts_an_items_window() {
    let server = Server::start();
    let mut client = server.client();
    for (key, count) in FORMS {
        reserve(&mut client, key, "REFRESH");
        add_at(&mut client, key, START, 0..2 * count);
        for window in 1..=3 {
            assert_eq!(add_at(&mut client, key, START + window * WINDOW_MS, 0..count), 0);
        }
        assert_eq!(
            [client.count_records(key, 0..count), client.count_records(key, count..2 * count)],
            [count, 0]
        );
        assert_eq!(client.int(&format!("BF.CARD {key}")), count as i64);
    }
}

#[test]
fn items_keep_their_times_when_the_filter_leaves_the_sparse_form() {
    let server = Server::start();
    let mut client = server.client();
    reserve(&mut client, "k", "");
    (0..4)
        .for_each(|slice| _ = add_at(&mut client, "k", START + slice * SLICE_MS, slice..slice + 1));
    add_at(&mut client, "k", START + 4 * SLICE_MS, 1000..2000);
    for expired in 1..=4 {
        add_at(&mut client, "k", START + (4 + expired) * SLICE_MS, 100 + expired..101 + expired);
        assert_eq!(
            [client.count_records("k", 0..expired), client.count_records("k", 0..4)],
            [0, 4 - expired]
        );
    }
}

#[test]
fn lookups_see_expiry_without_writing() {
    let server = Server::start();
    let mut client = server.client();
    for (key, count) in FORMS {
        reserve(&mut client, key, "");
        add_at(&mut client, key, now() - WINDOW_MS - SLICE_MS, 0..count);
        add_at(&mut client, key, now() - WINDOW_MS + 600_000, count..2 * count);
        let before = client.digest(key);
        assert_eq!(
            [client.count_records(key, 0..count), client.count_records(key, count..2 * count)],
            [0, count]
        );
        assert_eq!(
            (client.int(&format!("BF.CARD {key}")), client.digest(key)),
            (count as i64, before)
        );
    }
}

#[test]
fn a_clock_that_steps_back_loses_nothing() {
    let server = Server::start();
    let mut client = server.client();
    for (key, count) in FORMS {
        reserve(&mut client, key, "");
        add_at(&mut client, key, START, 0..count);
        assert_eq!(add_at(&mut client, key, START - 10 * WINDOW_MS, 0..2 * count), count);
        assert_eq!(add_at(&mut client, key, START + WINDOW_MS, 0..2 * count), 0);
    }
}

#[test]
fn a_steady_flow_has_flat_memory_and_bursts_keep_the_rate() {
    const PROBES: Range<u64> = 1 << 40..(1 << 40) + 300_000;
    let server = Server::start();
    let mut client = server.client();
    let mut random = fastrand::Rng::with_seed(9);
    for (capacity, flow) in [(100_000, 100_000), (100_000, 400_000)] {
        client.run("FLUSHALL");
        client.run(&format!("BF.RESERVE k 0.01 {capacity} WINDOW {WINDOW_SECONDS}"));
        client.run(&format!("BF.RESERVE plain 0.01 {flow} NONSCALING"));
        client.add_records("plain", 0..2000);
        let most = client.bloom_info("plain", "SIZE") * 5 / 2;
        let mut next = 0;
        for slice in 0..30 {
            let count = if slice == 18 { 5 * flow } else { flow / 4 * random.u64(97..=103) / 100 };
            add_at(&mut client, "k", START + slice * SLICE_MS, next..next + count);
            next += count;
            assert!(client.count_records("k", PROBES) <= 3000, "slice {slice}");
            if (7..18).contains(&slice) || slice >= 23 {
                assert!(client.bloom_info("k", "SIZE") <= most, "flow {flow}, slice {slice}");
            }
        }
    }
}

#[test]
fn a_non_scaling_window_takes_its_capacity_in_each_window() {
    let server = Server::start();
    let mut client = server.client();
    reserve(&mut client, "k", "NONSCALING");
    assert_eq!(add_at(&mut client, "k", START, 0..2000), 2000);
    client.refuses(&format!("BF.INSERT k AT {} ITEMS more", START + 3 * SLICE_MS), "full");
    assert_eq!(add_at(&mut client, "k", START + WINDOW_MS, 2000..4000), 2000);
}

#[test]
fn a_replica_and_a_late_replay_use_the_primarys_time() {
    let (mut primary, replica) =
        (Server::with("appendonly yes\nappendfsync always"), Server::start());
    let (mut writer, mut reader) = (primary.client(), replica.client());
    reader.follow(&primary);
    writer.run("BF.RESERVE k 0.001 400 WINDOW 1 REFRESH");
    for step in 0..12 {
        writer.add_records("k", step * 30..step * 30 + 60);
        writer.run(&format!("BF.ADD k {step}"));
        std::thread::sleep(Duration::from_millis(130));
    }
    wait_until("the last item expires", || writer.int("BF.EXISTS k 11") == 0);
    writer.await_replica(&mut reader);
    let expected = writer.digest("k");
    assert_eq!([reader.digest("k"), primary.restart().digest("k")], [expected.as_str(); 2]);
}
