//! Every kind of filter, so that one test can cover them all.

use ironbloom::raw::{Family, Filter, Unlimited};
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

/// A plain filter that was reserved far too small, so that its items are in the overflow table.
pub const OVERFLOWED: Kind = Kind { name: "overflowed", family: "BF", options: "" };
pub const GUAVA: Kind = Kind { name: "guava", family: "BF", options: "" };

/// Those of format version 1 come first.
pub const KINDS: [Kind; 9] =
    [BLOOM, COUNTING, WINDOW, TEXTBOOK, CUCKOO, REDIS_BLOOM, REDIS_CUCKOO, OVERFLOWED, GUAVA];
const KINDS_OF_VERSION_1: usize = 7;

impl Kind {
    pub fn is_native(self) -> bool {
        !self.options.contains("REDISBLOOM")
    }

    pub fn grows(self) -> bool {
        self.name != TEXTBOOK.name && self.name != GUAVA.name
    }

    /// Whether it takes the capacity that it is given.
    pub fn is_sized(self) -> bool {
        self.name != OVERFLOWED.name
    }

    /// The command that reserves this kind, with more options if it grows.
    pub fn reserve_with(self, key: &str, capacity: u64, more: &str) -> String {
        let bits = capacity.max(3000) * 10;
        let capacity = if self.is_sized() { capacity } else { 2 };
        match self.family {
            _ if self.name == GUAVA.name => load_empty_guava(key, bits),
            _ if !self.grows() => format!("BF.INITBYDIM {key} {bits} 7"),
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

    /// Creates a filter that takes about the memory of that capacity, once it has 2,000 more items.
    #[track_caller]
    pub fn create_large(self, client: &mut Client, key: &str, capacity: u64) {
        self.create(client, key, capacity);
        if !self.is_sized() {
            client.add_records(key, 1 << 50..(1 << 50) + capacity * 2 / 3);
        }
    }

    /// Creates an empty filter with the rules of format version 1.
    pub fn create_as_version_1(self, client: &mut Client, key: &str, capacity: u64) {
        self.create(client, key, capacity);
        self.turn_into_version_1(client, key);
    }

    /// Replaces an empty filter.
    pub fn turn_into_version_1(self, client: &mut Client, key: &str) {
        if self.is_native() {
            client.turn_into_version(1, self.family, key);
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

impl Client {
    /// Replaces an empty native filter with one that has the rules of that format version.
    pub fn turn_into_version(&mut self, version: u8, family: &str, key: &str) {
        let (cursor, header) = self.scan_dump(family, key).remove(0);
        let commands = if family == "BF" { Family::Bloom } else { Family::Cuckoo };
        let new = Filter::from_header(commands, cursor, &header, &Unlimited).unwrap();
        let old = Filter::of_version(version, *new.spec(), &Unlimited).unwrap().blank_chunk();
        self.run(&format!("DEL {key}"));
        self.load_chunks(family, key, &[(old.cursor, old.data)]);
    }
}

/// No command creates a filter from Java: it arrives as chunks.
pub fn load_empty_guava(key: &str, bits: u64) -> String {
    let words = bits.div_ceil(64) as u32;
    let file = [&[1, 7][..], &words.to_be_bytes(), &vec![0; words as usize * 8]].concat();
    let header = Filter::from_guava(&file, &Unlimited).unwrap().blank_chunk();
    format!("BF.LOADCHUNK {key} {} hex:{}", header.cursor, hex::encode(header.data))
}

/// A filter and the items in it.
pub struct Sample {
    pub kind: Kind,
    pub key: String,
    pub items: Vec<String>,
}

impl Sample {
    /// Each kind, lightly used and grown.
    pub fn of(kinds: &[Kind]) -> Vec<Self> {
        let states = |kind: Kind| {
            [("light", 5), ("grown", 700)].map(|(state, count)| Self {
                kind,
                key: format!("{}:{state}", kind.name),
                items: items("item", 0..count),
            })
        };
        kinds.iter().copied().flat_map(states).collect()
    }

    /// Creates them all, with repeats and deletes where the kind has them.
    pub fn create_all(client: &mut Client) -> Vec<Self> {
        Self::create_all_by(client, &KINDS, Kind::create)
    }

    /// The same, with the rules of format version 1.
    pub fn create_all_as_version_1(client: &mut Client) -> Vec<Self> {
        Self::create_all_by(client, &KINDS[..KINDS_OF_VERSION_1], Kind::create_as_version_1)
    }

    /// The same, with the rules of format version 2. Only a window filter's have changed since.
    pub fn create_all_as_version_2(client: &mut Client) -> Vec<Self> {
        Self::create_all_by(client, &KINDS, |kind, client, key, capacity| {
            kind.create(client, key, capacity);
            if kind.name == WINDOW.name {
                client.turn_into_version(2, kind.family, key);
            }
        })
    }

    fn create_all_by(
        client: &mut Client,
        kinds: &[Kind],
        create: fn(Kind, &mut Client, &str, u64),
    ) -> Vec<Self> {
        let samples = Self::of(kinds);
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
