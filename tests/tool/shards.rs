//! One filter over a cluster.

use std::collections::HashMap;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use redis::Commands;
use redis::cluster::{ClusterClient, ClusterConnection};

use crate::harness::*;
use crate::relay::{self, Verdict};
use crate::tool::{Tool, exchange, finish, lines, url_of};

fn connect(cluster: &Cluster) -> ClusterConnection {
    ClusterClient::new([url_of(&cluster.nodes[0])]).unwrap().get_connection().unwrap()
}

fn sizes(cluster: &Cluster) -> [i64; 3] {
    cluster.nodes.each_ref().map(|node| node.client().int("DBSIZE"))
}

/// The documented rule, with a CRC-32 that is not the product's.
fn key_for<'a>(list: &'a HashMap<String, String>, item: &str) -> &'a str {
    let sum = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(item.as_bytes());
    &list[&(sum % list["ironbloom-shards"].parse::<u32>().unwrap()).to_string()]
}

#[test]
fn shards_spread_over_the_nodes_and_every_verb_finds_them_by_name() {
    let (cluster, single) = (Cluster::start(), Server::start());
    let (tool, mut client) = (Tool::on(&cluster.nodes[1]), connect(&cluster));
    let members = items("member", 0..60_000);
    tool.ok("load known --as lines --shards 12 --error 0.01", lines(&members));
    assert!(sizes(&cluster).iter().all(|keys| (3..=6).contains(keys)), "{:?}", sizes(&cluster));
    tool.assert_holds("known", &members);
    let strangers = lines(&items("stranger", 0..200_000));
    let passed = tool.ok("check known", &strangers);
    assert!(passed.lines().count() as f64 <= most_hits(0.01, 200_000));

    let list: HashMap<String, String> = client.hgetall("known").unwrap();
    for item in &members[..200] {
        assert!(
            command("BF.EXISTS", (key_for(&list, item), item)).query::<bool>(&mut client).unwrap()
        );
    }
    let info = tool.info("known");
    assert!(info["shards"] == 12 && info["layers"] == 1 && info["items"].as_u64() > Some(59_400));

    tool.ok("copy known file:known", "");
    tool.ok(&format!("copy file:known known --to-url {}", url_of(&single)), "");
    assert!(tool.ok("check file:known", &strangers) == passed);
    assert!(Tool::on(&single).ok("check known", &strangers) == passed);
    let program = ironbloom::Sharded::read_file(tool.path("known")).unwrap();
    assert!(strangers.lines().filter(|item| program.might_contain(item)).eq(passed.lines()));

    let more = items("member", 59_000..61_000);
    let new = tool.ok("dedupe known", lines(&more));
    assert!(new.lines().count() > 950 && new == tool.ok("dedupe file:known", lines(&more)));
    tool.assert_holds("known", &more);
    tool.refuses("load {known} --as lines --shards 2", "a\n", "on one node");
}

#[test]
fn a_missing_shard_is_an_error_until_a_load_mends_it() {
    let cluster = Cluster::start();
    let (tool, mut client) = (Tool::on(&cluster.nodes[0]), connect(&cluster));
    let members = lines(&items("member", 0..1000));
    tool.ok("load known --as lines --shards 8", &members);
    let mut running = tool.spawn("check known --invert");
    assert_eq!(exchange(&mut running, "stranger"), "stranger");
    let shard: String = client.hget("known", "5").unwrap();
    client.del::<_, ()>(shard).unwrap();

    let ran = finish(running, &members);
    assert!(ran.code == Some(2) && ran.out.is_empty() && ran.err.contains("shard 5"), "{ran:?}");
    for verb in ["check known -v", "dedupe known", "info known", "copy known file:f"] {
        tool.refuses(verb, "member:1\n", "shard 5 of known is missing");
    }
    assert_eq!(tool.ok("audit", "").matches("1 of 8 shards are gone").count(), 1);
    tool.refuses("load known --as lines --shards 8", "a\n", "under half");
    tool.ok("load known --as lines --shards 8", &members);
    assert_eq!(sizes(&cluster).iter().sum::<i64>(), 9);
}

