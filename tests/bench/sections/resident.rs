//! One filter that grows from the defaults to 100M items: its resident memory, and its stalls.

use std::time::Duration;

use super::cpu::DEFAULTS;
use crate::Settings;
use crate::contender::Contender;
use crate::items::Items;
use crate::table::{figure, heading, row};
use crate::timing::{Turns, least, most};
use crate::traffic::Call;

const ITEMS: u64 = 100_000_000;
/// Below this, the server's own few megabytes hide the filter's.
const FIRST_WEIGHED: u64 = 10_000_000;
const WEIGHED_EVERY: u64 = 2_000_000;
/// No single add takes longer than the call that holds it, and 100M calls would take minutes.
const CALL: Call = Call::Packed(100);
const TURN: u64 = 100_000;
const UNLOGGED: Duration = Duration::from_micros(100);

pub fn run(settings: &Settings) {
    let (mut stalls, mut weights, mut scans) = (Turns::default(), Vec::new(), Vec::new());
    for round in 1..=settings.fills(ITEMS) {
        eprintln!("Resident: round {round}");
        let mut server = Contender::ironbloom("");
        let idle = [server.idle_memory(), resident_memory(&mut server)];
        server.reset(DEFAULTS);
        stalls.record(Items::ids(0..ITEMS).chunks(TURN).map(|turn| {
            let add = |server: &mut Contender| _ = server.measure("BF.PADD k", CALL, &turn);
            let stall = server.slowest_over(UNLOGGED, add);
            let held = turn.numbers.end;
            if round == 1 && held >= FIRST_WEIGHED && held.is_multiple_of(WEIGHED_EVERY) {
                let used = server.settled_memory() - idle[0];
                weights.push((used, resident_memory(&mut server) - idle[1]));
            }
            stall
        }));
        scans.extend(server.slowest_scan("LIVE"));
    }
    let &(used, resident) = weights.last().unwrap();
    let worst = most(weights.iter().map(|(used, resident)| resident / used));
    heading("Growing to 100M items", &["From the defaults", "ironbloom"]);
    row("`used_memory` at the end, MB", &[figure(Some(used / 1e6), 0)]);
    row("Resident memory at the end, MB", &[figure(Some(resident / 1e6), 0)]);
    row("Resident against used, the worst from 10M on", &[figure(worst, 2)]);
    row("The slowest call of 100 adds, ms", &[figure(stalls.worst(), 2)]);
    row("The slowest call of a `LIVE` scan at the end, ms", &[figure(least(scans), 2)]);
}

fn resident_memory(server: &mut Contender) -> f64 {
    // The server samples it ten times a second.
    std::thread::sleep(Duration::from_millis(120));
    server.client.info("used_memory_rss")
}
