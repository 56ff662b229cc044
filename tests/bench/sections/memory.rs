//! Bits an item in `used_memory`, and the false positives that are really counted.

use super::cpu::DEFAULTS;
use crate::Settings;
use crate::client::command;
use crate::contender::{Contender, Store, side_by_side};
use crate::items::Items;
use crate::table::{figure, heading, row};
use crate::traffic::LONG_BATCH;

/// Label, reserve command, items, and the absent items that are looked up.
const FILTERS: [(&str, &str, u64, u64); 5] = [
    ("Non-scaling, 1%, 20M", "BF.RESERVE k 0.01 20000000 NONSCALING", 20_000_000, 2_000_000),
    ("Non-scaling, 1e-6, 20M", "BF.RESERVE k 1e-6 20000000 NONSCALING", 20_000_000, 20_000_000),
    ("Scaling, 1%, 20M", "BF.RESERVE k 0.01 20000000", 20_000_000, 2_000_000),
    ("Grown from the defaults (1%) to 1M", DEFAULTS, 1_000_000, 2_000_000),
    ("Cuckoo, defaults, 1M", "CF.RESERVE k 1000000", 1_000_000, 2_000_000),
];
const USERS: u64 = 100_000;

pub fn run(settings: &Settings) {
    let rival = settings.rival_name();
    heading(
        "Memory and error rate",
        &[
            "Filter",
            "Bits an item",
            &format!("{rival}, bits"),
            "False positives",
            &format!("{rival}, false positives"),
        ],
    );
    for (label, reserve, count, probes) in FILTERS {
        eprintln!("Memory: {label}");
        let both = side_by_side(Contender::rival(settings, count), |mut server| {
            let (idle, family, items) = (server.idle_memory(), &reserve[..2], Items::ids(0..count));
            if family == "BF" {
                server.fill(reserve, &items);
            } else {
                server.reset(reserve);
                server.measure("CF.INSERT k ITEMS", LONG_BATCH, &items);
            }
            let bits = (server.settled_memory() - idle) * 8.0 / count as f64;
            let absent = Items::ids(0..probes).absent();
            let wrong = server.measure(&format!("{family}.MEXISTS k"), LONG_BATCH, &absent);
            (bits, wrong.positives as f64 / probes as f64)
        });
        let [bits, rival_bits] = both.map(|result| figure(result.map(|(bits, _)| bits), 2));
        let [error, rival_error] =
            both.map(|result| result.map_or(figure(None, 0), |(_, error)| format!("{error:.2e}")));
        row(label, &[bits, rival_bits, error, rival_error]);
    }

    heading("A filter for each user", &["Bytes a user", "ironbloom", rival]);
    for (label, capacity) in [("Capacity 20", 20), ("Capacity 100", 100), ("Capacity 1,000", 1000)]
    {
        eprintln!("Users: {label}");
        let measure = |server| bytes_a_user(server, capacity);
        let both = side_by_side(Contender::rival(settings, USERS), measure);
        row(label, &both.map(|bytes| figure(bytes, 0)));
    }
}

/// Most users have few items and some have very many: 5 × Pareto(1.16), the 80/20 rule.
fn bytes_a_user(mut server: Contender, capacity: u64) -> f64 {
    let idle = server.idle_memory();
    let (mut random, mut pipeline) = (fastrand::Rng::with_seed(1), redis::pipe());
    for user in 1..=USERS {
        let items = (5.0 * (1.0 - random.f64()).powf(-1.0 / 1.16)) as u64;
        let add = match server.store {
            Store::Set => format!("SADD user:{user}"),
            _ => format!("BF.INSERT user:{user} CAPACITY {capacity} ITEMS"),
        };
        let items: Vec<_> = (0..items).map(|item| format!("item:{item}")).collect();
        pipeline.add_command(command(&add, items));
        if user.is_multiple_of(1000) {
            pipeline.exec(&mut server.client.0).unwrap();
            pipeline.clear();
        }
    }
    (server.settled_memory() - idle) / USERS as f64
}
