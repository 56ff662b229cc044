//! A list in each syntax answers as that syntax's own program would, from a file and from a server.

use crate::harness::{Server, json_lines};
use crate::tool::Tool;

pub struct Lists {
    tool: Tool,
    server: Server,
}

impl Lists {
    pub fn new() -> Self {
        let server = Server::start();
        Self { tool: Tool::on(&server), server }
    }

    /// The items are parted by spaces. Returns the summary.
    #[track_caller]
    fn assert(&self, options: &str, list: &str, present: &str, absent: &str) -> String {
        let [present, absent] =
            [present, absent].map(|items| items.split_whitespace().collect::<Vec<_>>());
        let asked = [&present[..], &absent].concat();
        let mut summary = String::new();
        for (filter, shards) in [("shards", 3), ("file:shards", 3), ("file:list", 1), ("list", 1)] {
            let load = format!("load {filter} --force --error 1e-9 --shards {shards} {options}");
            summary = self.tool.ok(&load, list);
            let found = self.tool.ok(&format!("check {filter}"), asked.join("\n"));
            assert_eq!(found.lines().collect::<Vec<_>>(), present, "{filter}\n{list}\n{summary}");
        }
        let answers: Vec<bool> = self.server.client().with("BF.MEXISTS list", &asked);
        let expected: Vec<_> = (0..asked.len()).map(|place| place < present.len()).collect();
        assert_eq!(answers, expected, "{asked:?}\n{list}");
        summary
    }

    /// However its lines end, and in either order if `is_unordered`.
    #[track_caller]
    pub fn assert_domains(
        &self,
        list: &str,
        is_unordered: bool,
        present: &str,
        absent: &str,
    ) -> String {
        let mut lines: Vec<_> = list.lines().collect();
        if is_unordered {
            lines.reverse();
        }
        self.assert(
            "--as domains",
            &format!("\u{feff}{}\r\n", lines.join("\r\n")),
            present,
            absent,
        );
        self.assert("--as domains", list, present, absent)
    }
}

#[test]
fn every_recorded_case_answers_alike_in_the_tool_and_on_the_server() {
    let (lists, cases) = (Lists::new(), json_lines("lists/cases.jsonl"));
    assert!(cases.len() >= 15);
    for case in cases {
        let [options, present, absent] = ["load", "present", "absent"].map(|field| {
            serde_json::from_value::<Vec<String>>(case[field].clone()).unwrap().join(" ")
        });
        lists.assert(&options, case["list"].as_str().unwrap(), &present, &absent);
    }
}

#[test]
fn an_adblock_rule_counts_only_if_it_is_for_a_whole_host() {
    let lists = Lists::new();
    let whole = "||a.example/\n||b.example$3p\n://c.example^\n.d.example^\n||e.example^$doc,script\n\
        ||f.example^$reason=\"bad, very bad\",all\n||g.example^$dnsrewrite=NXDOMAIN\n||192.0.2.7^\n\
        ||[2001:db8::1]^\n||h.example^ # why\n||zip\nplain.example\n";
    let present = "x.a.example x.b.example c.example x.d.example e.example f.example g.example \
        192.0.2.7 2001:DB8::1 h.example x.zip plain.example";
    lists.assert_domains(whole, true, present, "x.c.example d.example x.plain.example");

    let partial = "||ok.example^\n||a.example^$script\n||b.example^$domain=news.example\n||c.example:81^\n\
        ||d.example/ads/\n|https://e.example/ad\nf.example/ads/\n||ads.\n/^g\\.example/\n\
        h.example##div > a\n||i.example^$~third-party\n||j.example^$reason=\"a b\",client=tv\n-k.example\n";
    let absent = "a.example b.example c.example d.example e.example f.example ads x.ads g.example \
        h.example i.example j.example -k.example";
    let summary = lists.assert_domains(partial, true, "ok.example", absent);
    assert!(summary.contains("skipped 12 lines: a rule that a filter cannot express"), "{summary}");

    let declared =
        "! Title: a list\na.example\n192.0.2.7\n0.0.0.0 b.example\n.c.example\n_d.example\n";
    let absent = "x.b.example c.example _d.example";
    lists.assert_domains(declared, false, "x.a.example 192.0.2.7 b.example", absent);
}

