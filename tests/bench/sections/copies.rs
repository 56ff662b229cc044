//! Cuckoo filters that hold copies of their items, which all want the same two buckets.

use super::corners::{self, Corner};
use crate::Settings;
use crate::contender::Contender;
use crate::items::Items;
use crate::table::{figure, heading, row};
use crate::traffic::{BATCH, LONG_BATCH, PACKED};
use crate::workload::Cost;

const INSERT: &str = "CF.INSERT k ITEMS";
/// The capacity, and the adds of each mix.
const ADDS: u64 = 2_000_000;
const COPIES: [u64; 7] = [1, 2, 3, 4, 5, 8, 100];

pub fn run(settings: &Settings) {
    let mut server = Contender::ironbloom("");
    let (mut costs, mut bytes) = (COPIES.map(|_| Cost::default()), COPIES.map(|_| 0.0));
    for round in 1..=settings.rounds {
        eprintln!("Copies: round {round}");
        for (index, copies) in COPIES.into_iter().enumerate() {
            let list = Items::ids(0..ADDS / copies);
            server.reset(&format!("CF.RESERVE k {ADDS}"));
            let turns = (0..copies).flat_map(|_| server.measure_turns("CF.PADD k", PACKED, &list));
            costs[index].record(list.len() * copies, &turns.collect::<Vec<_>>());
            bytes[index] = server.key_bytes();
        }
    }
    heading(
        "Copies in a cuckoo filter",
        &["Copies of each item", "CPU, ns", "Times distinct", "Bits an add", "Times distinct"],
    );
    let cpu = costs.map(|cost| cost.cpu().unwrap());
    for (index, copies) in COPIES.into_iter().enumerate() {
        let bits = bytes[index] * 8.0 / ADDS as f64;
        let figures =
            [(cpu[index], 1), (cpu[index] / cpu[0], 2), (bits, 1), (bytes[index] / bytes[0], 2)];
        row(&copies.to_string(), &figures.map(|(value, decimals)| figure(Some(value), decimals)));
    }
    corners::table(settings, "Compaction and long evictions", "Work", &CORNERS);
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
