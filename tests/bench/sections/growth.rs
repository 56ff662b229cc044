//! Bits an item in `used_memory`, when the capacity was not given or was guessed too low.

use std::iter::successors;

use crate::contender::{Contender, side_by_side};
use crate::items::Items;
use crate::table::{figure, heading, row, short};
use crate::timing::{least, most};
use crate::{Settings, chart};

const FIRST: u64 = 10_000;
const LAST: u64 = 20_000_000;

pub fn run(settings: &Settings) {
    heading("Past the capacity", &["Bits an item", "ironbloom", "Peer"]);
    // Sizes 1% apart miss the peak after a new layer by no more than that.
    let sizes = successors(Some(FIRST), |&size| (size < LAST).then(|| LAST.min(size * 101 / 100)));
    let sizes: Vec<_> = sizes.collect();
    let curves = |reserve: &str, sizes: &[u64]| {
        eprintln!("Growth: {reserve}");
        side_by_side(Contender::peer(settings), |server| grow(server, reserve, sizes))
            .map(Option::unwrap_or_default)
    };
    let report = |label: &str, curves: &[Vec<(u64, f64)>; 2]| {
        let range = format!("{label}, {} to {} items", short(FIRST), short(LAST));
        let bits = || curves.each_ref().map(|curve| curve.iter().map(|&(_, bits)| bits));
        row(&format!("{range}: worst"), &bits().map(|bits| figure(most(bits), 1)));
        row(&format!("{range}: best"), &bits().map(|bits| figure(least(bits), 1)));
    };

    let defaults = curves("BF.RESERVE k 0.01 100", &sizes);
    report("From the defaults (capacity 100, 1%)", &defaults);
    report("From capacity 100 at 1e-6", &curves("BF.RESERVE k 0.000001 100", &sizes));
    let held = [1_100_000, 2_000_000];
    let reserved = curves("BF.RESERVE k 0.01 1000000", &held);
    for (index, size) in held.into_iter().enumerate() {
        let bits = reserved.each_ref().map(|curve| figure(curve.get(index).map(|at| at.1), 1));
        row(&format!("Reserved for 1M at 1%, holding {}", short(size)), &bits);
    }

    let [ours, theirs] = defaults;
    let title = "Bits an item, in a filter grown from the defaults (1%)";
    chart::write(
        &settings.memory_chart,
        title,
        10.0,
        &[("RedisBloom", theirs), ("ironbloom", ours)],
    );
}

/// The bits an item at each size.
fn grow(mut server: Contender, reserve: &str, sizes: &[u64]) -> Vec<(u64, f64)> {
    let idle = server.idle_memory();
    server.reset(reserve);
    let point = |(&from, &size): (&u64, &u64)| {
        server.add(&Items::ids(from..size));
        (size, (server.settled_memory() - idle) * 8.0 / size as f64)
    };
    [0].iter().chain(sizes).zip(sizes).map(point).collect()
}
