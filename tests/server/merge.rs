//! `BF.MERGE` never loses an item, and never breaks the promise.

use crate::harness::*;

const ABSENT: std::ops::Range<u64> = 1 << 40..(1 << 40) + 500_000;

#[test]
fn shards_merge_into_the_whole_with_its_count_estimated() {
    let server = Server::start();
    let mut client = server.client();
    for reserve in [
        "BF.RESERVE # 0.01 100000 NONSCALING",
        "BF.RESERVE # 0.01 100000 SEED s",
        "BF.INITBYDIM # 1000000 7",
    ] {
        client.run("FLUSHALL");
        for (key, numbers) in [("a", 0..40_000), ("b", 30_000..70_000), ("c", 60_000..100_000)] {
            client.run(&reserve.replace('#', key));
            client.add_records(key, numbers);
        }
        client.run("BF.MERGE all a b a c");
        assert_eq!(client.count_records("all", 0..100_000), 100_000);
        assert!((client.int("BF.CARD all") - 100_000).abs() < 1000);
        assert!(client.count_records("all", ABSENT) as f64 <= most_hits(0.01, 500_000));
    }
}

#[test]
fn any_forms_and_depths_merge_whole_or_not_at_all() {
    let server = Server::start();
    let mut client = server.client();
    let sizes = [0, 3, 30, 100, 500, 1000, 1500, 9000];
    let mut merged = 0;
    for (first, second) in sizes.into_iter().flat_map(|first| sizes.map(|second| (first, second))) {
        client.run("FLUSHALL");
        for (key, numbers) in [("a", 0..first), ("b", first..first + second)] {
            client.run(&format!("BF.RESERVE {key} 0.01 1000 EX 5000"));
            client.add_records(key, numbers);
        }
        let before = client.digest_of_all();
        if let Err(refusal) = client.attempt::<()>("BF.MERGE a", "b") {
            assert!(
                refusal.contains("over the promised rate")
                    && first + second > 1000
                    && first.min(second) > 30,
                "{first} and {second}: {refusal}"
            );
            assert_eq!(client.digest_of_all(), before);
            continue;
        }
        merged += 1;
        assert!(client.int("TTL a") > 0);
        // The promise must also hold when the union goes on growing.
        for total in [first + second, 40_000] {
            client.add_records("a", first + second..total);
            assert_eq!(client.count_records("a", 0..total), total);
            assert!(
                client.count_records("a", ABSENT) as f64 <= most_hits(0.01, 500_000),
                "{first} and {second}"
            );
        }
    }
    assert!((42..64).contains(&merged), "{merged}");
}

#[test]
fn many_small_parts_keep_the_rate_and_a_primary_that_passed_it_is_obeyed() {
    let server = Server::start();
    let mut client = server.client();
    for (parts, error, capacity, each) in [(16, 0.1, 5, 1100), (45, 0.01, 1, 120)] {
        client.run("FLUSHALL");
        let keys = items("part", 0..parts);
        let mut refusals = 0;
        for (key, index) in keys.iter().zip(0..) {
            client.run(&format!("BF.RESERVE {key} {error} {capacity}"));
            client.add_records(key, index * each..(index + 1) * each);
            client.run("DEL all");
            match client.attempt::<()>("BF.MERGE all", &keys[..=index as usize]) {
                Ok(()) => {
                    let hits = client.count_records("all", ABSENT) as f64;
                    assert!(hits <= most_hits(error, 500_000), "{key} of {parts}: {hits}");
                }
                Err(refusal) => {
                    assert!(refusal.contains("over the promised rate"), "{refusal}");
                    refusals += 1;
                }
            }
        }
        assert!(0 < refusals && refusals < keys.len() - 1, "{refusals} of {parts}");
        client.obey(&[command("BF.MERGE all", &keys)]);
        let total = keys.len() as u64 * each;
        assert_eq!(client.count_records("all", 0..total), total);
    }
}

#[test]
fn a_source_of_any_kind_is_merged_whole_or_refused() {
    let server = Server::start();
    let mut client = server.client();
    for sample in Sample::create_all(&mut client) {
        let Sample { kind, key, items } = &sample;
        if [BLOOM.name, TEXTBOOK.name, OVERFLOWED.name].contains(&kind.name) {
            client.with::<()>("BF.MERGE all", key);
            kind.assert_holds(&mut client, "all", items);
            client.run("DEL all");
        } else {
            client.refuses_with("BF.MERGE all", key, "cannot merge");
        }
    }
}

