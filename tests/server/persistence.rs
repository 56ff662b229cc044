//! Filters come back the same from RDB, AOF and DUMP, and from every released format.

use crate::harness::*;

/// Settings that would give other filters, or none, if a load looked at them.
pub const CONTRARY: &str = "bf.bf-expansion-factor 7\nbf.bf-initial-size 3\nbf.bf-error-rate 0.2\nbf.bf-max-size 1024\n\
    bf.cf-initial-size 4\nbf.cf-bucket-size 1\nbf.cf-max-iterations 1\nbf.cf-expansion-factor 0\nbf.cf-max-expansions 1\nbf.cf-error-rate 0.2";

#[test]
fn filters_survive_a_save_and_go_on_as_they_would_have() {
    let mut server = Server::start();
    let mut client = server.client();
    let samples = Sample::create_all(&mut client);
    client.run("SAVE");
    let grow = |client: &mut Client| {
        let saved = client.digest_of_all();
        samples
            .iter()
            .for_each(|sample| sample.kind.add(client, &sample.key, items("later", 0..2000)));
        (saved, client.digest_of_all())
    };
    let expected = grow(&mut client);
    let mut client = server.restart();
    assert_eq!(grow(&mut client), expected);
    samples.iter().for_each(|sample| sample.assert_whole(&mut client));
}

#[test]
fn filters_survive_dump_and_restore() {
    let (source, target) = (Server::start(), Server::start());
    let (mut source, mut target) = (source.client(), target.client());
    for sample in Sample::create_all(&mut source) {
        let payload: Vec<u8> = source.get(&format!("DUMP {}", sample.key));
        target.with::<()>(&format!("RESTORE {} 0", sample.key), payload);
        sample.assert_whole(&mut target);
    }
    assert_eq!(target.digest_of_all(), source.digest_of_all());
}

#[test]
fn an_aof_replays_the_same_under_other_settings() {
    for (preamble, rewrite) in [("yes", true), ("no", true), ("no", false)] {
        let mut server = Server::with(&format!(
            "appendonly yes\nappendfsync always\naof-use-rdb-preamble {preamble}"
        ));
        let mut client = server.client();
        let samples = Sample::create_all(&mut client);
        if rewrite {
            client.rewrite_aof();
        }
        crate::replication::write_in_every_way(&mut client, &samples);
        let expected = (client.digest_of_all(), client.int("PEXPIRETIME timed"));
        client.run(&format!("CONFIG SET {CONTRARY}"));
        client.run("CONFIG REWRITE");
        let mut client = server.restart();
        assert_eq!((client.digest_of_all(), client.int("PEXPIRETIME timed")), expected);
    }
}

/// The fixture holds [`Sample::create_all`]'s filters, as Redis 7.0 saved them and as SCANDUMP gave them.
#[test]
fn format_1_opens_and_the_same_writes_still_give_its_bytes() {
    let saved = Launch::ironbloom().file("dump.rdb", &fixture("format-1/dump.rdb")).start();
    let (chunked, fresh) = (Server::start(), Server::start());
    let (mut saved, mut chunked, mut fresh) = (saved.client(), chunked.client(), fresh.client());
    let (samples, lines) =
        (Sample::create_all_as_version_1(&mut fresh), json_lines("format-1/chunks.jsonl"));
    assert_eq!(samples.len(), lines.len());
    for (sample, line) in samples.iter().zip(lines) {
        let (family, chunks) = (sample.kind.family, recorded_chunks(&line["scandump"]));
        chunked.load_chunks(family, &sample.key, &chunks);
        for client in [&mut saved, &mut chunked, &mut fresh] {
            sample.assert_whole(client);
            client.assert_chunks(family, &sample.key, &chunks);
        }
    }
}

/// The adds after which the fixtures record a filter's checksum again.
pub fn add_later_items(client: &mut Client, family: &str, key: &str) {
    let later = items("later", 0..3000);
    if key.contains("window") {
        // No client may give such a time any more.
        client.obey(&[command(&format!("BF.INSERT {key} AT 2700000 ITEMS"), later)]);
    } else {
        client.with::<()>(&format!("{family}.INSERT {key} ITEMS"), later);
    }
}

/// Every sample, and the states of version 2 that they lack.
fn create_format_2(client: &mut Client) -> Vec<Sample> {
    let samples = Sample::create_all_as_version_2(client);
    for (key, count) in [("window:few", 2), ("window:many", 400)] {
        client.run(&format!("BF.RESERVE {key} 0.000001 400 WINDOW 1000 SEED s"));
        client.turn_into_version(2, "BF", key);
        let adds = (0..7).map(|step| {
            let line = format!("BF.PADD {key} WIDTH 8 AT {}", 1_000_000 + 250_000 * step);
            command(&line, records(step * count..(step + 1) * count))
        });
        client.obey(&Vec::from_iter(adds));
    }
    for kind in [COUNTING, CUCKOO] {
        let key = format!("{}:copies", kind.name);
        kind.create(client, &key, 100);
        (0..20).for_each(|_| kind.add(client, &key, items("item", 0..150)));
    }
    client.run("BF.RESERVE merged 0.01 100");
    client.add_records("merged", 0..500);
    client.run("BF.MERGE merged bloom:grown");
    client.run("COPY redis-bloom:grown trusted");
    samples
}

/// Redis 7.0 wrote the fixture's files from [`create_format_2`]'s filters.
#[test]
fn format_2_opens_from_every_form_and_the_same_writes_still_give_its_bytes() {
    let servers = [
        Launch::ironbloom().file("dump.rdb", &fixture("format-2/dump.rdb")).start(),
        Launch::ironbloom()
            .config(AOF)
            .file("appendonly.aof", &fixture("format-2/appendonly.aof"))
            .start(),
        Server::start(),
        Server::start(),
        Server::start(),
    ];
    let mut clients = servers.each_ref().map(Server::client);
    let [.., restored, chunked, fresh] = &mut clients;
    let (samples, lines) = (create_format_2(fresh), json_lines("format-2/filters.jsonl"));
    assert_eq!(fresh.int("DBSIZE") as usize, lines.len());
    let names = |line: &serde_json::Value| {
        ["family", "key"].map(|field| line[field].as_str().unwrap().to_owned())
    };
    for line in &lines {
        let ([family, key], payload) = (names(line), line["dump"].as_str().unwrap());
        restored.run(&format!("RESTORE {key} 0 hex:{payload}"));
        chunked.load_chunks(&family, &key, &recorded_chunks(&line["scandump"]));
    }
    for client in &mut clients {
        samples.iter().for_each(|sample| sample.assert_whole(client));
        for line in &lines {
            let [family, key] = names(line);
            client.assert_chunks(&family, &key, &recorded_chunks(&line["scandump"]));
            assert_eq!(client.field::<u8>(&format!("{family}.STATS {key}"), "reserved"), 0);
            add_later_items(client, &family, &key);
            client.assert_checksum(&family, &key, line["grown"].as_u64().unwrap());
        }
    }
}
