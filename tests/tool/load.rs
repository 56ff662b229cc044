//! `load` swaps in a whole filter, or changes nothing.

use std::os::unix::process::ExitStatusExt;
use std::process::Child;

use crate::harness::*;
use crate::tool::{Tool, finish, lines, signal};

fn keys(client: &mut Client) -> Vec<String> {
    client.get("KEYS *")
}

#[test]
fn a_list_becomes_a_filter_of_its_size_and_rate() {
    let server = Server::start();
    let (tool, mut client) = (Tool::on(&server), server.client());
    let members = items("member", 0..400_000);
    // Its repeats need no room.
    tool.ok("load list --as lines --error 0.01", lines(&members).repeat(2));
    BLOOM.assert_holds(&mut client, "list", &members);
    let hits = BLOOM.count_present(&mut client, "list", items("other", 0..100_000));
    assert!(hits > 0 && hits as f64 <= most_hits(0.01, 100_000), "{hits}");
    let info = tool.info("list");
    assert!(info["kind"] == "list" && info["items"] == 400_000, "{info}");
    assert_eq!((keys(&mut client), client.int("TTL list")), (vec!["list".into()], -1));
    assert_eq!(tool.files(), [""; 0]);
    tool.ok("copy list file:list", "");
    assert!(tool.read("list").len() * 8 <= 7 * members.len());

    tool.ok("load roomy --as lines --capacity 5000", "a\n");
    assert_eq!(client.bloom_info("roomy", "CAPACITY"), 5000);
    assert!(tool.info("roomy")["kind"] == "bloom" && tool.info("roomy")["version"] == 2);
    tool.ok("load users --as keys --capacity 5000 --shards 7", "José\n007\n");
    assert_eq!(tool.info("users")["kind"], "bloom");
    assert_eq!(tool.ok("check users", "JOSE\n7\n8\n"), "JOSE\n7\n");
    tool.ok("load names --as domains --capacity 5000", "||a.example^\n");
    assert_eq!(tool.ok("check names", "x.a.example\nb.example\n"), "x.a.example\n");
    tool.ok("load tight --as lines --capacity 10", lines(&members[..5000]));
    BLOOM.assert_holds(&mut client, "tight", &members[..5000]);
}

#[test]
fn readers_and_replicas_see_the_old_list_or_the_new() {
    let (server, replica) = (Server::start(), Server::start());
    let (tool, mut client) = (Tool::on(&server), server.client());
    replica.client().follow(&server);
    let list = |own: &str| format!("{}{own}\n", lines(&items("common", 0..2000)));
    let load = "load list --as lines --capacity 2000000";
    tool.ok(load, list("old"));
    std::thread::scope(|scope| {
        let loads = scope.spawn(|| ["new", "old", "new"].map(|own| tool.ok(load, list(own))));
        while !loads.is_finished() {
            let answers = BLOOM.answers(&mut client, "list", ["common:7", "old", "new"].as_slice());
            assert!(answers[0] && answers[1] != answers[2], "{answers:?}");
        }
    });
    client.await_replica(&mut replica.client());
    assert_eq!(client.digest_of_all(), replica.client().digest_of_all());
    assert_eq!(keys(&mut replica.client()), ["list"]);
}

#[test]
fn a_refused_list_leaves_the_old_filter_and_no_litter() {
    let server = Server::start();
    let (tool, mut client) = (Tool::on(&server), server.client());
    let names = items("name", 0..100);
    for filter in ["list", "file:list"] {
        let load = format!("load {filter} --as lines");
        tool.ok(&load, lines(&names));
        let before = (client.digest_of_all(), tool.files(), tool.info(filter));
        tool.refuses(&load, "", "empty");
        tool.refuses(&format!("{load} --force"), "<html>", "HTML");
        tool.refuses(&load, lines(&names[..49]).repeat(3), "49 items, under half of the 100");
        assert_eq!((client.digest_of_all(), tool.files(), tool.info(filter)), before);
        tool.ok(&load, lines(&names[..50]));
        tool.ok(&format!("{load} --force"), "one\n");
        assert_eq!(tool.info(filter)["items"], 1);
    }
}

#[test]
fn a_server_that_refuses_keeps_its_filter_and_no_litter() {
    let server = Server::start();
    let (tool, mut client) = (Tool::on(&server), server.client());
    tool.ok("load list --as lines", "old\n");
    let before = client.digest_of_all();
    let list = lines(&items("new", 0..2000));
    client.run("CONFIG SET bf.bf-max-size 1mb");
    tool.refuses("load list --as lines --capacity 1000000", &list, "bf-max-size is 1048576");
    client.run("ACL SETUSER default -rename");
    for options in ["", "--shards 3"] {
        tool.refuses(&format!("load list --as lines {options}"), &list, "NOPERM");
    }
    assert_eq!(client.digest_of_all(), before);
}

