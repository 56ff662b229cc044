//! A guard says "absent" only if this server has seen every add since someone vouched for the filter.

use crate::guard::verdict;
use crate::harness::*;

fn cause(client: &mut Client, key: &str) -> Option<String> {
    let stats = ["BF", "CF"].map(|family| format!("{family}.STATS {key}"));
    let stats = stats.iter().find(|line| client.attempt::<()>(line, None::<u8>).is_ok()).unwrap();
    let cause: Option<String> = client.field(stats, "untrusted_because");
    assert_eq!(client.field::<bool>(stats, "reserved"), cause.is_none(), "{key}");
    cause
}

#[track_caller]
pub fn assert_trusted(client: &mut Client, key: &str) {
    assert_eq!(cause(client, key), None, "{key}");
    assert_eq!(verdict(client, &format!("{key} never")), "absent", "{key}");
}

#[track_caller]
pub fn assert_untrusted(client: &mut Client, key: &str, why: &str) {
    assert_eq!(cause(client, key).as_deref(), Some(why), "{key}");
    assert_eq!(verdict(client, &format!("{key} never")), "unguarded", "{key}");
}

#[track_caller]
pub fn assert_broken(client: &mut Client, key: &str, why: &str) {
    client.refuses(&format!("BF.TRUST {key} YES"), &format!("trust is broken ({why})"));
    assert_untrusted(client, key, why);
}

fn trusted_samples(client: &mut Client) -> Vec<Sample> {
    let samples = Sample::create_all(client);
    samples.iter().for_each(|sample| client.vouch(&sample.key));
    samples
}

#[test]
fn a_reserved_filter_guards_once_vouched_for_and_through_every_form() {
    let server = Server::start();
    let mut client = server.client();
    // Only chunks create a filter from Java.
    for kind in KINDS.into_iter().filter(|kind| kind.name != GUAVA.name) {
        kind.create(&mut client, kind.name, 20);
        assert_untrusted(&mut client, kind.name, "filling");
        for step in 0..40 {
            client.run(&format!("BF.TRUST {} yes", kind.name));
            kind.add(&mut client, kind.name, items("item", step * 10..step * 10 + 10));
            assert_eq!(cause(&mut client, kind.name), None);
        }
        client.run(&format!("BF.TRUST {} no", kind.name));
        assert_untrusted(&mut client, kind.name, "filling");
    }
    client.refuses("BF.TRUST missing YES", "not found");
    client.refuses("BF.TRUST bloom maybe", "must be YES or NO");
}

#[test]
fn a_filter_that_is_created_in_any_other_way_is_broken_until_mended() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.INITBYDIM source 1000 3");
    client.run("BF.TRUST source YES");
    let payload = hex::encode(client.get::<Vec<u8>>("DUMP source"));
    for (line, why) in [
        ("BF.ADD k x", "created_by_add"),
        ("CF.ADD k x", "created_by_add"),
        ("BF.INSERT k CAPACITY 99 ITEMS x", "created_by_add"),
        ("BF.INSERT k FORMAT REDISBLOOM ITEMS x", "created_by_add"),
        ("BF.PADD k LINES x", "created_by_add"),
        ("BF.RESERVE k 0.01 100 NX", "created_by_nx"),
        ("CF.RESERVE k 100 NX", "created_by_nx"),
        ("BF.MERGE k source", "created_by_merge"),
        ("COPY source k", "copied"),
        (&format!("RESTORE k 0 hex:{payload}"), "loaded"),
        (&GUAVA.reserve("k", 100), "loaded"),
    ] {
        client.run(line);
        assert_broken(&mut client, "k", why);
        client.refuses("BF.TRUST k YES", "NO, add what the filter may lack, then BF.TRUST key YES");
        client.vouch("k");
        assert_trusted(&mut client, "k");
        client.run("DEL k");
        assert_eq!(verdict(&mut client, "k never"), "unguarded");
    }
}

#[test]
fn no_dump_carries_trust_or_changes_with_it() {
    let server = Server::start();
    let mut client = server.client();
    for Sample { kind, key, .. } in Sample::create_all(&mut client) {
        let stored = |client: &mut Client| -> (String, Vec<u8>) {
            (client.get(&format!("TYPE {key}")), client.get(&format!("DUMP {key}")))
        };
        let before = (stored(&mut client), client.info::<u64>("rdb_changes_since_last_save"));
        client.vouch(&key);
        assert_eq!((stored(&mut client), client.info("rdb_changes_since_last_save")), before);
        for option in ["", "LIVE"].into_iter().take(if kind.delete(&key).is_some() { 1 } else { 2 })
        {
            let chunks = client.scan_dump_with(kind.family, &key, option, |_| {});
            client.load_chunks(kind.family, "copy", &chunks);
            assert_broken(&mut client, "copy", "loaded");
            client.run("DEL copy");
        }
        assert_trusted(&mut client, &key);
    }
}

