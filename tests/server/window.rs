//! Items that expire. `AT` stands in for the clock wherever a test needs exact times.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use crate::harness::*;

/// A window of this many seconds has generations that no test run can cross.
const WINDOW_SECONDS: u64 = 4_000_000;
const WINDOW_MS: u64 = WINDOW_SECONDS * 1000;
const GENERATION_MS: u64 = WINDOW_MS / 4;

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

/// The start of the generation that began this many generations before the current one.
fn generations_ago(count: u64) -> u64 {
    (now() / GENERATION_MS - count) * GENERATION_MS
}

fn count_at(client: &mut Client, key: &str, time: u64, numbers: Range<u64>) -> u64 {
    client.with(&format!("BF.PEXISTS {key} WIDTH 8 REPLY COUNT AT {time}"), records(numbers))
}

fn add_at(client: &mut Client, key: &str, time: u64, numbers: Range<u64>) -> u64 {
    client.with(&format!("BF.PADD {key} WIDTH 8 AT {time}"), records(numbers))
}

/// A small filter and a dense one, each with `count` items at a time.
const FORMS: [(&str, u64); 2] = [("small", 3), ("dense", 500)];

fn reserve(client: &mut Client, key: &str, options: &str) {
    client.run(&format!("BF.RESERVE {key} 0.000001 2000 WINDOW {WINDOW_SECONDS} {options}"));
}

#[test]
fn an_item_stays_for_a_window_and_is_gone_after_a_quarter_more() {
    let start = generations_ago(6);
    let server = Server::start();
    let mut client = server.client();
    for (key, count) in FORMS {
        for offset in [0, GENERATION_MS / 2, GENERATION_MS - 1] {
            client.run(&format!("DEL {key}"));
            reserve(&mut client, key, "");
            let added = start + offset;
            assert_eq!(add_at(&mut client, key, added, 0..count), count);
            assert_eq!(add_at(&mut client, key, added + WINDOW_MS, 0..count + 1), 1);
            assert_eq!(
                add_at(&mut client, key, added + WINDOW_MS + GENERATION_MS, 0..count),
                count
            );
            assert_eq!(client.int(&format!("BF.CARD {key}")), count as i64 + 1);
        }
    }
}

#[test]
fn refresh_restarts_an_items_window() {
    let start = generations_ago(13);
    let server = Server::start();
    let mut client = server.client();
    for (key, count) in FORMS {
        reserve(&mut client, key, "REFRESH");
        add_at(&mut client, key, start, 0..2 * count);
        for window in 1..=3 {
            assert_eq!(add_at(&mut client, key, start + window * WINDOW_MS, 0..count), 0);
        }
        assert_eq!(
            [client.count_records(key, 0..count), client.count_records(key, count..2 * count)],
            [count, 0]
        );
        assert_eq!(client.int(&format!("BF.CARD {key}")), count as i64);
    }
}