#[test]
fn only_a_filter_is_replaced() {
    let server = Server::start();
    let (tool, mut client) = (Tool::on(&server), server.client());
    client.run("SET text precious");
    client.run("HSET user name precious");
    tool.refuses("load text --as lines --force", "a\n", "its type is string");
    tool.refuses("load user --as lines --force", "a\n", "its type is hash");
    tool.write("list.txt", "precious\n");
    tool.refuses("load file:list.txt --as lines", "a\n", "not an ironbloom filter file");
    assert_eq!(tool.read("list.txt"), b"precious\n");
    tool.refuses("load file:nowhere/f --as lines", "a\n", "cannot write nowhere/f");

    client.run("BF.RESERVE whole 0.01 2000000");
    client.add_records("whole", 0..2000);
    let chunks = client.scan_dump("BF", "whole");
    client.load_chunks("BF", "half", &chunks[..2]);
    tool.refuses("check half", "a\n", "half loaded");
    tool.ok("load half --as lines", "a\n");
    assert_eq!(client.int("BF.EXISTS half a"), 1);
}

#[test]
fn any_name_can_be_loaded_in_a_cluster() {
    let cluster = Cluster::start();
    let tool = Tool::on(&cluster.nodes[0]);
    let names = ["plain", "a", "b", "{tag}:list", "{}", "open{", "}closed", "bücher*"];
    for name in names.repeat(2) {
        tool.ok(&format!("load {name} --as lines"), "a\n");
        assert_eq!(tool.ok(&format!("check {name}"), "a\nb\n"), "a\n");
    }
    assert_eq!(cluster.nodes.iter().map(|node| node.client().int("DBSIZE")).sum::<i64>(), 8);
}

/// A load that is stopped once the server has its first chunk, and the key of that chunk.
fn stopped_load(tool: &Tool, client: &mut Client) -> (Child, String) {
    tool.ok("load list --as lines --force", "old\n");
    tool.write("new", lines(&items("new", 0..2000)));
    client.run("CLIENT PAUSE 100000 WRITE");
    let child = tool.spawn("load list new --as lines --capacity 1000000");
    wait_until("the upload begins", || client.info::<u8>("blocked_clients") == 1);
    signal(child.id(), "STOP");
    client.run("CLIENT UNPAUSE");
    wait_until("the first chunk is in", || client.int("DBSIZE") == 2);
    (child, keys(client).into_iter().find(|key| key != "list").unwrap())
}

#[test]
fn an_interrupted_run_cleans_up_and_a_killed_one_leaves_a_key_that_expires() {
    let server = Server::start();
    let (tool, mut client) = (Tool::on(&server), server.client());
    for (name, number, keys_left) in [("INT", 2, 1), ("TERM", 15, 1), ("KILL", 9, 2)] {
        let (mut child, upload) = stopped_load(&tool, &mut client);
        assert!((1..=600).contains(&client.with::<i64>("TTL", upload)));
        signal(child.id(), name);
        signal(child.id(), "CONT");
        assert_eq!(child.wait().unwrap().signal(), Some(number));
        assert_eq!((client.int("DBSIZE"), client.int("BF.EXISTS list old")), (keys_left, 1));
    }
}

#[test]
fn a_suspended_run_goes_on() {
    let server = Server::start();
    let (tool, mut client) = (Tool::on(&server), server.client());
    let (mut child, _) = stopped_load(&tool, &mut client);
    signal(child.id(), "CONT");
    assert!(child.wait().unwrap().success());
    assert_eq!((client.int("DBSIZE"), client.int("BF.EXISTS list new:7")), (1, 1));
}

#[test]
fn an_evicted_upload_begins_again() {
    let server = Server::start();
    let (tool, mut client) = (Tool::on(&server), server.client());
    let (mut child, upload) = stopped_load(&tool, &mut client);
    client.with::<()>("DEL", upload);
    signal(child.id(), "CONT");
    assert!(child.wait().unwrap().success());
    BLOOM.assert_holds(&mut client, "list", &items("new", 0..2000));
    assert_eq!((client.int("DBSIZE"), client.int("TTL list")), (1, -1));
}