#[test]
fn nobody_can_vouch_for_a_filter_before_its_last_chunk() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE k 0.01 2000000");
    client.add_records("k", 0..5000);
    let chunks = client.scan_dump("BF", "k");
    client.load_chunks("BF", "copy", &chunks[..2]);
    client.run("BF.TRUST copy NO");
    client.refuses("BF.TRUST copy YES", "still loading");
    assert_eq!(verdict(&mut client, "copy never"), "unguarded");
    client.load_chunks("BF", "copy", &chunks[2..]);
    assert_broken(&mut client, "copy", "loaded");
}

#[test]
fn a_crash_breaks_trust_however_the_server_persists() {
    for config in ["", AOF, &format!("{AOF}\naof-use-rdb-preamble no")] {
        let mut server = Server::with(config);
        let mut client = server.client();
        let samples = trusted_samples(&mut client);
        client.run("SAVE");
        if config.ends_with("no") {
            client.rewrite_aof();
        }
        client.run("BF.ADD bloom:light never");
        let mut client = server.restart();
        for sample in &samples {
            assert_broken(&mut client, &sample.key, "loaded");
            sample.assert_whole(&mut client);
        }
    }
}

#[test]
fn a_replica_trusts_nothing_and_neither_role_change_keeps_trust() {
    let (old, new) = (Server::start(), Server::with("replica-read-only no"));
    let (mut client, mut successor) = (old.client(), new.client());
    successor.follow(&old);
    let samples = trusted_samples(&mut client);
    client.run("BF.RESERVE filling 0.01 100");
    client.run("SET row cached");
    client.await_replica(&mut successor);
    samples.iter().for_each(|sample| assert_untrusted(&mut successor, &sample.key, "loaded"));
    assert_eq!(successor.get::<[String; 2]>("BF.GUARD filling a row"), ["hit", "cached"]);
    successor.run("BF.RESERVE local 0.01 100");
    successor.refuses("BF.TRUST local YES", "a replica trusts no filter");

    successor.run("REPLICAOF NO ONE");
    assert_broken(&mut successor, "local", "role_changed");
    samples.iter().for_each(|sample| assert_broken(&mut successor, &sample.key, "loaded"));
    client.follow(&new);
    // So the old primary kept the very filters that it trusted.
    assert_eq!(successor.info::<u64>("sync_partial_ok"), 1);
    samples.iter().for_each(|sample| assert_untrusted(&mut client, &sample.key, "role_changed"));

    client.run("REPLICAOF NO ONE");
    assert_broken(&mut client, "filling", "role_changed");
    for Sample { key, .. } in &samples {
        assert_broken(&mut client, key, "role_changed");
        client.vouch(key);
        assert_trusted(&mut client, key);
    }
}

#[test]
fn a_refused_add_breaks_trust_whether_or_not_it_was_given_yet() {
    let server = Server::with("bf.bf-max-size 8kb");
    let mut client = server.client();
    for kind in KINDS.into_iter().filter(|kind| kind.grows()) {
        for (expansion, add, answer) in [
            (0, "INSERT k ITEMS", "YES"),
            (2, "INSERT k ITEMS", "NO"),
            (0, "PADD k WIDTH 8", "YES"),
        ] {
            client.run(&kind.reserve_with("k", 100, &format!("EXPANSION {expansion}")));
            client.run(&format!("BF.TRUST k {answer}"));
            let line = format!("{}.{add}", kind.family);
            if add.starts_with("PADD") {
                client.refuses_with(&line, records(0..20_000), "full");
            } else {
                client.raw(&line, items("item", 0..20_000));
            }
            assert_broken(&mut client, "k", "refused");
            client.run("DEL k");
        }
    }
    client.run("BF.RESERVE k 0.01 1 NONSCALING");
    client.run("BF.ADD k a");
    client.refuses("BF.ADD k b", "full");
    assert_broken(&mut client, "k", "refused");
}

#[test]
fn a_clear_breaks_trust_and_what_loses_nothing_keeps_it() {
    let server = Server::start();
    let mut client = server.client();
    for Sample { kind, key, items } in trusted_samples(&mut client) {
        if let Some(delete) = kind.delete(&key) {
            client.with::<()>(&delete, &items[1..]);
        }
        if kind.family == "CF" {
            client.run(&format!("CF.COMPACT {key}"));
        }
        for line in [&format!("EXPIRE {key} 9999"), &format!("RENAME {key} {key}"), "SWAPDB 1 2"] {
            client.run(line);
        }
        assert_trusted(&mut client, &key);
        client.run(&format!("RENAME {key} k"));
        // The second time, it is already empty.
        for _ in 0..2 {
            client.run(&format!("{}.CLEAR k", kind.family));
            assert_broken(&mut client, "k", "cleared");
            client.vouch("k");
        }
        client.run("DEL k");
    }
}

