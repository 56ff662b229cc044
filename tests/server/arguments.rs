//! Bad arguments get a clear error and change nothing; keys and items are any bytes.

use redis::Value;

use crate::harness::*;

#[test]
fn bad_options_are_named_and_create_nothing() {
    let server = Server::start();
    let mut client = server.client();
    for (line, cause) in [
        ("BF.RESERVE k 0.01 100 NONSCALNG", "unknown option 'NONSCALNG'"),
        ("BF.RESERVE k nan 100", "bad error rate"),
        ("BF.RESERVE k 1e-21 100", "the smallest accepted is 1e-20"),
        ("BF.RESERVE k 0.01 1099511627777", "capacity must be in the range [1, 1099511627776]"),
        ("BF.RESERVE k 0.01 100 EX 0", "EX must be"),
        ("BF.RESERVE k 0.01 100 EX 9223372036854775807", "EX must be"),
        ("BF.RESERVE k 0.01 100 SEED", "wrong number of arguments"),
        ("BF.RESERVE k 0.01 100 WINDOW 0", "WINDOW must be"),
        ("BF.RESERVE k 0.01 100 REFRESH", "REFRESH needs WINDOW"),
        ("BF.RESERVE k 0.01 100 COUNTING WINDOW 5", "cannot be combined"),
        ("BF.RESERVE k 0.01 100 FORMAT other", "FORMAT must be"),
        ("BF.RESERVE k 0.01 100 FORMAT REDISBLOOM SEED s", "has no SEED"),
        ("BF.RESERVE k 0.01 100 BUCKETSIZE 2", "unknown option"),
        ("BF.INSERT k CAP 10 ITEMS a", "Unknown argument"),
        ("BF.INSERT k ERROR 1e-30 ITEMS a", "the smallest accepted"),
        ("BF.INSERT k RENEW ITEMS a", "RENEW needs EX"),
        ("BF.INSERT k NX ITEMS a", "Unknown argument"),
        ("BF.RESERVE k 0.01 100 EX 5 RENEW", "unknown option 'RENEW'"),
        ("BF.PADD k LINES NX a", "unknown option 'NX'"),
        ("BF.PADD k LINES STRICT a", "unknown option 'STRICT'"),
        ("BF.PADD k LINES CAPACITY 0 a", "Bad capacity"),
        ("BF.PADD k LINES REFRESH a", "REFRESH needs WINDOW"),
        ("BF.PEXISTS k LINES EX 5 a", "unknown option 'EX'"),
        ("BF.PEXISTS k LINES REPLY TEXT a", "REPLY must be COUNT, BITS, DIGITS or ITEMS"),
        ("CF.PADD k LINES WINDOW 5 a", "unknown option 'WINDOW'"),
        ("CF.PEXISTS k LINES AT 5 a", "unknown option 'AT'"),
        ("ICF.INSERT k CAPACITY 5", "wrong number of arguments for 'icf.insert'"),
        ("BF.SCANDUMP k 0 ALIVE", "unknown option 'ALIVE'"),
        ("BF.SCANDUMP k 0 LIVE LIVE", "wrong number of arguments"),
        ("BF.INITBYDIM k 0 3", "bits must be"),
        ("BF.INITBYDIM k 100 256", "hashes must be"),
        ("CF.RESERVE k 100 ERROR 1e-13", "the smallest accepted is 1e-12"),
        ("CF.RESERVE k 100 ERROR 0.1 FORMAT REDISBLOOM", "has no ERROR"),
        ("CF.RESERVE k 100 COUNTING", "unknown option"),
        ("CF.RESERVE k 3", "Capacity must be"),
    ] {
        client.refuses(line, cause);
    }
    assert_eq!(client.int("DBSIZE"), 0);
}

#[test]
fn options_come_in_any_order_and_case_and_keys_may_look_like_them() {
    let server = Server::start();
    let mut client = server.client();
    client.run("bf.reserve nonscaling 0.01 10 ex 500 Seed items expansion 3");
    client.run("CF.RESERVE bucketsize 4");
    assert_eq!(client.bloom_info("nonscaling", "expansion"), 3);
    assert!((400..=500).contains(&client.int("TTL nonscaling")));
    assert_eq!(client.field::<i64>("CF.INFO bucketsize", "Bucket size"), 4);
}

#[test]
fn ex_applies_only_when_the_call_creates_the_key() {
    let server = Server::start();
    let mut client = server.client();
    for family in ["BF", "CF"] {
        client.run(&format!("{family}.INSERT {family} EX 500 ITEMS a"));
        client.run(&format!("{family}.INSERT {family} EX 9000 ITEMS b"));
        assert!((400..=500).contains(&client.int(&format!("TTL {family}"))));
    }
}

#[test]
fn keys_and_items_are_any_bytes() {
    let server = Server::start();
    let mut client = server.client();
    let added: Vec<Vec<u8>> =
        vec![b"".into(), b"\0".into(), b"\xff\xfe".into(), b"%s%n\r\n".into(), vec![7; 1 << 20]];
    let similar: Vec<Vec<u8>> =
        vec![b"\0\0".into(), b"\xff\xfd".into(), b"%s%n\n".into(), vec![7; (1 << 20) + 1]];
    for kind in KINDS {
        let key = [b"\0\xff %s\r\n", kind.name.as_bytes()].concat();
        client.run(&kind.reserve("plain", 1000));
        client.with::<()>("RENAME plain", &key);
        client.with::<()>(&format!("{}.INSERT", kind.family), (&key, "ITEMS", &added));
        let mut answers =
            |items| client.with::<Vec<bool>>(&format!("{}.MEXISTS", kind.family), (&key, items));
        assert_eq!(
            (answers(&added), answers(&similar)),
            (vec![true; 5], vec![false; 4]),
            "{kind:?}"
        );
    }
    client.refuses_with("BF.RESERVE k 0.01 10", b"\0%s\r\n+OK", r"unknown option '\x00%s\r\n+OK'");
}

