//! How much memory filters take, by the server's own count.

use ironbloom::Filter;
use ironbloom::forms::Form;

use crate::harness::*;

/// Nothing but data then moves `used_memory`.
const QUIET: &str = "latency-tracking no\nslowlog-log-slower-than -1";

/// The data's bytes, once the last large request's buffer has gone with its connection.
fn settled_memory(server: &Server) -> i64 {
    let mut client = server.client();
    wait_until("other clients leave", || client.info::<u32>("connected_clients") == 1);
    client.info("used_memory")
}

fn bits_an_item(reserve: &str, count: u64) -> f64 {
    let server = Server::with(QUIET);
    let before = settled_memory(&server);
    {
        let mut client = server.client();
        client.run(reserve);
        (0..count)
            .step_by(1_000_000)
            .for_each(|start| _ = client.add_records("k", start..start + 1_000_000));
    }
    (settled_memory(&server) - before) as f64 * 8.0 / count as f64
}

#[test]
fn large_filters_are_near_the_textbook_size() {
    let textbook = |rate: f64| -rate.ln() / 2f64.ln().powi(2);
    for (reserve, count, most) in [
        ("BF.RESERVE k 0.01 20000000 NONSCALING", 20_000_000, 1.06 * textbook(0.01)),
        ("BF.RESERVE k 0.000001 20000000 NONSCALING", 20_000_000, 1.06 * textbook(1e-6)),
        ("BF.RESERVE k 0.01 20000000", 20_000_000, 11.2),
        ("BF.RESERVE k 0.01 100", 1_000_000, 18.3),
        ("BF.RESERVE k 0.01 2000000 COUNTING", 2_000_000, 4.4 * 10.9),
    ] {
        let bits = bits_an_item(reserve, count);
        assert!((9.0..=most).contains(&bits), "{reserve}: {bits}");
    }
}

#[test]
fn a_list_takes_within_three_percent_of_its_file() {
    let list = Filter::list((0..10_000_000u64).map(u64::to_le_bytes), Form::Lines, 0.01).unwrap();
    let mut file = Vec::new();
    list.write_to(&mut file).unwrap();
    let server = Server::with(QUIET);
    let before = settled_memory(&server);
    crate::lists::upload(&mut server.client(), "k", &list);
    for bytes in [settled_memory(&server) - before, server.client().int("MEMORY USAGE k")] {
        let ratio = bytes as f64 / file.len() as f64;
        assert!((0.99..1.03).contains(&ratio), "{ratio}");
    }
}

#[test]
fn a_lightly_used_filter_costs_little_whatever_its_capacity() {
    const KEYS: i64 = 100_000;
    let server = Server::with(QUIET);
    let before = settled_memory(&server);
    {
        let mut client = server.client();
        for thousand in 0..KEYS / 1000 {
            let mut pipeline = redis::pipe();
            for key in items("user", thousand as u64 * 1000..(thousand as u64 + 1) * 1000) {
                pipeline.add_command(command(
                    &format!("BF.INSERT {key} CAPACITY 1000 ITEMS a b c d"),
                    key,
                ));
            }
            pipeline.exec(&mut client.0).unwrap();
        }
    }
    // The keyspace's old table stays until its rehash ends.
    wait_until("100,000 keys take 240 bytes each", || {
        settled_memory(&server) - before <= 240 * KEYS
    });
    let mut client = server.client();
    for kind in [BLOOM, COUNTING, WINDOW, CUCKOO] {
        client.run(&kind.reserve(kind.name, 1_000_000_000));
        kind.add(&mut client, kind.name, items("item", 0..5));
        assert!(client.int(&format!("MEMORY USAGE {}", kind.name)) < 240);
    }
}

#[test]
fn a_recommenders_user_takes_200_bytes_and_10_an_item_and_from_50_items_less_than_a_sorted_set() {
    const WINDOW_MS: u64 = 90 * 24 * 3600 * 1000;
    let server = Server::start();
    let (mut client, now) = (server.client(), ironbloom::raw::now());
    // From 340 to 405 items, the five layers may come a little too soon.
    for count in (1..=130).step_by(7).chain([50, 56, 64, 96, 128, 330, 420, 500, 1000]) {
        client.run("FLUSHALL");
        let mut pipeline = redis::pipe();
        for (item, left) in (100_000..).zip((0..count).rev()) {
            let time = now - WINDOW_MS * left / count;
            let options = format!("CAPACITY 1000 WINDOW 7776000 REFRESH AT {time}");
            pipeline.add_command(command(&format!("BF.INSERT shown:42 {options} ITEMS"), item));
            pipeline.add_command(command(&format!("ZADD exact:42 {}", time / 1000), item));
        }
        pipeline.exec(&mut client.0).unwrap();
        let [ours, exact] =
            ["shown:42", "exact:42"].map(|key| client.get::<u64>(&format!("MEMORY USAGE {key}")));
        assert!(
            ours <= 200 + 10 * count && (count < 50 || ours < exact),
            "{count}: {ours}, {exact}"
        );
    }
}

