//! How long single commands hold the server on a filter of 1 GiB, by the server's own clock.

use crate::Settings;
use crate::contender::Contender;
use crate::items::Items;
use crate::table::{figure, heading, row};
use crate::timing::least;
use crate::traffic::SINGLE;

const STEPS: [&str; 6] = [
    "Reserve",
    "The add that allocates it",
    "The add that outgrows a small filter whose `EXPANSION` asks for it",
    "The slowest `SCANDUMP`",
    "The slowest `SCANDUMP … LIVE`",
    "`UNLINK`",
];

pub fn run(settings: &Settings) {
    let rounds = [Some(Contender::ironbloom("")), Contender::peer(settings)].map(|mut server| {
        eprintln!("Stalls");
        let round = |_| server.as_mut().map(measure);
        (0..settings.rounds.min(3)).filter_map(round).collect::<Vec<_>>()
    });
    heading("On a filter of 1 GiB", &["Command, ms", "ironbloom", "Peer"]);
    for (index, step) in STEPS.iter().enumerate() {
        let best = |rounds: &Vec<[_; 6]>| least(rounds.iter().filter_map(|round| round[index]));
        row(step, &rounds.each_ref().map(|rounds| figure(best(rounds), 2)));
    }
}

fn measure(server: &mut Contender) -> [Option<f64>; 6] {
    let add = |server: &mut Contender, count| {
        server.slowest(|server| _ = server.measure("BF.ADD k", SINGLE, &Items::ids(0..count)))
    };
    server.reset("BF.RESERVE k 0.01 20000 EXPANSION 32768");
    let growth = add(server, 21_000);
    server.reset("");
    let reserve = server.time("BF.RESERVE k 0.01 800000000");
    let allocation = add(server, 2000);
    // Enough items to touch every page of memory.
    server.add(&Items::ids(0..3_000_000));
    let (scan, live_scan) = (server.slowest_scan(""), server.slowest_scan("LIVE"));
    [Some(reserve), Some(allocation), Some(growth), scan, live_scan, Some(server.time("UNLINK k"))]
}
