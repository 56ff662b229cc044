//! The tool finds out which commands a server has, and uses no others.

use std::process::Command;
use std::{env, fs};

use crate::harness::*;
use crate::relay::{self, Verdict, hiding};
use crate::tool::{Tool, calls, exchange, finish, lines};

/// A server with ironbloom beside the stand-in module, whose `BF.ADD` makes keys of this type.
fn beside_keys_of(type_name: &str) -> Server {
    let folder = tempfile::tempdir().unwrap();
    let source = fs::read_to_string(project_path("tests/server/harness/stand_in.rs")).unwrap();
    let [code, library] = ["other.rs", "other.so"].map(|name| folder.path().join(name));
    fs::write(&code, source.replace("MBbloom--", type_name)).unwrap();
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition", "2024", "--crate-type", "cdylib", "-o"]).args([&library, &code]);
    assert!(rustc.status().unwrap().success());
    Launch::bare().module(&library, "").module(&module_path(), "coexist yes").start()
}

#[test]
fn audit_names_a_key_that_would_block_a_migration() {
    for (type_name, cause) in [("TopK-TYPE", "a Top-K key"), ("bloomfltr", "a valkey-bloom filter")]
    {
        let server = beside_keys_of(type_name);
        server.client().run("BF.ADD theirs a");
        let report = Tool::on(&server).ok("audit", "");
        assert!(report.starts_with("blocks_migration (1)"), "{report}");
        assert!(report.contains(&format!("  theirs: {cause}")), "{report}");
    }
}

fn assert_never_called(server: &Server, names: &[&str]) {
    let calls: String = server.client().get("INFO commandstats");
    assert!(!names.iter().any(|name| calls.to_lowercase().contains(name)), "{calls}");
}

#[test]
fn beside_another_module_it_uses_the_second_names() {
    let server = beside_keys_of("MBbloom--");
    let (tool, members) = (Tool::on(&server), items("member", 0..3000));
    server.client().run("BF.ADD theirs a");
    tool.refuses("load theirs --as lines", "a\n", "theirs is RedisBloom's");
    tool.ok("load file:ours --as lines", "a\n");
    tool.refuses("copy file:ours theirs --replace", "", "theirs is RedisBloom's");
    assert_eq!(server.client().get::<String>("TYPE theirs"), "MBbloom--");
    tool.ok("load theirs --as lines --force", "a\n");
    tool.ok("load list --as lines --shards 2", lines(&members));
    tool.ok("copy list other", "");
    tool.assert_holds("other", &members);
    assert_eq!(tool.ok("dedupe seen --capacity 100", "a\na\n"), "a\n");
    server.client().run("IBF.RESERVE large 0.01 100000 COUNTING");
    server.client().with::<()>("IBF.MADD large", &members);
    server.client().run("CONFIG SET ironbloom.bf-max-size 600kb");
    let metrics = tool.ok("audit --prometheus", "");
    assert!(
        metrics.contains("key=\"large\"") && metrics.contains("ironbloom_lookups_total{"),
        "{metrics}"
    );
}

#[test]
fn an_earlier_release_is_refused() {
    let server = Server::start();
    for lacks in [&["IBF.PUT"][..], &["IBF.PUT", "IBF.PADD"], &["IBF.PUT", "BF.PADD"]] {
        for line in ["load list --as lines", "check list", "dedupe list", "audit"] {
            hiding(&server, lacks).refuses(line, "a\n", "before 0.4; upgrade its module");
        }
    }
    assert_eq!(server.client().int("DBSIZE"), 0);
}

#[test]
fn with_only_redisblooms_commands_it_reads_and_restores_but_creates_nothing() {
    let server = Server::start();
    let (tool, mut client) =
        (hiding(&server, &["IBF.PUT", "IBF.PADD", "BF.PADD"]), server.client());
    let members = items("member", 0..3000);
    for kind in [REDIS_BLOOM, REDIS_CUCKOO] {
        client.run(&kind.reserve(kind.name, 100));
        kind.add(&mut client, kind.name, &members);
        tool.ok(&format!("copy {} file:f --replace", kind.name), "");
        tool.ok("copy file:f restored --replace", "");
        tool.assert_holds("restored", &members);
        assert_eq!(tool.ok(&format!("dedupe {}", kind.name), "member:7\n"), "");
        let mut check = tool.spawn(&format!("check {} --invert", kind.name));
        assert_eq!(exchange(&mut check, "stranger"), "stranger");
        client.run(&format!("RENAME {} aside", kind.name));
        let ran = finish(check, "member:7\n");
        assert!(ran.code == Some(2) && ran.err.contains("no filter named"), "{ran:?}");
        client.run(&format!("RENAME aside {}", kind.name));
        let (remote, local) = (tool.info("restored"), tool.info("file:f"));
        for field in
            ["kind", "format", "items", "capacity", "reserved_capacity", "layers", "expansion"]
        {
            assert_eq!(remote[field], local[field], "{field}");
        }
    }
    assert!(tool.ok("audit", "").starts_with("overgrown (3)"));
    tool.ok("load file:native --as lines", "a\n");
    for line in ["load new --as lines", "dedupe new", "copy file:native new"] {
        tool.refuses(line, "a\n", "coexist yes");
    }
    assert_never_called(&server, &[".has", ".put", ".stats"]);
}

