//! The commands for thin clients, and the error codes that those act on.

use crate::harness::*;

#[track_caller]
fn assert_replies(wire: &mut Wire, lines: &[(&str, &str)]) {
    for (line, expected) in lines {
        let reply = wire.ask(line);
        let is_digits = expected.bytes().all(|byte| byte.is_ascii_digit());
        let start =
            if is_digits { &format!("${}\r\n{expected}\r\n", expected.len()) } else { *expected };
        assert!(reply.starts_with(start), "{line}: {reply:?} is not {start:?}");
    }
}

#[test]
fn every_kind_answers_alike_under_both_protocols_and_on_the_replica() {
    let (primary, replica) = (Server::start(), Server::start());
    let (mut client, mut reader) = (primary.client(), replica.client());
    reader.follow(&primary);
    for (kind, protocol) in KINDS.into_iter().flat_map(|kind| [(kind, 2), (kind, 3)]) {
        let mut wire = Wire::connect(&primary, protocol);
        client.run("DEL k");
        for verb in ["HAS", "PUT", "COPIES", "REMOVE"] {
            assert_replies(&mut wire, &[(&format!("BF.{verb} k ITEMS a"), "-NOFILTER")]);
        }
        kind.create(&mut client, "k", 1000);
        let lines = [
            ("BF.PUT k ITEMS a b a", "110"),
            ("IBF.PUT k ITEMS b ITEMS", "01"),
            ("BF.HAS k ITEMS a c ITEMS", "101"),
            ("BF.HAS k ITEMS", ""),
            ("BF.HAS k PACKED \x01\0\0\0c\0\0\0\0\x01\0\0\0b", "001"),
            ("BF.STATS k", if protocol == 2 { "*" } else { "%" }),
        ];
        assert_replies(&mut wire, &lines);
        if kind.delete("k").is_some() {
            let lines = [
                ("BF.COPIES k ITEMS a c", "*2\r\n:2\r\n:0\r\n"),
                ("BF.REMOVE k ITEMS a c a a", "1010"),
                ("BF.HAS k ITEMS a b", "01"),
            ];
            assert_replies(&mut wire, &lines);
        }
        client.await_replica(&mut reader);
        assert_eq!(reader.digest("k"), client.digest("k"), "{}", kind.name);
    }
}

#[test]
fn put_creates_what_it_describes_and_checks_what_exists() {
    let server = Server::start();
    let lines = [
        ("BF.PUT c FORM domains CAPACITY 100 CUCKOO EX 500 RENEW ITEMS A.example a.example", "10"),
        ("BF.PUT c FORM domains CAPACITY 9000 CUCKOO NX ITEMS a.example b.example", "01"),
        ("CF.COUNT c a.example", ":2"),
        ("PERSIST c", ":1"),
        ("BF.PUT c EX 500 RENEW ITEMS a.example", "0"),
        ("PERSIST c", ":1"),
        (
            "BF.PUT c FORM domains CAPACITY 100 ITEMS a",
            "-MISMATCH item exists with a different kind",
        ),
        ("BF.PUT c CAPACITY 100 CUCKOO ITEMS a", "-MISMATCH item exists with a different form"),
        ("BF.PUT c FORM ips ITEMS ::1", "-MISMATCH"),
        ("BF.HAS c FORM lines ITEMS a", "-MISMATCH"),
        ("BF.REMOVE c FORM lines ITEMS a.example", "-MISMATCH"),
        ("BF.PUT c ITEMS c.example no..host", "-BADITEM cannot read \"no..host\": not a domain"),
        ("BF.HAS c ITEMS c.example no..host", "-BADITEM cannot read \"no..host\""),
        ("BF.REMOVE c ITEMS a.example no..host", "-BADITEM cannot read \"no..host\""),
        ("BF.COPIES c ITEMS a.example c.example", "*2\r\n:3\r\n:0\r\n"),
        ("BF.PUT empty CAPACITY 100 COUNTING ITEMS", ""),
        ("BF.PUT empty NX ITEMS a a", "10"),
        ("BF.COUNT empty a", ":2"),
        ("BF.PUT new WINDOW 60 ITEMS a", "-ERR the options that describe a filter need CAPACITY"),
        ("BF.PUT new CAPACITY 9 CUCKOO COUNTING ITEMS a", "-ERR CUCKOO cannot"),
        ("BF.PUT new CAPACITY 9 a", "-ERR unknown option 'a'"),
        ("BF.HAS empty PACKED \x02\0\0\0a", "-ERR PACKED takes"),
        ("EXISTS new", ":0"),
    ];
    assert_replies(&mut Wire::connect(&server, 2), &lines);
}

#[test]
fn what_put_creates_grows_unless_it_says_otherwise() {
    let server = Server::start();
    let lines = [
        ("CONFIG SET bf.bf-expansion-factor 0", "+OK"),
        ("BF.PUT k CAPACITY 1 ERROR 0.0001 ITEMS a b c", "111"),
        ("BF.PUT fourfold CAPACITY 1 ERROR 0.0001 EXPANSION 4 ITEMS a", "1"),
        ("BF.PUT fourfold CAPACITY 9 ERROR 0.0001 ITEMS a b", "01"),
        ("BF.PUT fixed CAPACITY 1 ERROR 0.0001 EXPANSION 0 ITEMS a b", "-FULL [1]"),
        ("BF.PUT fixed CAPACITY 1 ERROR 0.0001 ITEMS a", "-MISMATCH"),
    ];
    assert_replies(&mut Wire::connect(&server, 2), &lines);
}

#[test]
fn each_refusal_has_its_code() {
    let server = Server::start();
    let mut client = server.client();
    GUAVA.create(&mut client, "guava", 1000);
    COUNTING.create(&mut client, "counting", 100_000);
    client.add_records("counting", 0..2000);
    let chunks = client.scan_dump("BF", "counting");
    client.load_chunks("BF", "half", &chunks[..1]);
    let lines = [
        (
            "BF.PUT pair CAPACITY 2 ERROR 0.0001 NONSCALING ITEMS a a b c d",
            "-FULL [101] non scaling",
        ),
        ("BF.PUT pair ITEMS e", "-FULL [] non scaling"),
        ("BF.PUT pair CAPACITY 3 ERROR 0.0001 NONSCALING ITEMS a", "-MISMATCH"),
        ("BF.PUT c FORM ips CAPACITY 4 CUCKOO EXPANSION 0 ITEMS ::1", "1"),
        (&format!("BF.PUT c ITEMS {}bad", "::1 ".repeat(500)), "-BADITEM"),
        ("BF.HAS pair INTEGERS ITEMS a b 7", "110"),
        ("BF.HAS guava INTEGERS ITEMS 7", "-BADTYPE"),
        ("BF.PUT guava INTEGERS ITEMS 7", "-BADTYPE"),
        ("BF.HAS half ITEMS a", "-INCOMPLETE"),
        ("BF.PUT half ITEMS a", "-INCOMPLETE"),
        ("BF.STATS half", "-INCOMPLETE"),
        ("BF.SCANDUMP counting 0 LIVE", "-NOLIVE"),
        ("BF.ADD counting new", ":1"),
        (&format!("BF.SCANDUMP counting {}", chunks[0].0), "-RESCAN"),
        ("BF.STATS missing", "-NOFILTER"),
        ("BF.CLEAR missing", "-NOFILTER"),
    ];
    assert_replies(&mut Wire::connect(&server, 2), &lines);
}
