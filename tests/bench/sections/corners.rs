//! Commands in the corners where they are slowest, beside another build of ironbloom.

use crate::Settings;
use crate::contender::{Contender, seconds_ago};
use crate::items::Items;
use crate::table::{figure, heading, row};
use crate::timing::least;
use crate::traffic::{Call, LONG_BATCH};

/// A label, and what sets a server up and measures it. Less is better.
pub type Corner = (&'static str, fn(&mut Contender) -> f64);

const EVEN_GROWTH: &str = "BF.RESERVE k 0.01 100 EXPANSION 1";

const CORNERS: [Corner; 6] = [
    ("One `BF.PADD` of 300,000, from capacity 100 at `EXPANSION 1`", |server| {
        server.reset(EVEN_GROWTH);
        let items = Items::ids(0..300_000);
        server.slowest(|server| _ = server.measure("BF.PADD k", Call::Packed(items.len()), &items))
    }),
    ("`MAXSCALEDCAPACITY` at `EXPANSION 1`", |server| {
        server.reset(EVEN_GROWTH);
        server.time("BF.INFO k MAXSCALEDCAPACITY")
    }),
    ("`VALIDATESCALETO 1600000` at `EXPANSION 1`", |server| {
        server.reset("");
        server.time(&format!("{EVEN_GROWTH} VALIDATESCALETO 1600000"))
    }),
    ("The add that expires a generation of 20M items at 1e-6", |server| {
        server.reset("BF.RESERVE k 0.000001 20000000 WINDOW 3600");
        server.add_at(seconds_ago(7200), &Items::ids(0..20_000_000));
        server.time("BF.ADD k fresh")
    }),
    ("`CF.INSERT` of 1,000 in a half-full filter of 100,000", |server| {
        insert_after(server, 50_000)
    }),
    ("The same when it is full and cannot grow", |server| insert_after(server, 150_000)),
];

fn insert_after(server: &mut Contender, offered: u64) -> f64 {
    let insert = |server: &mut Contender, numbers| {
        _ = server.measure("CF.INSERT k ITEMS", LONG_BATCH, &Items::ids(numbers))
    };
    server.reset("CF.RESERVE k 100000 EXPANSION 0");
    insert(server, 0..offered);
    server.slowest(|server| insert(server, offered..offered + 1000))
}

pub fn run(settings: &Settings) {
    table(settings, "Slow corners", "Command, ms", &CORNERS);
}

pub fn table(settings: &Settings, title: &str, first_column: &str, corners: &[Corner]) {
    heading(title, &[first_column, "ironbloom", "Release"]);
    let mut servers = [Some(Contender::ironbloom("")), Contender::release(settings)];
    for (label, measure) in corners {
        eprintln!("{title}: {label}");
        let best = |server: &mut Contender| least(settings.brief_rounds().map(|_| measure(server)));
        row(label, &servers.each_mut().map(|server| figure(server.as_mut().and_then(best), 2)));
    }
}
