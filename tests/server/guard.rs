//! `BF.GUARD` says "absent" only when that is certain.

use crate::harness::*;

fn verdict(client: &mut Client, arguments: &str) -> String {
    let (verdict, value): (String, Option<String>) = client.get(&format!("BF.GUARD {arguments}"));
    assert_eq!(value, None);
    verdict
}

#[test]
fn a_reserved_filter_of_any_kind_guards() {
    let server = Server::start();
    let mut client = server.client();
    for Sample { key, .. } in Sample::create_all(&mut client) {
        assert_eq!(verdict(&mut client, &format!("{key} item:1 uncached")), "maybe");
        assert_eq!(verdict(&mut client, &format!("{key} never")), "absent");
    }
}

#[test]
fn a_cached_value_wins_and_is_left_as_it_was() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE f 0.01 100");
    for value in [&b"12345"[..], b"", b"\0\xff"] {
        client.with::<()>("SET row", value);
        let encoding: String = client.get("OBJECT ENCODING row");
        for filter in ["f", "missing"] {
            assert_eq!(
                client.get::<(String, Option<Vec<u8>>)>(&format!("BF.GUARD {filter} x row")),
                ("hit".to_owned(), Some(value.to_vec()))
            );
        }
        assert_eq!(client.get::<String>("OBJECT ENCODING row"), encoding);
    }
    client.refuses("BF.GUARD f x row more", "wrong number of arguments");
}

#[test]
fn a_filter_that_may_lack_rows_fails_open() {
    let (primary, replica) = (Server::start(), Server::start());
    let (mut client, mut reader) = (primary.client(), replica.client());
    reader.follow(&primary);
    client.run("BF.INITBYDIM reserved 1000 3");
    let header = client.scan_dump("BF", "reserved").swap_remove(0);
    client.with::<()>("BF.LOADCHUNK loading", header);
    let lines = [
        "BF.ADD added x",
        "CF.ADD cuckoo x",
        "BF.INSERT inserted CAPACITY 99 ITEMS x",
        "BF.PADD packed LINES x",
        "BF.MERGE merged added",
        "BF.INSERT foreign FORMAT REDISBLOOM ITEMS x",
    ];
    lines.iter().for_each(|line| client.run(line));
    client.await_replica(&mut reader);
    let check = |client: &mut Client| {
        for key in
            ["missing", "loading", "added", "cuckoo", "inserted", "packed", "merged", "foreign"]
        {
            assert_eq!(verdict(client, &format!("{key} never")), "unguarded", "{key}");
        }
        assert_eq!(verdict(client, "reserved never"), "absent");
    };
    check(&mut client);
    check(&mut reader);
    client.run("DEBUG RELOAD");
    check(&mut client);
}

#[test]
fn a_refusal_ends_the_trust_here_on_the_replica_and_after_a_restart() {
    let (mut primary, replica) = (Server::with(AOF), Server::start());
    let (mut client, mut reader) = (primary.client(), replica.client());
    reader.follow(&primary);
    client.run("CONFIG SET bf.bf-max-size 8kb");
    let mut keys = Vec::new();
    for kind in KINDS.into_iter().filter(|kind| kind.grows()) {
        for (expansion, add) in
            [(0, "INSERT # ITEMS"), (2, "INSERT # ITEMS"), (0, "PADD # WIDTH 8")]
        {
            let key = format!("{}:{}", kind.name, keys.len());
            client.run(&kind.reserve_with(&key, 100, &format!("EXPANSION {expansion}")));
            client.run(&format!("BF.TRUST {key} YES"));
            assert_eq!(verdict(&mut client, &format!("{key} never")), "absent");
            let line = format!("{}.{}", kind.family, add.replace('#', &key));
            if add.starts_with("PADD") {
                client.refuses_with(&line, records(0..20_000), "full");
            } else {
                client.raw(&line, items("item", 0..20_000));
            }
            keys.push(key);
        }
    }
    client.run("BF.RESERVE single 0.01 1 NONSCALING");
    client.run("BF.ADD single a");
    client.refuses("BF.ADD single b", "full");
    keys.push("single".to_owned());
    client.await_replica(&mut reader);
    let check = |client: &mut Client| {
        for key in &keys {
            assert_eq!(verdict(client, &format!("{key} b")), "unguarded", "{key}");
        }
    };
    check(&mut client);
    check(&mut reader);
    check(&mut primary.restart());
}

