//! `NX`, `RENEW` and the check of the kind, which keep a filter the one that its users asked for.

use crate::harness::*;

#[test]
fn nx_accepts_the_same_filter_and_changes_nothing() {
    let server = Server::start();
    let mut client = server.client();
    for kind in KINDS.into_iter().filter(|kind| kind.grows()) {
        let line = kind.reserve_with(kind.name, 100, "EXPANSION 3 EX 5000 NX");
        client.run(&line);
        kind.add(&mut client, kind.name, items("item", 0..700));
        client.run(&format!("PERSIST {}", kind.name));
        client.run("DEBUG RELOAD");
        let before = (client.digest_of_all(), client.info::<u64>("rdb_changes_since_last_save"));
        assert_eq!(client.get::<String>(&line), "OK");
        client.run(&kind.reserve_with(kind.name, 9000, "EXPANSION 3 NX"));
        assert_eq!((client.digest_of_all(), client.info("rdb_changes_since_last_save")), before);
    }
    // Rates that mean the same are the same, and a format counts only if it is named.
    for line in ["BF.RESERVE loose 0.5 9 NX", "BF.RESERVE loose 0.9 9 NX"] {
        client.run(line);
    }
    client.run("BF.RESERVE redis-bloom 0.01 100 EXPANSION 3 NX");
    client.run("CONFIG SET bf.bf-format redisbloom");
    client.run("BF.RESERVE bloom 0.01 100 EXPANSION 3 NX");
}

#[test]
fn nx_names_the_first_difference() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE b 0.01 100");
    client.run("BF.RESERVE w 0.01 100 WINDOW 60");
    client.run("BF.RESERVE r 0.01 100 FORMAT REDISBLOOM");
    client.run("CF.RESERVE c 100");
    client.run("BF.RESERVE fixed 0.01 100 NONSCALING");
    client.run("SET text a");
    for (line, difference) in [
        ("BF.RESERVE b 0.001 200", "error rate: it has 0.01, not 0.001"),
        ("BF.RESERVE fixed 0.01 200 NONSCALING", "capacity: it has 100, not 200"),
        ("BF.RESERVE b 0.01 100 NONSCALING", "expansion: it has 2, not 0"),
        ("BF.RESERVE b 0.01 100 COUNTING", "kind: it has bloom, not counting"),
        ("BF.RESERVE b 0.01 100 SEED s", "seed"),
        ("BF.RESERVE b 0.01 100 FORMAT REDISBLOOM", "format: it has native, not redisbloom"),
        ("BF.RESERVE r 0.01 100 SEED s", "format: it has redisbloom, not native"),
        ("BF.RESERVE w 0.01 100", "kind: it has window, not bloom"),
        ("BF.RESERVE w 0.01 100 WINDOW 61", "window: it has 60, not 61"),
        ("BF.RESERVE w 0.01 100 WINDOW 60 REFRESH", "refresh"),
        ("CF.RESERVE c 100 BUCKETSIZE 2", "bucket size: it has 4, not 2"),
        ("CF.RESERVE c 100 MAXITERATIONS 9", "max iterations: it has 500, not 9"),
        ("CF.RESERVE c 100 ERROR 0.1", "error rate"),
    ] {
        client.refuses(
            &format!("{line} NX"),
            &format!("MISMATCH item exists with a different {difference}"),
        );
    }
    client.refuses("BF.RESERVE text 0.01 100 NX", "WRONGTYPE");
    client.refuses("BF.RESERVE c 0.01 100 NX", "WRONGTYPE");
}

#[test]
fn renew_sets_the_ttl_at_every_call_here_and_on_the_replica() {
    let (primary, replica) = (Server::with("notify-keyspace-events Kg"), Server::start());
    let (mut client, mut reader) = (primary.client(), replica.client());
    reader.follow(&primary);
    let mut subscriber = Wire::connect(&primary, 2);
    subscriber.ask("PSUBSCRIBE __keyspace@0__:*");
    for (key, form) in [
        ("a", "BF.INSERT a WINDOW 60 # ITEMS"),
        ("b", "BF.PADD b WINDOW 60 # LINES"),
        ("c", "CF.INSERT c # ITEMS"),
        ("d", "CF.INSERTNX d # ITEMS"),
        ("e", "CF.PADD e NX # LINES"),
        ("f", "BF.INSERT f CAPACITY 1 NONSCALING # ITEMS"),
    ] {
        // A creation, a repeat that may change nothing, and a new item that may be refused.
        for (seconds, item) in [(1000, "x"), (9000, "x"), (5000, "y")] {
            client.raw(&form.replace('#', &format!("EX {seconds} RENEW")), item);
            assert!(
                (seconds - 200..=seconds).contains(&client.int(&format!("TTL {key}"))),
                "{form}"
            );
            assert_eq!(subscriber.next_reply().lines().last(), Some("expire"));
            client.await_replica(&mut reader);
            let deadline = format!("PEXPIRETIME {key}");
            assert_eq!(reader.int(&deadline), client.int(&deadline), "{form}");
        }
    }
    assert_eq!(reader.digest_of_all(), client.digest_of_all());
}

#[test]
fn an_add_that_names_another_kind_is_refused_and_changes_nothing() {
    let server = Server::start();
    let mut client = server.client();
    let named = ["COUNTING", "WINDOW 60", "WINDOW 61", "WINDOW 60 REFRESH"];
    let created = named.iter().chain(&["", "FORMAT REDISBLOOM"]);
    let reserves = created.map(|options| format!("BF.RESERVE k 0.01 100 {options}"));
    for reserve in reserves.chain([TEXTBOOK, GUAVA].map(|kind| kind.reserve("k", 100))) {
        client.run(&reserve);
        for options in named {
            for form in ["BF.INSERT k # ITEMS x", "BF.PADD k LINES NOCREATE # x"] {
                if reserve.ends_with(options) {
                    client.run(&form.replace('#', options));
                    continue;
                }
                let before = client.digest_of_all();
                let line = form.replace('#', &format!("{options} EX 99 RENEW"));
                client.refuses(&line, "MISMATCH item exists with a different ");
                assert_eq!(client.digest_of_all(), before, "{reserve}: {line}");
            }
        }
        // RedisBloom ignores its own options on a filter that exists.
        client.vouch("k");
        client.run("BF.INSERT k CAPACITY 7 ERROR 0.2 EXPANSION 9 NONSCALING ITEMS y");
        assert_eq!([client.field("BF.STATS k", "reserved"), client.int("DEL k")], [1, 1]);
    }
    client.run("BF.RESERVE w 0.01 100 WINDOW 60");
    client.refuses("BF.INSERT w COUNTING ITEMS x", "kind: it has window, not counting");
    client.refuses("BF.INSERT w WINDOW 61 ITEMS x", "window: it has 60, not 61");
    client.refuses("BF.INSERT w WINDOW 60 REFRESH ITEMS x", "refresh: it has none, not REFRESH");
    client.run("CF.RESERVE c 100");
    client.run("BF.RESERVE fixed 0.01 100 NONSCALING");
    client.refuses("BF.INSERT c WINDOW 60 ITEMS x", "WRONGTYPE");
}

#[test]
fn a_primary_that_took_such_an_add_is_obeyed() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE k 0.01 100");
    client.obey(&[
        command("BF.INSERT k WINDOW 60 ITEMS", "a"),
        command("BF.PADD k COUNTING LINES", "b"),
    ]);
    assert_eq!(client.get::<[u8; 2]>("BF.MEXISTS k a b"), [1, 1]);
}
