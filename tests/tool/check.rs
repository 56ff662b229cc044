//! `check` is grep for a filter, and answers alike from a key, a file and the library.

use ironbloom::Filter;

use crate::harness::*;
use crate::tool::{Tool, exchange, finish, lines};

#[test]
fn it_selects_lines_with_greps_exit_codes() {
    let server = Server::start();
    let tool = Tool::on(&server);
    for filter in ["list", "file:list"] {
        tool.ok(&format!("load {filter} --as lines"), "a\nb\n");
        for (options, input, out, code) in [
            ("", " a \r\n\nc\nb", " a \nb\n", 0),
            ("", "c\n", "", 1),
            ("", "", "", 1),
            ("--exact", " a\nb\n", "b\n", 0),
            ("--invert", "a\n\nc\n", "c\n", 0),
            ("--invert", "a\n", "", 1),
            ("--count", "a\nb\nc\n", "2\n", 0),
            ("--count --invert", "a\n", "0\n", 1),
            ("--column key", "note,key\n\"x\ny\",a\nz,c\n", "note,key\n\"x\ny\",a\n", 0),
        ] {
            let ran = tool.run(&format!("check {filter} {options}"), input);
            assert_eq!((&*ran.out, ran.code, &*ran.err), (out, Some(code), ""), "{options}");
        }
    }
    tool.refuses("check nothing --invert", "a\n", "there is no filter named nothing");
    tool.refuses("check file:nothing --invert", "a\n", "cannot read nothing");
}

#[test]
fn names_are_read_as_the_list_was() {
    let tool = Tool::offline();
    tool.ok("load file:f --as domains", "ads.example\nbücher.example\n*.zip\n");
    let hosts =
        "ADS.example.\ncdn.ads.example\nbads.example\na.b.BÜCHER.example.\nfile.zip\nlocalhost\n";
    for options in ["", "--as domains", "--as lines", "--exact"] {
        assert_eq!(tool.ok(&format!("check file:f {options}"), hosts), "ADS.example.\nfile.zip\n");
    }
    let both = "0.0.0.0 x.example ads.example\n";
    assert_eq!(tool.ok("check file:f --as domains", both), both);
}

#[test]
fn a_line_that_cannot_be_read_is_never_selected_and_fails_the_run() {
    let server = Server::start();
    let tool = Tool::on(&server);
    for filter in ["list", "file:list"] {
        tool.ok(&format!("load {filter} --as domains"), "bad.example\n");
        for unread in [
            &b"bad..example"[..],
            b"see bad.example",
            b"0.0.0.0 bad.example other..example",
            b"||bad.example/banner",
            b"b\xe4d.example",
        ] {
            let input = [b"bad.example\n", unread, b"\n# note\ngood.example\n"].concat();
            for (option, out) in [("", "bad.example\n"), ("-v", "good.example\n"), ("-c", "1\n")] {
                let ran = tool.run(&format!("check {filter} --as domains {option}"), &input);
                assert_eq!((&*ran.out, ran.code), (out, Some(2)), "{ran:?}");
                assert!(ran.err.contains("standard input, line 2: "), "{ran:?}");
                assert!(ran.err.contains("left out 1 line that could not be read"), "{ran:?}");
            }
        }
        // A first row may be a header, but not with such a cell.
        let first_row = format!("check {filter} --as domains --column 2 --invert");
        tool.refuses(&first_row, "1,bad..example\n", "line 1: cannot read");
    }
    tool.ok("load text --as lines", "bücher\n");
    tool.refuses("check text --invert", b"b\xfccher\n", "is not UTF-8; give --exact");
    assert_eq!(tool.ok("check text --count --encoding latin1", b"b\xfccher\n"), "1\n");
}

#[test]
fn a_table_keeps_its_header_which_is_not_counted() {
    let tool = Tool::offline();
    tool.ok("load file:f --as lines", "a.example\n");
    tool.write("one", "sep=,\nOrders, by day\n\nid,host\n1,a.example\n2,b.example\n3,\n,\n");
    tool.write("two", "\u{feff}id,host\r\n4,a.example\r\n");
    tool.write("other", "host,id\na.example,5\n");
    tool.write("none", "id,host\n6,c.example\n");
    for (arguments, out, code) in [
        ("--column host one", "id,host\n1,a.example\n", 0),
        ("--column host one --invert", "id,host\n2,b.example\n3,\n", 0),
        ("--column host one two", "id,host\n1,a.example\n4,a.example\n", 0),
        ("--column host two other", "id,host\n4,a.example\nhost,id\na.example,5\n", 0),
        ("--column host one two --count", "2\n", 0),
        ("--column host none", "id,host\n", 1),
        ("--column 2 --as domains two", "id,host\n4,a.example\n", 0),
    ] {
        let ran = tool.run(&format!("check file:f {arguments}"), "");
        assert_eq!((&*ran.out, ran.code, &*ran.err), (out, Some(code), ""), "{arguments}");
    }
}

