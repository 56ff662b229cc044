//! Never more false positives than were asked for, by counting real ones.

use crate::harness::*;

/// Items of one width, so that millions fit in a call.
#[derive(Clone, Copy, Debug)]
enum Style {
    Ids,
    Urls,
}

impl Style {
    fn packed(self, numbers: std::ops::Range<u64>) -> (&'static str, usize, Vec<u8>) {
        match self {
            Self::Ids => ("WIDTH", 8, records(numbers)),
            Self::Urls => (
                "WIDTH",
                40,
                numbers
                    .flat_map(|n| format!("https://example.com/page?id={n:012}").into_bytes())
                    .collect(),
            ),
        }
    }
}

/// Fills `key` until it has counted `count` items.
fn fill(client: &mut Client, key: &str, style: Style, start: u64, count: u64) {
    let (mut next, mut counted) = (start, 0);
    while counted < count {
        let batch = next..next + count - counted;
        next = batch.end;
        counted += client.with::<u64>(&format!("BF.PADD {key}"), style.packed(batch));
    }
    assert_eq!(
        client.with::<u64>(&format!("BF.PEXISTS {key} REPLY COUNT"), style.packed(start..next)),
        next - start,
        "a false absent"
    );
}

fn sweep(style: Style, options: &str, growth: u64) {
    const PROBES: u64 = 500_000;
    let server = Server::start();
    let mut client = server.client();
    let probes = style.packed(1 << 36..(1 << 36) + PROBES);
    for capacity in [1, 2, 10, 100, 1000, 20_000] {
        for rate in [0.25, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6, 1e-9] {
            // Each filter must keep the promise, not just their mean.
            for trial in 0..2 {
                client.run("DEL k");
                client.run(&format!("BF.RESERVE k {rate} {capacity} {options}"));
                fill(&mut client, "k", style, trial << 30, capacity * growth);
                if growth == 1 {
                    // A small filter leaves the exact, sparse form at its next add.
                    client.raw("BF.MADD k", items("extra", 0..3));
                }
                let hits: u64 = client.with("BF.PEXISTS k REPLY COUNT", &probes);
                assert!(
                    hits as f64 <= most_hits(rate, PROBES),
                    "{capacity} at {rate}, {style:?}: {hits}"
                );
                // This also reaches the rates that are too small to count here.
                assert!(
                    client.field::<f64>("BF.STATS k", "current_error") <= rate * 1.02,
                    "{capacity} at {rate}"
                );
            }
        }
    }
}

#[test]
fn full_filters_keep_their_rate() {
    sweep(Style::Ids, "NONSCALING", 1);
    sweep(Style::Urls, "NONSCALING", 1);
}

#[test]
fn grown_filters_keep_their_rate() {
    sweep(Style::Ids, "", 31);
    sweep(Style::Urls, "EXPANSION 1", 12);
}

#[test]
fn small_filters_keep_tiny_rates() {
    const PROBES: u64 = 4_000_000;
    let server = Server::start();
    let mut client = server.client();
    for (capacity, rate) in [(10, 1e-5), (100, 1e-6)] {
        let hits: u64 = (0..10)
            .map(|trial| {
                client.run(&format!("BF.RESERVE {rate}:{trial} {rate} {capacity} NONSCALING"));
                fill(&mut client, &format!("{rate}:{trial}"), Style::Ids, trial * 1000, capacity);
                client.count_records(&format!("{rate}:{trial}"), 1 << 40..(1 << 40) + PROBES)
            })
            .sum();
        assert!(hits as f64 <= rate * (10 * PROBES) as f64, "{capacity} at {rate}: {hits}");
    }
}

#[test]
fn a_filter_of_1500_layers_keeps_its_rate() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE k 0.01 200 EXPANSION 1");
    fill(&mut client, "k", Style::Ids, 0, 300_000);
    assert_eq!(client.bloom_info("k", "FILTERS"), 1500);
    assert!(client.count_records("k", 1 << 40..(1 << 40) + 100_000) <= 1000);
}

#[test]
fn filters_that_delete_keep_their_rate_through_growth() {
    const PROBES: u64 = 200_000;
    let server = Server::start();
    let mut client = server.client();
    let absent = items("out", 0..PROBES);
    for rate in [0.25, 0.01, 1e-4] {
        for (kind, reserve) in [
            (COUNTING, format!("BF.RESERVE k {rate} 1000 COUNTING")),
            (CUCKOO, format!("CF.RESERVE k 1000 ERROR {rate}")),
            (CUCKOO, format!("CF.RESERVE k 1000 ERROR {rate} BUCKETSIZE 2 EXPANSION 1")),
            (CUCKOO, format!("CF.RESERVE k 4 ERROR {rate} BUCKETSIZE 16")),
        ] {
            client.run("DEL k");
            client.run(&reserve);
            for present in [items("in", 0..1000), items("in", 1000..31_000)] {
                kind.add(&mut client, "k", &present);
                kind.assert_holds(&mut client, "k", &present);
                let hits = kind.count_present(&mut client, "k", &absent);
                assert!(hits as f64 <= most_hits(rate, PROBES), "{reserve}: {hits}");
            }
        }
    }
}
