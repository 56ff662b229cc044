//! A server under measurement: ironbloom, the peer, or a plain Redis set.

use crate::Settings;
use crate::client::Client;
use crate::items::Items;
use crate::server::{Launch, Server, module_path, wait_until};
use crate::traffic::{Call, send};

/// A set of more items than this would take gigabytes.
const LARGEST_SET: u64 = 2_000_000;

/// One timed run.
#[derive(Clone, Copy)]
pub struct Sample {
    /// The whole server's user and system time, in nanoseconds an item.
    pub cpu: f64,
    /// Millions of items a second, over one connection.
    pub throughput: f64,
    pub positives: u64,
}

impl Sample {
    /// The run that turns of equal length add up to.
    pub fn of_turns(turns: &[Self]) -> Option<Self> {
        let mean =
            |value: fn(&Self) -> f64| turns.iter().map(value).sum::<f64>() / turns.len() as f64;
        (!turns.is_empty()).then(|| Self {
            cpu: mean(|turn| turn.cpu),
            throughput: 1.0 / mean(|turn| 1.0 / turn.throughput),
            positives: turns.iter().map(|turn| turn.positives).sum(),
        })
    }
}

pub struct Contender {
    server: Server,
    pub client: Client,
    pub is_set: bool,
}

impl Contender {
    fn start(launch: Launch, is_set: bool) -> Self {
        let server = launch.start();
        Self { client: server.client(), server, is_set }
    }

    pub fn ironbloom(arguments: &str) -> Self {
        Self::start(Launch::bare().module(&module_path(), arguments), false)
    }

    pub fn peer(settings: &Settings) -> Option<Self> {
        settings.peer.as_ref().map(|path| Self::start(Launch::bare().module(path, ""), false))
    }

    /// The peer or else, if `items` are few enough, a set.
    pub fn rival(settings: &Settings, items: u64) -> Option<Self> {
        Self::peer(settings)
            .or_else(|| (items <= LARGEST_SET).then(|| Self::start(Launch::bare(), true)))
    }

    /// Empties the server, and then runs `reserve` unless it is blank.
    pub fn reset(&mut self, reserve: &str) {
        self.client.run("FLUSHALL SYNC");
        if !reserve.is_empty() && !self.is_set {
            self.client.run(reserve);
        }
    }

    pub fn measure(&mut self, command: &str, call: Call, items: &Items) -> Sample {
        let command = if self.is_set { for_a_set(command) } else { command.to_owned() };
        let before = self.cpu_seconds();
        let (positives, waited) = send(self.server.port, &command, call, items);
        let count = items.len() as f64;
        Sample {
            cpu: (self.cpu_seconds() - before) * 1e9 / count,
            throughput: count / waited.as_secs_f64() / 1e6,
            positives,
        }
    }

    /// `used_memory`, once the buffers of the measuring connections have gone.
    pub fn settled_memory(&mut self) -> i64 {
        self.client = self.server.client();
        wait_until("other clients leave", || self.client.info::<u32>("connected_clients") == 1);
        self.client.info("used_memory")
    }

    fn cpu_seconds(&mut self) -> f64 {
        let info: redis::InfoDict = self.client.get("INFO cpu");
        info.get::<f64>("used_cpu_sys").unwrap() + info.get::<f64>("used_cpu_user").unwrap()
    }
}

fn for_a_set(command: &str) -> String {
    let words: Vec<_> = command.split(' ').collect();
    let name = match words[0].split_once('.').unwrap().1 {
        "EXISTS" => "SISMEMBER",
        "MEXISTS" => "SMISMEMBER",
        _ => "SADD",
    };
    format!("{name} {}", words[1])
}

impl Settings {
    pub(crate) fn rival_name(&self) -> &'static str {
        if self.peer.is_some() { "Peer" } else { "Set" }
    }
}
