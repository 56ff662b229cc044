//! How long single commands hold the server on a filter of 1 GiB, by the server's own clock.

use redis::Value;

use crate::Settings;
use crate::contender::Contender;
use crate::items::Items;
use crate::table::{figure, heading, median, row};
use crate::traffic::Call;

const STEPS: [&str; 5] = [
    "Reserve",
    "The add that allocates it",
    "The add that grows a filter by it",
    "The slowest SCANDUMP",
    "UNLINK",
];

pub fn run(settings: &Settings) {
    let mut contenders = [Some(Contender::ironbloom("")), Contender::peer(settings)];
    let mut samples = [Vec::new(), Vec::new()];
    for round in 1..=settings.rounds.min(3) {
        eprintln!("Stalls: round {round}");
        for (contender, samples) in contenders.iter_mut().zip(&mut samples) {
            samples.extend(contender.as_mut().map(measure));
        }
    }
    heading("Stalls on a filter of 1 GiB", &["Command", "ms", "Peer, ms"]);
    for (index, step) in STEPS.iter().enumerate() {
        row(
            step,
            &samples
                .each_ref()
                .map(|rounds| figure(median(rounds.iter().map(|round| round[index])), 2)),
        );
    }
}

fn measure(contender: &mut Contender) -> [f64; 5] {
    let add = |contender: &mut Contender, count| {
        _ = contender.measure("BF.ADD k", Call::Arguments(1), &Items::ids(0..count))
    };
    // The second layer holds 32,768 times as many items.
    contender.reset("BF.RESERVE k 0.01 20000 EXPANSION 32768");
    let growth = slowest(contender, |contender| add(contender, 21_000));
    contender.reset("");
    let reserve =
        slowest(contender, |contender| contender.client.run("BF.RESERVE k 0.01 800000000"));
    let allocation = slowest(contender, |contender| add(contender, 2000));
    // Enough items to touch every page of memory.
    contender.measure("BF.MADD k", Call::Arguments(100), &Items::ids(0..3_000_000));
    let scan = slowest(contender, |contender| {
        let mut cursor = 0;
        while let (next @ 1.., _) =
            contender.client.get::<(u64, Value)>(&format!("BF.SCANDUMP k {cursor}"))
        {
            cursor = next;
        }
    });
    [
        reserve,
        allocation,
        growth,
        scan,
        slowest(contender, |contender| contender.client.run("UNLINK k")),
    ]
}

/// The milliseconds of the slowest command that `work` sends.
fn slowest(contender: &mut Contender, work: impl FnOnce(&mut Contender)) -> f64 {
    contender.client.run("CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 30000");
    contender.client.run("SLOWLOG RESET");
    work(contender);
    let entries: Vec<Vec<Value>> = contender.client.get("SLOWLOG GET -1");
    let is_measured = |entry: &&Vec<Value>| {
        let words: Vec<String> = redis::from_redis_value_ref(&entry[3]).unwrap();
        !matches!(words[0].as_str(), "SLOWLOG" | "INFO")
    };
    let microseconds = entries
        .iter()
        .filter(is_measured)
        .map(|entry| redis::from_redis_value_ref::<u64>(&entry[2]).unwrap());
    microseconds.max().unwrap() as f64 / 1000.0
}
