//! Which rule wins, within a file and between files.

use crate::harness::{Server, json_lines};
use crate::syntaxes::Lists;
use crate::tool::{Tool, lines};

#[test]
fn every_recorded_misread_is_now_right_or_refused() {
    let (server, cases) = (Server::start(), json_lines("lists/misreads.jsonl"));
    let (tool, mut client) = (Tool::on(&server), server.client());
    assert_eq!(cases.len(), 22);
    for case in cases {
        let texts = |field: &str| -> Vec<String> {
            serde_json::from_value(case[field].clone()).unwrap_or_default()
        };
        let mut load = format!("load list {}", texts("load").join(" "));
        for (number, file) in texts("files").iter().enumerate() {
            tool.write(&number.to_string(), file);
            load += &format!(" {number}");
        }
        client.run("DEL list");
        let ran = tool.run(&load, "");
        if case["must_refuse"] == true || case["may_refuse"] == true && ran.code != Some(0) {
            assert!(ran.code == Some(2) && !client.get::<bool>("EXISTS list"), "{case}: {ran:?}");
            continue;
        }
        assert_eq!(ran.code, Some(0), "{case}: {ran:?}");
        for (field, codes) in [("present", [0, 0]), ("absent", [1, 1]), ("never_absent", [0, 2])] {
            for item in texts(field) {
                let on_server = match client.raw("BF.EXISTS list", &item) {
                    redis::Value::Int(answer) => 1 - answer as i32,
                    _ => 2,
                };
                let in_tool = tool.run("check list", &item).code.unwrap();
                assert!(codes.contains(&on_server) && in_tool == on_server, "{item}: {case}");
            }
        }
    }
}

#[test]
fn an_ad_blockers_rules_win_by_rank() {
    let list = "||a.example^$important\n@@||a.example^\n@@||b.example^\n||x.b.example^$important\n\
        ||y.b.example^\n||c.example^$important\n@@||ok.c.example^$important\n\
        ||x.ok.c.example^$important\n||d.example^$dnsrewrite=REFUSED\n@@||d.example^$important\n";
    let present = "a.example x.a.example x.b.example y.x.b.example c.example d.example";
    let absent = "b.example y.b.example ok.c.example x.ok.c.example";
    Lists::new().assert_domains(list, true, present, absent);
}

#[test]
fn an_exception_for_some_clients_lets_nothing_through() {
    let lists = Lists::new();
    let list = "||a.example^\n!#if (env_safari)\n!#if ext_ublock\n@@||b.a.example^\n!#endif\n\
        ||a.example^$badfilter\n||c.example^\n!#else\n@@||d.a.example^\n!#endif\n\
        !+ PLATFORM(ios)\n@@||e.a.example^\n@@||f.a.example^\n!+ PLATFORM(ios)\nnews.example##.ad\n\
        !+ NOT_OPTIMIZED\n@@||g.a.example^\n";
    let present = "a.example b.a.example c.example d.a.example e.a.example";
    lists.assert_domains(list, false, present, "f.a.example g.a.example");

    let list = "server:\nlocal-zone: a.example refuse\nlocal-zone: b.a.example transparent\n\
        local-zone-tag: \"b.a.example\" \"staff\"\nview:\nname: v\nlocal-zone: c.a.example transparent\n\
        local-zone: d.example refuse\nserver:\nlocal-zone: x.d.example transparent\n\
        local-zone: e.a.example transparent\nlocal-zone: f.a.example transparent\n\
        local-zone-override: f.a.example 10.0.0.0/8 refuse\n";
    lists.assert_domains(
        list,
        false,
        "b.a.example c.a.example x.d.example f.a.example",
        "e.a.example",
    );
}

#[test]
fn a_resolver_prefers_the_narrower_rule() {
    let lists = Lists::new();
    let dnsmasq = "address=/example/\nserver=/a.example/#\naddress=/b.a.example/\n\
        server=/c.b.a.example/#\naddress=/*.c.b.a.example/\naddress=/tie.test/\nserver=/tie.test/#\n";
    let present = "x.example b.a.example x.b.a.example x.c.b.a.example tie.test";
    lists.assert_domains(dnsmasq, true, present, "a.example x.a.example c.b.a.example");

    let unbound = "local-zone: example refuse\nlocal-zone: a.example transparent\n\
        local-data: \"ads.a.example A 0.0.0.0\"\nlocal-zone: b.example always_transparent\n\
        local-data: \"ads.b.example A 0.0.0.0\"\nlocal-zone: c.b.example refuse\n";
    let absent = "a.example x.ads.a.example b.example ads.b.example";
    lists.assert_domains(unbound, true, "ads.a.example x.c.b.example", absent);

    let zone = "*.a.example CNAME rpz-passthru.\nads.a.example CNAME .\n*.b.a.example CNAME .\n";
    lists.assert_domains(zone, true, "ads.a.example x.b.a.example", "x.ads.a.example b.a.example");
}

