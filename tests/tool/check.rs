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
            ("--column key", "note,key\n\"x\ny\",a\nz,c\n", "\"x\ny\",a\n", 0),
        ] {
            let ran = tool.run(&format!("check {filter} {options}"), input);
            assert_eq!((&*ran.out, ran.code, &*ran.err), (out, Some(code), ""), "{options}");
        }
    }
    tool.refuses("check nothing --invert", "a\n", "there is no filter named nothing");
    tool.refuses("check file:nothing --invert", "a\n", "cannot read nothing");
}

#[test]
fn names_are_read_as_the_list_was_and_parents_count_on_request() {
    let tool = Tool::offline();
    tool.ok("load file:f --as domains", "ads.example\nbücher.example\n*.zip\n");
    let hosts =
        "ADS.example.\ncdn.ads.example\nbads.example\na.b.BÜCHER.example.\nfile.zip\nlocalhost\n";
    assert_eq!(tool.ok("check file:f --as domains", hosts), "ADS.example.\n");
    assert_eq!(tool.ok("check file:f --parents --invert", hosts), "bads.example\nlocalhost\n");
    let ran = tool.run("check file:f --as domains", "0.0.0.0 x.example ads.example\nnot a name\n");
    assert_eq!(ran.out, "0.0.0.0 x.example ads.example\n");
    assert!(ran.err.contains("skipped 1 line: not a domain name (line 2"), "{ran:?}");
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
    let mut child = tool.spawn("check f");
    assert_eq!(exchange(&mut child, "member"), "member");
    server.kill();
    let ran = finish(child, "member\n");
    assert!(ran.code == Some(2) && ran.err.contains("lost the connection"), "{ran:?}");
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
