//! `BF.GUARD` says "absent" only when that is certain.

use crate::harness::*;

fn verdict(client: &mut Client, arguments: &str) -> String {
    let (verdict, value): (String, Option<String>) = client.get(&format!("BF.GUARD {arguments}"));
    assert_eq!(value, None);
    verdict
}

#[test]
fn a_reserved_filter_of_any_kind_guards() {
    let server = Server::start();
    let mut client = server.client();
    for Sample { key, .. } in Sample::create_all(&mut client) {
        assert_eq!(verdict(&mut client, &format!("{key} item:1 uncached")), "maybe");
        assert_eq!(verdict(&mut client, &format!("{key} never")), "absent");
    }
}

#[test]
fn a_cached_value_wins_and_is_left_as_it_was() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE f 0.01 100");
    for value in [&b"12345"[..], b"", b"\0\xff"] {
        client.with::<()>("SET row", value);
        let encoding: String = client.get("OBJECT ENCODING row");
        for filter in ["f", "missing"] {
            assert_eq!(
                client.get::<(String, Option<Vec<u8>>)>(&format!("BF.GUARD {filter} x row")),
                ("hit".to_owned(), Some(value.to_vec()))
            );
        }
        assert_eq!(client.get::<String>("OBJECT ENCODING row"), encoding);
    }
    client.refuses("BF.GUARD f x row more", "wrong number of arguments");
}

#[test]
fn a_filter_that_may_lack_rows_fails_open() {
    let (primary, replica) = (Server::start(), Server::start());
    let (mut client, mut reader) = (primary.client(), replica.client());
    reader.follow(&primary);
    client.run("BF.INITBYDIM reserved 1000 3");
    let header = client.scan_dump("BF", "reserved").swap_remove(0);
    client.with::<()>("BF.LOADCHUNK loading", header);
    let lines = [
        "BF.ADD added x",
        "CF.ADD cuckoo x",
        "BF.INSERT inserted CAPACITY 99 ITEMS x",
        "BF.PADD packed LINES x",
        "BF.MERGE merged added",
        "BF.INSERT foreign FORMAT REDISBLOOM ITEMS x",
    ];
    lines.iter().for_each(|line| client.run(line));
    client.await_replica(&mut reader);
    let check = |client: &mut Client| {
        for key in
            ["missing", "loading", "added", "cuckoo", "inserted", "packed", "merged", "foreign"]
        {
            assert_eq!(verdict(client, &format!("{key} never")), "unguarded", "{key}");
        }
        assert_eq!(verdict(client, "reserved never"), "absent");
    };
    check(&mut client);
    check(&mut reader);
    client.run("DEBUG RELOAD");
    check(&mut client);
}
