//! Many items in one argument.

use crate::harness::*;

#[test]
fn a_file_gives_the_same_filter_however_it_was_saved() {
    let server = Server::start();
    let mut client = server.client();
    let domains = items("domain", 0..500);
    client.with::<()>("BF.INSERT expected CAPACITY 500 ITEMS", &domains);
    let clean = domains.join("\n") + "\n";
    for file in [
        &clean,
        clean.trim_end(),
        &clean.replace('\n', "\r\n"),
        &format!("\u{feff}{clean}"),
        &format!("\u{feff}\r\n\n{}", clean.replace('\n', "\n\r\n")),
    ] {
        client.run("DEL k");
        assert_eq!(client.with::<i64>("BF.PADD k LINES", file), client.int("BF.CARD expected"));
        assert_eq!(client.digest("k"), client.digest("expected"));
        assert_eq!(client.with::<String>("BF.PEXISTS k LINES REPLY ITEMS", file), clean);
    }
}

#[test]
fn replies_come_as_a_count_bits_or_items() {
    let server = Server::start();
    let mut client = server.client();
    let mut ask = |line: &str, data: &str| client.with::<Vec<u8>>(line, data);
    assert_eq!(ask("BF.PADD k LINES REPLY ITEMS", "aa\r\nbb\naa\n"), b"aa\nbb\n");
    assert_eq!(ask("BF.PADD k WIDTH 2 REPLY BITS", "aaccbbdd"), [0b0101_0000]);
    assert_eq!(
        ask("BF.PEXISTS k LINES REPLY BITS", "aa\n\nzz\nbb\n1\n2\n3\n4\ndd"),
        [0b1001_0000, 0b1000_0000]
    );
    assert_eq!(ask("BF.PEXISTS k LINES REPLY DIGITS", "aa\n\nzz\nbb\n"), b"1001");
    assert_eq!(ask("BF.PEXISTS k LINES TRIM REPLY DIGITS", " aa\r \r\nzz\r\rbb "), b"10001");
    assert_eq!(ask("BF.PEXISTS k LINES TRIM REPLY BITS", " aa\r \r\nzz\r\rbb "), [0b1000_1000]);
    assert_eq!(ask("BF.PADD k WIDTH 2 REPLY DIGITS", "aaee"), b"01");
    assert_eq!(ask("bf.pexists k reply items width 2", "zzddyyaa"), b"ddaa");
    assert_eq!(ask("BF.PEXISTS missing WIDTH 1 REPLY BITS", "123456789"), [0, 0]);
    assert_eq!(ask("BF.PEXISTS k LINES REPLY BITS", ""), b"");
    client.run("BF.MADD k x");
    client.with::<()>("BF.ADD k", "");
    assert_eq!(client.with::<i64>("BF.PEXISTS k LINES REPLY COUNT", "\n\nx\n"), 1);
}

#[test]
fn a_record_of_any_width_is_the_same_item_as_an_argument() {
    let server = Server::start();
    let mut client = server.client();
    let mut random = fastrand::Rng::with_seed(10);
    for (kind, width) in [BLOOM, REDIS_BLOOM]
        .into_iter()
        .flat_map(|kind| [3, 8, 16, 17, 300].map(|width| (kind, width)))
    {
        let data: Vec<u8> = (0..width * 200).map(|_| random.u8(..)).collect();
        let all: Vec<_> = data.chunks(width).collect();
        client.run("DEL k");
        client.run(&kind.reserve("k", 100));
        kind.add(&mut client, "k", all.iter().step_by(3).copied().collect::<Vec<_>>());
        let bitmap: Vec<u8> = client.with(&format!("BF.PEXISTS k WIDTH {width} REPLY BITS"), &data);
        let bits: Vec<_> = (0..200).map(|index| bitmap[index / 8] << (index % 8) >= 0x80).collect();
        assert_eq!((bitmap.len(), bits), (25, kind.answers(&mut client, "k", &all)));
    }
}

#[test]
fn bad_data_is_refused_whole() {
    let server = Server::start();
    let mut client = server.client();
    for (options, data, cause) in [
        ("WIDTH 4", &b"123456"[..], "6 bytes, which is not a multiple of WIDTH 4"),
        ("WIDTH 0", b"", "WIDTH must be"),
        ("LINES", b"\xff\xfea\0\n\0", "UTF-16"),
        ("LINES", b"\xfe\xff\0a\0\n", "UTF-16"),
        ("LINES TRIM", b"\xff\xfea\0\n\0", "UTF-16"),
        ("LINES", b"\x1f\x8b\x08\0\n\x9a\n", "gzip file"),
        ("LINES TRIM", b"\x28\xb5\x2f\xfd\n\x9a", "zstd file"),
        ("LINES", b"PK\x03\x04\n\x9a", "zip file"),
        ("LINES", b"\xfd7zXZ\0\n\x9a", "xz file"),
        ("LINES", b"BZh11AY&SY\n\x9a", "bzip2 file"),
        ("WIDTH 1 TRIM", b"a", "TRIM needs LINES"),
        ("LINES TRIM", &vec![b'\r'; 20_000_001], "at most 20000000"),
        ("LINES WIDTH 1", b"a", "either LINES or WIDTH"),
        ("REPLY BITS", b"a", "either LINES or WIDTH"),
        ("LINES REPLY", b"a", "REPLY must be"),
        ("LINES NONSENSE", b"a", "unknown option"),
        ("WIDTH 1", &vec![b'a'; 20_000_001], "at most 20000000"),
        ("LINES", &vec![b'\n'; 20_000_001], "at most 20000000"),
    ] {
        for name in ["BF.PADD", "BF.PEXISTS", "CF.PADD", "CF.PEXISTS"] {
            client.refuses_with(&format!("{name} k {options}"), data, cause);
        }
    }
    client.refuses("BF.PADD k LINES NOCREATE a", "not found");
    assert_eq!(client.int("DBSIZE"), 0);
}