#[test]
fn beside_redisbloom_a_filter_in_its_format_goes_back_to_it() {
    let server = Server::start();
    // To the tool, `BF.*` is then another module's.
    let (tool, mut client) = (hiding(&server, &["BF.PADD"]), server.client());
    for (kind, restores) in [(REDIS_BLOOM, 0), (REDIS_CUCKOO, 1)] {
        client.run("FLUSHALL");
        client.run(&kind.reserve("seen", 100));
        kind.add(&mut client, "seen", "apple");
        tool.ok("copy seen file:seen --replace", "");
        let loads = |option| {
            server.client().run("CONFIG RESETSTAT");
            tool.ok(&format!("copy file:seen back --replace {option}"), "");
            ["", "I"]
                .map(|second| calls(&server, &format!("{second}{}.LOADCHUNK", kind.family)) > 0)
        };
        assert_eq!((loads(""), calls(&server, "RESTORE")), ([true, false], restores));
        assert_eq!(loads("--to ironbloom"), [false, true]);
    }
    client.run("CF.RESERVE large 2000000 FORMAT REDISBLOOM");
    client.run("CF.ADD large apple");
    client.run("CONFIG SET proto-max-bulk-len 1500000");
    tool.refuses("copy large other", "", "proto-max-bulk-len of 1500000");
}

#[test]
fn an_upload_to_redisbloom_is_read_back() {
    let server = Server::start();
    let mut client = server.client();
    client.run(&REDIS_BLOOM.reserve("seen", 100));
    REDIS_BLOOM.add(&mut client, "seen", "apple");
    // A chunk that RedisBloom has lost reads as zeros.
    let tool = relay::through(&server, |words| {
        words.iter_mut().filter(|word| *word == b"BF.PADD").for_each(Vec::clear);
        if words[0] == b"BF.LOADCHUNK" && words[2] != b"1" {
            words[3].fill(0);
        }
        Verdict::Pass
    });
    tool.refuses("copy seen seen --replace", "", "lost it in a failover");
    assert_eq!((client.int("DBSIZE"), client.int("BF.EXISTS seen apple")), (1, 1));
}

#[test]
fn a_filter_that_replaces_redisblooms_in_mid_scan_is_not_mixed_with_it() {
    let server = Server::start();
    let mut client = server.client();
    let members = items("new", 0..3000);
    for (key, members) in [("seen", &items("old", 0..2000)), ("rebuilt", &members)] {
        client.run(&REDIS_BLOOM.reserve(key, 20_000_000));
        REDIS_BLOOM.add(&mut client, key, members);
    }
    // Then it answers any cursor, as RedisBloom does.
    client.run("BF.SCANDUMP rebuilt 0");
    let mut scans = 0;
    let tool = relay::through(&server, move |words| {
        words
            .iter_mut()
            .filter(|word| word.ends_with(b"BF.PADD") || *word == b"IBF.PUT")
            .for_each(Vec::clear);
        scans += u32::from(words[0] == b"BF.SCANDUMP");
        // After the header and one chunk.
        if words[0] == b"BF.SCANDUMP" && scans == 3 {
            client.run("RENAME rebuilt seen");
        }
        Verdict::Pass
    });
    tool.ok("copy seen file:seen", "");
    tool.assert_holds("file:seen", &members);
}

#[test]
#[ignore = "set REDISBLOOM to the path of its module"]
fn redisbloom_itself_gets_its_filters_back_and_replicates_them() {
    let path = env::var_os("REDISBLOOM").unwrap();
    let start = || {
        let launch = Launch::bare().module(path.as_ref(), "").module(&module_path(), "coexist yes");
        launch.config(AOF).start()
    };
    let (mut server, replica) = (start(), start());
    let (tool, mut client, members) =
        (Tool::on(&server), server.client(), items("member", 0..3000));
    replica.client().follow(&server);
    let filters = [("BF", "0.01 1000"), ("BF", "0.01 3000000"), ("CF", "1000"), ("CF", "3000000")];
    for (key, (family, size)) in filters.iter().enumerate() {
        client.run(&format!("{family}.RESERVE {key} {size}"));
        tool.ok(&format!("copy {key} empty:{key}"), "");
        client.with::<()>(&format!("{family}.INSERT {key} ITEMS"), &members);
        tool.ok(&format!("copy {key} file:{key}"), "");
        client.run(&format!("DEL {key}"));
        tool.ok(&format!("copy file:{key} {key}"), "");
        tool.ok(&format!("copy {key} ours:{key} --to ironbloom"), "");
    }
    client.await_replica(&mut replica.client());
    for mut client in [replica.client(), server.restart()] {
        for (key, (family, _)) in filters.iter().enumerate() {
            let mut count = |line: String| {
                client.with::<Vec<u8>>(&line, &members).iter().filter(|&&yes| yes == 1).count()
            };
            assert_eq!(count(format!("{family}.MEXISTS {key}")), members.len());
            assert_eq!(count(format!("I{family}.MEXISTS ours:{key}")), members.len());
            assert_eq!(count(format!("{family}.MEXISTS empty:{key}")), 0);
        }
        assert_eq!(client.int("DBSIZE"), 12);
    }
}