#[test]
fn items_keep_their_times_when_the_filter_leaves_the_small_form() {
    let start = generations_ago(9);
    let server = Server::start();
    let mut client = server.client();
    reserve(&mut client, "k", "");
    (0..4).for_each(|generation| {
        _ = add_at(&mut client, "k", start + generation * GENERATION_MS, generation..generation + 1)
    });
    add_at(&mut client, "k", start + 4 * GENERATION_MS, 1000..2000);
    for expired in 1..=4 {
        let time = start + (4 + expired) * GENERATION_MS;
        add_at(&mut client, "k", time, 100 + expired..101 + expired);
        assert_eq!(
            [0..expired, 0..4].map(|numbers| count_at(&mut client, "k", time, numbers)),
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
        add_at(&mut client, key, now() - WINDOW_MS - GENERATION_MS, 0..count);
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
    let start = generations_ago(5);
    let server = Server::start();
    let mut client = server.client();
    for (key, count) in FORMS {
        reserve(&mut client, key, "");
        add_at(&mut client, key, start, 0..count);
        assert_eq!(add_at(&mut client, key, start - 10 * WINDOW_MS, 0..2 * count), count);
        assert_eq!(add_at(&mut client, key, start + WINDOW_MS, 0..2 * count), 0);
    }
}

#[test]
fn a_steady_flow_has_flat_memory_and_bursts_keep_the_rate() {
    let start = generations_ago(30);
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
        for generation in 0..30 {
            let count =
                if generation == 18 { 5 * flow } else { flow / 4 * random.u64(97..=103) / 100 };
            let time = start + generation * GENERATION_MS;
            add_at(&mut client, "k", time, next..next + count);
            next += count;
            assert!(count_at(&mut client, "k", time, PROBES) <= 3000, "generation {generation}");
            if (7..18).contains(&generation) || generation >= 23 {
                assert!(
                    client.bloom_info("k", "SIZE") <= most,
                    "flow {flow}, generation {generation}"
                );
            }
        }
    }
}

#[test]
fn a_non_scaling_window_takes_its_capacity_in_each_window() {
    let start = generations_ago(5);
    let server = Server::start();
    let mut client = server.client();
    reserve(&mut client, "k", "NONSCALING");
    assert_eq!(add_at(&mut client, "k", start, 0..2000), 2000);
    client.refuses(&format!("BF.INSERT k AT {} ITEMS more", start + 3 * GENERATION_MS), "full");
    assert_eq!(add_at(&mut client, "k", start + WINDOW_MS, 2000..4000), 2000);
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

#[test]
fn a_time_just_ahead_is_taken_as_now_and_a_later_one_is_refused() {
    let server = Server::start();
    let mut client = server.client();
    for (key, count) in FORMS {
        client.run(&format!("BF.RESERVE {key} 0.000001 2000 WINDOW 20"));
        let clock = |client: &mut Client| client.field::<u64>(&format!("BF.STATS {key}"), "clock");
        assert_eq!(clock(&mut client), 0);
        let before = now();
        client.add_records(key, 0..count);
        // Taken at its word, this would be two windows on.
        add_at(&mut client, key, now() + 50_000, count..count + 1);
        assert_eq!(count_at(&mut client, key, now() + 50_000, 0..count + 1), count + 1);
        assert!((before - 5000..=now()).contains(&clock(&mut client)));
        let digest = client.digest(key);
        for ahead in [now() + 120_000, now() + 365 * 86_400_000, now() * 100] {
            for line in
                ["BF.INSERT # ITEMS x", "BF.PADD # LINES x", "BF.PEXISTS # LINES REPLY COUNT x"]
            {
                client.refuses(&line.replace('#', &format!("{key} AT {ahead}")), "in the future");
            }
            client.refuses(&format!("BF.INSERT new WINDOW 5 AT {ahead} ITEMS x"), "in the future");
        }
        assert_eq!((client.digest(key), client.int("EXISTS new")), (digest, 0));
    }
    client.run(&format!("BF.INSERT plain AT {} ITEMS x", now() * 100));
    assert_eq!(client.field::<Option<u64>>("BF.STATS plain", "clock"), None);
}

#[test]
fn a_primary_whose_clock_is_ahead_is_obeyed() {
    let ahead = (now() / GENERATION_MS + 10) * GENERATION_MS;
    let mut server = Server::with(AOF);
    reserve(&mut server.client(), "k", "");
    server.append(&format!("BF.INSERT k NOCREATE AT {ahead} ITEMS x"));
    let mut client = server.restart();
    assert_eq!(client.field::<u64>("BF.STATS k", "clock"), ahead);
    assert_eq!(client.int(&format!("BF.PEXISTS k LINES REPLY COUNT AT {} x", now())), 1);
}

#[test]
fn items_go_on_expiring_after_a_clock_that_was_a_day_ahead() {
    let server = Server::start();
    let mut client = server.client();
    for (key, count) in FORMS {
        client.run(&format!("BF.RESERVE {key} 0.000001 1000 WINDOW 1"));
        let line = format!("BF.PADD {key} NOCREATE WIDTH 8 AT {}", now() + 86_400_000);
        client.obey(&[command(&line, records(0..count))]);
        let added = now();
        client.add_records(key, count..2 * count);
        wait_until("they expire", || client.count_records(key, 0..2 * count) == 0);
        assert!(now() - added >= 1000, "{key}");
    }
}

#[test]
fn a_former_primary_drops_the_lead_that_it_kept_over_its_clock() {
    let server = Server::start();
    let mut client = server.client();
    for (key, count) in FORMS {
        client.run(&format!("BF.RESERVE {key} 0.000001 1000 WINDOW 1"));
        let line = format!("BF.PADD {key} NOCREATE WIDTH 8 AT {}", now() + 86_400_000);
        client.obey(&[command(&line, records(0..count))]);
        client.add_records(key, count..count + 1);
        wait_until("they expire", || client.count_records(key, 0..count + 1) == 0);
        // The new primary has not counted the time since.
        client.obey(&[command(&line, records(9000..9000 + count))]);
        assert_eq!(client.count_records(key, 9000..9000 + count), count, "{key}");
    }
}

#[test]
fn a_lookup_can_follow_a_replay() {
    let server = Server::start();
    let mut client = server.client();
    let start = generations_ago(100);
    for (key, count) in FORMS {
        reserve(&mut client, key, "");
        add_at(&mut client, key, start, 0..count);
        let times = [start, start + WINDOW_MS, start + WINDOW_MS + GENERATION_MS];
        assert_eq!(times.map(|time| count_at(&mut client, key, time, 0..count)), [count, count, 0]);
        assert_eq!(client.count_records(key, 0..count), 0);
    }
}

#[test]
fn a_lookup_of_a_time_that_later_adds_have_expired_is_refused() {
    let server = Server::start();
    let mut client = server.client();
    let start = generations_ago(100);
    for (key, count) in FORMS {
        reserve(&mut client, key, "");
        add_at(&mut client, key, start, 0..count);
        add_at(&mut client, key, start + WINDOW_MS, count..count + 1);
        assert_eq!(count_at(&mut client, key, start, 0..count), count);
        add_at(&mut client, key, start + WINDOW_MS + GENERATION_MS, count + 1..count + 2);
        let line = format!("BF.PEXISTS {key} WIDTH 8 REPLY COUNT AT {start}");
        client.refuses_with(&line, records(0..count), "has forgotten all before");
    }
}

#[test]
fn a_time_in_seconds_is_refused_from_a_client_and_obeyed_from_a_primary() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE k 0.01 100 WINDOW 60");
    client.run("BF.TRUST k YES");
    client.run("BF.RESERVE plain 0.01 100");
    let before = client.digest_of_all();
    for time in [0, now() / 1000, 99_999_999_999] {
        for line in [
            "BF.INSERT # EX 9 RENEW ITEMS x",
            "BF.PADD # LINES x",
            "BF.PEXISTS # LINES REPLY COUNT x",
        ] {
            for key in ["k", "plain", "missing"] {
                client
                    .refuses(&line.replace('#', &format!("{key} AT {time}")), "looks like seconds");
            }
        }
    }
    assert_eq!(client.digest_of_all(), before);
    crate::trust::assert_broken(&mut client, "k", "refused");
    let clock = |client: &mut Client| client.field::<u64>("BF.STATS k", "clock");
    client.obey(&[command("BF.INSERT k NOCREATE AT 1500000 ITEMS", "x")]);
    assert_eq!(clock(&mut client), 1_500_000);
    client.run("BF.INSERT k AT 100000000000 ITEMS x");
    assert_eq!(clock(&mut client), 99_999_990_000);
}