#[test]
fn the_next_load_removes_what_a_killed_one_left_without_a_ttl() {
    let server = Server::start();
    let (tool, mut client) = (Tool::on(&server), server.client());
    tool.ok("load list --as lines --shards 2", "old\n");
    // Neither the swap nor the clean-up gets through.
    let mut is_over = false;
    let cut_off = crate::relay::through(&server, move |words| {
        is_over |= words[0] == b"SET";
        words[0].retain(|_| !is_over);
        crate::relay::Verdict::Pass
    });
    assert_eq!(cut_off.run("load list --as lines --shards 3 --timeout 1s", "lost\n").code, Some(2));
    let before = client.int("DBSIZE");
    assert!(before > 6);
    tool.ok("load list --as lines --shards 2", "new\n");
    assert_eq!(client.int("DBSIZE"), before, "their lease has not ended");

    let (list, mut listed) = ("list:uploads{list}", client.get::<Vec<String>>("HMGET list 0 1"));
    listed.extend(client.get::<Vec<String>>(&format!("ZRANGE {list} 0 -1")));
    listed.iter().for_each(|key| client.run(&format!("ZADD {list} 1 {key}")));
    // It is refused, so the shards in use must stay, though they are listed.
    client.run("ACL SETUSER default -rename");
    tool.refuses("load list --as lines", "newer\n", "NOPERM");
    assert_eq!((client.int("DBSIZE"), &*tool.ok("check list", "old\nnew\n")), (3, "new\n"));
}

#[test]
fn a_full_cache_takes_an_upload_as_it_would_any_key() {
    let members = items("member", 0..2000);
    for policy in ["volatile-ttl", "volatile-random", "volatile-lru"] {
        let server = Server::with(&format!("maxmemory 40mb\nmaxmemory-policy {policy}"));
        let (tool, mut client) = (Tool::on(&server), server.client());
        for shards in [1, 4, 1, 1] {
            // Few and large, so that a random choice often falls on the upload.
            for number in 0..200 {
                client.run(&format!("SETRANGE cached:{number} 250000 x"));
                client.run(&format!("EXPIRE cached:{number} 100000"));
            }
            tool.ok(
                &format!("load list --as lines --capacity 2000000 --shards {shards}"),
                lines(&members),
            );
            tool.assert_holds("list", &members);
            assert_eq!(
                client.get::<Vec<String>>("KEYS list*").len(),
                if shards > 1 { 5 } else { 1 }
            );
        }
        assert!(client.info::<u64>("evicted_keys") > 0);
    }
}

#[test]
fn loads_at_once_all_succeed_and_leave_one_filter() {
    let server = Server::start();
    let (tool, mut client) = (Tool::on(&server), server.client());
    for _ in 0..15 {
        let mut loads = [1, 3, 1, 2, 1, 4]
            .map(|count| tool.spawn(&format!("load list --as lines --shards {count}")));
        // They all wait for the end of their input.
        for mut input in loads.each_mut().map(|load| load.stdin.take().unwrap()) {
            std::io::Write::write_all(&mut input, b"member\n").unwrap();
        }
        for ran in loads.map(|load| finish(load, "")) {
            assert_eq!((ran.code, &*ran.err), (Some(0), ""));
        }
        let shards = tool.info("list")["shards"].as_i64().unwrap();
        assert_eq!(client.int("DBSIZE"), if shards > 1 { shards + 1 } else { 1 });
    }
}

#[test]
fn neither_a_load_nor_a_copy_vouches_for_a_filter() {
    let server = Server::start();
    let (tool, mut client) = (Tool::on(&server), server.client());
    for options in ["", "--shards 3"] {
        client.run("FLUSHALL");
        tool.ok(&format!("load loaded --as lines {options}"), "member\n");
        tool.ok("copy loaded copied", "");
        for name in ["loaded", "copied"] {
            let pattern = if options.is_empty() { name.into() } else { format!("{name}:shard:*") };
            let keys: Vec<String> = client.with("KEYS", pattern);
            let guard = |key| client.with::<(String, ())>("BF.GUARD", (key, "stranger")).0;
            assert_eq!(
                Vec::from_iter(keys.iter().map(guard)),
                vec!["unguarded"; 1 + 2 * usize::from(!options.is_empty())]
            );
        }
    }
    client.get::<Vec<String>>("KEYS loaded:shard:*").iter().for_each(|key| client.vouch(key));
    assert_eq!(tool.info("loaded")["reserved"], true);
    let last: String = client.get("HGET loaded 2");
    client.run(&format!("BF.TRUST {last} NO"));
    let info = tool.info("loaded");
    assert!(info["reserved"] == false && info["untrusted_because"].is_string(), "{info}");
}