#[test]
fn a_running_check_follows_a_load() {
    let server = Server::start();
    let tool = Tool::on(&server);
    for filter in ["list", "file:list"] {
        tool.ok(&format!("load {filter} --as lines"), "0\n");
        let mut child = tool.spawn(&format!("check {filter}"));
        assert_eq!(exchange(&mut child, "0"), "0");
        for (item, shards) in [(1, 1), (2, 3), (3, 1)] {
            tool.ok(&format!("load {filter} --as lines --shards {shards}"), format!("{item}\n"));
            assert_eq!(exchange(&mut child, &format!("{}\n{item}", item - 1)), item.to_string());
        }
        assert_eq!(finish(child, "").code, Some(0));
    }
    // As `cp` does, in place.
    let mut child = tool.spawn("check file:list");
    assert_eq!(exchange(&mut child, "3"), "3");
    tool.ok("load file:new --as lines --capacity 1000", "4\n");
    tool.write("list", tool.read("new"));
    assert_eq!(exchange(&mut child, "3\n4"), "4");
    std::fs::remove_file(tool.path("list")).unwrap();
    let ran = finish(child, "4\n");
    assert!(ran.code == Some(2) && ran.err.contains("cannot read list"), "{ran:?}");
}

#[test]
fn every_kind_answers_alike_on_the_server_in_a_file_and_in_a_program() {
    let server = Server::start();
    let (tool, mut client) = (Tool::on(&server), server.client());
    let asked = items("item", 0..20_000);
    for Sample { kind, key, .. } in Sample::create_all(&mut client) {
        let answers = kind.answers(&mut client, &key, &asked);
        let found = asked.iter().zip(&answers).filter(|(_, found)| **found);
        let expected: String = found.map(|(item, _)| format!("{item}\n")).collect();
        tool.ok(&format!("copy {key} file:f --replace"), "");
        for filter in [&key, "file:f"] {
            assert!(
                tool.ok(&format!("check {filter}"), lines(&asked)) == expected,
                "{key}: {filter}"
            );
        }
        assert!(Filter::read_file(tool.path("f")).unwrap().might_contain_each(&asked) == answers);
    }
}

#[test]
fn exact_items_reach_the_server_whatever_their_bytes() {
    let server = Server::start();
    let (tool, mut client) = (Tool::on(&server), server.client());
    tool.write("first", "-\n");
    for item in [&b"\xef\xbb\xbfmark"[..], b"\xff\xfewide", b"\x1f\x8b\x08zip", b"cr\r", b"\0"] {
        client.with::<()>("BF.ADD f", item);
        let input = [b"\n", item, b"\r\n"].concat();
        assert_eq!(tool.ok("check f --exact --count", input), "1\n", "{item:?}");
    }
}

#[test]
fn a_server_that_goes_during_a_run_is_an_error() {
    let mut server = Server::start();
    let tool = Tool::on(&server);
    tool.ok("load f --as lines", "member\n");
    let mut child = tool.spawn("check f --timeout 2s");
    assert_eq!(exchange(&mut child, "member"), "member");
    server.kill();
    let ran = finish(child, "member\n");
    assert!(ran.code == Some(2) && ran.err.contains("gave up after"), "{ran:?}");
}

#[test]
fn a_filter_that_goes_during_a_run_is_an_error() {
    let server = Server::start();
    let tool = Tool::on(&server);
    for verb in ["check f --invert", "dedupe f"] {
        tool.ok("load f --as lines", "member\n");
        let mut child = tool.spawn(verb);
        assert_eq!(exchange(&mut child, "stranger"), "stranger");
        server.client().run("DEL f");
        let ran = finish(child, "member\n");
        assert!(
            ran.code == Some(2) && ran.out.is_empty() && ran.err.contains("no filter"),
            "{ran:?}"
        );
    }
}
