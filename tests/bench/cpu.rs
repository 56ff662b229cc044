//! Server CPU and throughput for adds, hits and misses, beside a rival and the floor.

use crate::Settings;
use crate::contender::{Contender, Sample};
use crate::items::Items;
use crate::table::{figure, heading, median, row, short};
use crate::traffic::Call;

/// Lookups in each round.
const LOOKUPS: u64 = 1_000_000;

/// The commands that add to and look up in a key, which stands as `{}`.
#[derive(Clone, Copy)]
struct Commands {
    add: &'static str,
    check: &'static str,
    call: Call,
}

const BLOOM: Commands =
    Commands { add: "BF.MADD {}", check: "BF.MEXISTS {}", call: Call::Arguments(100) };
const SINGLE: Commands =
    Commands { add: "BF.ADD {}", check: "BF.EXISTS {}", call: Call::Arguments(1) };
const PACKED: Commands =
    Commands { add: "BF.PADD {}", check: "BF.PEXISTS {}", call: Call::Packed(10_000) };
const CUCKOO: Commands =
    Commands { add: "CF.INSERT {} ITEMS", check: "CF.MEXISTS {}", call: Call::Arguments(100) };
const CUCKOO_SINGLE: Commands =
    Commands { add: "CF.ADD {}", check: "CF.EXISTS {}", call: Call::Arguments(1) };

struct Workload {
    label: String,
    reserve: String,
    items: Items,
    ours: Commands,
    theirs: Commands,
}

impl Workload {
    fn new(label: &str, commands: Commands, count: u64) -> Self {
        let reserve =
            if commands.add.starts_with("CF.") { "CF.RESERVE k" } else { "BF.RESERVE k 0.01" };
        Self {
            label: format!("{label}, {}", short(count)),
            reserve: format!("{reserve} {count}"),
            items: Items::ids(0..count),
            ours: commands,
            theirs: commands,
        }
    }
}

pub fn small(settings: &Settings) {
    let urls = Items { numbers: 0..1_000_000, width: 100 };
    compare(
        settings,
        "Bloom filters in the cache",
        "",
        &[
            Workload::new("100 a call", BLOOM, 1_000_000),
            Workload { items: urls, ..Workload::new("100 URLs a call", BLOOM, 1_000_000) },
            Workload::new("Single, pipelined", SINGLE, 1_000_000),
            Workload { theirs: BLOOM, ..Workload::new("Packed, 10,000 a call", PACKED, 1_000_000) },
        ],
    );
}

pub fn grown(settings: &Settings) {
    let workload =
        Workload { reserve: String::new(), ..Workload::new("100 a call", BLOOM, 2_000_000) };
    compare(settings, "A Bloom filter grown from the defaults", "", &[workload]);
}

pub fn large(settings: &Settings) {
    compare(
        settings,
        "A Bloom filter larger than the cache",
        "",
        &[Workload::new("100 a call", BLOOM, 50_000_000)],
    );
}

pub fn cuckoo(settings: &Settings) {
    compare(settings, "Cuckoo filters", "", &[Workload::new("100 a call", CUCKOO, 20_000_000)]);
}

pub fn redisbloom_format(settings: &Settings) {
    compare(
        settings,
        "Filters in RedisBloom's format",
        "bf-format redisbloom",
        &[
            Workload::new("Bloom, single", SINGLE, 1_000_000),
            Workload::new("Bloom, 100 a call", BLOOM, 1_000_000),
            Workload::new("Bloom, 100 a call", BLOOM, 20_000_000),
            Workload::new("Cuckoo, single", CUCKOO_SINGLE, 1_000_000),
            Workload::new("Cuckoo, 100 a call", CUCKOO, 20_000_000),
        ],
    );
}

fn compare(settings: &Settings, title: &str, load_arguments: &str, workloads: &[Workload]) {
    let rival = settings.rival_name();
    heading(
        title,
        &[
            "Work",
            "CPU, ns",
            &format!("{rival}, ns"),
            "Times less",
            "Floor, ns",
            "M items/s",
            &format!("{rival}, M/s"),
        ],
    );
    for workload in workloads {
        let mut ours = Contender::ironbloom(load_arguments);
        let mut rival = Contender::rival(settings, workload.items.len());
        let mut results = [(); 3].map(|()| Results::default());
        // Filling a large filter is a long run in itself, so it is done fewer times.
        let fills = if workload.items.len() > 10_000_000 {
            settings.rounds.min(3)
        } else {
            settings.rounds
        };
        for round in 0..settings.rounds {
            eprintln!("{title}: {}, round {} of {}", workload.label, round + 1, settings.rounds);
            let present = Items { numbers: 0..LOOKUPS, ..workload.items };
            let steps = [
                (workload.items.clone(), true),
                (present.clone(), false),
                (present.absent(), false),
            ];
            for ((items, adds), results) in
                steps.iter().zip(&mut results).skip(usize::from(round >= fills))
            {
                let on = |commands: Commands, key| {
                    let command = if *adds { commands.add } else { commands.check };
                    (command.replace("{}", key), commands.call)
                };
                if *adds {
                    rival.iter_mut().chain([&mut ours]).for_each(|c| c.reset(&workload.reserve));
                }
                let mut turns = Results::default();
                for items in items.chunks(workload.ours.call.turn()) {
                    let run = |contender: &mut Contender, (command, call): (String, Call)| {
                        contender.measure(&command, call, &items)
                    };
                    turns.ours.push(run(&mut ours, on(workload.ours, "k")));
                    turns
                        .floor
                        .extend((!adds).then(|| run(&mut ours, on(workload.ours, "missing"))));
                    turns
                        .theirs
                        .extend(rival.as_mut().map(|rival| run(rival, on(workload.theirs, "k"))));
                }
                results.ours.extend(Sample::of_turns(&turns.ours));
                results.floor.extend(Sample::of_turns(&turns.floor));
                results.theirs.extend(Sample::of_turns(&turns.theirs));
            }
        }
        assert!(
            results[1].ours.iter().all(|sample| sample.positives == LOOKUPS),
            "an item was lost"
        );
        for (work, results) in ["adds", "hits", "misses"].iter().zip(&results) {
            row(&format!("{}: {work}", workload.label), &results.cells());
        }
    }
}

#[derive(Default)]
struct Results {
    ours: Vec<Sample>,
    theirs: Vec<Sample>,
    floor: Vec<Sample>,
}

impl Results {
    fn cells(&self) -> [String; 6] {
        let cpu = |samples: &[Sample]| figure(median(samples.iter().map(|sample| sample.cpu)), 1);
        let throughput =
            |samples: &[Sample]| figure(median(samples.iter().map(|sample| sample.throughput)), 1);
        let ratio =
            median(self.ours.iter().zip(&self.theirs).map(|(ours, theirs)| theirs.cpu / ours.cpu));
        [
            cpu(&self.ours),
            cpu(&self.theirs),
            figure(ratio, 2),
            cpu(&self.floor),
            throughput(&self.ours),
            throughput(&self.theirs),
        ]
    }
}
