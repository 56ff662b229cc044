//! Sizing and watching a filter: `BF.CALC`, `BF.INITBYDIM` and `STATS`.

use crate::harness::*;

fn assert_near(actual: f64, expected: f64, tolerance: f64, what: &str) {
    assert!((actual / expected - 1.0).abs() <= tolerance, "{what}: {actual} against {expected}");
}

#[test]
fn calc_solves_for_whatever_is_left_out() {
    let server = Server::start();
    let mut client = server.client();
    for (given, expected) in [
        ("ITEMS 4000 ERROR 1e-7", [4000.0, 1e-7, 134_191.0, 23.0]),
        ("BITS 134191 ERROR 1e-7", [4000.0, 1e-7, 134_191.0, 23.0]),
        ("ITEMS 4000 BITS 134191", [4000.0, 1.000_65e-7, 134_191.0, 23.0]),
        ("items 1000 error 0.01 hashes 2", [1000.0, 0.01, 18_983.0, 2.0]),
        ("HASHES 2 BITS 18983 ERROR 0.01", [1000.0, 0.01, 18_983.0, 2.0]),
        ("ITEMS 1000000 ERROR 0.9", [1e6, 0.9, 434_295.0, 1.0]),
        ("BITS 1000 ERROR 0.9", [2302.0, 0.9, 1000.0, 1.0]),
        ("ITEMS 1000 BITS 1000 HASHES 1", [1000.0, 1.0 - (-1f64).exp(), 1000.0, 1.0]),
    ] {
        for (field, expected) in ["items", "error", "bits", "hashes"].into_iter().zip(expected) {
            assert_near(
                client.field(&format!("BF.CALC {given}"), field),
                expected,
                if field == "error" { 1e-3 } else { 0.0 },
                given,
            );
        }
    }
    for (given, cause) in [
        ("ITEMS 5", "exactly two"),
        ("ITEMS 5 BITS 5 ERROR 0.1", "exactly two"),
        ("ITEMS 0 BITS 5", "ITEMS must be"),
        ("BITS 1 ERROR 0.01", "too few bits"),
        ("ITEMS 9000000000000000000 ERROR 0.01", "too large"),
    ] {
        client.refuses(&format!("BF.CALC {given}"), cause);
    }
}

#[test]
fn calc_predicts_what_a_reserve_takes() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE k 1e-7 4000");
    client.add_records("k", 0..4000);
    assert_eq!(
        client.field::<i64>("BF.CALC ITEMS 4000 ERROR 1e-7", "reserve_bytes"),
        client.bloom_info("k", "SIZE")
    );
    assert_eq!(
        client.field::<Option<i64>>("BF.CALC ITEMS 4000 ERROR 1e-30", "reserve_bytes"),
        None
    );
}

#[test]
fn a_textbook_filter_follows_the_formula_as_it_fills() {
    let server = Server::start();
    let mut client = server.client();
    for hashes in [1, 3, 10] {
        client.run("DEL k");
        client.run(&format!("BF.INITBYDIM k 1000000 {hashes}"));
        for count in [100_000, 200_000, 400_000, 3_000_000] {
            client.add_records("k", 0..count);
            let expected = (1.0 - (-f64::from(hashes) * count as f64 / 1e6).exp()).powi(hashes);
            assert_near(
                client.count_records("k", 1 << 40..(1 << 40) + 1_000_000) as f64 / 1e6,
                expected,
                0.04,
                &format!("{hashes}, {count}"),
            );
        }
        assert_eq!(
            [client.bloom_info("k", "FILTERS"), client.field("BF.STATS k", "bits")],
            [1, 1_000_448]
        );
    }
}

#[test]
fn stats_agree_with_what_is_measured() {
    let server = Server::start();
    let mut client = server.client();
    let (present, absent) = (items("in", 0..150_000), items("out", 0..600_000));
    for (kind, capacity) in KINDS.into_iter().flat_map(|kind| [(kind, 150_000), (kind, 10_000)]) {
        if !kind.is_sized() || (!kind.grows() && capacity < 150_000) {
            continue;
        }
        client.run("DEL k");
        client.run(&kind.reserve("k", capacity));
        kind.add(&mut client, "k", &present);
        let (stats, what) =
            (format!("{}.STATS k", kind.family), format!("{} of {capacity}", kind.name));
        let measured = kind.count_present(&mut client, "k", &absent) as f64 / absent.len() as f64;
        assert_near(client.field(&stats, "current_error"), measured, 0.1, &what);
        assert_near(client.field(&stats, "estimated_items"), 150_000.0, 0.02, &what);
        assert!((0.05..1.0).contains(&client.field::<f64>(&stats, "fill_ratio")));
        assert!(kind.name.ends_with(&client.field::<String>(&stats, "kind")));
        assert_eq!(client.field::<String>(&stats, "format") == "native", kind.is_native());
    }
}

#[test]
fn info_gives_version_1s_steps_and_stats_the_real_layers() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE new 0.000000001 100 EXPANSION 3");
    client.run("COPY new old");
    BLOOM.turn_into_version_1(&mut client, "old");
    let mut added = 0;
    for count in [100, 101, 400, 401, 1300, 1301, 30_000] {
        let nominal = |key| {
            client.add_records(key, added..count);
            ["CAPACITY", "FILTERS", "EXPANSION", "ITEMS"].map(|field| client.bloom_info(key, field))
        };
        let [old, new] = ["old", "new"].map(nominal);
        assert_eq!(new, old);
        added = count;
    }
    let fields =
        ["version", "layers", "capacity", "overflow_items", "reserved_capacity", "expansion"];
    let mut stats =
        |key| fields.map(|field| client.field::<u64>(&format!("BF.STATS {key}"), field));
    assert_eq!(stats("new"), [2, 1, 100, 29_900, 100, 3]);
    assert_eq!(stats("old"), [1, 6, 36_400, 0, 100, 3]);
}
