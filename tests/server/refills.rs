//! `BF.REFILL` says who scans the table and when, and the trust that it gives expires.

use std::time::{Duration, Instant};

use crate::guard::verdict;
use crate::harness::*;
use crate::trust::{assert_broken, assert_trusted, assert_untrusted};

fn ask(client: &mut Client, arguments: &str) -> Option<String> {
    client.get(&format!("BF.REFILL {arguments}"))
}

/// Asks until there is a token.
fn await_token(client: &mut Client, arguments: &str) -> String {
    let mut token = None;
    wait_until("a refill is due", || {
        token = ask(client, arguments);
        token.is_some()
    });
    token.unwrap()
}

#[track_caller]
pub fn refill(client: &mut Client, key: &str) {
    let token = ask(client, &format!("{key} GRACE 0")).unwrap();
    client.run(&format!("BF.REFILL {key} TOKEN {token}"));
    client.run(&format!("BF.TRUST {key} YES TOKEN {token}"));
    assert_trusted(client, key);
}

#[track_caller]
fn assert_void(client: &mut Client, key: &str, token: &str) {
    client.refuses(&format!("BF.REFILL {key} TOKEN {token}"), "VOID");
    client.refuses(&format!("BF.TRUST {key} YES TOKEN {token}"), "VOID");
}

fn expires_in(client: &mut Client, key: &str) -> Option<u64> {
    client.field(&format!("BF.STATS {key}"), "trust_expires_in")
}

#[test]
fn one_caller_refills_a_filter_of_any_kind_and_nothing_is_stored() {
    let server = Server::start();
    let (mut client, mut other) = (server.client(), server.client());
    for Sample { key, .. } in Sample::create_all(&mut client) {
        let changes: u64 = client.info("rdb_changes_since_last_save");
        let token = ask(&mut client, &format!("{key} GRACE 0")).unwrap();
        assert_eq!(ask(&mut other, &format!("{key} GRACE 0")), None);
        assert_eq!(verdict(&mut client, &format!("{key} never")), "unguarded");
        client.run(&format!("BF.TRUST {key} YES TOKEN {token}"));
        assert_trusted(&mut client, &key);
        assert_eq!(ask(&mut other, &format!("{key} GRACE 0")), None);
        assert_eq!(client.info::<u64>("rdb_changes_since_last_save"), changes);
    }
    assert!((10_700..=10_800).contains(&expires_in(&mut client, "bloom:light").unwrap()));
    client.vouch("bloom:light");
    assert_eq!(expires_in(&mut client, "bloom:light"), None);
    client.refuses("BF.REFILL missing", "NOFILTER");
    client.refuses("BF.REFILL bloom:light EVERY 0", "EVERY must be a whole number");
    client.refuses("BF.REFILL bloom:light SOON", "unknown option");
    client.refuses("BF.TRUST bloom:light NO TOKEN 1-1-1-1", "unknown option");
    assert_void(&mut client, "bloom:light", "nonsense");
}

#[test]
fn the_first_token_after_a_break_comes_a_grace_after_the_first_ask() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE k 0.01 100 NX");
    assert_eq!(ask(&mut client, "k"), None);
    for breaking in ["BF.CLEAR k", "BF.TRUST k NO", "BF.TRUST k NO MISSED"] {
        client.run(breaking);
        std::thread::sleep(Duration::from_millis(500));
        let start = Instant::now();
        let token = await_token(&mut client, "k GRACE 1");
        assert!(start.elapsed() >= Duration::from_secs(1));
        client.run(&format!("BF.TRUST k YES TOKEN {token}"));
    }
}

#[test]
fn a_routine_refill_keeps_the_trust_which_expires_without_one() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE k 0.01 100 NX");
    let start = Instant::now();
    let first = ask(&mut client, "k EVERY 2 GRACE 0").unwrap();
    client.run(&format!("BF.TRUST k YES TOKEN {first}"));
    // It waits for no grace.
    let second = await_token(&mut client, "k EVERY 2 GRACE 9999");
    assert!(start.elapsed() >= Duration::from_secs(2));
    assert_trusted(&mut client, "k");
    // Neither an older token nor a plain YES changes when it expires.
    for words in [format!("TOKEN {second}"), format!("TOKEN {first}"), String::new()] {
        client.run(&format!("BF.TRUST k YES {words}"));
    }
    let unfinished = await_token(&mut client, "k EVERY 2");
    wait_until("the trust expires", || verdict(&mut client, "k never") == "unguarded");
    assert!(start.elapsed() >= Duration::from_secs(8));
    assert_eq!(client.info::<u64>("bf_guard_expired"), 1);
    assert_broken(&mut client, "k", "expired");
    assert_eq!(expires_in(&mut client, "k"), None);
    assert_void(&mut client, "k", &unfinished);
    assert_untrusted(&mut client, "k", "expired");
    refill(&mut client, "k");
}