#[test]
fn what_cannot_merge_is_refused_with_the_cause() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE a 0.01 1000");
    for (reserve, cause) in [
        ("BF.RESERVE b 0.01 1000 SEED s", "seeds differ"),
        ("BF.RESERVE b 0.01 1001", "shapes differ: capacity"),
        ("BF.RESERVE b 0.02 1000", "shapes differ: error rate"),
        ("BF.RESERVE b 0.01 1000 NONSCALING", "shapes differ: expansion"),
        ("BF.INITBYDIM b 1000 3", "shapes differ: kind"),
        ("BF.RESERVE b 0.01 1000 COUNTING", "cannot merge counting"),
        ("BF.RESERVE b 0.01 1000 WINDOW 9", "cannot merge window"),
        ("BF.RESERVE b 0.01 1000 FORMAT REDISBLOOM", "RedisBloom's format"),
        ("CF.RESERVE b 1000", "cannot merge cuckoo"),
    ] {
        client.run(reserve);
        ["a b", "b a", "new a b"]
            .iter()
            .for_each(|keys| client.refuses(&format!("BF.MERGE {keys}"), cause));
        client.run("DEL b");
    }
    client.refuses("BF.MERGE new a b", "source number 2 does not exist");
    assert_eq!(client.int("DBSIZE"), 1);
}

#[test]
fn a_replica_follows_merges_in_place_and_intersections() {
    let (primary, replica) = (Server::start(), Server::start());
    let (mut client, mut follower) = (primary.client(), replica.client());
    follower.follow(&primary);
    for (key, numbers) in
        [("grown", 0..50_000), ("few", 60_000..60_030), ("a", 0..900), ("b", 600..1500)]
    {
        client.run(&format!("BF.RESERVE {key} 0.01 1000"));
        client.add_records(key, numbers);
    }
    client.run("COPY grown replayed");
    let (cursor, _): (u64, redis::Value) = client.get("BF.SCANDUMP grown 0 LIVE");
    for line in ["BF.MERGE grown few", "BF.INTER common a b", "BF.INTER few grown few"] {
        client.run(line);
    }
    // Only a merge that leaves the layers in place lets a scan go on.
    client.run(&format!("BF.SCANDUMP grown {cursor} LIVE"));
    client.await_replica(&mut follower);
    assert_eq!(follower.digest_of_all(), client.digest_of_all());
    for (key, numbers) in [("grown", 60_000..60_030), ("few", 60_000..60_030), ("common", 600..900)]
    {
        assert_eq!(follower.count_records(key, numbers.clone()), numbers.end - numbers.start);
    }

    // An older primary sends the command itself, and has built a new union.
    client.run("BF.MERGE union replayed few");
    client.obey(&[command("BF.MERGE replayed", "few")]);
    assert_eq!(client.digest("replayed"), client.digest("union"));
    assert_ne!(client.digest("replayed"), client.digest("grown"));
}

#[test]
fn overlap_is_a_map_and_an_intersection_replaces_its_destination_untrusted() {
    let server = Server::start();
    let mut client = server.client();
    for (key, numbers) in [("a", 0..60_000), ("b", 40_000..100_000), ("common", 200_000..210_000)] {
        client.run(&format!("BF.RESERVE {key} 0.01 60000 EX 5000"));
        client.add_records(key, numbers);
        client.vouch(key);
    }
    for (field, expected) in [("union", 100_000), ("intersection", 20_000)] {
        assert!(client.field::<u64>("BF.OVERLAP a b", field).abs_diff(expected) < 600, "{field}");
    }
    let (_, _, _, shared, label, error): (String, u64, String, u64, String, u64) =
        client.get("BF.OVERLAP a b");
    assert!(label == "error" && (shared.abs_diff(20_000)..600).contains(&error), "{error}");
    client.run("BF.INTER common a b");
    assert_eq!(client.count_records("common", 40_000..60_000), 20_000);
    assert!(client.count_records("common", 200_000..210_000) as f64 <= most_hits(0.01, 10_000));
    assert_eq!(client.field::<String>("BF.STATS common", "untrusted_because"), "created_by_merge");
    assert!(client.int("TTL common") > 0);

    client.add_records("b", 0..40_000);
    client.run("SET text value");
    let before = client.digest_of_all();
    for (line, cause) in [
        ("BF.INTER common a b", "have grown"),
        ("BF.INTER common a missing", "source number 2 does not exist"),
        ("BF.INTER text a", "WRONGTYPE"),
        ("BF.OVERLAP missing a", "source number 1 does not exist"),
        ("BF.OVERLAP a text", "WRONGTYPE"),
    ] {
        client.refuses(line, cause);
    }
    assert_eq!(client.digest_of_all(), before);
}
