//! What the server knows about our commands: keys, permissions and documentation.

use std::collections::HashMap;

use redis::Value;

use crate::harness::*;

const READS: [&str; 22] = [
    "BF.HAS # ITEMS a",
    "BF.COPIES # ITEMS a",
    "BF.EXISTS # a",
    "BF.MEXISTS # a",
    "BF.PEXISTS # LINES REPLY COUNT a",
    "BF.CHECK # # a",
    "BF.GUARD # a",
    "BF.COUNT # a",
    "BF.CARD #",
    "BF.OVERLAP # #",
    "BF.INFO #",
    "BF.STATS #",
    "BF.DEBUG #",
    "BF.SCANDUMP # 0 LIVE",
    "CF.EXISTS # a",
    "CF.MEXISTS # a",
    "CF.PEXISTS # LINES TRIM STRICT REPLY DIGITS a",
    "CF.COUNT # a",
    "CF.DEBUG #",
    "CF.INFO #",
    "CF.STATS #",
    "CF.SCANDUMP # 0",
];
const WRITES: [&str; 26] = [
    "BF.PUT # ITEMS a",
    "BF.REMOVE # ITEMS a",
    "BF.RESERVE # 0.1 9",
    "BF.INITBYDIM # 9 1",
    "BF.ADD # a",
    "BF.MADD # a",
    "BF.INSERT # ITEMS a",
    "BF.PADD # LINES a",
    "BF.DEL # a",
    "BF.CLEAR #",
    "BF.REFILL # EVERY 9 GRACE 0",
    "BF.TRUST # YES",
    "BF.MERGE # #",
    "BF.INTER # #",
    "BF.LOADCHUNK # 1 x",
    "CF.RESERVE # 9",
    "CF.ADD # a",
    "CF.ADDNX # a",
    "CF.INSERT # ITEMS a",
    "CF.INSERTNX # ITEMS a",
    "CF.PADD # LINES NX EX 99 RENEW a",
    "CF.DEL # a",
    "CF.MDEL # a",
    "CF.CLEAR #",
    "CF.COMPACT #",
    "CF.LOADCHUNK # 1 x",
];

/// Each line under both its names.
fn both_names(lines: &[&str]) -> Vec<String> {
    lines.iter().flat_map(|line| [line.to_string(), format!("I{line}")]).collect()
}

pub fn user(server: &Server, rules: &str) -> impl FnMut(&str) -> bool + use<> {
    let mut client = server.client();
    client.run(&format!("ACL SETUSER someone reset on nopass {rules}"));
    client.run("AUTH someone any");
    move |line| {
        !client.attempt::<Value>(line, None::<&str>).is_err_and(|error| error.starts_with("NOPERM"))
    }
}

#[test]
fn key_permissions_tell_reads_from_writes() {
    let server = Server::start();
    let mut may = user(&server, "+@all %R~readable ~writable");
    for (lines, reads) in [(&READS[..], true), (&WRITES[..], false)] {
        for line in both_names(lines) {
            assert_eq!(
                ["secret", "readable", "writable"].map(|key| may(&line.replace('#', key))),
                [false, reads, true],
                "{line}"
            );
        }
    }
    assert!(may("BF.GUARD readable secret readable") && !may("BF.GUARD readable a secret"));
    assert!(may("BF.INTER writable readable") && !may("BF.INTER readable writable"));
    assert!(may("BF.OVERLAP readable readable") && !may("BF.OVERLAP readable secret"));
    assert!(may("BF.MERGE writable readable") && !may("BF.MERGE writable readable secret"));
    assert!(may("BF.CALC ITEMS 5 BITS 50"));
}

#[test]
fn categories_cover_the_commands_where_the_server_has_them() {
    let server = Server::start();
    // Redis 7.2 lets a module's commands into the server's categories, and 7.4 into new ones.
    for (since, rule, prefix, reads, writes) in [
        ([7, 2], "+@read", "", true, false),
        ([7, 2], "+@write", "", false, true),
        ([7, 2], "+@all -@write", "", true, false),
        ([7, 4], "+@bloom", "BF", true, true),
        ([7, 4], "+@cuckoo", "CF", true, true),
        ([7, 4], "+@ironbloom", "", true, true),
    ] {
        if server.client().is_redis_before(since) {
            continue;
        }
        let mut may = user(&server, &format!("~* {rule}"));
        for (lines, allowed) in [(&READS[..], reads), (&WRITES[..], writes)] {
            for line in both_names(lines) {
                let is_covered = line.trim_start_matches('I').starts_with(prefix);
                assert_eq!(may(&line), allowed && is_covered, "{rule}: {line}");
            }
        }
    }
    let mut client = server.client();
    let has_own = client.get::<Vec<String>>("ACL CAT").contains(&"bloom".to_owned());
    assert_eq!(has_own, !client.is_redis_before([7, 4]));
}

#[test]
fn every_command_describes_itself() {
    let server = Server::start();
    let mut client = server.client();
    let names: Vec<String> = client.get("COMMAND LIST FILTERBY MODULE bf");
    let docs: HashMap<String, HashMap<String, Value>> = client.with("COMMAND DOCS", &names);
    assert_eq!(docs.len(), 2 * (READS.len() + WRITES.len() + ["BF.CALC"].len()));
    for (name, fields) in docs {
        assert!(
            ["summary", "complexity", "arguments"].iter().all(|field| fields.contains_key(*field)),
            "{name}"
        );
    }
}
