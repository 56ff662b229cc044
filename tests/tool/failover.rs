//! Whatever the server loses, and whenever, a name holds a whole filter.

use std::process::Child;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use crate::harness::*;
use crate::relay::{self, Verdict, Words};
use crate::tool::{Tool, calls, finish, lines, signal};

/// Enough for several chunks.
const ROOMY: &str = "--as lines --capacity 700000";

fn run_all(client: &mut Client, commands: &[Words]) {
    commands.iter().for_each(|words| _ = client.raw("", words));
}

/// Runs `copy file:new list --replace` once for each of its steps. At that step the primary fails,
/// and a server takes over that has got all but the last few.
fn assert_survives_each_failover(make: impl Fn(&Tool), members: &[String]) {
    let (primary, replica) = (Server::start(), Server::start());
    let (maker, checker) = (Tool::on(&primary), Tool::on(&replica));
    make(&maker);
    let copy = format!("copy file:{} list --replace", maker.path("new").display());
    maker.ok("copy list file:old", "");
    let keys =
        1 + maker.info("file:new")["shards"].as_i64().filter(|&count| count > 1).unwrap_or(0);
    for lag in [0, 3] {
        for failing_step in 1.. {
            // Both start with the same keys.
            let (mut client, mut successor, port) =
                (primary.client(), replica.client(), replica.port);
            client.run("FLUSHALL");
            successor.run("FLUSHALL");
            maker.ok("copy file:old list", "");
            for key in client.get::<Vec<String>>("KEYS *") {
                let payload: Vec<u8> = client.with("DUMP", &key);
                successor.with::<()>("RESTORE", (key, 0, payload));
            }
            let has_failed = Arc::new(AtomicBool::new(false));
            let (failed, mut steps, mut is_open) =
                (has_failed.clone(), Vec::<Vec<Words>>::new(), false);
            let mut is_replicated = false;
            let tool = relay::through(&primary, move |words| {
                if failed.load(SeqCst) {
                    return Verdict::Pass;
                }
                if !is_open {
                    steps.push(Vec::new());
                }
                is_open = (is_open || words[0] == b"MULTI") && words[0] != b"EXEC";
                if steps.len() > failing_step && !is_open {
                    let got = (steps.len() - 1).saturating_sub(if is_replicated { 0 } else { lag });
                    run_all(&mut successor, &steps[..got].concat());
                    failed.store(true, SeqCst);
                    return Verdict::SwitchTo(port);
                }
                // After this check of the swap, a real primary would have waited for its replica.
                is_replicated |= words[0] == b"EXISTS" && !is_open;
                steps.last_mut().unwrap().push(words.clone());
                Verdict::Pass
            });
            let ran = tool.run(&copy, "");
            assert_eq!(ran.code, Some(0), "step {failing_step}, lag {lag}: {ran:?}");
            if !has_failed.load(SeqCst) {
                assert!(failing_step > 10);
                break;
            }
            checker.assert_holds("list", members);
            let keyspace: String = replica.client().info("db0");
            let expected = format!("keys={keys},expires=0");
            assert!(keyspace.starts_with(&expected), "step {failing_step}, lag {lag}: {keyspace}");
        }
    }
}

#[test]
fn a_failover_at_any_step_leaves_a_whole_filter() {
    let members = items("member", 0..2000);
    let make = |tool: &Tool| {
        tool.ok("load list --as lines", "old\n");
        tool.ok(&format!("load file:new {ROOMY}"), lines(&members));
    };
    assert_survives_each_failover(make, &members);
}

#[test]
fn a_failover_at_any_step_leaves_whole_shards() {
    let members = items("member", 0..2000);
    let make = |tool: &Tool| {
        tool.ok("load list --as lines --shards 2", "old\n");
        tool.ok(&format!("load file:new {ROOMY} --shards 2"), lines(&members));
    };
    assert_survives_each_failover(make, &members);
}