#[test]
fn every_break_voids_the_tokens() {
    let mut server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE k 0.01 100");
    client.run("BF.RESERVE other 0.01 100");
    let others = ask(&mut client, "other GRACE 0").unwrap();
    for steps in [
        "BF.TRUST k NO",
        "BF.TRUST k NO MISSED",
        "BF.CLEAR k",
        "BF.INSERT k COUNTING ITEMS a",
        "RENAME k away; RENAME away k",
        "SWAPDB 0 1; SWAPDB 0 1",
        "DEL k; BF.RESERVE k 0.01 100",
        "COPY other k REPLACE",
        "REPLICAOF 127.0.0.1 1; REPLICAOF NO ONE",
        "DEBUG RELOAD",
        "FLUSHALL ASYNC; BF.RESERVE k 0.01 100",
    ] {
        for was_trusted in [false, true] {
            client.run(if was_trusted { "BF.TRUST k NO" } else { "BF.CLEAR k" });
            if was_trusted {
                client.run("BF.TRUST k YES");
            }
            let token = ask(&mut client, "k GRACE 0").unwrap();
            assert_void(&mut client, "k", &others);
            steps.split("; ").for_each(|line| _ = client.raw(line, None::<u8>));
            assert_void(&mut client, "k", &token);
            assert_eq!(verdict(&mut client, "k never"), "unguarded", "{steps}");
            refill(&mut client, "k");
        }
    }
    client.run("BF.TRUST k NO");
    let token = ask(&mut client, "k GRACE 0").unwrap();
    client.run("SAVE");
    let mut client = server.restart();
    assert!(ask(&mut client, "k GRACE 0").is_some());
    assert_void(&mut client, "k", &token);
}

#[test]
fn another_caller_takes_over_from_a_silent_one_and_either_can_finish() {
    let server = Server::start();
    let mut client = server.client();
    let [speaking, silent, late] = ["speaking", "silent", "late"].map(|key| {
        client.run(&format!("BF.RESERVE {key} 0.01 100"));
        ask(&mut client, &format!("{key} GRACE 0 EVERY {}", if key == "late" { 1 } else { 99 }))
            .unwrap()
    });
    let start = Instant::now();
    let second = loop {
        client.run(&format!("BF.REFILL speaking TOKEN {speaking}"));
        if let Some(token) = ask(&mut client, "silent GRACE 0") {
            break token;
        }
        assert!(start.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(200));
    };
    assert!(start.elapsed() > Duration::from_secs(25));
    assert_eq!(ask(&mut client, "speaking GRACE 0"), None);
    for token in [silent, second] {
        client.run(&format!("BF.TRUST silent YES TOKEN {token}"));
        assert_trusted(&mut client, "silent");
    }
    client.refuses(&format!("BF.TRUST late YES TOKEN {late}"), "over three times EVERY");
    assert_eq!(ask(&mut client, "late GRACE 0"), None);
}

#[test]
fn misses_in_a_row_delay_the_refill_until_someone_asks_for_one() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE k 0.01 100");
    refill(&mut client, "k");
    // Many readers report one miss.
    (0..5).for_each(|_| client.run("BF.TRUST k NO MISSED"));
    assert_broken(&mut client, "k", "missed");
    assert_eq!(client.info::<u64>("bf_guard_missed"), 1);
    refill(&mut client, "k");
    client.run("BF.TRUST k NO MISSED");
    let start = Instant::now();
    let token = await_token(&mut client, "k GRACE 0");
    assert!(start.elapsed() >= Duration::from_secs(3));
    client.run(&format!("BF.TRUST k YES TOKEN {token}"));
    client.run("BF.TRUST k NO MISSED");
    assert_eq!(ask(&mut client, "k GRACE 0"), None);
    client.run("BF.TRUST k NO");
    refill(&mut client, "k");
}

#[test]
fn a_routine_refill_that_finds_a_third_of_the_rows_gone_empties_the_filter() {
    let (server, replica) = (Server::start(), Server::start());
    let (mut client, mut follower) = (server.client(), replica.client());
    follower.follow(&server);
    for (family, create) in [("BF", "BF.RESERVE k 0.000001 1000"), ("CF", "CF.RESERVE k 1000")] {
        client.run(create);
        client.with::<()>(&format!("{family}.INSERT k ITEMS"), items("row", 0..300));
        // The first refill is not a routine one.
        for (rows, left) in [(1, 300), (200, 300), (199, 0)] {
            let token = await_token(&mut client, "k EVERY 1 GRACE 0");
            client.run(&format!("BF.TRUST k YES TOKEN {token} ROWS {rows}"));
            assert_eq!(client.field::<u64>(&format!("{family}.STATS k"), "items"), left);
        }
        assert_broken(&mut client, "k", "cleared");
        client.await_replica(&mut follower);
        assert_eq!(follower.digest("k"), client.digest("k"));
        client.run("DEL k");
    }
}

#[test]
fn a_full_server_refills_and_a_replica_does_not() {
    let (server, replica) = (Server::start(), Server::with("replica-read-only no"));
    let (mut client, mut follower) = (server.client(), replica.client());
    follower.follow(&server);
    client.run("BF.RESERVE k 0.01 100000 FORM KEYS NX");
    client.add_records("k", 0..50_000);
    client.run("CONFIG SET maxmemory 1");
    client.refuses("SET a b", "OOM");
    client.run("BF.RESERVE k 0.01 100000 FORM KEYS NX");
    let token = ask(&mut client, "k GRACE 0").unwrap();
    client.run("BF.INSERT k NOCREATE ITEMS ann");
    client.run(&format!("BF.TRUST k YES TOKEN {token}"));
    assert_eq!(verdict(&mut client, "k ANN"), "maybe");
    client.await_replica(&mut follower);
    follower.refuses("BF.REFILL k GRACE 0", "a replica trusts no filter");
}

#[test]
fn a_filter_takes_its_refills_with_it_however_it_goes() {
    let server = Server::start();
    let mut client = server.client();
    let mut churn = |rounds| {
        for removal in ["DEL k", "SET k text", "FLUSHALL SYNC"].iter().cycle().take(rounds) {
            for line in ["DEL k", "BF.RESERVE k 0.01 100", "BF.REFILL k", removal] {
                client.run(line);
            }
        }
        client.info::<u64>("bf_bytes")
    };
    assert_eq!(churn(3), churn(90));
}