#[test]
fn a_filter_that_has_been_away_from_its_key_is_broken_there_and_when_it_is_back() {
    let server = Server::start();
    let mut client = server.client();
    for Sample { key, .. } in Sample::create_all(&mut client) {
        client.run(&format!("RENAME {key} k"));
        for (away, there, back, why) in [
            ("RENAME k other", "other", "RENAMENX other k", "moved"),
            ("MOVE k 1; SELECT 1", "k", "MOVE k 0; SELECT 0", "moved"),
            ("SWAPDB 1 0; SELECT 1", "k", "SWAPDB 1 0; SELECT 0", "swapped"),
        ] {
            client.vouch("k");
            away.split("; ").chain(back.split("; ")).for_each(|line| client.run(line));
            assert_broken(&mut client, "k", why);
            client.vouch("k");
            away.split("; ").for_each(|line| client.run(line));
            assert_broken(&mut client, there, why);
            back.split("; ").for_each(|line| client.run(line));
        }
    }
}

#[test]
fn an_add_breaks_trust_whatever_it_is_refused_for() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE k 0.01 100 FORM domains");
    for (line, refusal) in [
        ("BF.INSERT k COUNTING ITEMS a.example", "different kind"),
        ("BF.INSERT k NOCRAETE ITEMS a.example", "Unknown argument"),
        ("BF.INSERT k CAPACITY -1 ITEMS a.example", "Bad capacity"),
        ("BF.INSERT k AT 5 ITEMS a.example", "milliseconds"),
        ("BF.PADD k WIDTH 4 a.example", "not a multiple"),
        ("BF.MADD k a.example b..example", "cannot read item 2"),
        ("BF.ADD k *.example", "cannot read item 1"),
        ("CF.ADD k a.example", "WRONGTYPE"),
        ("CF.INSERTNX k ITEMS a.example", "WRONGTYPE"),
    ] {
        client.vouch("k");
        client.refuses(line, refusal);
        assert_broken(&mut client, "k", "refused");
    }
    client.vouch("k");
    client.refuses("BF.RESERVE k 0.01 100", "exists");
    client.refuses("BF.EXISTS k b..example", "cannot read");
    assert_trusted(&mut client, "k");
}

#[test]
fn a_merge_breaks_trust_if_a_source_may_lack_items_or_is_refused() {
    let server = Server::with("notify-keyspace-events KA");
    let mut client = server.client();
    for line in ["BF.RESERVE live 0.01 100", "BF.RESERVE part 0.01 100", "BF.ADD part a"] {
        client.run(line);
    }
    client.run("BF.TRUST live YES");
    client.run("BF.MERGE live live part");
    assert_trusted(&mut client, "live");

    let mut subscriber = Wire::connect(&server, 2);
    subscriber.ask("SUBSCRIBE __keyspace@0__:live");
    client.run("DEL part");
    client.refuses("BF.MERGE live live part", "does not exist");
    assert_eq!(subscriber.next_reply().lines().last(), Some("bloom.trust"));
    assert_broken(&mut client, "live", "refused");

    // Although it brings no item.
    client.vouch("live");
    client.run("BF.RESERVE part 0.01 100 NX");
    client.run("BF.MERGE live live part");
    assert_broken(&mut client, "live", "merged_untrusted");

    client.vouch("live");
    client.run("BF.RESERVE other 0.01 999");
    client.refuses("BF.MERGE live other", "shapes differ");
    assert_broken(&mut client, "live", "refused");
    assert_untrusted(&mut client, "other", "filling");
}

#[test]
fn a_filter_whose_slot_moves_is_broken_there_and_when_it_is_back() {
    let cluster = Cluster::start();
    let mut clients = cluster.nodes.each_ref().map(Server::client);
    let slot = clients[0].int("CLUSTER KEYSLOT {b}");
    clients[0].run("BF.RESERVE {b}k 0.01 100");
    clients[0].run("BF.TRUST {b}k YES");
    cluster.move_slot(slot, 0, 1);
    assert_broken(&mut clients[1], "{b}k", "loaded");
    clients[1].vouch("{b}k");
    cluster.wait_for_one_epoch();
    wait_until("the old owner has dropped the key", || clients[0].int("DBSIZE") == 0);
    cluster.migrate_keys(slot, 1, 0);
    assert_broken(&mut clients[0], "{b}k", "loaded");
}

#[test]
fn the_trust_in_an_older_aof_replays_without_effect() {
    let lines = ["BF.RESERVE k 0.01 100", "BF.TRUST k YES", "BF.TRUST k NO", "BF.TRUST k YES"];
    let aof: Vec<u8> = lines.iter().flat_map(|line| encode(line.split(' '))).collect();
    let server = Launch::ironbloom().config(AOF).file("appendonly.aof", &aof).start();
    let mut client = server.client();
    assert_eq!(client.info::<u64>("unexpected_error_replies"), 0);
    assert_broken(&mut client, "k", "loaded");
}

#[test]
fn the_trust_that_an_older_primary_sends_has_no_effect() {
    let server = Server::start();
    let mut client = server.client();
    client.obey(&[
        command("BF.RESERVE k 0.01", 100),
        command("BF.TRUST k", "NO"),
        command("BF.TRUST k", "YES"),
        command("BF.ADD k", "a"),
    ]);
    assert_broken(&mut client, "k", "loaded");
    assert_eq!(client.int("BF.EXISTS k a"), 1);
}
