//! RedisBloom's own files open, answer as they did there, and are written back the same.

use serde_json::Value as Json;

use crate::harness::*;
use crate::persistence::CONTRARY;

struct Recorded(Json);

impl Recorded {
    fn all(file: &str) -> Vec<Self> {
        json_lines(&format!("redisbloom/{file}")).into_iter().map(Self).collect()
    }

    fn key(&self) -> &str {
        self.0["key"].as_str().unwrap()
    }

    fn kind(&self) -> Kind {
        if self.0["family"] == "BF" { REDIS_BLOOM } else { REDIS_CUCKOO }
    }

    fn number(&self, field: &str) -> u64 {
        self.0[field].as_u64().unwrap()
    }

    /// The commands that built it.
    fn history(&self) -> Vec<String> {
        let (family, key) = (self.kind().family, self.key());
        let each = |verb, count| {
            items("member", 0..count)
                .into_iter()
                .map(move |item| format!("{family}.{verb} {key} {item}"))
        };
        let reserve =
            self.0["created_by"].as_str().filter(|line| *line != "first add").map(str::to_owned);
        reserve
            .into_iter()
            .chain(each("ADD", self.number("added")))
            .chain(each("DEL", self.number("deleted")))
            .collect()
    }

    fn assert_same(&self, client: &mut Client) {
        let (kind, key) = (self.kind(), self.key());
        if self.number("added") > 0 {
            kind.assert_holds(
                client,
                key,
                &items("member", self.number("deleted")..self.number("added")),
            );
        }
        let answers = kind.answers(client, key, items("other", 0..3000));
        let wrong: Vec<_> = (0..3000).filter(|&index| answers[index]).collect();
        assert_eq!(Json::from(wrong), self.0["false_positives"], "{key}");
        assert_eq!(
            Json::from(client.get::<Vec<String>>(&format!("{}.DEBUG {key}", kind.family))),
            self.0["debug"]
        );
        if let Some(chunks) = self.0.get("scandump") {
            assert_eq!(client.scan_dump(kind.family, key), recorded_chunks(chunks), "{key}");
        }
    }
}

pub fn assert_all_same(client: &mut Client) {
    let filters = Recorded::all("filters.jsonl");
    assert_eq!((filters.len(), client.int("DBSIZE")), (6, 6));
    filters.iter().for_each(|filter| filter.assert_same(client));
}

fn replaying(aof: &[u8], config: &str) -> Server {
    Launch::ironbloom().config("appendonly yes").config(config).file("appendonly.aof", aof).start()
}

#[test]
fn an_rdb_opens_and_is_saved_again_byte_for_byte() {
    let file = fixture("redisbloom/dump.rdb");
    let server = Launch::ironbloom().file("dump.rdb", &file).start();
    let mut client = server.client();
    assert_all_same(&mut client);
    for filter in Recorded::all("filters.jsonl") {
        let payload: Vec<u8> = client.get(&format!("DUMP {}", filter.key()));
        // Between a payload's type byte and its trailer is the value as a file has it.
        let value = &payload[1..payload.len() - 10];
        assert!(file.windows(value.len()).any(|window| window == value), "{}", filter.key());
        client.with::<()>(&format!("RESTORE {} 0", filter.key()), (payload, "REPLACE"));
    }
    assert_all_same(&mut client);
}

#[test]
fn a_rewritten_aof_opens() {
    assert_all_same(&mut replaying(&fixture("redisbloom/appendonly.aof"), CONTRARY).client());
}

pub fn load_recorded_chunks(client: &mut Client) {
    for filter in Recorded::all("filters.jsonl") {
        let chunks = recorded_chunks(&filter.0["scandump"]);
        client.load_chunks(filter.kind().family, filter.key(), &chunks);
    }
}

#[test]
fn scandump_chunks_load() {
    let server = Server::start();
    let mut client = server.client();
    load_recorded_chunks(&mut client);
    assert_all_same(&mut client);
}

#[test]
fn the_same_commands_give_the_same_bytes() {
    let server = Server::with("bf.bf-format redisbloom");
    let mut client = server.client();
    Recorded::all("filters.jsonl")
        .iter()
        .flat_map(Recorded::history)
        .for_each(|line| client.run(&line));
    assert_all_same(&mut client);
}

/// A RedisBloom primary sends its commands as it got them, just as its AOF holds them.
#[test]
fn redisblooms_own_commands_are_obeyed_in_its_format_with_its_defaults() {
    let aof = |lines: Vec<String>| {
        lines.iter().flat_map(|line| encode(line.split(' '))).collect::<Vec<_>>()
    };
    let history = Recorded::all("filters.jsonl").iter().flat_map(Recorded::history).collect();
    assert_all_same(&mut replaying(&aof(history), CONTRARY).client());

    let sloppy = ["BF.RESERVE a 0.01 50 NONSCALNG", "BF.INSERT b cap 70 exp 3 it x", "BF.ADD c x"];
    let server = replaying(
        &aof(sloppy.map(String::from).into()),
        "bf.bf-format redisbloom\nbf.bf-initial-size 90",
    );
    let mut client = server.client();
    assert_eq!(["a", "b", "c"].map(|key| client.bloom_info(key, "CAPACITY")), [50, 70, 90]);
    assert_eq!([client.bloom_info("b", "EXPANSION"), client.int("BF.EXISTS b x")], [3, 1]);
}

#[test]
fn a_filter_from_version_2_0_opens_and_grows() {
    let server = Launch::ironbloom().file("dump.rdb", &fixture("redisbloom/dump-2.0.rdb")).start();
    let mut client = server.client();
    let filter = Recorded::all("filters-2.0.jsonl").swap_remove(0);
    filter.assert_same(&mut client);
    client.run("DEBUG RELOAD");
    filter.assert_same(&mut client);
    REDIS_BLOOM.add(&mut client, filter.key(), items("member", 500..5000));
    client.run("DEBUG RELOAD");
    REDIS_BLOOM.assert_holds(&mut client, filter.key(), &items("member", 0..5000));
}

#[test]
fn formats_with_other_hashes_are_refused_with_the_reason() {
    let server = Launch::ironbloom().file("dump.rdb", &fixture("redisbloom/dump.rdb")).start();
    let mut client = server.client();
    let mut header = client.scan_dump("BF", "bf:fixed").swap_remove(0).1;
    header[12] &= !4;
    client.refuses_with("BF.LOADCHUNK k 1", header, "RedisBloom 1.0");
    // The encoding version is the low bits of the type's id, which ends at byte 9.
    let payload: Vec<u8> = client.get("DUMP cf:auto");
    let mut value = payload[..payload.len() - 10].to_vec();
    value[9] -= 1;
    client.refuses_with(
        "RESTORE k 0",
        crate::damage::resealed(&value, &payload),
        "Bad data format",
    );
    assert!(server.log().contains("before RedisBloom 2.2"));
}

#[test]
fn an_empty_cuckoo_filter_needs_only_its_header() {
    let server = Server::start();
    let mut client = server.client();
    client.run(&REDIS_CUCKOO.reserve("k", 100));
    let chunks = client.scan_dump("CF", "k");
    client.load_chunks("CF", "copy", &chunks[..1]);
    assert_eq!(client.int("CF.EXISTS copy a"), 0);
    client.load_chunks("CF", "copy", &chunks[1..]);
}
