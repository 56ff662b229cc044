//! Cuckoo filters that hold copies of their items, which all want the same two buckets.

use super::corners::{self, Corner};
use crate::Settings;
use crate::contender::Contender;
use crate::items::Items;
use crate::table::{figure, heading, row};
use crate::traffic::{BATCH, LONG_BATCH};
use crate::workload::Cost;

const INSERT: &str = "CF.INSERT k ITEMS";
/// The capacity, and the adds of each mix.
const ADDS: u64 = 120_000;

pub fn run(settings: &Settings) {
    heading(
        "Copies in a cuckoo filter",
        &["Copies of each item", "CPU", "Memory", "Release, CPU", "Release, memory"],
    );
    let mut servers = [Some(Contender::ironbloom("")), Contender::release(settings)];
    let mut measure = |copies| {
        eprintln!("Copies: {copies}");
        servers.each_mut().map(|server| Some(load_repeatedly(settings, server.as_mut()?, copies)))
    };
    let distinct = measure(1);
    for copies in [2, 3, 4, 5, 8, 100] {
        let ratios = measure(copies).into_iter().zip(distinct).flat_map(|(mix, distinct)| {
            [0, 1].map(|at| figure(mix.zip(distinct).map(|(mix, one)| mix[at] / one[at]), 2))
        });
        row(&copies.to_string(), &ratios.collect::<Vec<_>>());
    }
    corners::table(settings, "Compaction and long evictions", "Work", &CORNERS);
}

/// The CPU for an add, and the bytes, when one list is loaded `copies` times.
fn load_repeatedly(settings: &Settings, server: &mut Contender, copies: u64) -> [f64; 2] {
    let (list, mut cost) = (Items::ids(0..ADDS / copies), Cost::default());
    for _ in settings.brief_rounds() {
        server.reset(&format!("CF.RESERVE k {ADDS}"));
        let turns = (0..copies).flat_map(|_| server.measure_turns(INSERT, LONG_BATCH, &list));
        cost.record(ADDS, &turns.collect::<Vec<_>>());
    }
    [cost.cpu().unwrap(), server.key_bytes()]
}

const CORNERS: [Corner; 3] = [
    ("`CF.COMPACT` of 100,000 items with four copies each, ms", |server| {
        add_four_copies(server);
        server.time("CF.COMPACT k")
    }),
    ("Its memory afterwards, against before", |server| {
        add_four_copies(server);
        let before = server.key_bytes();
        server.client.run("CF.COMPACT k");
        server.key_bytes() / before
    }),
    ("The slowest 100 adds of a list loaded twice at `MAXITERATIONS 65535`, ms", |server| {
        server.reset("CF.RESERVE k 4000 MAXITERATIONS 65535");
        let list = Items::ids(0..2000);
        server.slowest(|server| (0..2).for_each(|_| _ = server.measure(INSERT, BATCH, &list)))
    }),
];

/// Leaves them in the second table, and the first one empty.
fn add_four_copies(server: &mut Contender) {
    let (items, others) = (Items::ids(0..100_000), Items::ids(0..400_000).absent());
    server.reset("CF.RESERVE k 400000");
    for list in [&others, &items, &items, &items, &items] {
        server.measure(INSERT, LONG_BATCH, list);
    }
    server.measure("CF.MDEL k", LONG_BATCH, &others);
}
