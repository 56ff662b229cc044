//! A window filter's memory against a full plain filter's, for several patterns of traffic.

use std::ops::Range;

use crate::Settings;
use crate::contender::{Contender, seconds_ago, side_by_side};
use crate::items::{ABSENT, Items};
use crate::table::{figure, heading, row};
use crate::timing::most;

const CAPACITY: u64 = 100_000;
const SECONDS: u64 = 1000;
/// Adds come this many times in a window.
const STEPS: u64 = 20;
const WINDOWS: u64 = 7;
/// The first step after the burst is certain to have expired. All patterns are weighed from here.
const FIRST_WEIGHED: u64 = BURST + 1 + STEPS * 5 / 4 + 1;
/// The burst takes this step and the next, which lie in two generations.
const BURST: u64 = STEPS - 1;

/// A label, more options, and the items of each step.
type Pattern = (&'static str, &'static str, fn(u64) -> Range<u64>);

const PATTERNS: [Pattern; 4] = [
    ("A steady flow", "", steady),
    ("One full batch a window", "", |step| {
        let first = step * CAPACITY;
        first..first + if step.is_multiple_of(STEPS) { CAPACITY } else { 0 }
    }),
    ("`REFRESH`, with a hot set of the capacity", "REFRESH", |_| 0..CAPACITY),
    ("A steady flow, after a burst of ten times the capacity", "", |step| {
        let first = ABSENT + step * 5 * CAPACITY;
        if step == BURST || step == BURST + 1 { first..first + 5 * CAPACITY } else { steady(step) }
    }),
];

fn steady(step: u64) -> Range<u64> {
    step * CAPACITY / STEPS..(step + 1) * CAPACITY / STEPS
}

pub fn run(settings: &Settings) {
    heading(
        "Window filters",
        &["Times a plain filter", "Mean", "Peak", "Release, mean", "Release, peak"],
    );
    for pattern in PATTERNS {
        eprintln!("Window: {}", pattern.0);
        let both = side_by_side(Contender::release(settings), |server| replay(server, pattern));
        let cells = both.into_iter().flat_map(|ratios| {
            let mean = ratios.as_ref().map(|all| all.iter().sum::<f64>() / all.len() as f64);
            [figure(mean, 2), figure(ratios.and_then(most), 2)]
        });
        row(pattern.0, &cells.collect::<Vec<_>>());
    }
}

/// The memory at each step that is weighed.
fn replay(mut server: Contender, (_, options, items): Pattern) -> Vec<f64> {
    let reserve = format!("BF.RESERVE k 0.01 {CAPACITY}");
    server.fill(&reserve, &Items::ids(0..CAPACITY));
    let plain = server.key_bytes();
    server.reset(&format!("{reserve} WINDOW {SECONDS} {options}"));
    // A whole number of windows since 1970, so that generations begin at the same steps in every run.
    let start = seconds_ago(2 * WINDOWS * SECONDS).next_multiple_of(SECONDS * 1000);
    let weigh = |step| {
        server.add_at(start + step * SECONDS * 1000 / STEPS, &Items::ids(items(step)));
        server.key_bytes() / plain
    };
    (0..WINDOWS * STEPS).map(weigh).collect::<Vec<_>>().split_off(FIRST_WEIGHED as usize)
}
