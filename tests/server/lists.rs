//! Lists and forms on a server: every command spells its items, and every copy is the same filter.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use ironbloom::forms::Form;
use ironbloom::{Filter, ListBuilder, Sharded};
use serde_json::Value;

use crate::harness::*;
use crate::persistence::CONTRARY;

/// Distinct items, none of them in its form's own spelling.
fn unspelt(form: Form, numbers: Range<u64>) -> Vec<String> {
    let item = |number: u64| match form {
        Form::Lines => format!("Item {number}"),
        Form::Domains if number.is_multiple_of(2) => format!("https://Host{number}.Example/x"),
        Form::Domains => format!("ann@BÜCHER{number}.example"),
        Form::Ips if number.is_multiple_of(2) => {
            format!("::FFFF:{}", Ipv4Addr::from_bits(number as u32 * 4099))
        }
        Form::Ips => format!("[{}]:443", Ipv6Addr::from_bits(u128::from(number) << 100)),
        Form::Hex => format!("{number:032X}:7"),
        Form::Keys if number.is_multiple_of(2) => format!("Straße Øre カナ {number} "),
        Form::Keys if number.is_multiple_of(3) => format!("+00{number}.50"),
        Form::Keys => format!("{{{number:032X}}}"),
    };
    numbers.map(item).collect()
}

/// Items 0 to `count`, and if the form has those, the next 300 as exceptions and a wide entry with a hole.
fn builder(form: Form, error: f64, count: u64, shards: usize) -> ListBuilder {
    let mut list = ListBuilder::sharded(form, error, shards).unwrap();
    unspelt(form, 0..count).iter().for_each(|item| list.add(item).unwrap());
    if form != Form::Keys {
        unspelt(form, count..count + 300).iter().for_each(|item| list.except(item).unwrap());
    }
    let (wide, hole) = match form {
        Form::Domains => ("*.ads.example", "*.ok.ads.example"),
        Form::Ips => ("192.168.0.0/16", "192.168.7.0/24"),
        Form::Lines | Form::Hex | Form::Keys => return list,
    };
    list.add(wide).unwrap();
    list.except(hole).unwrap();
    list
}

pub fn list(form: Form, error: f64, count: u64) -> Filter {
    builder(form, error, count, 1).build().unwrap()
}

pub fn upload(client: &mut Client, key: &str, filter: &Filter) {
    let family = filter.spec().kind.family().pick("BF", "CF");
    filter.for_each_chunk(|chunk| client.load_chunks(family, key, &[(chunk.cursor, chunk.data)]));
}

/// A filter of format 3 or 4 that holds its form's items 0 to 1,000.
struct Formed {
    key: &'static str,
    family: &'static str,
    form: Form,
    origin: Origin,
}