#[test]
fn only_a_rule_makes_patterns_of_urls() {
    let lists = Lists::new();
    let feed = "# || a banner ||\nhttps://a.example/x\nhttp://b.example/ http://c.example/\n";
    let summary = lists.assert_domains(feed, true, "a.example", "b.example c.example");
    assert!(summary.contains("skipped 1 line: not a domain name (line 3"), "{summary}");

    // The first rule is too far down to be seen ahead, but it counts for the lines after it.
    let joined = "plain.example\n".repeat(5000) + "||a.example^\nb.example/ads/\n";
    lists.assert("--as domains", &joined, "plain.example x.a.example", "b.example");
}

#[test]
fn an_exception_wins_and_badfilter_cancels_just_its_own_rule() {
    let lists = Lists::new();
    let exceptions = "||a.example^\n@@|one.a.example^\n@@||*.under.a.example^\n@@||all.a.example^$document\n\
        0.0.0.0 ads.all.a.example\n@@||p.a.example^$popup\n@@||q.a.example^$domain=news.example\n\
        @@||r.a.example/x\n@@||s.a.example^\n@@||s.a.example^$badfilter\n";
    let present = "x.one.a.example under.a.example p.a.example q.a.example r.a.example s.a.example";
    let absent = "one.a.example x.under.a.example all.a.example ads.all.a.example";
    lists.assert_domains(exceptions, true, present, absent);

    let cancelled = "||a.example^$3p,important\n||a.example^$important,badfilter,third-party\n\
        ||b.example^$third-party\n||b.example^$badfilter\n0.0.0.0 c.example\n||c.example^$badfilter\n\
        ||d.example^\n||x.d.example^\n||x.d.example^$badfilter\n";
    lists.assert_domains(cancelled, true, "b.example c.example x.d.example", "a.example");

    lists.tool.write("other", "||a.example^$badfilter\n@@||ok.b.example^\n||c.example^\n");
    let list = "||a.example^\n||b.example^\n";
    lists.assert("- other --as domains", list, "a.example ok.b.example c.example", "d.example");
}

#[test]
fn dnsmasq_blocks_what_it_answers_itself() {
    let list = "server=192.0.2.53\naddress=/a.example/#\nserver=/ok.a.example/#\naddress=/.b.example/\n\
        address=/*.c.example/:: # only below\nserver=/office.example/192.0.2.53#5353\nlocal=/zip/\n";
    let present = "x.a.example b.example x.c.example file.zip";
    let absent = "ok.a.example x.ok.a.example c.example office.example 192.0.2.53";
    let summary = Lists::new().assert_domains(list, true, present, absent);
    assert!(summary.contains("skipped 1 line: a rule that a filter cannot express (line 6"));
    assert!(summary.contains("covers 1 whole top-level domain: \"zip\""), "{summary}");
}

#[test]
fn unbound_blocks_by_the_type_of_each_zone() {
    let list = "server: local-zone: a.example static\n  verbosity: 1\n\
        \tlocal-zone: \"ok.a.example\" always_transparent\n\
        \tlocal-zone: \"fine.a.example.\" transparent # allowed\n\
        \tlocal-zone: \"b.example\" transparent\n\tlocal-data: 'ads.b.example. 60 IN TXT \"no\"'\n\
        \tlocal-zone: \"c.example\" redirect\n\tlocal-data: \"c.example A 0.0.0.0\"\n\
        \tlocal-zone: \"10.in-addr.arpa.\" nodefault\n\tlocal-zone: d.example block_aaaa\n\
        local-data: \"e.example A 0.0.0.0\" local-zone: f.example deny # local-zone: g.example deny\n";
    let absent = "x.ok.a.example x.fine.a.example b.example x.ads.b.example 10.in-addr.arpa \
        d.example g.example";
    let present = "x.a.example ads.b.example x.c.example e.example x.f.example";
    let summary = Lists::new().assert_domains(list, false, present, absent);
    assert!(!summary.contains("not a domain name"), "{summary}");
}

