//! `check` and `dedupe` read their lines in the form that each filter has recorded.

use ironbloom::Filter;

use crate::harness::Server;
use crate::tool::{Tool, exchange, finish};

const DIGEST: &str = "00112233445566778899aabbccddeeff";

#[test]
fn dedupe_records_its_form_and_follows_it() {
    let server = Server::start();
    let tool = Tool::on(&server);
    let upper = DIGEST.to_uppercase();
    for (form, first, again, other) in [
        ("domains", "A.example", "https://a.example/x", "localhost"),
        ("domains --window 1h", "A.example", "someone@a.example", "b.example"),
        ("ips", "192.0.2.7", "::ffff:192.0.2.7", "::1"),
        ("hex", DIGEST, &upper, "ffeeddccbbaa0011"),
    ] {
        let key = form.replace(' ', "");
        for filter in [&key, &format!("file:{key}")] {
            assert_eq!(tool.ok(&format!("dedupe {filter} --as {form}"), first).trim(), first);
            let new = tool.ok(&format!("dedupe {filter}"), format!("{again}\n{other}\n"));
            assert_eq!(new.trim(), other);
            assert_eq!(tool.ok(&format!("check {filter}"), again).trim(), again);
            assert_eq!(tool.info(filter)["form"], form.split(' ').next().unwrap());
            tool.refuses(
                &format!("dedupe {filter}"),
                "not this\n",
                "line 1: cannot read \"not this\"",
            );
        }
        assert!(server.client().with::<bool>(&format!("BF.EXISTS {key}"), again));
    }
    for verb in ["check", "dedupe"] {
        tool.refuses(&format!("{verb} ips --as hex"), DIGEST, "ips: it holds ips, not hex");
    }
    tool.refuses("check ips --invert", "192.0.2.0/24\n", "a range, where one address is needed");
}

#[test]
fn dedupe_takes_what_a_list_covers_for_seen_and_an_exception_for_new() {
    let server = Server::start();
    let tool = Tool::on(&server);
    for (filter, shards) in [("list", 1), ("list", 3), ("file:list", 1), ("file:list", 3)] {
        let load = format!("load {filter} --as domains --force --shards {shards}");
        tool.ok(&load, "||a.example^\n@@||ok.a.example^\n");
        let hosts = "X.a.example\nOK.a.example\nB.example\nb.example.\nok.a.example\n";
        assert_eq!(tool.ok(&format!("dedupe {filter}"), hosts), "OK.a.example\nB.example\n");
        assert_eq!(tool.ok(&format!("check {filter}"), hosts), hosts);
    }
}

#[test]
fn a_filter_with_no_form_is_asked_as_the_options_say() {
    let server = Server::start();
    let tool = Tool::on(&server);
    let mut filter = Filter::bloom(100, 1e-9).unwrap();
    filter.insert_each(["ads.example", "Mixed.Example", "0.2.7"]).unwrap();
    filter.write_file(tool.path("old")).unwrap();
    tool.ok("copy file:old old", "");
    let hosts = "ads.example\nADS.example.\ncdn.ads.example\nMixed.Example\n192.0.2.7\n";
    for filter in ["old", "file:old"] {
        for (options, found) in
            [("", "ads.example\nMixed.Example\n"), ("--as domains", "ads.example\nADS.example.\n")]
        {
            assert_eq!(tool.ok(&format!("check {filter} {options}"), hosts), found, "{options}");
        }
        assert_eq!(tool.ok(&format!("dedupe {filter} --as domains"), "ADS.example\n"), "");
        assert_eq!(tool.info(filter)["form"], "lines");
    }
}