#[test]
fn ten_million_items_go_in_one_call_with_no_copy_of_each() {
    let server = Server::start();
    let mut client = server.client();
    assert!(client.add_records("k", 0..10_000_000) > 9_900_000);
    assert_eq!(
        [client.bloom_info("k", "FILTERS"), client.bloom_info("k", "CAPACITY")],
        [1, 10_000_000]
    );
    assert_eq!(client.count_records("k", 0..10_000_000), 10_000_000);
    // The server's buffers for the 80 MB of data, and the filter.
    assert!(client.info::<u64>("used_memory_peak") < 220_000_000);
}

#[test]
fn trim_gives_a_typed_list_the_filter_of_a_clean_one() {
    let server = Server::start();
    let mut client = server.client();
    let clean = "a.example\nb example\nc.example\n";
    client.with::<()>("BF.PADD expected LINES", clean);
    for typed in [
        "a.example \rb example\r  \rc.example",
        "\u{feff} a.example\t\r\n\r\n\tb example\n c.example \r",
        "a.example\u{200b}\n\u{feff}b example\x0b\nc.example\n",
        "a.example\u{a0}\n\u{3000}b example\n\u{a0}\nc.example\x0b",
    ] {
        client.run("DEL k");
        assert_eq!(client.with::<i64>("BF.PADD k LINES TRIM", typed), 3);
        assert_eq!(client.digest("k"), client.digest("expected"), "{typed:?}");
        assert_eq!(client.with::<String>("BF.PEXISTS k TRIM LINES REPLY ITEMS", typed), clean);
    }
    assert_eq!(
        client.with::<Vec<u8>>("BF.PADD k LINES TRIM REPLY ITEMS", b" \xe9t\xe9 \r"),
        b"\xe9t\xe9\n"
    );
}

#[test]
fn strict_makes_a_missing_key_an_error() {
    let server = Server::start();
    let mut client = server.client();
    for family in ["BF", "CF"] {
        let line = format!("{family}.PEXISTS {family} LINES STRICT REPLY COUNT a");
        client.refuses(&line, "NOFILTER not found");
        client.run(&format!("{family}.ADD {family} a"));
        assert_eq!(client.int(&line), 1);
    }
}

#[test]
fn creation_options_give_the_filter_that_an_insert_gives() {
    let server = Server::start();
    let mut client = server.client();
    let all = items("item", 0..300);
    for (family, options) in [
        ("BF", "CAPACITY 50 ERROR 0.001 EXPANSION 3 SEED s VALIDATESCALETO 999"),
        ("BF", "CAPACITY 400 NONSCALING COUNTING"),
        ("BF", "CAPACITY 50 WINDOW 4000000000 REFRESH"),
        ("BF", "CAPACITY 50 FORMAT REDISBLOOM"),
        ("CF", "CAPACITY 50 ERROR 0.001 BUCKETSIZE 2 MAXITERATIONS 50 EXPANSION 4"),
    ] {
        client.run("FLUSHALL");
        client.with::<()>(&format!("{family}.INSERT expected {options} ITEMS"), &all);
        client.with::<()>(&format!("{family}.PADD k {options} LINES"), all.join("\n"));
        assert_eq!(client.digest("k"), client.digest("expected"), "{options}");
    }
    client.run("CF.PADD k LINES EX 5 CAPACITY 9 a");
    assert_eq!(client.int("TTL k"), -1);
}

#[test]
fn a_cuckoo_filter_stores_each_copy_unless_told_nx() {
    let server = Server::start();
    let mut client = server.client();
    for kind in [CUCKOO, REDIS_CUCKOO] {
        let key = kind.name;
        kind.create(&mut client, key, 1000);
        assert_eq!(client.int(&format!("CF.PADD {key} WIDTH 1 aab")), 3);
        assert_eq!(
            client.get::<String>(&format!("CF.PADD {key} WIDTH 1 NX REPLY DIGITS acc")),
            "010"
        );
        assert_eq!(["a", "c"].map(|item| client.int(&format!("CF.COUNT {key} {item}"))), [2, 1]);
        assert_eq!(
            client.get::<String>(&format!("CF.PEXISTS {key} WIDTH 1 REPLY ITEMS zcab")),
            "cab"
        );
    }
    client.run("CF.RESERVE full 4 EXPANSION 0");
    client.refuses("CF.PADD full WIDTH 1 abcdef", "full (after taking the first 4 items)");
}

#[test]
fn an_archive_that_a_primary_took_for_lines_is_obeyed() {
    let mut server = Server::with(AOF);
    server.client().run("BF.RESERVE k 0.01 100");
    server.append_words([&b"BF.PADD"[..], b"k", b"LINES", b"\x1f\x8b\nitem"]);
    assert_eq!(server.restart().int("BF.EXISTS k item"), 1);
}

#[test]
fn a_lookup_must_name_its_reply() {
    let server = Server::start();
    let mut client = server.client();
    for family in ["BF", "CF"] {
        assert_eq!(client.int(&format!("{family}.PADD {family} LINES a")), 1);
        for words in [format!("{family} LINES"), "missing WIDTH 1".to_owned()] {
            client.refuses(
                &format!("{family}.PEXISTS {words} a"),
                "REPLY COUNT, BITS, DIGITS or ITEMS",
            );
        }
    }
}
