//! `audit` names each filter that needs attention, and no other.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::harness::*;
use crate::tool::{Tool, lines};

fn report(tool: &Tool, options: &str) -> Value {
    serde_json::from_str(&tool.ok(&format!("audit --json {options}"), "")).unwrap()
}

/// As "problem key".
fn findings(tool: &Tool, options: &str) -> BTreeSet<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let named = |finding: &Value| text(&finding["problem"]) + " " + &text(&finding["key"]);
    report(tool, options)["findings"].as_array().unwrap().iter().map(named).collect()
}

fn set<const N: usize>(findings: [&str; N]) -> BTreeSet<String> {
    findings.map(String::from).into()
}

#[test]
fn each_problem_is_found_and_sound_filters_are_left_alone() {
    let server = Server::start();
    let (tool, mut client) = (Tool::on(&server), server.client());
    assert_eq!(findings(&tool, ""), set([]));
    let kinds: Vec<_> = KINDS.into_iter().filter(|kind| kind.is_sized()).collect();
    for kind in &kinds {
        client.run(&kind.reserve(kind.name, 3000));
        kind.add(&mut client, kind.name, items("item", 0..2000));
    }
    tool.ok("load loaded --as lines --shards 3", lines(&items("item", 0..2000)));
    client.run("SET text 1");
    for (create, key, count) in [
        ("BF.RESERVE grown 0.01 100", "grown", 5000),
        ("BF.RESERVE roomy 0.01 2000000", "roomy", 2000),
        ("BF.RESERVE fixed 0.01 1000 NONSCALING", "fixed", 900),
        ("BF.INITBYDIM crowded 5120 7", "crowded", 1000),
        ("BF.ADD casual a", "casual", 1),
    ] {
        client.run(create);
        client.add_records(key, 0..count);
    }
    let chunks = client.scan_dump("BF", "roomy");
    client.run("SELECT 3");
    client.load_chunks("BF", "half", &chunks[..2]);
    let expected = set([
        "overgrown grown",
        "oversized roomy",
        "near_limit fixed",
        "past_error_rate crowded",
        "untrusted casual",
        "half_loaded half",
    ]);
    assert_eq!(findings(&tool, ""), expected);
    assert_eq!(findings(&tool, "--match c*l"), set(["untrusted casual"]));
    let text = tool.ok("audit", "");
    assert!(text.starts_with("half_loaded (1): Lookups fail."), "{text}");
    assert!(text.contains("\n  half in db 3: chunks are missing\n"), "{text}");
    assert!(text.contains("items, reserved for 100\n"), "{text}");
    assert!(text.contains(&format!("6 findings in {} filters", kinds.len() + 9)), "{text}");
}

#[test]
fn the_servers_limits_are_seen_coming() {
    let server = Server::start();
    let (tool, mut client) = (Tool::on(&server), server.client());
    for (create, key, count) in [
        ("BF.RESERVE large 0.01 700000", "large", 100_000),
        ("BF.RESERVE doubling 0.01 80000 COUNTING", "doubling", 75_000),
        ("BF.RESERVE steady 0.01 80000 COUNTING", "steady", 40_000),
    ] {
        client.run(create);
        client.add_records(key, 0..count);
    }
    client.run("CF.RESERVE tables 1000");
    CUCKOO.add(&mut client, "tables", items("item", 0..2000));
    assert_eq!(findings(&tool, ""), set([]));
    client.run("CONFIG SET bf.bf-max-size 1mb bf.cf-max-expansions 1");
    assert_eq!(
        findings(&tool, ""),
        set(["near_limit large", "near_limit doubling", "near_limit tables"])
    );
    client.run("ACL SETUSER default -config");
    let ran = tool.run("audit", "");
    assert!(ran.code == Some(0) && ran.err.contains("not checking the limits"), "{ran:?}");
}

#[test]
fn every_node_of_a_cluster_is_audited() {
    let cluster = Cluster::start();
    let tool = Tool::on(&cluster.nodes[1]);
    // These names fall on the first, second and third node.
    for (node, key) in cluster.nodes.iter().zip(["b", "c", "a"]) {
        node.client().run(&format!("BF.ADD {key} item"));
        node.client().run("CONFIG SET proto-max-bulk-len 2mb");
    }
    tool.ok("load large --as lines --capacity 700000", lines(&items("item", 0..100_000)));
    let expected = set(["untrusted a", "untrusted b", "untrusted c", "blocks_migration large"]);
    assert_eq!(findings(&tool, ""), expected);
    let nodes = &report(&tool, "")["nodes"];
    assert!(
        cluster
            .nodes
            .iter()
            .all(|node| nodes[format!("127.0.0.1:{}", node.port)]["filters"].as_u64() > Some(0))
    );

    tool.ok("load c:gone --as lines --shards 2", "a\n");
    cluster.nodes.iter().for_each(|node| _ = node.client().raw("DEL c:gone", None::<&str>));
    let strays = findings(&tool, "--match c:*");
    assert!(strays.len() == 2 && strays.iter().all(|f| f.starts_with("stray_shard c:gone:shard:")));
}

#[test]
fn prometheus_gets_counters_and_findings_with_keys_escaped() {
    let server = Server::start();
    let (tool, mut client) = (Tool::on(&server), server.client());
    client.with::<()>("BF.ADD", (&b"a\"} 1\n\\\xff\x1b"[..], "item"));
    for key in items("z", 0..1200) {
        client.run(&format!("BF.ADD {key} item"));
    }
    client.run("BF.MEXISTS z:1 item other");
    let (text, node) =
        (tool.ok("audit --prometheus", ""), format!("node=\"127.0.0.1:{}\"", server.port));
    let key = r#"key="a\"} 1\\n\\\\\\xff\\u{1b}""#;
    for line in [
        "# TYPE ironbloom_lookups_total counter".to_owned(),
        format!("ironbloom_lookups_total{{{node}}} 2"),
        "# TYPE ironbloom_filters gauge".to_owned(),
        format!("ironbloom_filters{{{node}}} 1201"),
        "ironbloom_audit_findings{problem=\"untrusted\"} 1201".to_owned(),
        "ironbloom_audit_findings{problem=\"overgrown\"} 0".to_owned(),
        format!("ironbloom_audit_finding{{problem=\"untrusted\",{node},db=\"0\",{key}}} 1"),
    ] {
        assert!(text.lines().any(|printed| printed == line), "{line} is not in\n{text}");
    }
    assert!(text.lines().all(|line| line.starts_with("# ") || line.starts_with("ironbloom_")));
    assert_eq!(text.matches("ironbloom_audit_finding{").count(), 100);
    assert!(tool.ok("audit", "").contains(r#"  a"} 1\n\\\xff\u{1b}: "#));
}