#[test]
fn several_filters_are_each_asked_in_their_own_form() {
    let server = Server::start();
    let tool = Tool::on(&server);
    tool.ok("load ads --as domains", "||a.example^\nboth.example\n192.0.2.7\n");
    tool.ok("load file:bad --as domains", "both.example\nbad.example\n");
    tool.ok("load nets --as ips --shards 2", "192.0.2.0/24\n");
    tool.ok("load files --as hex", DIGEST);
    tool.ok("load users --as lines", "Ann Lee\n");
    let hosts = "x.A.example\nboth.example\n# a note\nbad.example\ngood.example\n";
    let mixed = format!("192.0.2.7\nhttp://192.0.2.8/\n{DIGEST}:3\nboth.example\n::1\n");
    for (arguments, input, out, code) in [
        ("--also file:bad", hosts, "x.A.example\nboth.example\nbad.example\n", 0),
        ("--also file:bad --invert", hosts, "good.example\n", 0),
        ("--also file:bad --count", hosts, "3\n", 0),
        ("--also file:bad --which", "good.example\n", "", 1),
        ("--which", "both.example\n", "ads\tboth.example\n", 0),
        (
            "--also file:bad --which",
            hosts,
            "ads\tx.A.example\nads,file:bad\tboth.example\nfile:bad\tbad.example\n",
            0,
        ),
        (
            "--also nets files --which",
            &mixed,
            &format!(
                "ads,nets\t192.0.2.7\nnets\thttp://192.0.2.8/\nfiles\t{DIGEST}:3\nads\tboth.example\n"
            ),
            0,
        ),
        ("--also nets --which", "192.0.2.8/x\n", "nets\t192.0.2.8/x\n", 0),
        ("--also nets --also files --invert", &mixed, "::1\n", 0),
        (
            "--which --column url",
            "n,url\n1,//both.example/\n",
            "filter\tn,url\nads\t1,//both.example/\n",
            0,
        ),
        // A line that no list has is an error unless a form that spells its items could read it.
        ("--also users --which", "Ann Lee\n", "users\tAnn Lee\n", 0),
        ("--also users --invert", "both..example\ngood.example\n", "good.example\n", 2),
        ("--also nets --invert", "both..example\ngood.example\n", "good.example\n", 2),
    ] {
        let ran = tool.run(&format!("check ads {arguments}"), input);
        assert_eq!((&*ran.out, ran.code), (out, Some(code)), "{arguments}: {ran:?}");
        assert_eq!(ran.err.contains("line 1: cannot read"), code == 2, "{arguments}: {ran:?}");
    }
    tool.refuses("check ads --also typo --invert", hosts, "there is no filter named typo");
    tool.refuses("check ads --which --invert", hosts, "cannot be used with");
}

#[test]
fn a_running_check_stops_only_if_a_load_changes_how_its_lines_are_read() {
    let server = Server::start();
    let tool = Tool::on(&server);
    for (filter, shards) in [("file:f", 1), ("one", 1), ("many", 3)] {
        let load = format!("load {filter} --shards {shards} --as");
        tool.ok(&format!("{load} domains"), "a.example\n");
        let mut child = tool.spawn(&format!("check {filter} --invert"));
        assert_eq!(exchange(&mut child, "B.example"), "B.example");
        tool.ok(&format!("{load} lines"), "B.example\n");
        let ran = finish(child, "B.example\n");
        assert!(ran.code == Some(2) && ran.out.is_empty(), "{ran:?}");
        assert!(ran.err.contains("loaded again in another form"), "{ran:?}");

        let mut child = tool.spawn(&format!("check {filter} --as domains --invert"));
        assert_eq!(exchange(&mut child, "x.c.example"), "x.c.example");
        tool.ok(&format!("{load} domains"), "*.c.example\n");
        assert_eq!(exchange(&mut child, "x.C.example\nd.example"), "d.example");
        assert_eq!(finish(child, "").code, Some(0));
    }
}

#[test]
fn a_list_keeps_its_form_and_exceptions_in_every_copy_and_passes_an_audit() {
    let server = Server::start();
    let (tool, mut client) = (Tool::on(&server), server.client());
    let rules: String = (0..3000).map(|number| format!("||h{number}.example^\n")).collect();
    let list = format!("{rules}||zip^\n@@||ok.h7.example^\n");
    let (asked, found) = ("https://X.h7.example/\nok.h7.example\na.zip\nb.example\n", 2);
    for shards in [1, 5] {
        let summary = tool.ok(&format!("load list --as domains --shards {shards}"), &list);
        assert!(summary.contains("loaded 3001 distinct items"), "{summary}");
        tool.ok("copy list file:f --replace", "");
        tool.ok("copy file:f copy --replace", "");
        for filter in ["list", "file:f", "copy"] {
            let info = tool.info(filter);
            assert!(info["kind"] == "list" && info["form"] == "domains", "{info}");
            assert!(info["items"] == 3001 && info["shards"] == shards, "{info}");
            assert_eq!(tool.ok(&format!("check {filter} --count"), asked), format!("{found}\n"));
        }
    }
    // A client that routes by the CRC-32 of the whole item must fail, not ask the wrong shard.
    assert_eq!(client.get::<String>("HGET copy ironbloom-shards"), "domains:5");
    // Most of these shards are empty.
    tool.ok("load few --as ips --shards 8", "192.0.2.0/24\n");
    let audit: serde_json::Value = serde_json::from_str(&tool.ok("audit --json", "")).unwrap();
    assert_eq!(audit["findings"], serde_json::json!([]), "{audit}");
}

#[test]
fn the_same_list_gives_the_same_file_in_any_order_and_with_repeats() {
    let tool = Tool::offline();
    let mut rules: Vec<_> = (0..20_000).map(|number| format!("||h{number}.example^\n")).collect();
    rules.extend(["@@||ok.h1.example^\n".into(), "||h2.example^$badfilter\n".into()]);
    tool.ok("load file:a --as domains", rules.concat());
    rules.reverse();
    tool.ok("load file:b --as domains", rules.concat().repeat(2));
    assert!(tool.read("a") == tool.read("b"));
}
