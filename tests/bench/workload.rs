//! Times adds, hits and misses on ironbloom, its floor and a rival, which take turns.

use crate::Settings;
use crate::contender::{Contender, Sample, seconds_ago};
use crate::items::Items;
use crate::table::{figure, heading, row, short};
use crate::timing::Turns;
use crate::traffic::{BATCH, Call, PACKED, SINGLE};

/// The items that each server takes before the next one's go: a whole number of any call's turns.
const SLICE: u64 = 250_000;
/// The timed items of a round, in a filter too large to go through whole.
const SAMPLE: u64 = 1_000_000;
/// The seconds in the window of [`Fill::Generations`].
pub const WINDOW: u64 = 3600;

/// The commands that add to and look up in a key, which stands as `{}`.
#[derive(Clone, Copy)]
pub struct Commands {
    name: &'static str,
    add: &'static str,
    check: &'static str,
    call: Call,
}

pub const BLOOM_SINGLE: Commands =
    Commands { name: "single", add: "BF.ADD {}", check: "BF.EXISTS {}", call: SINGLE };
pub const BLOOM_BATCH: Commands =
    Commands { name: "100 a call", add: "BF.MADD {}", check: "BF.MEXISTS {}", call: BATCH };
pub const BLOOM_PACKED: Commands =
    Commands { name: "packed", add: "BF.PADD {}", check: "BF.PEXISTS {} REPLY BITS", call: PACKED };
pub const CUCKOO_SINGLE: Commands =
    Commands { add: "CF.ADD {}", check: "CF.EXISTS {}", ..BLOOM_SINGLE };
pub const CUCKOO_BATCH: Commands =
    Commands { add: "CF.INSERT {} ITEMS", check: "CF.MEXISTS {}", ..BLOOM_BATCH };
pub const CUCKOO_PACKED: Commands =
    Commands { add: "CF.PADD {}", check: "CF.PEXISTS {} REPLY BITS", ..BLOOM_PACKED };

/// Which adds are timed.
#[derive(Clone, Copy)]
pub enum Fill {
    /// All of them, from an empty filter.
    Whole,
    /// The last ones: each round adds a sample more, and the last round reaches the capacity.
    Last,
    /// The last quarter, after the others have gone into three earlier generations of a window.
    Generations,
}

pub struct Workload {
    pub label: &'static str,
    pub reserve: String,
    pub items: Items,
    pub fill: Fill,
    /// ironbloom runs each of these. The rival runs the first alone, so it has one figure for all.
    pub commands: Vec<Commands>,
}

impl Workload {
    /// `reserve` has `{}` for the capacity.
    pub fn new(label: &'static str, reserve: &str, count: u64, commands: &[Commands]) -> Self {
        Self {
            label,
            reserve: reserve.replace("{}", &count.to_string()),
            items: Items::ids(0..count),
            fill: Fill::Whole,
            commands: commands.into(),
        }
    }

    /// Gets the servers ready for a round's timed adds, and returns their items, if it has any.
    fn prepare(&self, settings: &Settings, round: usize, lanes: &mut [Lane]) -> Option<Items> {
        let count = self.items.len();
        let servers = lanes.iter_mut().map(|lane| &mut lane.server);
        match self.fill {
            Fill::Whole => (round < settings.fills(count)).then(|| {
                servers.for_each(|server| server.reset(&self.reserve));
                self.items.clone()
            }),
            Fill::Last => {
                let first = count.saturating_sub(settings.rounds as u64 * SAMPLE);
                if round == 0 {
                    servers
                        .for_each(|server| server.fill(&self.reserve, &self.items.with(0..first)));
                }
                self.items.with(first..count).chunks(SAMPLE).nth(round)
            }
            Fill::Generations => {
                let quarters: Vec<_> = self.items.chunks(count / 4).collect();
                for server in servers {
                    server.reset(&self.reserve);
                    for (items, percent) in quarters.iter().zip([81, 54, 27]) {
                        server.add_at(seconds_ago(WINDOW * percent / 100), items);
                    }
                }
                quarters.last().cloned()
            }
        }
    }

