//! A replica on this build follows a primary on release 0.1.0 byte for byte, and then takes over.
//!
//! `stream.resp` is what that primary sent after a full sync of `format-1/dump.rdb`.
//! `filters.jsonl` has the CRC-32 of each filter's chunks there: after the stream, and after
//! the adds that this test then makes.

use crate::harness::*;
use crate::persistence::{CONTRARY, add_later_items};

/// Each filter's family, key, and recorded checksum at that stage.
fn recorded(stage: &str) -> Vec<(String, String, u64)> {
    let lines = json_lines("release-0.1/filters.jsonl");
    let text = |line: &serde_json::Value, field| line[field].as_str().unwrap().to_owned();
    lines
        .iter()
        .map(|line| (text(line, "family"), text(line, "key"), line[stage].as_u64().unwrap()))
        .collect()
}

fn assert_as_recorded(client: &mut Client, stage: &str) {
    assert_eq!(client.int("DBSIZE") as usize, recorded(stage).len());
    for (family, key, expected) in recorded(stage) {
        client.assert_checksum(&family, &key, expected);
    }
}

#[test]
fn a_replica_follows_the_first_release_through_growth_and_promotion() {
    let mut replica = Server::with(&format!("{AOF}\n{CONTRARY}"));
    let mut client = replica.client();
    client.obey_recording(Some(&fixture("format-1/dump.rdb")), &fixture("release-0.1/stream.resp"));
    assert_as_recorded(&mut client, "replicated");

    client.run("CONFIG SET bf.bf-max-size 1gb bf.cf-max-expansions 32");
    client.rewrite_aof();
    let next = Server::start();
    next.client().follow(&replica);
    for (family, key, _) in recorded("grown") {
        add_later_items(&mut client, &family, &key);
    }
    client.await_replica(&mut next.client());
    for mut client in [next.client(), replica.restart()] {
        assert_as_recorded(&mut client, "grown");
        assert_eq!(client.field::<u8>("BF.STATS new:bloom", "version"), 1);
    }
}

#[test]
fn the_first_releases_aof_replays() {
    let aof = [fixture("format-1/dump.rdb"), fixture("release-0.1/stream.resp")].concat();
    let server =
        Launch::ironbloom().config(AOF).config(CONTRARY).file("appendonly.aof", &aof).start();
    assert_as_recorded(&mut server.client(), "replicated");
}

#[test]
fn what_this_build_creates_has_the_oldest_version_that_it_can_on_its_replica_too() {
    let (primary, replica) = (Server::start(), Server::start());
    let (mut writer, mut reader) = (primary.client(), replica.client());
    reader.follow(&primary);
    let samples = Sample::create_all(&mut writer);
    writer.await_replica(&mut reader);
    for Sample { kind, key, .. } in samples.iter().filter(|sample| sample.kind.is_native()) {
        assert_eq!(
            reader.field::<u8>(&format!("{}.STATS {key}", kind.family), "version"),
            if kind.name == WINDOW.name { 4 } else { 2 },
            "{key}"
        );
    }
}
