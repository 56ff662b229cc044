//! Servers, clients and sample filters for the tests.

mod aof;
mod client;
mod cluster;
mod kinds;
mod primary;
#[path = "../../filter/retired_byte.rs"]
mod retired_byte;
mod server;
#[expect(dead_code, reason = "it is here to be linted; the tests build it on its own")]
mod stand_in;
mod wire;

use std::ops::Range;
use std::path::PathBuf;

pub use client::{Client, command};
pub use cluster::Cluster;
pub use kinds::*;
pub use server::{AOF, Launch, Server, module_path, wait_until};
pub use wire::{Wire, encode};

/// A file of the project.
pub fn project_path(relative: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(relative)
}

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(project_path("tests/fixtures").join(name)).unwrap()
}

/// A fixture with a JSON value on each line.
pub fn json_lines(name: &str) -> Vec<serde_json::Value> {
    serde_json::Deserializer::from_slice(&fixture(name)).into_iter().map(Result::unwrap).collect()
}

pub fn items(prefix: &str, numbers: Range<u64>) -> Vec<String> {
    numbers.map(|number| format!("{prefix}:{number}")).collect()
}

/// Sequential ids, packed for `WIDTH 8`.
pub fn records(numbers: Range<u64>) -> Vec<u8> {
    numbers.flat_map(u64::to_le_bytes).collect()
}

/// The most hits that `probes` lookups at `rate` give, but for a chance of one in a million or so.
pub fn most_hits(rate: f64, probes: u64) -> f64 {
    let expected = rate * probes as f64;
    expected + 5.0 * expected.sqrt() + 2.0
}

impl Client {
    pub fn is_valkey(&mut self) -> bool {
        self.get::<String>("INFO server").contains("valkey_version")
    }

    pub fn is_valkey_8(&mut self) -> bool {
        self.get::<String>("INFO server").contains("valkey_version:8.")
    }

    /// Whether this is a Redis from before that major and minor version.
    pub fn is_redis_before(&mut self, version: [u32; 2]) -> bool {
        let own: String = self.info("redis_version");
        !self.is_valkey() && own.split('.').map(|part| part.parse::<u32>().unwrap()).lt(version)
    }

    pub fn digest(&mut self, key: &str) -> String {
        self.get::<[String; 1]>(&format!("DEBUG DIGEST-VALUE {key}"))[0].clone()
    }

    /// Asserts that a filter has the chunks that an older release gave.
    #[track_caller]
    pub fn assert_chunks(&mut self, family: &str, key: &str, recorded: &[(u64, Vec<u8>)]) {
        let byte = retired_byte::of(&recorded[0].1);
        assert_eq!(
            retired_byte::set_in_chunks(self.scan_dump(family, key), byte),
            recorded,
            "{key}"
        );
    }

    /// The same by their CRC-32, which does not say what the retired byte was.
    #[track_caller]
    pub fn assert_checksum(&mut self, family: &str, key: &str, recorded: u64) {
        let chunks = self.scan_dump(family, key);
        let checksums = [0, 1].map(|byte| {
            let chunks = retired_byte::set_in_chunks(chunks.clone(), byte);
            crc32fast::hash(&Vec::from_iter(chunks.into_iter().flat_map(|chunk| chunk.1))).into()
        });
        assert!(checksums.contains(&recorded), "{key}");
    }

    /// Has the server trust a filter as it is.
    #[track_caller]
    pub fn vouch(&mut self, key: &str) {
        self.run(&format!("BF.TRUST {key} NO"));
        self.run(&format!("BF.TRUST {key} YES"));
    }

    /// Covers every key's value, and whether it has a TTL.
    pub fn digest_of_all(&mut self) -> String {
        self.get("DEBUG DIGEST")
    }

    pub fn add_records(&mut self, key: &str, numbers: Range<u64>) -> u64 {
        self.with(&format!("BF.PADD {key} WIDTH 8"), records(numbers))
    }

    pub fn count_records(&mut self, key: &str, numbers: Range<u64>) -> u64 {
        self.with(&format!("BF.PEXISTS {key} WIDTH 8 REPLY COUNT"), records(numbers))
    }

    /// One field of `BF.INFO`.
    pub fn bloom_info(&mut self, key: &str, selector: &str) -> i64 {
        self.get::<[i64; 1]>(&format!("BF.INFO {key} {selector}"))[0]
    }

    pub fn rewrite_aof(&mut self) {
        let is_idle = |client: &mut Self| {
            client.info::<u8>("aof_rewrite_in_progress")
                + client.info::<u8>("aof_rewrite_scheduled")
                == 0
        };
        wait_until("the last rewrite ends", || is_idle(self));
        self.run("BGREWRITEAOF");
        wait_until("the rewrite ends", || is_idle(self));
        assert_eq!(self.info::<String>("aof_last_bgrewrite_status"), "ok");
    }

    /// Makes this server a replica, and waits for its full sync.
    pub fn follow(&mut self, primary: &Server) {
        self.run(&format!("REPLICAOF 127.0.0.1 {}", primary.port));
        wait_until("the replica is in sync", || self.info::<String>("master_link_status") == "up");
    }

    /// Waits until `replica` has applied all that this primary has sent.
    pub fn await_replica(&mut self, replica: &mut Self) {
        let sent = self.info::<u64>("master_repl_offset");
        wait_until("the replica catches up", || {
            // This makes the replica report at once, which starts the stream after a diskless sync.
            self.run("WAIT 1 10");
            replica.info::<u64>("slave_repl_offset") >= sent
        });
    }
}

/// The chunks in a fixture's list of cursors and hex strings.
pub fn recorded_chunks(list: &serde_json::Value) -> Vec<(u64, Vec<u8>)> {
    let chunk = |pair: &serde_json::Value| {
        (pair[0].as_u64().unwrap(), hex::decode(pair[1].as_str().unwrap()).unwrap())
    };
    list.as_array().unwrap().iter().map(chunk).collect()
}
