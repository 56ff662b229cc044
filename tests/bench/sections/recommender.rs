//! The memory for one user of the recommender's guide, beside an exact sorted set.

use crate::Settings;
use crate::contender::{Contender, seconds_ago};
use crate::table::{figure, heading, row};

const DAY: u64 = 24 * 3600;
const ADD: &str = "BF.INSERT shown:42 CAPACITY 1000 WINDOW 7776000 REFRESH EX 9720000 RENEW";

pub fn run(settings: &Settings) {
    heading(
        "A recommender's user",
        &["Items in 90 days", "ironbloom", "Release", "Sorted set", "With ids under 32,768"],
    );
    let mut servers = [Some(Contender::ironbloom("")), Contender::release(settings)];
    let evenly = |count: u64| (1..=count).map(move |item| 90 * DAY * (count - item) / count);
    let steady =
        [10, 30, 50, 100, 128, 200, 500, 1000].map(|it| (it.to_string(), evenly(it).collect()));
    let burst = [90 * DAY; 100].into_iter().chain(evenly(10)).collect();
    let burst = ("100 on the first day, and then 10".to_owned(), burst);
    for (label, ages) in steady.into_iter().chain([burst]) {
        let ages: Vec<u64> = ages;
        let [ours, theirs] = servers.each_mut().map(|server| {
            Some(bytes(server.as_mut()?, &ages, |time, item| {
                format!("{ADD} AT {time} ITEMS {item}")
            }))
        });
        let scored = |time: u64, item: u64| format!("ZADD shown:42 {} {item}", time / 1000);
        let [exact, shortest] = [0, 90_000].map(|less| {
            Some(bytes(servers[0].as_mut()?, &ages, |time, item| scored(time, item - less)))
        });
        row(&label, &[ours, theirs, exact, shortest].map(|bytes| figure(bytes, 0)));
    }
}

/// The items are numbers of six digits, which a sorted set stores as integers. Their ages are in seconds.
fn bytes(server: &mut Contender, ages: &[u64], add: impl Fn(u64, u64) -> String) -> f64 {
    server.reset("");
    for (&age, item) in ages.iter().zip(100_000..) {
        server.client.run(&add(seconds_ago(age), item));
    }
    server.client.run("EXPIRE shown:42 9720000");
    server.client.int("MEMORY USAGE shown:42 SAMPLES 0") as f64
}