#[test]
fn a_policy_zone_names_its_triggers_relative_to_itself() {
    let lists = Lists::new();
    let list = "$ORIGIN .\n$TTL 1h\nrpz.test IN SOA (\n\tns.test.\n\troot.test.\n\t1 ; serial\n\t2 3 4\n\t5 )\n\
        \tNS ns.test.\n$ORIGIN rpz.test.\na.example 300 IN CNAME *.\n*.b.example IN 1h30m cname rpz-drop.\n\
        *.ok.b.example CNAME rpz-passthru.\nold.b.example CNAME old.b.example.\n\
        C.example.RPZ.test. A 192.0.2.1 ; a warning page\n\tAAAA ::1\nin CNAME .\n\
        32.7.2.0.192.rpz-ip CNAME .\nns.example.rpz-nsdname CNAME .\nslow.example CNAME rpz-tcp-only.\n\
        $ORIGIN example.rpz.test.\nd CNAME .\n$ORIGIN e\n@ CNAME .\n* CNAME .\n";
    let present =
        "a.example x.y.b.example ok.b.example c.example in d.example e.example x.e.example";
    let absent = "x.a.example b.example x.ok.b.example old.b.example x.in ns.example slow.example \
        rpz.test ns.test root.test a.example.rpz.test 192.0.2.7";
    let summary = lists.assert_domains(list, false, present, absent);
    assert!(summary.contains("skipped 3 lines: a rule that a filter cannot express"), "{summary}");
    assert!(!summary.contains("not a domain name"), "{summary}");
    lists.assert_domains(
        "a.example. CNAME .\n  b.example CNAME .\n",
        true,
        "a.example b.example",
        "c.example",
    );
}

#[test]
fn a_json_array_may_be_one_long_line() {
    let lists = Lists::new();
    let names: Vec<_> = (0..70_000).map(|number| format!("host{number}.example")).collect();
    let list = serde_json::to_string(&names).unwrap();
    let summary = lists.assert("--as domains", &list, "host0.example host69999.example", "example");
    assert!(summary.contains("read 70000 items from 1 line\n"), "{summary}");
    let list = "\n[ \"b\\u00fccher.example\",\"*.a.example\",\n\"http:\\/\\/b.example\\/\" ]\n";
    lists.assert_domains(list, false, "Bücher.example x.a.example b.example", "x.b.example");
    lists.assert("--as ips", "[\"192.0.2.0/24\", \"::1\"]", "192.0.2.9 ::1", "192.0.3.0");
}

