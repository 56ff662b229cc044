//! A server under measurement: ironbloom, its earlier release, the peer, or a plain Redis set.

use std::time::{Duration, SystemTime};

use redis::{Value, from_redis_value_ref};

use crate::Settings;
use crate::client::{Client, command};
use crate::items::Items;
use crate::server::{Launch, Server, module_path, wait_until};
use crate::timing::most;
use crate::traffic::{Call, LONG_BATCH, PACKED, Traffic};

/// A set of more items than this would take gigabytes.
const LARGEST_SET: u64 = 2_000_000;

/// One timed run, in nanoseconds.
#[derive(Clone, Copy)]
pub struct Sample {
    /// The whole server's user and system time.
    pub cpu: f64,
    /// The time that the client waited.
    pub wall: f64,
    pub positives: u64,
}

/// What a server keeps its items in.
#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    Ironbloom,
    OtherModule,
    Set,
}

pub struct Contender {
    server: Server,
    pub client: Client,
    /// Each shape of call gets a new connection. One that has carried long calls keeps a larger
    /// query buffer for a while, and the fewer reads take an eighth off a batch's CPU.
    traffic: Option<(Call, Traffic)>,
    pub store: Store,
}

impl Contender {
    fn start(launch: Launch) -> Self {
        let server = launch.start();
        let mut client = server.client();
        let mut knows = |name| client.get::<[Value; 1]>(name) != [Value::Nil];
        let store = match (knows("COMMAND INFO BF.PADD"), knows("COMMAND INFO BF.ADD")) {
            (true, _) => Store::Ironbloom,
            (_, true) => Store::OtherModule,
            _ => Store::Set,
        };
        Self { server, client, traffic: None, store }
    }

    pub fn ironbloom(arguments: &str) -> Self {
        Self::start(Launch::bare().module(&module_path(), arguments))
    }

    pub fn peer(settings: &Settings) -> Option<Self> {
        settings.peer.as_ref().map(|path| Self::start(Launch::bare().module(path, "")))
    }

    pub fn release(settings: &Settings) -> Option<Self> {
        settings.release.as_ref().map(|path| Self::start(Launch::bare().module(path, "")))
    }

    /// The peer or else, if `items` are few enough, a set.
    pub fn rival(settings: &Settings, items: u64) -> Option<Self> {
        Self::peer(settings).or_else(|| (items <= LARGEST_SET).then(|| Self::start(Launch::bare())))
    }

    /// Empties the server, and then runs `reserve` unless it is blank.
    pub fn reset(&mut self, reserve: &str) {
        self.client.run("FLUSHALL SYNC");
        if !reserve.is_empty() && self.store != Store::Set {
            self.client.run(reserve);
        }
    }

    pub fn measure(&mut self, command: &str, call: Call, items: &Items) -> Sample {
        let command = if self.store == Store::Set { for_a_set(command) } else { command.into() };
        let mut traffic = match self.traffic.take() {
            Some((last, traffic)) if last == call => traffic,
            _ => Traffic::connect(self.server.port),
        };
        let before = self.cpu_seconds();
        let (positives, waited) = traffic.send(&command, call, items);
        let cpu = (self.cpu_seconds() - before) * 1e9;
        self.traffic = Some((call, traffic));
        Sample { cpu, wall: waited.as_secs_f64() * 1e9, positives }
    }

    /// Adds to the Bloom filter `k`, by the quickest command that the server has.
    pub fn add(&mut self, items: &Items) {
        match self.store {
            Store::Ironbloom => self.measure("BF.PADD k", PACKED, items),
            _ => self.measure("BF.MADD k", LONG_BATCH, items),
        };
    }

    /// Adds to the window filter `k` at a Unix time in milliseconds.
    pub fn add_at(&mut self, time: u64, items: &Items) {
        self.measure(&format!("BF.PADD k AT {time}"), PACKED, items);
    }

    /// As [`Self::reset`] and [`Self::add`]. RedisBloom loads chunks with the bits that its own adds
    /// would set, which is several times quicker.
    pub fn fill(&mut self, reserve: &str, items: &Items) {
        if self.store == Store::OtherModule {
            let mut filler = Self::ironbloom("bf-format redisbloom");
            filler.fill(reserve, items);
            self.reset("");
            self.client.load_chunks("BF", "k", &filler.client.scan_dump("BF", "k"));
        } else {
            self.reset(reserve);
            self.add(items);
        }
    }

