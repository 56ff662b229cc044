//! Counting filters under churn, and after much growth.

use std::ops::Range;

use crate::Settings;
use crate::contender::{Contender, side_by_side};
use crate::items::Items;
use crate::table::{figure, heading, row};
use crate::traffic::{LONG_BATCH, SINGLE};

const LIVE: u64 = 1000;
const COPIES: u64 = 8;
const TURNOVERS: u64 = 150;
const FIRST: u64 = 100;
const GROWN: u64 = 1_000_000;

const LABELS: [&str; 5] = [
    "Capacity 2,000, with 1,000 items of eight copies: bytes",
    "Bytes after 150 turnovers",
    "Deletes that failed",
    "Grown from capacity 100 to 1M: of the first 100, those that count over 1",
    "Those that cannot be deleted",
];

pub fn run(settings: &Settings) {
    heading("Counting filters", &["Pattern", "ironbloom", "Release"]);
    let both = side_by_side(Contender::release(settings), |mut server| {
        [&churn(&mut server)[..], &outgrow(&mut server)].concat()
    });
    for (index, label) in LABELS.into_iter().enumerate() {
        row(label, &both.each_ref().map(|all| figure(all.as_ref().map(|all| all[index]), 0)));
    }
}

fn churn(server: &mut Contender) -> [f64; 3] {
    let live = |turnover| Items::ids(turnover * LIVE..(turnover + 1) * LIVE);
    let add = |server: &mut Contender, turnover| {
        (0..COPIES).for_each(|_| server.add(&live(turnover)));
    };
    server.reset("BF.RESERVE k 0.01 2000 COUNTING");
    add(server, 0);
    let (start, mut failed) = (server.key_bytes(), 0);
    for turnover in 0..TURNOVERS {
        failed += (0..COPIES).map(|_| failed_deletes(server, &live(turnover))).sum::<u64>();
        add(server, turnover + 1);
    }
    [start, server.key_bytes(), failed as f64]
}

fn outgrow(server: &mut Contender) -> [f64; 2] {
    server.fill(&format!("BF.RESERVE k 0.01 {FIRST} COUNTING"), &Items::ids(0..GROWN));
    let mut count =
        |numbers: Range<u64>| server.measure("BF.COUNT k", SINGLE, &Items::ids(numbers)).positives;
    let miscounted = (0..FIRST).filter(|&item| count(item..item + 1) > 1).count();
    [miscounted as f64, failed_deletes(server, &Items::ids(0..FIRST)) as f64]
}

fn failed_deletes(server: &mut Contender, items: &Items) -> u64 {
    items.len() - server.measure("BF.DEL k", LONG_BATCH, items).positives
}