#[test]
fn a_running_check_follows_each_load_and_old_shards_are_freed() {
    let cluster = Cluster::start();
    let tool = Tool::on(&cluster.nodes[2]);
    tool.ok("load known --as lines", "first\n");
    let mut running = tool.spawn("check known");
    assert_eq!(exchange(&mut running, "first"), "first");
    for (shards, keys) in [(4, 5), (7, 8), (1, 1), (2, 3)] {
        let item = format!("one of {shards}");
        tool.ok(&format!("load known --as lines --shards {shards}"), &item);
        assert_eq!(exchange(&mut running, &format!("first\n{item}")), item);
        assert_eq!(sizes(&cluster).iter().sum::<i64>(), keys);
    }
    assert_eq!(finish(running, "").code, Some(0));
}

#[test]
fn a_key_is_followed_while_its_slot_moves() {
    let cluster = Cluster::start();
    let tool = Tool::on(&cluster.nodes[2]);
    let [mut from, mut to, _] = cluster.nodes.each_ref().map(Server::client);
    let (key, slot) = ("b", from.int("CLUSTER KEYSLOT b"));
    tool.ok(&format!("load {key} --as lines"), "member\n");
    to.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", cluster.ids[0]));
    from.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", cluster.ids[1]));
    from.run(&format!("MIGRATE 127.0.0.1 {} {key} 0 5000", cluster.nodes[1].port));
    assert_eq!(tool.ok(&format!("dedupe {key}"), "member\nnew\n"), "new\n");
    assert_eq!(tool.ok(&format!("check {key}"), "member\nnew\nother\n"), "member\nnew\n");
}

#[test]
fn a_load_waits_for_the_slot_of_its_name_to_move() {
    let cluster = Cluster::start();
    let tool = Tool::on(&cluster.nodes[2]);
    let [mut from, mut to, _] = cluster.nodes.each_ref().map(Server::client);
    let slot = from.int("CLUSTER KEYSLOT b");
    tool.ok("load b --as lines", "old\n");
    to.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", cluster.ids[0]));
    from.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", cluster.ids[1]));
    tool.write("list", "new\n");
    let load = tool.spawn("load b list --as lines");
    let is_put_off =
        |client: &mut Client| client.get::<String>("INFO errorstats").contains("TRYAGAIN");
    wait_until("it is told to try again", || is_put_off(&mut from) || is_put_off(&mut to));
    cluster.migrate_keys(slot, 0, 1);
    let ran = finish(load, "");
    assert_eq!(ran.code, Some(0), "{ran:?}");
    assert_eq!((&*tool.ok("check b", "old\nnew\n"), sizes(&cluster)), ("new\n", [0, 1, 0]));
}

#[test]
fn a_load_that_is_killed_after_its_swap_keeps_nobody_on_the_old_shards() {
    let server = Server::start();
    let tool = Tool::on(&server);
    tool.ok("load known --as lines --shards 2", "old\n");
    let [mut check, mut dedupe] = ["check known", "dedupe known"].map(|line| tool.spawn(line));
    assert_eq!(exchange(&mut check, "old"), "old");
    assert_eq!(exchange(&mut dedupe, "early"), "early");

    let ((swap, swapped), mut has_renamed) = (mpsc::channel(), false);
    let doomed = relay::through(&server, move |words| {
        has_renamed |= words[0] == b"RENAMENX";
        if has_renamed && words[0] == b"ROLE" {
            swap.send(()).unwrap();
            loop {
                thread::park();
            }
        }
        Verdict::Pass
    });
    doomed.write("new", "new\n");
    let mut load = doomed.spawn("load known new --as lines --shards 2");
    swapped.recv().unwrap();
    load.kill().and_then(|()| load.wait()).unwrap();
    assert_eq!(server.client().get::<Vec<String>>("KEYS known:shard:*").len(), 4);

    assert_eq!(exchange(&mut dedupe, "late"), "late");
    assert_eq!(tool.ok("check known", "old\nnew\nlate\n"), "new\nlate\n");
    // The promise is a second.
    thread::sleep(Duration::from_secs(1));
    assert_eq!(exchange(&mut check, "old\nnew"), "new");
    assert!([check, dedupe].into_iter().all(|child| finish(child, "").code == Some(0)));
}