enum Origin {
    /// A list of this error rate.
    Built(f64),
    /// The same, with an entry that wins inside the hole in its wide entry.
    Reinstating(f64, &'static str),
    /// Another kind, with the words that reserve it.
    Reserved(&'static str),
}

const fn formed(key: &'static str, form: Form, origin: Origin) -> Formed {
    Formed { key, family: "BF", form, origin }
}

const FORMED: [Formed; 9] = [
    formed("list-lines", Form::Lines, Origin::Built(0.01)),
    formed("list-tight", Form::Lines, Origin::Built(1e-20)),
    formed("list-domains", Form::Domains, Origin::Built(0.02)),
    formed("list-ips", Form::Ips, Origin::Built(0.003)),
    formed("list-hex", Form::Hex, Origin::Built(1e-6)),
    formed("bloom", Form::Domains, Origin::Reserved("0.01 100")),
    formed("counting", Form::Hex, Origin::Reserved("0.01 500 COUNTING")),
    formed("window", Form::Ips, Origin::Reserved("0.01 500 WINDOW 4000000000")),
    Formed { family: "CF", ..formed("cuckoo", Form::Domains, Origin::Reserved("500")) },
];

/// What format 4 added: the form `keys`, reinstated entries, and window filters that stay small.
const FORMED_4: [Formed; 10] = [
    formed("list-keys", Form::Keys, Origin::Built(0.01)),
    formed("list-domains", Form::Domains, Origin::Reinstating(0.02, "*.bad.ok.ads.example")),
    formed("list-ips", Form::Ips, Origin::Reinstating(0.003, "192.168.7.128/25")),
    formed("bloom", Form::Keys, Origin::Reserved("0.01 100")),
    formed("counting", Form::Keys, Origin::Reserved("0.01 500 COUNTING")),
    formed("window", Form::Keys, Origin::Reserved("0.01 500 WINDOW 4000000000")),
    formed("aged-small", Form::Lines, Origin::Reserved("0.01 10000 WINDOW 4000000000 REFRESH")),
    formed("aged-tight", Form::Lines, Origin::Reserved("1e-6 20000 WINDOW 4000000000")),
    formed("aged-dense", Form::Lines, Origin::Reserved("0.01 1000 WINDOW 4000000000 REFRESH")),
    Formed { family: "CF", ..formed("cuckoo", Form::Keys, Origin::Reserved("500")) },
];

impl Formed {
    /// A window filter is given a time, so that its bytes do not depend on today's.
    fn add(&self, client: &mut Client, numbers: Range<u64>) {
        let (Self { family, key, .. }, items) = (self, unspelt(self.form, numbers));
        let (earlier, time) = match *key {
            "window" => ("AT 1700000000000", "AT 1700000000000"),
            _ if key.starts_with("aged") => ("AT 900000000000", "AT 1700000000000"),
            _ => ("", ""),
        };
        let (singly, packed) = items.split_at(items.len() / 2);
        client.with::<()>(&format!("{family}.INSERT {key} {earlier} ITEMS"), singly);
        client.with::<()>(&format!("{family}.PADD {key} {time} LINES"), packed.join("\r\n"));
    }

    fn create(&self, client: &mut Client) {
        self.create_as(4, client);
    }

    /// A list has the version that its entries need.
    fn create_as(&self, version: u8, client: &mut Client) {
        let Self { family, key, form, .. } = self;
        match self.origin {
            Origin::Built(error) => {
                upload(client, key, &list(*form, error, 900));
                self.add(client, 900..1000);
            }
            Origin::Reinstating(error, text) => {
                let mut list = builder(*form, error, 900, 1);
                list.add(text).unwrap();
                form.entries(text.as_bytes(), |it| list.reinstate_entry(it).unwrap()).unwrap();
                upload(client, key, &list.build().unwrap());
                self.add(client, 900..1000);
            }
            Origin::Reserved(words) => {
                client.run(&format!("{family}.RESERVE {key} {words} FORM {form}"));
                if version < 4 {
                    client.turn_into_version(version, family, key);
                }
                self.add(client, 0..1000);
            }
        }
    }

    /// The numbers below 4,000 that seem present.
    fn found(&self, client: &mut Client) -> Vec<u64> {
        let line = format!("{}.MEXISTS {}", self.family, self.key);
        let answers: Vec<bool> = client.with(&line, unspelt(self.form, 0..4000));
        (0..4000).filter(|&number| answers[number as usize]).collect()
    }

    fn checksum(&self, client: &mut Client) -> u32 {
        let chunks = client.scan_dump(self.family, self.key);
        crc32fast::hash(&Vec::from_iter(chunks.into_iter().flat_map(|chunk| chunk.1)))
    }
}

#[test]
fn every_lookup_spells_its_items_and_tries_the_entries_that_cover_them() {
    let server = Server::start();
    let mut client = server.client();
    upload(&mut client, "k", &list(Form::Domains, 1e-9, 2000));
    client.vouch("k");
    let items =
        ["https://CDN.Ads.example/x", "x.ok.ads.example", "HOST8.example.", "x.host8.example"];
    assert_eq!(
        client.with::<String>("BF.PEXISTS k LINES REPLY DIGITS", items.join("\n\n")),
        "1000100"
    );
    assert_eq!(client.with::<Vec<bool>>("BF.MEXISTS k", &items), [true, false, true, false]);
    assert_eq!(items.map(|item| client.with::<u8>("BF.EXISTS k", item)), [1, 0, 1, 0]);
    let verdict = |item| client.with::<(String, Option<String>)>("BF.GUARD k", item).0;
    assert_eq!(items.map(verdict), ["maybe", "absent", "maybe", "absent"]);
    let found: String = client.with("BF.PEXISTS k LINES REPLY ITEMS", items.join("\n"));
    assert_eq!(found, "https://CDN.Ads.example/x\nHOST8.example.\n");

    let stats = ["kind", "form"].map(|field| client.field::<String>("BF.STATS k", field));
    assert_eq!(stats, ["list", "domains"]);
    let counts = ["version", "items", "estimated_items", "capacity", "layers"];
    assert_eq!(
        counts.map(|field| client.field::<u64>("BF.STATS k", field)),
        [3, 2001, 2001, 2001, 1]
    );
    assert!((4e-10..5e-10).contains(&client.field::<f64>("BF.STATS k", "current_error")));
    assert_eq!([client.int("BF.CARD k"), client.bloom_info("k", "CAPACITY")], [2001, 2001]);
    assert!(client.bloom_info("k", "MAXSCALEDCAPACITY") > 1 << 30);
    client.refuses("BF.MERGE other k", "cannot merge lists");
    client.refuses("BF.DEL k a.example", "a file of allowed items");
}

#[test]
fn an_unreadable_item_fails_the_whole_command_and_changes_nothing() {
    let server = Server::start();
    let mut client = server.client();
    for sample @ Formed { family, key, .. } in FORMED.iter().filter(|it| it.form != Form::Lines) {
        sample.create(&mut client);
        client.vouch(key);
        let digest = client.digest(key);
        let (old, new) =
            (unspelt(sample.form, 0..1).remove(0), unspelt(sample.form, 5000..5001).remove(0));
        client.refuses(&format!("BF.GUARD {key} no..item"), "cannot read item 1: not a");
        for verb in ["EXISTS", "ADD"] {
            client.refuses(&format!("{family}.{verb} {key} no..item"), "cannot read item 1: not a");
        }
        let mut batches = vec!["MEXISTS #", "INSERT # ITEMS"];
        batches.extend(
            (*key == "counting").then_some("DEL #").or((*key == "cuckoo").then_some("MDEL #")),
        );
        let items = [&old, &new, "no..item"];
        for line in batches {
            client.refuses_with(&format!("{family}.{}", line.replace('#', key)), &items, "item 3");
        }
        for verb in ["PEXISTS", "PADD"] {
            let line = format!("{family}.{verb} {key} LINES REPLY COUNT");
            client.refuses_with(&line, items.join("\n"), "item 3");
        }
        assert_eq!(client.digest(key), digest, "{key}");
        // The readable items of those adds are absent, although their rows may exist.
        assert_eq!(
            client.field::<String>(&format!("{family}.STATS {key}"), "untrusted_because"),
            "refused"
        );
    }
}

#[test]
fn a_host_that_only_an_older_release_could_read_does_not_fail_its_batch_in_a_replay() {
    let server = Server::with(AOF);
    let mut client = server.client();
    client.run("BF.RESERVE f 1e-9 100 COUNTING FORM domains");
    client.refuses("BF.MADD f a.example 0xc0000207", "cannot read item 2");
    client.obey(&[
        command("BF.INSERT f NOCREATE ITEMS", &["a.example", "0xc0000207", "b.0x1"]),
        command("BF.PADD f NOCREATE LINES", "c.example\n0xc0000208"),
        command("BF.DEL f", "b.0x1"),
    ]);
    assert_eq!(client.get::<Vec<bool>>("BF.MEXISTS f A.example c.example"), [true, true]);
    assert_eq!(client.int("BF.CARD f"), 4);
    client.refuses("BF.EXISTS f 0xc0000207", "not an IP address");
    // Its own AOF and replicas get the same items.
    let is_passed_on = |words: &Vec<String>| words.contains(&"0xc0000207".to_owned());
    assert!(server.propagated().iter().any(is_passed_on));
}

#[test]
fn a_form_is_reserved_like_any_other_parameter() {
    let server = Server::start();
    let mut client = server.client();
    client.run("BF.RESERVE k 0.01 100 form Hex");
    client.run("BF.RESERVE k 0.01 100 FORM hex NX");
    client.refuses("BF.RESERVE k 0.01 100 NX", "a different form: it has hex, not lines");
    client.refuses("BF.RESERVE other 0.01 100 FORM urls", "FORM");
    client.refuses("BF.RESERVE other 0.01 100 FORM ips FORMAT REDISBLOOM", "has no FORM");
    client.run("BF.RESERVE plain 0.01 100 FORM lines");
    assert_eq!(
        ["k", "plain"].map(|key| client.field::<u8>(&format!("BF.STATS {key}"), "version")),
        [3, 2]
    );
    client.refuses("BF.MERGE plain k", "forms differ");
}

#[test]
fn replicas_are_sent_items_as_spelt_and_stay_identical() {
    let (mut primary, replica) = (Server::with(AOF), Server::with(CONTRARY));
    let (mut writer, mut reader) = (primary.client(), replica.client());
    reader.follow(&primary);
    for sample @ Formed { family, key, form, .. } in &FORMED {
        sample.create(&mut writer);
        let more = unspelt(*form, 2000..2003);
        writer.with::<()>(&format!("{family}.ADD {key}"), &more[0]);
        writer.with::<()>(&format!("{family}.PADD {key} WIDTH {}", more[1].len()), &more[1]);
        if ["counting", "cuckoo"].contains(key) {
            writer.with::<()>(&format!("{family}.DEL {key}"), &more[1]);
        }
        writer.run(&format!("COPY {key} {key}:cleared"));
        writer.run(&format!("{family}.CLEAR {key}:cleared"));
        writer.with::<()>(&format!("{family}.INSERT {key}:cleared ITEMS"), &more);
    }
    writer.with::<()>("BF.MADD list-domains", unspelt(Form::Domains, 3000..3004));
    writer.await_replica(&mut reader);
    let expected = writer.digest_of_all();
    assert_eq!(reader.digest_of_all(), expected);
    assert_eq!(reader.info::<u64>("unexpected_error_replies"), 0);

    let is_of_items = |words: &Vec<String>| !words[0].ends_with("LOADCHUNK");
    let sent = primary
        .propagated()
        .into_iter()
        .filter(is_of_items)
        .flatten()
        .collect::<Vec<_>>()
        .join(" ");
    for spelt in
        ["host2000.example", "xn--bcher2001-", "0.125.23.112", "000000000000000000000000000007d0"]
    {
        assert!(sent.contains(spelt), "{spelt}");
    }
    for unspelt in ["Example", "Ü", "::FFFF", "]:443", "07D0"] {
        assert!(!sent.contains(unspelt), "{unspelt}");
    }
    assert_eq!(primary.restart().digest_of_all(), expected);
}

#[test]
fn a_long_list_survives_every_kind_of_copy_and_meets_the_limits() {
    const ITEMS: u64 = 900_000;
    let (mut primary, replica) =
        (Server::with(&format!("{AOF}\naof-use-rdb-preamble no")), Server::start());
    let (mut client, mut reader) = (primary.client(), replica.client());
    upload(
        &mut client,
        "k",
        &Filter::list((0..ITEMS).map(u64::to_le_bytes), Form::Lines, 1e-6).unwrap(),
    );
    client.add_records("k", ITEMS..ITEMS + 5000);
    let (digest, payload) = (client.digest("k"), client.get::<Vec<u8>>("DUMP k"));

    let mut chunks = client.scan_dump("BF", "k");
    assert!(chunks.len() == 5 && chunks.iter().all(|chunk| chunk.1.len() <= (1 << 20) + 8));
    chunks[1..].reverse();
    client.load_chunks("BF", "chunked", &chunks[..4]);
    client.with::<()>("RESTORE restored 0", &payload);
    client.run("COPY k copied");
    client.run("DEBUG RELOAD");
    client.rewrite_aof();
    reader.follow(&primary);
    reader.refuses("BF.EXISTS chunked a", "chunks are missing");
    assert_eq!(reader.digest("k"), digest);
    let mut client = primary.restart();
    client.refuses("BF.EXISTS chunked a", "chunks are missing");
    client.load_chunks("BF", "chunked", &chunks[4..]);
    for key in ["k", "chunked", "restored", "copied"] {
        assert_eq!(client.digest(key), digest, "{key}");
    }

    let mut next = ITEMS + 5000;
    let live = client.scan_dump_with("BF", "k", "LIVE", |client| {
        next += 2000;
        client.add_records("k", next - 2000..next);
    });
    client.load_chunks("BF", "live", &live);
    assert_eq!(client.count_records("live", 0..ITEMS + 5000), ITEMS + 5000);

    let limit = client.bloom_info("k", "SIZE");
    client.run(&format!("CONFIG SET bf.bf-max-size {limit}"));
    client.refuses_with("BF.PADD k WIDTH 8", records(next..next + 9000), "bf-max-size");
    assert!(client.bloom_info("k", "SIZE") <= limit);
    client.run("CONFIG SET bf.bf-max-size 1mb");
    client.refuses("COPY k refused", "failed to copy");
    client.refuses_with("RESTORE refused 0", &payload, "Bad data format");
    client.refuses_with("BF.LOADCHUNK refused", &chunks[0], "bf-max-size");
}

/// The fixtures were made from these samples on Redis 7.0. Never edit or regenerate them.
fn assert_as_recorded(version: u8, samples: &[Formed]) -> [Server; 4] {
    let fixture = |name: &str| fixture(&format!("format-{version}/{name}"));
    let servers = [
        Launch::ironbloom().file("dump.rdb", &fixture("dump.rdb")).start(),
        Launch::ironbloom().config(AOF).file("appendonly.aof", &fixture("appendonly.aof")).start(),
        Server::start(),
        Server::start(),
    ];
    let mut clients = servers.each_ref().map(Server::client);
    let lines = json_lines(&format!("format-{version}/filters.jsonl"));
    assert_eq!(lines.len(), samples.len());
    for (sample, line) in samples.iter().zip(lines) {
        let (key, [.., from_file, fresh]) = (sample.key, &mut clients);
        let file = Filter::read_from(&fixture(&format!("files/{key}.ibf"))[..]).unwrap();
        assert_eq!(file.version(), version, "{key}");
        upload(from_file, key, &file);
        match (&sample.origin, sample.form) {
            // A list with wide entries is now built at a tighter rate. No server ever builds one.
            (Origin::Built(_), Form::Domains | Form::Ips) => upload(fresh, key, &file),
            _ => sample.create_as(version, fresh),
        }
        let wrong = line["false_positives"].as_array().unwrap().iter().filter_map(Value::as_u64);
        let expected: Vec<_> = (0..1000).chain(wrong).collect();
        for client in &mut clients {
            assert_eq!(sample.found(client), expected, "{key}");
            assert_eq!(sample.checksum(client), line["checksum"], "{key}");
            sample.add(client, 10_000..12_000);
            assert_eq!(sample.checksum(client), line["grown"], "{key}");
        }
    }
    servers
}

#[test]
fn format_3_opens_from_every_container_and_the_same_writes_still_give_its_bytes() {
    assert_as_recorded(3, &FORMED);
}

#[test]
fn format_4_opens_from_every_container_and_the_same_writes_still_give_its_bytes() {
    for mut client in assert_as_recorded(4, &FORMED_4).iter().map(Server::client) {
        for line in [
            "list-domains a.ads.example a.ok.ads.example a.bad.ok.ads.example",
            "list-ips 192.168.6.1 192.168.7.1 192.168.7.200",
        ] {
            assert_eq!(client.get::<[u8; 3]>(&format!("BF.MEXISTS {line}")), [1, 0, 1], "{line}");
        }
    }
}

#[test]
fn format_3s_shards_are_still_routed_alike() {
    for (form, covered, excepted) in [
        (Form::Domains, "a.b.ads.example", "ok.ads.example"),
        (Form::Ips, "192.168.9.9", "192.168.7.9"),
    ] {
        let path = project_path(&format!("tests/fixtures/format-3/files/shards-{form}.ibf"));
        let list = Sharded::read_file(path).unwrap();
        let found = list.try_contains_each(unspelt(form, 0..900)).unwrap();
        assert!(found.into_iter().eq((0..900).map(|number| number < 600)), "{form}");
        assert_eq!(list.try_contains_each([covered, excepted]), Ok(vec![true, false]));
        assert_eq!(list.into_shards().len(), 3);
    }
}