#[test]
fn a_zone_is_refused_if_its_own_name_is_unclear() {
    let (lists, soa) = (Lists::new(), "@ SOA ns. h. 1 1 1 1 1\n");
    let relative = format!("{soa}$ORIGIN example\nads CNAME .\n");
    lists.assert_domains(&relative, false, "ads.example", "ads");
    for zone in [
        format!("{soa}$ORIGIN example.rpz.\nads CNAME .\n"),
        format!("{soa}ads.example.rpz. CNAME .\n"),
        "$ORIGIN example.rpz.\nads CNAME .\n$ORIGIN test.rpz.\nads CNAME .\n".into(),
    ] {
        Tool::offline().refuses(
            "load file:f --as domains",
            zone,
            "name the zone in a $ORIGIN line",
        );
    }
}

/// Random files, in a tree of names so small that their rules meet.
#[test]
fn several_files_give_the_union_of_what_each_gives_alone() {
    let (tool, mut random) = (Tool::offline(), fastrand::Rng::with_seed(28));
    let mut names = vec!["test".to_owned()];
    for parent in 0..15 {
        names.extend(["a", "b"].map(|label| format!("{label}.{}", names[parent])));
    }
    let adblock = [
        "||N^",
        "|N^",
        ".N^",
        "@@||N^",
        "@@|N^",
        "@@*.N^",
        "||N^$important",
        "@@||N^$important",
        "||N^$badfilter",
    ];
    let dnsmasq = ["address=/N/", "address=/*.N/", "server=/N/#", "server=/*.N/#"];
    let listed = |options: &str| {
        tool.ok(&format!("load file:f --force --as domains --error 1e-12 {options}"), "");
        let found = tool.run("check file:f", lines(&names)).out;
        Vec::from_iter(names.iter().map(|name| found.lines().any(|line| line == name)))
    };
    let mut reinstating = 0;
    for round in 0..40 {
        let mut all = String::new();
        for file in ["one", "two", "three", "allowed"] {
            let (rules, count): (&[_], _) = match file {
                "allowed" => (&["||N^", "|N^", ".N^"], 1),
                _ if random.bool() => (&adblock, 5),
                _ => (&dnsmasq, 5),
            };
            let rule = |_| random.choice(rules).unwrap().replace('N', &names[random.usize(..15)]);
            let text = lines(&Vec::from_iter((0..count).map(rule))) + "other.example\n";
            all += &format!("{file}:\n{text}");
            tool.write(file, text);
        }
        let [one, two, three, allowed] = ["one", "two", "three", "allowed"].map(listed);
        let union = listed(&format!("one two three --except allowed --shards {}", 1 + round % 3));
        for (at, name) in names.iter().enumerate() {
            let expected = (one[at] || two[at] || three[at]) && !allowed[at];
            assert_eq!(union[at], expected, "{name} in\n{all}");
        }
        let shards = ironbloom::Sharded::read_file(tool.path("f")).unwrap().into_shards();
        reinstating += usize::from(shards.iter().any(|shard| shard.version() == 4));
    }
    assert!(reinstating >= 5, "{reinstating}");
}

#[test]
fn a_file_with_no_entry_is_refused_among_others() {
    let tool = Tool::offline();
    tool.write("unbreak", "@@||ok.a.example^\n");
    tool.write("quiet", "# no data today\n");
    let load = "load file:f --as domains --force -";
    let advice = "unbreak: the input has no items; give exceptions with --except";
    tool.refuses(&format!("{load} unbreak"), "||a.example^\n", advice);
    tool.refuses(&format!("{load} quiet"), "||a.example^\n", "quiet: the input has no items");
    tool.ok(&format!("{load} --except unbreak --except quiet"), "||a.example^\n");
    assert_eq!(tool.ok("check file:f", "ok.a.example\nx.a.example\n"), "x.a.example\n");
}

#[test]
fn over_one_unreadable_rule_in_twenty_needs_force() {
    let tool = Tool::offline();
    let names = |count| String::from_iter((0..count).map(|n| format!("||h{n}.example^\n")));
    let others = "! note\n||a.example/ads/\n".repeat(50) + "not a name\n";
    tool.ok("load file:f --as domains", names(19) + &others);
    let cause = "line 119: \"not a name\" is not a domain name: it has a character that no host may \
        have; over 5% of the input is unreadable (1 of 19 lines). Give --force";
    tool.write("bad", names(18) + &others);
    for files in ["bad", "- bad", "- --except bad"] {
        tool.refuses(&format!("load file:g --as domains {files}"), names(500), cause);
    }
    tool.ok("load file:g --as domains bad --force", "");
}

#[test]
fn an_adblock_rule_excuses_no_unknown_syntax() {
    let tool = Tool::offline();
    for start in ["", "! Title: a list\n"] {
        let list = format!("{start}||a.example^\n/ads/*\n&ad=\nb.example#note\n");
        tool.ok("load file:f --as domains", &list);
        assert_eq!(tool.ok("check file:f", "b.example\n"), "b.example\n");
        for line in ["exactly:c.example", "DOMAIN,c.example", "+.c.example", "block c.example"] {
            tool.refuses("load file:f --as domains", format!("{list}{line}\n"), "over 5%");
        }
    }
}