#[test]
fn addresses_and_digests_keep_no_count_or_note() {
    let lists = Lists::new();
    let list = "; ranges\n10.0.0.0/24 ; SBL1\n10.0.1.5-10.0.1.9\n010.000.002.010 - 010.000.002.020 , 000 , x\n\
        10.0.3.0\t10.0.3.255\t24\t731\n10.0.4.0 255.255.255.0\n\"10.0.5.1\",scanner\n10.0.6.1:8080\n\
        http://10.0.7.1/x#y\n[2001:db8::1]:443\n10.0.8.1 10.0.8.9\n10.0.9.0/25 10.0.9.128/25\n\
        10.0.10.0 /24\n10.0.11.1- 10.0.11.9\n10.0.12.1 - a scanner\n\
        \"10.0.13.3\",\"10.0.13.9\",A Host\n10.0.14.3\t10.0.14.9\n10.0.15.1,10.0.15.9,10.0.16.1\n";
    let present = "10.0.0.255 10.0.1.5 10.0.1.9 10.0.2.20 10.0.3.77 10.0.4.77 10.0.5.1 10.0.6.1:22 \
        10.0.7.1 2001:db8:0::1 10.0.10.9 10.0.11.5 10.0.12.1 10.0.13.5 10.0.14.9";
    let summary = lists.assert(
        "--as ips",
        list,
        present,
        "10.0.1.4 10.0.1.10 10.0.2.9 10.0.5.2 10.0.13.10 10.0.15.5",
    );
    assert!(
        summary.contains("skipped 3 lines: not an IP address or a range (line 11"),
        "{summary}"
    );

    let list = "10.0.0.0,10.1.0.9\n10.2.0.9;10.3.0.255\n1.2.3.4,200.6.7.8\n::1,2001:db8::1\n";
    let summary = lists.assert("--as ips", list, "10.0.9.9 10.2.9.9", "100.0.0.1 1::1");
    assert!(summary.contains("skipped 2 lines: not an IP address"), "{summary}");

    let list = "sha256\n00AABBCCDDEEFF11  a file\n\"11aabbccddeeff22\"\n0x22aabbccddeeff33,5\n";
    let present = "00aabbccddeeff11 11AABBCCDDEEFF22 22aabbccddeeff33:1";
    lists.assert("--as hex", list, present, "00aabbccddeeff1100");
    let (one, other) = ("00aabbccddeeff11", "00aabbccddeeff22");
    let list = format!("{one}  {one}\n{one}  {other}.exe\n{one} # was {other}\n");
    assert!(!lists.assert("--as hex", &list, one, other).contains("skipped"));
}

#[test]
fn the_exceptions_of_another_file_win_in_every_form() {
    let lists = Lists::new();
    let digests = ["00aabbccddeeff11", "00aabbccddeeff22"];
    for (options, list, allowed, present, absent) in [
        ("--as lines", "a\nb\n", "b\nc\n", "a", "b c"),
        ("--as hex", &*digests.join("\n"), "00AABBCCDDEEFF22:3\n", digests[0], digests[1]),
        ("--as ips", "10.0.0.0/8\n", "10.1.0.0/16\n10.2.0.1\n", "10.2.0.2", "10.1.2.3 10.2.0.1"),
        (
            "--as domains",
            "||a.example^\nb.example\nx.c.a.example\n",
            "# allowed\nB.example\none.a.example\n*.c.a.example\n@@||d.a.example^\n",
            "a.example x.one.a.example",
            "b.example one.a.example x.c.a.example x.d.a.example",
        ),
        (
            "--as domains --subdomains",
            "0.0.0.0 a.example\n",
            "a.example\n",
            "x.a.example",
            "a.example",
        ),
        ("--as lines --column id", "n,id\n1,a\n2,b\n", "b\n", "a", "b"),
        ("--as lines --column id", "n,id\n1,a\n2,b\n", "id;n\nb;1\n", "a", "b"),
        ("--as lines --except-column 2", "a\nb\n", "1,b\n", "a", "b"),
    ] {
        lists.tool.write("allowed", allowed);
        let summary = lists.assert(&format!("{options} --except allowed"), list, present, absent);
        assert!(summary.contains("allowed: read ") && summary.contains(" exception"), "{summary}");
    }
}