    fn measure(&self, settings: &Settings, comparison: &Comparison) -> (Vec<Lane>, Option<Lane>) {
        let count = self.items.len();
        let lane = |server, commands, has_floor| Lane {
            server,
            commands,
            has_floor,
            costs: Default::default(),
            floors: Default::default(),
        };
        let has_floor = comparison.columns.contains(&Column::Floor);
        let ours =
            |&commands| lane(Contender::ironbloom(comparison.load_arguments), commands, has_floor);
        let rival = match comparison.rival {
            Rival::Peer => Contender::rival(settings, count),
            Rival::Release => Contender::release(settings),
        };
        let rival = rival.map(|server| lane(server, self.commands[0], false));
        let mut lanes: Vec<_> = self.commands.iter().map(ours).chain(rival).collect();
        let present = self.items.with(0..if count > 2 * SAMPLE { SAMPLE } else { count });
        for round in 0..settings.rounds {
            if let Some(items) = self.prepare(settings, round, &mut lanes) {
                take_turns(&mut lanes, Work::Adds, &items);
            }
            take_turns(&mut lanes, Work::Hits, &present);
            take_turns(&mut lanes, Work::Misses, &present.absent());
        }
        let rival = lanes.split_off(self.commands.len()).pop();
        (lanes, rival)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Work {
    Adds,
    Hits,
    Misses,
}

/// What some items cost, over all rounds.
#[derive(Default)]
pub struct Cost {
    items: u64,
    cpu: Turns,
    wall: Turns,
}

impl Cost {
    /// Takes the turns of one round.
    pub fn record(&mut self, items: u64, samples: &[Sample]) {
        self.items = items;
        self.cpu.record(samples.iter().map(|sample| sample.cpu));
        self.wall.record(samples.iter().map(|sample| sample.wall));
    }

    /// Nanoseconds an item.
    pub fn cpu(&self) -> Option<f64> {
        (self.items > 0).then(|| self.cpu.total() / self.items as f64)
    }

    /// Millions of items a second.
    fn throughput(&self) -> Option<f64> {
        (self.items > 0).then(|| self.items as f64 * 1e3 / self.wall.total())
    }
}

impl Contender {
    pub fn measure_turns(&mut self, command: &str, call: Call, items: &Items) -> Vec<Sample> {
        items.chunks(call.turn()).map(|turn| self.measure(command, call, &turn)).collect()
    }
}

/// One server, the commands that it gets, and what each [`Work`] has cost it.
struct Lane {
    server: Contender,
    commands: Commands,
    has_floor: bool,
    costs: [Cost; 3],
    floors: [Cost; 3],
}

fn take_turns(lanes: &mut [Lane], work: Work, items: &Items) {
    let mut samples = vec![(Vec::new(), Vec::new()); lanes.len()];
    for slice in items.chunks(SLICE) {
        for (lane, (real, floor)) in lanes.iter_mut().zip(&mut samples) {
            let Commands { add, check, call, .. } = lane.commands;
            let command = if work == Work::Adds { add } else { check };
            let mut on = |key| lane.server.measure_turns(&command.replace("{}", key), call, &slice);
            real.extend(on("k"));
            if lane.has_floor && work != Work::Adds {
                floor.extend(on("missing"));
            }
        }
    }
    for (lane, (real, floor)) in lanes.iter_mut().zip(samples) {
        let found: u64 = real.iter().map(|sample| sample.positives).sum();
        assert!(work != Work::Hits || found == items.len(), "an item was lost");
        lane.costs[work as usize].record(items.len(), &real);
        if !floor.is_empty() {
            lane.floors[work as usize].record(items.len(), &floor);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Column {
    Cpu,
    RivalCpu,
    Ratio,
    Floor,
    Throughput,
    RivalThroughput,
}

#[derive(Clone, Copy)]
pub enum Rival {
    /// Or a set, where no peer was given.
    Peer,
    Release,
}

/// A table of workloads.
pub struct Comparison<'a> {
    pub title: &'a str,
    pub rival: Rival,
    pub load_arguments: &'a str,
    pub columns: &'a [Column],
}

impl Comparison<'_> {
    pub fn run(&self, settings: &Settings, workloads: &[Workload]) {
        let rival = match self.rival {
            Rival::Peer => settings.rival_name(),
            Rival::Release => "Release",
        };
        let names = self.columns.iter().map(|column| match column {
            Column::Cpu => "CPU, ns".into(),
            Column::RivalCpu => format!("{rival}, ns"),
            Column::Ratio => "Times less".into(),
            Column::Floor => "Floor, ns".into(),
            Column::Throughput => "M items/s".into(),
            Column::RivalThroughput => format!("{rival}, M/s"),
        });
        heading(self.title, &["Work".to_owned()].into_iter().chain(names).collect::<Vec<_>>());
        for workload in workloads {
            let label = format!("{}, {}", workload.label, short(workload.items.len()));
            if !workload.commands.iter().any(|it| settings.wants(&format!("{label}, {}", it.name)))
            {
                continue;
            }
            eprintln!("{}: {label}", self.title);
            let (lanes, rival) = workload.measure(settings, self);
            for lane in &lanes {
                for (index, work) in ["adds", "hits", "misses"].into_iter().enumerate() {
                    let theirs = rival.as_ref().map(|rival| &rival.costs[index]);
                    let cells = self.cells(&lane.costs[index], &lane.floors[index], theirs);
                    row(&format!("{label}, {}: {work}", lane.commands.name), &cells);
                }
            }
        }
    }

    fn cells(&self, ours: &Cost, floor: &Cost, theirs: Option<&Cost>) -> Vec<String> {
        let their_cpu = theirs.and_then(Cost::cpu);
        let cell = |column: &Column| match column {
            Column::Cpu => figure(ours.cpu(), 1),
            Column::RivalCpu => figure(their_cpu, 1),
            Column::Ratio => figure(their_cpu.zip(ours.cpu()).map(|(them, us)| them / us), 2),
            Column::Floor => figure(floor.cpu(), 1),
            Column::Throughput => figure(ours.throughput(), 1),
            Column::RivalThroughput => figure(theirs.and_then(Cost::throughput), 1),
        };
        self.columns.iter().map(cell).collect()
    }
}