#[test]
fn leaving_the_small_form_changes_no_answer_or_count() {
    let server = Server::start();
    let mut client = server.client();
    for kind in [BLOOM, COUNTING, WINDOW, CUCKOO] {
        let (key, all) = (kind.name, items("item", 0..1100));
        client.run(&kind.reserve(key, 1_000_000));
        let mut sizes = Vec::new();
        for (done, item) in all.iter().enumerate() {
            assert_eq!(client.int(&format!("{}.ADD {key} {item}", kind.family)), 1);
            let stats = format!("{}.STATS {key}", kind.family);
            assert_eq!(
                ["items", "capacity", "layers"].map(|field| client.field::<usize>(&stats, field)),
                [done + 1, 1_000_000, 1]
            );
            sizes.push(client.field::<u64>(&stats, "bytes"));
        }
        assert!(sizes[1000] < 20_000 && sizes[1099] > 400_000, "{kind:?}");
        kind.assert_holds(&mut client, key, &all);
    }
}

#[test]
fn memory_usage_is_true_and_memory_comes_back() {
    let server = Server::with(QUIET);
    Sample::create_all(&mut server.client());
    server.client().run("FLUSHALL SYNC");
    let start = settled_memory(&server);
    for kind in KINDS.iter().chain(&KINDS) {
        kind.create_large(&mut server.client(), "k", 5_000_000);
        kind.add(&mut server.client(), "k", items("item", 0..2000));
        let truth = (settled_memory(&server) - start) as f64;
        for reported in [server.client().int("MEMORY USAGE k"), server.client().info("bf_bytes")] {
            assert!(
                (reported as f64 / truth - 1.0).abs() < 0.05,
                "{kind:?}: {reported} against {truth}"
            );
        }
        Sample::create_all(&mut server.client());
        server.client().run("DEBUG RELOAD");
        server.client().run("FLUSHALL SYNC");
        assert_eq!(server.client().info::<u64>("bf_filters"), 0);
        wait_until("the memory is back", || server.client().info::<u64>("bf_bytes") == 0);
        assert!(settled_memory(&server) - start < 100_000);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn saving_and_loading_a_gibibyte_needs_no_second_copy() {
    let peak = |server: &Server| server.memory("VmHWM") as f64;
    let mut server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE k 0.01 800000000");
    client.add_records("k", 0..2_000_000);
    let size = client.bloom_info("k", "SIZE") as f64;
    assert!(size > f64::from(1 << 30));
    client.run("SAVE");
    assert!((0.95..1.1).contains(&(peak(&server) / size)), "{}", peak(&server) / size);
    let mut client = server.restart();
    assert!((0.95..1.1).contains(&(peak(&server) / size)), "{}", peak(&server) / size);
    assert_eq!(client.count_records("k", 0..2_000_000), 2_000_000);
    client.run("UNLINK k");
    wait_until("another thread has freed it", || client.info::<u64>("lazyfreed_objects") == 1);
}

#[test]
fn a_large_filter_that_goes_is_freed_on_a_thread_unless_the_server_needs_the_room() {
    let server = Server::start();
    let mut client = server.client();
    for (maxmemory, line, threads) in
        [("0", "SET k text", 1), ("0", "PEXPIRE k 1", 1), ("20mb", "DEL k", 0)]
    {
        client.run("FLUSHALL SYNC");
        client.run(&format!("CONFIG SET maxmemory {maxmemory}"));
        // Some servers use a thread of their own by default.
        for option in ["expire", "server-del", "user-del"] {
            client.run(&format!("CONFIG SET lazyfree-lazy-{option} no"));
        }
        client.run("BF.INITBYDIM k 100000000 3");
        let before: u64 = client.info("bf_background_frees");
        client.run(line);
        wait_until("the filter is freed", || client.info::<u64>("used_memory") < 10_000_000);
        assert_eq!(client.info::<u64>("bf_background_frees") - before, threads, "{line}");
    }
}
