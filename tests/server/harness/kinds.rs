//! Every kind of filter, so that one test can cover them all.

use ironbloom::filter::{Family, Filter, Unlimited};
use redis::ToRedisArgs;

use super::{Client, items};

#[derive(Clone, Copy, Debug)]
pub struct Kind {
    pub name: &'static str,
    /// `BF` or `CF`.
    pub family: &'static str,
    options: &'static str,
}

pub const BLOOM: Kind = Kind { name: "bloom", family: "BF", options: "" };
pub const COUNTING: Kind = Kind { name: "counting", family: "BF", options: "COUNTING" };
/// No item expires for a century.
pub const WINDOW: Kind =
    Kind { name: "window", family: "BF", options: "WINDOW 4000000000 REFRESH" };
pub const TEXTBOOK: Kind = Kind { name: "textbook", family: "BF", options: "" };
pub const CUCKOO: Kind = Kind { name: "cuckoo", family: "CF", options: "" };
pub const REDIS_BLOOM: Kind =
    Kind { name: "redis-bloom", family: "BF", options: "FORMAT REDISBLOOM" };
pub const REDIS_CUCKOO: Kind =
    Kind { name: "redis-cuckoo", family: "CF", options: "FORMAT REDISBLOOM BUCKETSIZE 4" };

pub const KINDS: [Kind; 7] = [BLOOM, COUNTING, WINDOW, TEXTBOOK, CUCKOO, REDIS_BLOOM, REDIS_CUCKOO];

impl Kind {
    pub fn is_native(self) -> bool {
        !self.options.contains("REDISBLOOM")
    }

    pub fn grows(self) -> bool {
        self.name != TEXTBOOK.name
    }

    /// The command that reserves this kind, with more options if it grows.
    pub fn reserve_with(self, key: &str, capacity: u64, more: &str) -> String {
        match self.family {
            _ if !self.grows() => format!("BF.INITBYDIM {key} {} 7", capacity.max(3000) * 10),
            "BF" => format!("BF.RESERVE {key} 0.01 {capacity} {} {more}", self.options),
            _ => format!("CF.RESERVE {key} {capacity} {} {more}", self.options),
        }
    }

    pub fn reserve(self, key: &str, capacity: u64) -> String {
        self.reserve_with(key, capacity, "EXPANSION 2")
    }

    /// Creates an empty filter of this kind.
    #[track_caller]
    pub fn create(self, client: &mut Client, key: &str, capacity: u64) {
        client.run(&self.reserve(key, capacity));
    }

    /// The same, with the rules of format version 1.
    pub fn create_as_version_1(self, client: &mut Client, key: &str, capacity: u64) {
        self.create(client, key, capacity);
        if self.is_native() {
            let (cursor, header) = client.scan_dump(self.family, key).remove(0);
            let family = if self.family == "BF" { Family::Bloom } else { Family::Cuckoo };
            let new = Filter::from_header(family, cursor, &header, &Unlimited).unwrap();
            let old = Filter::of_version(1, *new.spec(), &Unlimited).unwrap().blank_chunk();
            client.run(&format!("DEL {key}"));
            client.load_chunks(self.family, key, &[(old.cursor, old.data)]);
        }
    }

    /// The command that adds the items which follow it.
    pub fn insert(self, key: &str) -> String {
        format!("{}.INSERT {key} ITEMS", self.family)
    }

    /// The command that deletes the items which follow it, if the kind can.
    pub fn delete(self, key: &str) -> Option<String> {
        match self.family {
            "CF" => Some(format!("CF.MDEL {key}")),
            _ => (self.name == COUNTING.name).then(|| format!("BF.DEL {key}")),
        }
    }

    #[track_caller]
    pub fn add(self, client: &mut Client, key: &str, items: impl ToRedisArgs) {
        client.with::<()>(&self.insert(key), items);
    }

    #[track_caller]
    pub fn answers(self, client: &mut Client, key: &str, items: impl ToRedisArgs) -> Vec<bool> {
        client.with(&format!("{}.MEXISTS {key}", self.family), items)
    }

    #[track_caller]
    pub fn count_present(self, client: &mut Client, key: &str, items: impl ToRedisArgs) -> usize {
        self.answers(client, key, items).into_iter().filter(|&present| present).count()
    }

    #[track_caller]
    pub fn assert_holds(self, client: &mut Client, key: &str, items: &[String]) {
        assert_eq!(self.count_present(client, key, items), items.len(), "{key} lost items");
    }
}

/// A filter and the items in it.
pub struct Sample {
    pub kind: Kind,
    pub key: String,
    pub items: Vec<String>,
}

impl Sample {
    /// Each kind, lightly used and grown.
    pub fn all() -> Vec<Self> {
        let states = |kind: Kind| {
            [("light", 5), ("grown", 700)].map(|(state, count)| Self {
                kind,
                key: format!("{}:{state}", kind.name),
                items: items("item", 0..count),
            })
        };
        KINDS.into_iter().flat_map(states).collect()
    }

    /// Creates them all, with repeats and deletes where the kind has them.
    pub fn create_all(client: &mut Client) -> Vec<Self> {
        Self::create_all_by(client, Kind::create)
    }

    /// The same, with the rules of format version 1.
    pub fn create_all_as_version_1(client: &mut Client) -> Vec<Self> {
        Self::create_all_by(client, Kind::create_as_version_1)
    }

    fn create_all_by(client: &mut Client, create: fn(Kind, &mut Client, &str, u64)) -> Vec<Self> {
        let samples = Self::all();
        for Self { kind, key, items } in &samples {
            create(*kind, client, key, 100);
            kind.add(client, key, items);
            if let Some(delete) = kind.delete(key) {
                let copies = if kind.is_native() { 10 } else { 2 };
                kind.add(client, key, vec![&items[0]; copies]);
                client.with::<()>(&delete, &items[0]);
            }
        }
        samples
    }

    #[track_caller]
    pub fn assert_whole(&self, client: &mut Client) {
        self.kind.assert_holds(client, &self.key, &self.items);
    }
}