#[test]
fn a_seed_changes_which_items_collide() {
    let server = Server::start();
    let mut client = server.client();
    for kind in [BLOOM, CUCKOO] {
        let answers = ["one", "one", "two"].map(|seed| {
            client.run("DEL k");
            client.run(&kind.reserve_with("k", 2000, &format!("SEED {seed}")));
            kind.add(&mut client, "k", items("in", 0..2000));
            kind.answers(&mut client, "k", items("out", 0..5000))
        });
        assert!(answers[0] == answers[1] && answers[0] != answers[2]);
    }
}

#[test]
fn every_command_refuses_a_key_of_another_type() {
    let server = Server::start();
    let mut client = server.client();
    client.run("RPUSH list x");
    client.run("BF.ADD CF x");
    client.run("CF.ADD BF x");
    // Redis 8.8's arrays are a type newer than the bindings.
    let has_arrays = client.attempt::<Value>("ARSET array 0", "x").is_ok();
    let before = client.digest_of_all();
    let shared = [
        "ADD # a",
        "INSERT # ITEMS a",
        "EXISTS # a",
        "MEXISTS # a",
        "PADD # LINES a",
        "PEXISTS # LINES REPLY COUNT a",
        "COUNT # a",
        "DEL # a",
        "INFO #",
        "DEBUG #",
        "SCANDUMP # 0",
        "LOADCHUNK # 1 x",
    ];
    let bloom = ["RESERVE # 0.1 9", "INITBYDIM # 9 1", "MADD # a", "CARD #"];
    let cuckoo = ["RESERVE # 9", "ADDNX # a", "INSERTNX # ITEMS a", "MDEL # a", "COMPACT #"];
    for (family, own) in [("BF", &bloom[..]), ("CF", &cuckoo[..])] {
        for key in ["list", family].into_iter().chain(has_arrays.then_some("array")) {
            for line in shared.iter().chain(own) {
                client.refuses(&format!("{family}.{}", line.replace('#', key)), "WRONGTYPE");
            }
        }
    }
    [
        "BF.CLEAR list",
        "BF.STATS list",
        "BF.HAS list ITEMS a",
        "BF.PUT list CAPACITY 9 ITEMS a",
        "BF.COPIES list ITEMS a",
        "BF.REMOVE list ITEMS a",
        "BF.TRUST list YES",
        "BF.GUARD list a",
        "BF.GUARD CF a list",
        "BF.MERGE list CF",
        "BF.MERGE CF list",
    ]
    .iter()
    .for_each(|line| client.refuses(line, "WRONGTYPE"));
    assert_eq!(client.digest_of_all(), before);
}

#[test]
fn a_capacity_of_five_billion_works() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE k 0.01 5000000000");
    assert_eq!(client.add_records("k", 0..20_000), 20_000);
    assert_eq!(client.count_records("k", 0..40_000), 20_000);
    assert_eq!(client.bloom_info("k", "CAPACITY"), 5_000_000_000);
    assert!(client.bloom_info("k", "SIZE") > 6_000_000_000);
}

#[test]
fn random_commands_never_crash_and_a_refused_one_changes_nothing() {
    let server = Server::with("bf.bf-max-size 1mb");
    let mut client = server.client();
    let commands: Vec<String> = client.get("COMMAND LIST FILTERBY MODULE bf");
    let mut commands: Vec<_> = commands.iter().map(String::as_str).collect();
    commands.sort_unstable();
    let words: Vec<_> = "0 1 2 4 7 100 255 32768 -1 0.5 0.01 1e-20 1e-320 inf 4294967295 1099511627776 9223372036854775807 \
        4503599627370497 a b c ITEMS ITEMS CAPACITY ERROR EXPANSION NONSCALING COUNTING WINDOW REFRESH SEED FORMAT REDISBLOOM \
        VALIDATESCALETO NOCREATE AT BUCKETSIZE MAXITERATIONS LINES WIDTH REPLY BITS HASHES MAXSCALEDCAPACITY \
        NX TRIM STRICT DIGITS YES NO LIVE"
        .split(' ')
        .collect();
    let mut random = fastrand::Rng::with_seed(5);
    let mut accepted = 0;
    for step in 0..25_000 {
        if step % 200 == 0 {
            client.run("FLUSHALL");
        }
        let mut line =
            vec![commands[random.usize(..commands.len())], ["a", "b", "c"][random.usize(..3)]];
        line.extend((0..random.usize(..6)).map(|_| words[random.usize(..words.len())]));
        let before = client.int("DBSIZE");
        if let Value::ServerError(_) = client.raw("", &line) {
            assert_eq!(client.int("DBSIZE"), before, "{line:?}");
        } else {
            accepted += 1;
        }
    }
    assert!(accepted > 2000, "{accepted}");
}