#[test]
fn trust_can_be_given_and_taken_and_lasts() {
    let (mut primary, replica) =
        (Server::with(&format!("{AOF}\naof-use-rdb-preamble no")), Server::start());
    let (mut client, mut reader) = (primary.client(), replica.client());
    let samples = Sample::create_all(&mut client);
    for (answer, expected) in [("no", "unguarded"), ("yes", "absent"), ("NO", "unguarded")] {
        reader.follow(&primary);
        samples.iter().for_each(|sample| client.run(&format!("BF.TRUST {} {answer}", sample.key)));
        let check = |client: &mut Client| {
            for sample in &samples {
                assert_eq!(
                    verdict(client, &format!("{} never", sample.key)),
                    expected,
                    "{}",
                    sample.key
                );
                sample.assert_whole(client);
            }
        };
        client.await_replica(&mut reader);
        check(&mut reader);
        client.run("DEBUG RELOAD");
        check(&mut client);
        client.rewrite_aof();
        client = primary.restart();
        check(&mut client);
    }
    // Without trust to keep, RedisBloom can read the filter again.
    assert_eq!(client.get::<String>("TYPE redis-bloom:grown"), "MBbloom--");
    client.refuses("BF.TRUST missing YES", "not found");
    client.refuses("BF.TRUST bloom:light maybe", "must be YES or NO");
}

#[test]
fn a_former_primary_does_not_vouch_for_a_filter_of_redisblooms_type() {
    let (old, new) = (Server::start(), Server::start());
    let (mut client, mut successor) = (old.client(), new.client());
    successor.follow(&old);
    client.run("BF.RESERVE k 0.01 1 NONSCALING FORMAT REDISBLOOM");
    client.await_replica(&mut successor);
    successor.run("REPLICAOF NO ONE");
    client.follow(&new);
    successor.refuses("BF.MADD k a b", "full");
    successor.await_replica(&mut client);
    assert_eq!(successor.info::<u64>("sync_partial_ok"), 1);
    assert_eq!(verdict(&mut client, "k b"), "unguarded");
    client.run("REPLICAOF NO ONE");
    client.run("COPY k copy");
    client.run("BF.RESERVE later 0.01 10 FORMAT REDISBLOOM");
    let verdicts = ["k b", "copy b", "later b"].map(|asked| verdict(&mut client, asked));
    assert_eq!(verdicts, ["unguarded", "unguarded", "absent"]);
}

#[test]
fn a_backup_can_lose_its_trust_before_its_last_chunk() {
    let mut server = Server::with(&format!("{AOF}\naof-use-rdb-preamble no"));
    let mut client = server.client();
    client.run("BF.RESERVE k 0.01 2000000");
    client.add_records("k", 0..5000);
    let chunks = client.scan_dump("BF", "k");
    client.load_chunks("BF", "copy", &chunks[..2]);
    client.refuses("BF.TRUST copy YES", "still loading");
    client.run("BF.TRUST copy NO");
    client.rewrite_aof();
    let mut client = server.restart();
    client.load_chunks("BF", "copy", &chunks[2..]);
    assert_eq!(client.count_records("copy", 0..5000), 5000);
    assert_eq!(verdict(&mut client, "copy never"), "unguarded");
}

#[test]
fn info_counts_each_verdict() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE k 0.01 100");
    client.run("BF.ADD k a");
    client.run("SET row cached");
    for (times, arguments) in [(1, "k a row"), (2, "k b"), (3, "k a"), (4, "missing a")] {
        (0..times).for_each(|_| client.run(&format!("BF.GUARD {arguments}")));
    }
    let count = |verdict| client.info::<u64>(&format!("bf_guard_{verdict}"));
    assert_eq!(["hit", "absent", "maybe", "unguarded"].map(count), [1, 2, 3, 4]);
}

#[test]
fn a_live_copy_in_redisblooms_format_brings_no_trust_that_an_aof_could_not_end() {
    let mut server = Server::with(AOF);
    let mut client = server.client();
    client.run("BF.RESERVE k 0.01 1 NONSCALING FORMAT REDISBLOOM");
    client.run("BF.ADD k a");
    let chunks = client.scan_dump_with("BF", "k", "LIVE", |_| {});
    client.load_chunks("BF", "copy", &chunks);
    client.refuses("BF.ADD copy b", "full");
    assert_eq!(verdict(&mut server.restart(), "copy b"), "unguarded");
}