/// A cluster whose first node has a replica, and a load of `b` that is stopped after a chunk there.
fn stopped_in_a_cluster(
    tool_for: fn(&Cluster) -> Tool,
    options: &str,
    members: &[String],
) -> (Cluster, Server, Tool, Child) {
    let (cluster, replica) = (Cluster::start(), Server::with("cluster-enabled yes"));
    let (tool, mut primary, mut follower) =
        (tool_for(&cluster), cluster.nodes[0].client(), replica.client());
    for node in &cluster.nodes {
        let [_, bus]: [String; 2] = node.client().get("CONFIG GET cluster-port");
        follower.run(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", node.port));
    }
    wait_until("it is a replica", || {
        follower.attempt::<()>("CLUSTER REPLICATE", &cluster.ids[0]).is_ok()
    });
    wait_until("it is in sync", || follower.info::<String>("master_link_status") == "up");
    tool.ok(&format!("load b --as lines {options}"), "old\n");
    for node in &cluster.nodes {
        let is_listed = |layout: redis::Value| {
            format!("{layout:?}").contains(&format!("int({})", replica.port))
        };
        wait_until("the nodes list it", || is_listed(node.client().get("CLUSTER SLOTS")));
    }

    tool.write("new", lines(members));
    let before = calls(&cluster.nodes[0], "BF.LOADCHUNK");
    primary.run("CLIENT PAUSE 100000 WRITE");
    let child = tool.spawn(&format!("load b new {ROOMY} {options}"));
    wait_until("the upload begins", || primary.info::<u8>("blocked_clients") == 1);
    signal(child.id(), "STOP");
    primary.run("CLIENT UNPAUSE");
    wait_until("a chunk is in", || calls(&cluster.nodes[0], "BF.LOADCHUNK") > before);
    primary.await_replica(&mut follower);
    (cluster, replica, tool, child)
}

/// The second node lists no replica, as when it has heard of a failover before the old primary.
fn through_a_node_that_lists_no_replica(cluster: &Cluster) -> Tool {
    let script = "local ranges = redis.call('CLUSTER', 'SLOTS')
        for _, range in ipairs(ranges) do range[4] = nil end
        return ranges";
    relay::through(&cluster.nodes[1], move |words| {
        if words[0] == b"CLUSTER" {
            *words = ["EVAL", script, "0"].map(Vec::from).into();
        }
        Verdict::Pass
    })
}

#[test]
fn a_forced_failover_to_a_replica_that_has_half_the_upload_loses_nothing() {
    let members = items("member", 0..2000);
    for (options, keys) in [("", 1), ("--shards 3", 4)] {
        let (cluster, replica, _tool, child) =
            stopped_in_a_cluster(through_a_node_that_lists_no_replica, options, &members);
        let mut primary = cluster.nodes[0].client();
        primary.run("ACL SETUSER default -psync -sync");
        primary.run("CLIENT KILL TYPE replica");
        let before = calls(&cluster.nodes[0], "WAIT");
        signal(child.id(), "CONT");
        wait_until("the tool waits for the replica", || calls(&cluster.nodes[0], "WAIT") > before);
        replica.client().run("CLUSTER FAILOVER FORCE");
        let ran = finish(child, "");
        assert_eq!(ran.code, Some(0), "{ran:?}");
        assert_eq!(replica.client().info::<String>("role"), "master");
        Tool::on(&replica).assert_holds("b", &members);
        let sizes = [&replica, &cluster.nodes[1], &cluster.nodes[2]]
            .map(|node| node.client().int("DBSIZE"));
        assert_eq!(sizes.iter().sum::<i64>(), keys);
    }
}

#[test]
fn a_load_leaves_a_stalled_primary_for_its_successor() {
    let members = items("member", 0..2000);
    let (cluster, replica, _tool, child) =
        stopped_in_a_cluster(|cluster| Tool::on(&cluster.nodes[0]), "", &members);
    signal(cluster.nodes[0].process_id(), "STOP");
    signal(child.id(), "CONT");
    replica.client().run("CLUSTER FAILOVER TAKEOVER");
    let ran = finish(child, "");
    assert_eq!(ran.code, Some(0), "{ran:?}");
    BLOOM.assert_holds(&mut replica.client(), "b", &members);
    assert_eq!(replica.client().int("DBSIZE"), 1);
}

#[test]
fn a_reply_that_is_lost_at_any_step_leaves_one_whole_filter() {
    let server = Server::start();
    let (maker, mut client, members) = (Tool::on(&server), server.client(), items("new", 0..2000));
    maker.ok(&format!("load file:new {ROOMY} --shards 2"), lines(&members));
    let copy = format!("copy file:{} list --replace", maker.path("new").display());
    for step in 1.. {
        maker.ok("load list --as lines --force --shards 2", "old\n");
        let (lose, lost) = mpsc::channel();
        let (mut steps, mut is_open) = (0, false);
        let tool = relay::through(&server, move |words| {
            is_open = (is_open || words[0] == b"MULTI") && words[0] != b"EXEC";
            steps += u32::from(!is_open);
            // The first is the greeting, without which the URL counts as wrong.
            if is_open || steps != step + 1 {
                return Verdict::Pass;
            }
            lose.send(()).unwrap();
            Verdict::LoseReply
        });
        let ran = tool.run(&copy, "");
        assert_eq!(ran.code, Some(0), "step {step}: {ran:?}");
        wait_until("its commands have run", || client.info::<u8>("connected_clients") == 1);
        maker.assert_holds("list", &members);
        let keys: Vec<String> = client.get("KEYS *");
        let lasting = keys.iter().filter(|key| client.with::<i64>("TTL", key) == -1);
        assert_eq!(lasting.count(), 3, "step {step}: {keys:?}");
        if lost.try_recv().is_err() {
            return assert!(step > 20);
        }
    }
}

#[test]
fn a_swap_whose_reply_is_lost_is_never_taken_for_a_failure_or_a_success() {
    let server = Server::start();
    let losing = || {
        let (mut is_swap, mut is_first) = (false, true);
        relay::through(&server, move |words| {
            is_swap |= words[0] == b"RENAMENX";
            let is_lost = is_swap && words[0] == b"EXEC" && std::mem::take(&mut is_first);
            if is_lost { Verdict::LoseReply } else { Verdict::Pass }
        })
    };
    let tool = Tool::on(&server);
    tool.ok("load list --as lines --shards 2", "old\n");
    losing().ok("load list --as lines --shards 3", "new\n");
    assert_eq!(
        (&*tool.ok("check list", "old\nnew\n"), server.client().int("DBSIZE")),
        ("new\n", 4)
    );
    losing().refuses("copy list other", "", "other may be the old filter or the new");
}

#[test]
fn a_reconnect_does_not_hide_a_frozen_replica() {
    let (cluster, replica, tool, child) = stopped_in_a_cluster(
        |cluster| Tool::on(&cluster.nodes[0]),
        "--shards 3 --timeout 5s",
        &items("member", 0..10),
    );
    signal(replica.process_id(), "STOP");
    let before = calls(&cluster.nodes[0], "WAIT");
    signal(child.id(), "CONT");
    wait_until("the tool waits for the replica", || calls(&cluster.nodes[0], "WAIT") > before);
    cluster.nodes[0].client().run("CLIENT KILL TYPE normal");
    let ran = finish(child, "");
    assert!(ran.code == Some(2) && ran.err.contains("a replica is too far behind"), "{ran:?}");
    assert_eq!(tool.ok("check b", "old\nmember:0\n"), "old\n");
}