    /// Reserves `count` Bloom filters with these words, and gives their keys. Each gets `items`,
    /// which start `step` after those of the one before.
    pub fn fill_parts(&mut self, words: &str, count: u64, items: u64, step: u64) -> Vec<String> {
        let (keys, mut pipeline) = ((0..count).map(|it| format!("part:{it}")), redis::pipe());
        for (key, start) in keys.clone().zip((0..).map(|it| it * step)) {
            pipeline.add_command(command(&format!("BF.RESERVE {key} {words}"), None::<&str>));
            let records = Items::ids(start..start + items).records();
            pipeline.add_command(command(&format!("BF.PADD {key} WIDTH 16"), records));
        }
        pipeline.exec(&mut self.client.0).unwrap();
        keys.collect()
    }

    /// The `used_memory` of the empty server, once it has made what it allocates at first use.
    pub fn idle_memory(&mut self) -> f64 {
        self.client.run("CONFIG SET latency-tracking no slowlog-log-slower-than -1");
        self.add(&Items::ids(0..10_000));
        self.settled_memory();
        self.reset("");
        self.settled_memory()
    }

    /// `used_memory`, once the buffers of the measuring connections have gone.
    pub fn settled_memory(&mut self) -> f64 {
        (self.client, self.traffic) = (self.server.client(), None);
        wait_until("other clients leave", || self.client.info::<u32>("connected_clients") == 1);
        self.client.info("used_memory")
    }

    /// The bytes of the key `k`, by `MEMORY USAGE`.
    pub fn key_bytes(&mut self) -> f64 {
        self.client.int("MEMORY USAGE k") as f64
    }

    /// The milliseconds of the slowest command that `work` sends, by the server's own clock.
    pub fn slowest(&mut self, work: impl FnOnce(&mut Self)) -> f64 {
        self.slowest_over(Duration::ZERO, work)
    }

    /// As [`Self::slowest`], but at least `threshold`: logging every command would take memory.
    pub fn slowest_over(&mut self, threshold: Duration, work: impl FnOnce(&mut Self)) -> f64 {
        let threshold = threshold.as_micros();
        self.client.run(&format!(
            "CONFIG SET slowlog-max-len 1000000 slowlog-log-slower-than {threshold}"
        ));
        self.client.run("SLOWLOG RESET");
        work(self);
        let entries: Vec<Vec<Value>> = self.client.get("SLOWLOG GET -1");
        self.client.run("CONFIG SET slowlog-max-len 0 slowlog-log-slower-than -1");
        let is_measured = |entry: &&Vec<Value>| {
            let words: Vec<Vec<u8>> = from_redis_value_ref(&entry[3]).unwrap();
            !matches!(&words[0][..], b"SLOWLOG" | b"INFO" | b"CLIENT")
        };
        let microseconds = |entry: &Vec<Value>| from_redis_value_ref::<f64>(&entry[2]).unwrap();
        let logged = most(entries.iter().filter(is_measured).map(microseconds));
        logged.unwrap_or(threshold as f64) / 1000.0
    }

    /// The milliseconds that one command holds the server.
    pub fn time(&mut self, command: &str) -> f64 {
        self.slowest(|contender| contender.client.run(command))
    }

    /// The slowest call in a whole scan of `k`, unless the module refuses these options.
    pub fn slowest_scan(&mut self, options: &str) -> Option<f64> {
        let call = |cursor: u64| format!("BF.SCANDUMP k {cursor} {options}");
        self.client.attempt::<Value>(&call(0), None::<&str>).ok()?;
        Some(self.slowest(|contender| {
            let mut cursor = 0;
            while let (next @ 1.., _) = contender.client.get::<(u64, Value)>(&call(cursor)) {
                cursor = next;
            }
        }))
    }

    fn cpu_seconds(&mut self) -> f64 {
        let info: redis::InfoDict = self.client.get("INFO cpu");
        info.get::<f64>("used_cpu_sys").unwrap() + info.get::<f64>("used_cpu_user").unwrap()
    }
}

/// The Unix time in milliseconds, this many seconds ago.
pub fn seconds_ago(seconds: u64) -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64 - seconds * 1000
}

/// Measures ironbloom and another server at once. That suits memory, and not times.
pub fn side_by_side<T: Send>(
    other: Option<Contender>,
    measure: impl Fn(Contender) -> T + Sync,
) -> [Option<T>; 2] {
    std::thread::scope(|scope| {
        let theirs = scope.spawn(|| other.map(&measure));
        [Some(measure(Contender::ironbloom(""))), theirs.join().unwrap()]
    })
}

fn for_a_set(command: &str) -> String {
    let words: Vec<_> = command.split(' ').collect();
    let Some((_, verb)) = words[0].split_once('.') else { return command.into() };
    let name = match verb {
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
