//! Requests that are short to send but touch a large filter, by the server's own clock.

use redis::Value;

use crate::Settings;
use crate::contender::Contender;
use crate::forged;
use crate::items::Items;
use crate::table::{figure, heading, row};
use crate::timing::least;
use crate::traffic::PACKED;

const GROWN: &str = "BF.RESERVE k 0.01 100";

type Rows = Vec<(&'static str, Option<f64>)>;

type Cases = fn(&mut Contender) -> Rows;

pub fn merges(settings: &Settings) {
    compare(settings, "Merging and comparing grown filters", &[of_two, of_many]);
}

pub fn run(settings: &Settings) {
    compare(settings, "Requests on grown filters", &[dumps, forged_dump, chunks]);
}

fn compare(settings: &Settings, title: &str, cases: &[Cases]) {
    let servers = [Some(Contender::ironbloom("")), Contender::release(settings)];
    let [ours, theirs] = servers.map(|server| {
        eprintln!("{title}");
        server.map(|mut server| Rows::from_iter(cases.iter().flat_map(|cases| cases(&mut server))))
    });
    heading(title, &["Case", "ironbloom", "Release"]);
    for (index, (case, own)) in ours.into_iter().flatten().enumerate() {
        row(case, &[own, theirs.as_ref().and_then(|rows| rows[index].1)].map(|it| figure(it, 2)));
    }
}

/// The quickest of three runs, unless the server refuses the command.
fn quickest(server: &mut Contender, before: &str, command: &str) -> Option<f64> {
    least((0..3).filter_map(|round| {
        server.client.run(&before.replace('#', &round.to_string()));
        let mut is_done = false;
        let time = server
            .slowest(|it| is_done = it.client.attempt::<Value>(command, None::<&str>).is_ok());
        is_done.then_some(time)
    }))
}

fn merge_of_one(server: &mut Contender) -> Option<f64> {
    server.client.run("BF.RESERVE one 0.01 100");
    quickest(server, "BF.ADD one item#", "BF.MERGE k one")
}

fn of_two(server: &mut Contender) -> Rows {
    server.fill(GROWN, &Items::ids(10_000_000..20_000_000));
    server.client.run("RENAME k other");
    server.client.run(GROWN);
    server.add(&Items::ids(0..10_000_000));
    vec![
        (
            "`BF.MERGE` of two of 10M items, ms",
            quickest(server, "UNLINK both", "BF.MERGE both k other"),
        ),
        ("`BF.OVERLAP` of the same, ms", quickest(server, "PING", "BF.OVERLAP k other")),
        ("`BF.MERGE` of one item into 10M, ms", merge_of_one(server)),
    ]
}

/// The merge of `count` default filters, each of which starts `step` items after the one before.
fn merge_of_parts(server: &mut Contender, count: u64, items: u64, step: u64) -> Option<f64> {
    server.reset("");
    let keys = server.fill_parts("0.01 100", count, items, step);
    let merge = |_| {
        server.client.run("UNLINK all");
        server.slowest(|it| _ = it.client.raw("BF.MERGE all", &keys))
    };
    least((0..2).map(merge))
}

fn of_many(server: &mut Contender) -> Rows {
    vec![
        ("`BF.MERGE` of two of 600,000 items, ms", merge_of_parts(server, 2, 600_000, 600_000)),
        ("Of 4,000 of 300 items, which is refused, ms", merge_of_parts(server, 4000, 300, 300)),
        ("Of 4,000 of the same 300 items, ms", merge_of_parts(server, 4000, 300, 0)),
    ]
}

fn dumps(server: &mut Contender) -> Rows {
    server.fill(GROWN, &Items::ids(0..100_000_000));
    server.client.run("CONFIG SET rdbcompression no");
    let payload: Vec<u8> = server.client.get("DUMP k");
    // Servers differ in this default, and with it on they would do the freeing on a thread of theirs.
    server.client.run("CONFIG SET lazyfree-lazy-expire no lazyfree-lazy-server-del no");
    let mut restores = Vec::new();
    let [overwrite, expiry] = ["SET copy text", "PEXPIREAT copy 1"].map(|removal| {
        least((0..3).map(|_| {
            server.client.run("DEL copy");
            restores.push(server.slowest(|it| it.client.with("RESTORE copy 0", &payload)));
            server.time(removal)
        }))
    });
    vec![
        ("`RESTORE` of 100M items, ms", least(restores)),
        ("`SET` over them, ms", overwrite),
        ("Expiring them with a `PEXPIREAT` in the past, ms", expiry),
        ("`BF.MERGE` of one item into them, ms", merge_of_one(server)),
    ]
}

fn forged_dump(server: &mut Contender) -> Rows {
    server.reset(GROWN);
    let payload = forged::payload(&server.client.get::<Vec<u8>>("DUMP k"));
    let time = server.slowest(|it| it.client.refuses_with("RESTORE copy 0", &payload, "Bad data"));
    vec![("Refusing a `RESTORE` of 1.4 MB that declares 8,000 large tables, ms", Some(time))]
}

/// The megabytes of the largest chunk from `cursor` on.
fn largest_chunk(server: &mut Contender, command: &str, mut cursor: u64) -> Option<f64> {
    let mut largest = 0;
    loop {
        let line = command.replace('#', &cursor.to_string());
        let (next, data): (u64, Option<Vec<u8>>) =
            server.client.attempt(&line, None::<&str>).ok()?;
        (cursor, largest) = (next, largest.max(data.map_or(0, |data| data.len())));
        if cursor == 0 {
            return Some(largest as f64 / 1e6);
        }
    }
}

fn chunks(server: &mut Contender) -> Rows {
    server.reset("CF.RESERVE k 20000000");
    // Release 0.1 has neither packed cuckoo commands nor live scans.
    if server.client.attempt::<Value>("CF.PADD k LINES", "first").is_err() {
        return vec![("", None); 4];
    }
    (0..2).for_each(|_| _ = server.measure("CF.PADD k", PACKED, &Items::ids(0..10_000_000)));
    let (mut of_copies, mut of_live) = (None, None);
    let slowest = server.slowest(|server| of_copies = largest_chunk(server, "CF.SCANDUMP k #", 0));
    server.fill(GROWN, &Items::ids(0..1000));
    let (cursor, _): (u64, Value) = server.client.get("BF.SCANDUMP k 0 LIVE");
    server.add(&Items::ids(1000..30_000_000));
    let slowest_live =
        server.slowest(|server| of_live = largest_chunk(server, "BF.SCANDUMP k # LIVE", cursor));
    vec![
        ("Largest chunk of a cuckoo filter of 10M items added twice, MB", of_copies),
        ("Its slowest `SCANDUMP`, ms", Some(slowest)),
        ("Largest chunk of a `LIVE` scan begun at 1,000 items and resumed at 30M, MB", of_live),
        ("Its slowest `SCANDUMP`, ms", Some(slowest_live)),
    ]
}
