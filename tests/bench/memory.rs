//! Bits an item in `used_memory`, and the false positives that are really counted.

use crate::Settings;
use crate::contender::Contender;
use crate::items::Items;
use crate::table::{figure, heading, row};
use crate::traffic::Call;

const BLOOM: [&str; 2] = ["BF.MADD k", "BF.MEXISTS k"];
const CUCKOO: [&str; 2] = ["CF.INSERT k ITEMS", "CF.MEXISTS k"];
const CALL: Call = Call::Arguments(1000);
const PROBES: u64 = 20_000_000;

/// Label, reserve command, items, and commands.
const FILTERS: [(&str, &str, u64, [&str; 2]); 5] = [
    ("Non-scaling, 1%, 20M", "BF.RESERVE k 0.01 20000000 NONSCALING", 20_000_000, BLOOM),
    ("Non-scaling, 1e-6, 20M", "BF.RESERVE k 0.000001 20000000 NONSCALING", 20_000_000, BLOOM),
    ("Scaling, 1%, 20M", "BF.RESERVE k 0.01 20000000", 20_000_000, BLOOM),
    ("Grown from the defaults (1%) to 1M", "", 1_000_000, BLOOM),
    ("Cuckoo, defaults, 1M", "CF.RESERVE k 1000000", 1_000_000, CUCKOO),
];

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
    for (label, reserve, count, [add, check]) in FILTERS {
        eprintln!("Memory: {label}");
        let measure = |mut contender: Contender| {
            let before = idle_memory(&mut contender, [add, check]);
            contender.reset(reserve);
            contender.measure(add, CALL, &Items::ids(0..count));
            let bits = (contender.settled_memory() - before) as f64 * 8.0 / count as f64;
            (
                bits,
                contender.measure(check, CALL, &Items::ids(0..PROBES).absent()).positives as f64
                    / PROBES as f64,
            )
        };
        let both = [
            Some(measure(Contender::ironbloom(""))),
            Contender::rival(settings, count).map(measure),
        ];
        let [bits, rival_bits] = both.map(|result| figure(result.map(|(bits, _)| bits), 2));
        let [error, rival_error] =
            both.map(|result| result.map_or(figure(None, 0), |(_, error)| format!("{error:.2e}")));
        row(label, &[bits, rival_bits, error, rival_error]);
    }
    small_filters(settings);
}

/// The server allocates a latency histogram at each command's first use.
fn idle_memory(contender: &mut Contender, commands: [&str; 2]) -> i64 {
    contender.client.run("CONFIG SET latency-tracking no slowlog-log-slower-than -1");
    commands.iter().for_each(|command| _ = contender.measure(command, CALL, &Items::ids(0..1000)));
    contender.reset("");
    contender.settled_memory()
}

fn small_filters(settings: &Settings) {
    const KEYS: u64 = 100_000;
    let bytes_a_key = |mut contender: Contender| {
        let before = idle_memory(&mut contender, BLOOM);
        let add =
            if contender.is_set { "SADD user:{}" } else { "BF.INSERT user:{} CAPACITY 1000 ITEMS" };
        for user in 0..KEYS {
            contender.client.run(&format!("{} a b c d e", add.replace("{}", &user.to_string())));
        }
        (contender.settled_memory() - before) as f64 / KEYS as f64
    };
    heading("A filter for each user", &["Keys", "Bytes a key", settings.rival_name()]);
    let both = [
        Some(bytes_a_key(Contender::ironbloom(""))),
        Contender::rival(settings, KEYS).map(bytes_a_key),
    ];
    row("100,000 of capacity 1,000, with five items each", &both.map(|bytes| figure(bytes, 0)));
}
