//! What the form `keys` costs, and `BF.GUARD` beside the two commands that it replaces.

use ironbloom::forms::Form;

use crate::Settings;
use crate::contender::Contender;
use crate::items::{Items, Text};
use crate::table::{figure, heading, row};
use crate::traffic::{BATCH, Call};
use crate::workload::Cost;

const ITEMS: u64 = 1_000_000;

const ADDRESS: Text = |number| format!("ann.lee{number:013}@example.com");
const KEYS: [(&str, Text); 4] = [
    ("Mail addresses", ADDRESS),
    ("Mail addresses with capitals and `ss`", |number| format!("Ross.Lee{number:013}@Example.com")),
    ("UUIDs", |number| {
        format!("{:08x}-7a1b-4c3d-9e5f-{number:012x}", (number as u32).reverse_bits())
    }),
    ("Integers", |number| (10_000_000_000_000 + number).to_string()),
];

pub fn run(settings: &Settings) {
    spelling(settings);
    guarding(settings);
}

fn reserve(form: Form) -> String {
    format!("BF.RESERVE k 0.01 {ITEMS} FORM {form}")
}

fn spelling(settings: &Settings) {
    heading("The form `keys`", &["Hits, 100 a call", "`keys`, ns", "`lines`, ns", "Times as much"]);
    let mut servers = [Form::Keys, Form::Lines].map(|form| (Contender::ironbloom(""), form));
    for (label, text) in KEYS.into_iter().filter(|(label, _)| settings.wants(label)) {
        let items = Items::written(Form::Keys, text, 0..ITEMS);
        servers.iter_mut().for_each(|(server, form)| server.fill(&reserve(*form), &items));
        let (asked, mut costs) = (items.with(0..ITEMS / 4), <[Cost; 2]>::default());
        for _ in 0..settings.rounds {
            for ((server, _), cost) in servers.iter_mut().zip(&mut costs) {
                cost.record(asked.len(), &server.measure_turns("BF.MEXISTS k", BATCH, &asked));
            }
        }
        let [keys, lines] = costs.map(|cost| cost.cpu());
        let ratio = keys.zip(lines).map(|(keys, lines)| keys / lines);
        row(label, &[figure(keys, 1), figure(lines, 1), figure(ratio, 2)]);
    }
}

/// No key is cached, since only then is the filter asked.
fn guarding(settings: &Settings) {
    let pair = format!("`GET` and {}, ns", settings.rival_name());
    heading("Guarding a database", &["Lookup", "`BF.GUARD`, ns", &pair, "Times less"]);
    let items = Items::written(Form::Keys, ADDRESS, 0..ITEMS);
    let (mut ours, mut rival) =
        (Contender::ironbloom(""), Contender::rival(settings, ITEMS).unwrap());
    ours.fill(&reserve(Form::Keys), &items);
    ours.client.run("BF.TRUST k NO");
    ours.client.run("BF.TRUST k YES");
    rival.fill(&format!("BF.RESERVE k 0.01 {ITEMS}"), &items);
    let shapes =
        [("100 in flight", Call::Arguments as fn(_) -> _), ("one at a time", Call::Unpipelined)];
    for (shape, call) in shapes {
        for (name, items) in [("Absent", items.absent()), ("Present", items.clone())] {
            let (calls, start) = (5 * call(1).turn(), items.numbers.start);
            let (once, twice) =
                (items.with(start..start + calls), items.with(start..start + 2 * calls));
            let [mut guard, mut get, mut exists] = <[Cost; 3]>::default();
            for _ in 0..settings.rounds {
                // Every second item serves as the cache key.
                guard.record(calls, &ours.measure_turns("BF.GUARD k", call(2), &twice));
                get.record(calls, &rival.measure_turns("GET", call(1), &once));
                exists.record(calls, &rival.measure_turns("BF.EXISTS k", call(1), &once));
            }
            let (guard, pair) = (guard.cpu(), get.cpu().zip(exists.cpu()).map(|(a, b)| a + b));
            let ratio = pair.zip(guard).map(|(pair, guard)| pair / guard);
            row(
                &format!("{name}, {shape}"),
                &[figure(guard, 0), figure(pair, 0), figure(ratio, 2)],
            );
        }
    }
}