#[test]
fn a_syntax_that_is_not_read_is_refused_and_changes_nothing() {
    let tool = Tool::offline();
    tool.ok("load file:f --as domains", "old.example\n");
    tool.write("junk", "1,a.example\n");
    let before = tool.read("f");
    for (options, list, cause) in [
        ("domains", "{\"block\": [\"a.example\"]}\n", "line 1: cannot read \"{\"block"),
        (
            "domains",
            "[\n\"a.example\",\n{\"b\": 1}]\n",
            "line 3: cannot read \"{\"b\": 1}]\": of JSON",
        ),
        ("domains", "[\n\"a.example\",\n\"b.exa", "line 3: the JSON array is cut short"),
        ("domains", "[\"a.example\"\n", "the JSON array is cut short"),
        ("domains", "[\"a.example\"]\nb.example\n", "line 2: \"b.example\" is out of place"),
        ("domains", "payload:\n  - '+.a.example'\n", "line 1: \"payload:\" is not a domain name"),
        ("domains", "DOMAIN-SUFFIX,a.example\n", "mostly unreadable (1 of 1 line)"),
        ("domains", "zone \"a.example\" { type master; };\n", "mostly unreadable"),
        (
            "domains",
            "a.example\nconf-file=more.conf\n",
            "line 2: cannot read \"conf-file=more.conf\": it includes",
        ),
        ("domains", "a.example\ninclude: \"more.conf\"\n", "it includes another file"),
        ("domains", "||a.example^\n!#include more.txt\n", "it includes another file"),
        ("domains", "a.example\nrpz:\n  url: https://a.example/\n", "it includes another file"),
        ("domains", "a.example CNAME .\n$INCLUDE more\n", "it includes another file"),
        ("domains", "a.example CNAME .\n$GENERATE 1-9 a$ CNAME .\n", "it generates records"),
        ("domains", "a.example\naddress=/#/\n", "it covers every name"),
        ("domains", "a.example\nlocal-zone: \".\" refuse\n", "it covers every name"),
        ("domains", "a.example CNAME .\n* CNAME .\n", "it covers every name"),
        ("domains", "@ SOA a. b. ( 1 2\na.example CNAME .\n", "a parenthesis that is not closed"),
        ("domains", "test. SOA a. b. 1 2 3 4 5\na.test. NS ns.test.\n", "a delegation"),
        (
            "domains",
            "server=/a.example/192.0.2.53\n",
            "a rule that a filter cannot express (line 1",
        ),
        ("domains", "192.0.2.0/24\n", "It looks like --as ips"),
        ("ips", "0.0.0.0 a.example\n", "It looks like --as domains"),
        ("ips", "deny 192.0.2.7;\n", "line 1: \"deny 192.0.2.7;\" is not an IP address"),
        ("ips", "192.0.2.7\n192.0.", "line 2: the input is cut short"),
        ("hex", "password\n", "line 1: \"password\" is not a digest"),
        (
            "hex",
            "00112233445566778899aabbccddeeff\n00112233445566778899",
            "line 2: the input is cut short",
        ),
        ("hex", "00112233445566aa,00112233445566BB\n", "two digests: give --column"),
        ("hex", "00112233445566aa\tx\t\"00112233445566778899aabbccddeeff\"\n", "two digests"),
        ("keys --except junk", "a\n", "a list of keys has no exceptions"),
        ("hex --exact", "", "--exact is for --as lines"),
        ("lines --capacity 9 --except junk", "a\n", "give --except or --capacity, not both"),
        ("ips --subdomains", "", "--subdomains is for --as domains"),
        (
            "domains --except junk",
            "a.example\n",
            "junk, line 1: \"1,a.example\" is not a domain name",
        ),
        ("domains --except typo", "a.example\n", "cannot read typo"),
        ("domains --except -", "a.example\n", "cannot be both"),
    ] {
        tool.refuses(&format!("load file:f --force --as {options}"), list, cause);
        assert!(tool.read("f") == before, "{list}");
    }
}

#[test]
fn the_summary_says_which_form_plain_lines_look_like() {
    let tool = Tool::offline();
    for (list, form) in [
        ("7C4A8D09CA3762AF61E59520943DC26494F8941B:5\n", Some("hex")),
        ("# nets\n192.0.2.0/24\n2001:db8::1\n", Some("ips")),
        ("# ads\n0.0.0.0 a.example\n||b.example^\nc.example\n", Some("domains")),
        ("[\n  \"a.example\",\n  \"b.example\"\n]\n", Some("domains")),
        ("apple\nbanana\na.example\n", None),
        ("1234567890123456\n1234567890123457\n", None),
        ("ann@a.example\nbob@a.example\n", None),
        ("https://a.example/1\nhttps://a.example/2\n", None),
    ] {
        let summary = tool.ok("load file:f --force --as lines", list);
        let said =
            summary.split_once("looks like --as ").and_then(|(_, rest)| rest.split(',').next());
        assert_eq!(said, form, "{summary}");
    }
}
