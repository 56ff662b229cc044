//! Limits refuse before allocating, name the figures, and leave the filter usable.

use redis::Value;

use crate::harness::*;

/// Each limit's settings, and its name in an error.
const LIMITS: [(&str, &str); 3] = [
    ("bf.bf-max-size 4mb", "bf-max-size is 4194304 bytes"),
    ("maxmemory 16mb", "the room left under maxmemory is"),
    ("maxmemory 24mb maxmemory-policy allkeys-lru", "half of maxmemory is 12582912 bytes"),
];

#[test]
fn creation_is_refused_and_evicts_nothing() {
    for (setting, name) in LIMITS {
        let server = Server::start();
        let mut client = server.client();
        client.run("BF.RESERVE earlier 0.01 100");
        client.run(&format!("CONFIG SET {setting}"));
        for kind in KINDS {
            client.refuses(&kind.reserve("k", 30_000_000), name);
            client.refuses(&kind.reserve("k", 30_000_000), "ERR filter needs ");
        }
        client.refuses("BF.INSERT k CAPACITY 30000000 ITEMS a", name);
        assert_eq!(
            [client.int("DBSIZE"), client.info("evicted_keys"), client.info("bf_refusals")],
            [1, 0, 15]
        );
        assert!(client.info::<u64>("used_memory_peak") < 8 << 20);
    }
}

#[test]
fn growth_is_refused_and_the_filter_stays_usable() {
    for (setting, name) in LIMITS {
        let server = Server::start();
        let mut client = server.client();
        client.run(&format!("CONFIG SET {setting}"));
        for kind in KINDS.into_iter().filter(|kind| kind.grows()) {
            let (key, all) = (kind.name, items("item", 0..3000));
            client.run(&kind.reserve_with(key, 1500, "EXPANSION 32768"));
            let Value::Array(replies) = client.raw(&kind.insert(key), &all) else {
                panic!("{kind:?}")
            };
            let (refusal, taken) = replies.split_last().unwrap();
            assert!(format!("{refusal:?}").contains(name), "{kind:?}: {refusal:?}");
            kind.assert_holds(&mut client, key, &all[..taken.len()]);
            let before = client.digest(key);
            client.refuses_with(&format!("{}.ADD {key}", kind.family), &all[taken.len()], name);
            assert_eq!(client.digest(key), before);
        }
    }
}

#[test]
fn a_sparse_filter_that_may_not_allocate_keeps_its_items() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE k 0.01 30000000");
    client.run("CONFIG SET bf.bf-max-size 4mb");
    client.refuses_with("BF.PADD k WIDTH 8", records(0..2000), "after taking the first 1024 items");
    assert_eq!(client.count_records("k", 0..2000), 1024);
    client.run("CONFIG SET bf.bf-max-size 1gb");
    assert_eq!(client.add_records("k", 0..2000), 976);
}

#[test]
fn copying_and_loading_are_refused_but_start_up_is_not() {
    let mut server = Server::with("bf.bf-max-size 1mb");
    let mut client = server.client();
    let all = items("item", 0..2000);
    for kind in KINDS {
        let key = kind.name;
        client.run("CONFIG SET bf.bf-max-size 1gb");
        client.run(&kind.reserve(key, 3_000_000));
        kind.add(&mut client, key, &all);
        let (payload, chunks): (Vec<u8>, _) =
            (client.get(&format!("DUMP {key}")), client.scan_dump(kind.family, key));
        client.run("CONFIG SET bf.bf-max-size 1mb");
        client.refuses(&format!("COPY {key} copy"), "failed to copy");
        client.refuses_with("RESTORE copy 0", payload, "Bad data format");
        client.refuses_with(
            &format!("{}.LOADCHUNK copy", kind.family),
            &chunks[0],
            "bf-max-size is 1048576 bytes",
        );
    }
    client.refuses("BF.MERGE copy bloom", "bf-max-size");
    assert_eq!(client.int("EXISTS copy"), 0);
    assert_eq!(server.log().matches("bf-max-size is 1048576 bytes").count(), 2 * KINDS.len());
    client.run("SAVE");
    let mut client = server.restart();
    KINDS.iter().for_each(|kind| kind.assert_holds(&mut client, kind.name, &all));
}

#[test]
fn layers_stop_at_the_stated_limit() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE k 0.01 1 EXPANSION 1");
    assert_eq!(client.bloom_info("k", "MAXSCALEDCAPACITY"), 16384);
    client.refuses_with("BF.PADD k WIDTH 8", records(0..17_000), "limit on layers");
    client.run("DEBUG RELOAD");
    assert_eq!(
        [client.bloom_info("k", "FILTERS"), client.count_records("k", 0..16384) as i64],
        [16384; 2]
    );
}

#[test]
fn the_scaled_capacity_is_what_growth_really_reaches() {
    let server = Server::with("bf.bf-max-size 300kb");
    let mut client = server.client();
    for kind in [BLOOM, COUNTING, REDIS_BLOOM] {
        let key = kind.name;
        client.run(&kind.reserve(key, 1000));
        let most = client.bloom_info(key, "MAXSCALEDCAPACITY");
        client.refuses_with(&format!("BF.PADD {key} WIDTH 8"), records(0..500_000), "bf-max-size");
        assert_eq!(client.bloom_info(key, "CAPACITY"), most);
        client.refuses(
            &kind.reserve_with("k", 1000, &format!("VALIDATESCALETO {}", most + 1)),
            &format!("it reaches {most}"),
        );
        client.run(&kind.reserve_with("k", 1000, &format!("VALIDATESCALETO {most}")));
        client.run("DEL k");
    }
}

#[test]
fn cuckoo_expansions_stop_at_their_setting() {
    let server = Server::with("bf.cf-max-expansions 2");
    let mut client = server.client();
    for kind in [CUCKOO, REDIS_CUCKOO] {
        client.run(&kind.reserve(kind.name, 64));
        let refusal = client.raw(&kind.insert(kind.name), items("item", 0..1000));
        assert!(format!("{refusal:?}").contains("expansions reached"));
        assert_eq!(client.field::<i64>(&format!("CF.INFO {}", kind.name), "Number of filters"), 3);
    }
}
