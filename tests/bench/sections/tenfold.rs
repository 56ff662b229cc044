//! Every command, with each of its arguments and counts in turn made ten times as large.
//! Its time should grow no faster.

use crate::Settings;
use crate::contender::Contender;
use crate::items::Items;
use crate::table::{figure, heading, row};
use crate::timing::least;
use crate::traffic::PACKED;

/// What is `n` in a case. Most add arguments to the end of its command.
#[derive(Clone, Copy, Debug)]
enum Grown {
    /// That many items.
    Items,
    /// That many items, which the filter holds.
    HeldItems,
    /// That many times this argument.
    Copies(&'static str),
    /// One argument: the middle text that many times, between the other two.
    Text(&'static str, &'static str, &'static str),
    /// One argument of that many lines.
    Lines,
    /// The `#` in the commands.
    Number,
    /// The items in the filter.
    Filter,
    /// That many filters, reserved with these words and holding this many items each.
    Sources(&'static str, u64),
    /// The same, but all hold the same items.
    EqualSources(&'static str, u64),
}

use Grown::{Copies, EqualSources, Filter, HeldItems, Lines, Number, Sources, Text};

/// The command that creates the filter `k`, the one that is timed, what grows, and its first size.
type Case = (String, String, Grown, u64);

const PLAIN: &str = "BF.RESERVE k 0.01 100";
const KINDS: [&str; 10] = [
    PLAIN,
    "BF.RESERVE k 0.01 100 COUNTING",
    "BF.RESERVE k 0.01 100 WINDOW 3600 REFRESH",
    "BF.RESERVE k 0.01 100 FORMAT REDISBLOOM",
    "BF.INITBYDIM k 1000000 7",
    "CF.RESERVE k 100",
    "CF.RESERVE k 10000 FORMAT REDISBLOOM EXPANSION 2",
    // These get a layer for every 100 items.
    "BF.RESERVE k 0.01 100 COUNTING EXPANSION 1",
    "BF.RESERVE k 1e-18 100 EXPANSION 1",
    "BF.RESERVE k 0.01 100 FORMAT REDISBLOOM EXPANSION 1",
];

fn of_each_kind(reserve: &str) -> Vec<Case> {
    let (family, items) = (&reserve[..2], Grown::Items);
    let mut cases = vec![
        ("INSERT k ITEMS", items),
        ("INSERT k ITEMS", HeldItems),
        ("INSERT k ITEMS", Copies("item")),
        ("MEXISTS k", HeldItems),
        ("PADD k LINES", Lines),
        ("PEXISTS k REPLY ITEMS LINES", Lines),
    ];
    let mut small = vec!["ADD k item", "EXISTS k item", "INFO k", "STATS k", "DEBUG k", "CLEAR k"];
    small.extend(["SCANDUMP k 0", "SCANDUMP k 0 LIVE"]);
    if family == "CF" {
        cases.extend([("INSERTNX k ITEMS", items), ("MDEL k", HeldItems)]);
        small.extend(["ADDNX k item", "COUNT k item", "DEL k item", "COMPACT k"]);
    } else if reserve.contains("COUNTING") {
        cases.push(("DEL k", HeldItems));
        small.push("COUNT k item");
    } else if reserve == PLAIN {
        cases.push(("MADD k", items));
        small.extend(["CARD k", "INFO k MAXSCALEDCAPACITY", "GUARD k item", "TRUST k NO"]);
        small.extend(["OVERLAP k k", "MERGE new k", "REFILL k"]);
    }
    let cases = cases.into_iter().chain(small.into_iter().map(|command| (command, Filter)));
    cases.map(|(it, grown)| (reserve.into(), format!("{family}.{it}"), grown, 5000)).collect()
}

fn of_each_form(form: &str) -> Vec<Case> {
    let texts = [
        Text("", "a", ""),
        Text("", "0", "1"),
        Text("", "a.", "com"),
        Text("", "ü", ".com"),
        Text("e", "\u{301}\u{316}", ""),
        Text("https://", "字", ".com/"),
        Text("https://xn--", "a", ".com/"),
        Text("https://a.com/", "../", ""),
        Text("", "@", "a.com"),
        Text("", "1:", ":1"),
    ];
    let reserve = format!("{PLAIN} FORM {form}");
    texts.map(|text| (reserve.clone(), "BF.EXISTS k".into(), text, 50_000)).into()
}

fn others() -> Vec<Case> {
    let long = Text("", "a", "");
    let cases = [
        (PLAIN, "BF.ADD k", long, 500_000),
        (PLAIN, "BF.GUARD k item", long, 500_000),
        (PLAIN, "BF.LOADCHUNK k 1", long, 500_000),
        ("", "CF.LOADCHUNK k 1", long, 500_000),
        ("", "BF.CARD", long, 500_000),
        ("", "BF.RESERVE k 0.01 100 SEED", long, 500_000),
        ("", "BF.RESERVE k 0.01", Text("", "0", "1"), 500_000),
        ("", "BF.CALC ITEMS 100 ERROR", Text("0.", "1", ""), 500_000),
        ("", "BF.RESERVE k 0.01 100", Copies("NONSCALING"), 10_000),
        (PLAIN, "BF.PADD k LINES TRIM", Text("", " \r", "a"), 500_000),
        ("", "BF.RESERVE k 0.01 #", Number, 10_000_000),
        ("", "BF.RESERVE k 0.01 # FORMAT REDISBLOOM", Number, 10_000_000),
        ("", "BF.RESERVE k 0.01 100 WINDOW #", Number, 1_000_000),
        ("", "BF.RESERVE k 1e-# 1000", Number, 2),
        ("", "BF.RESERVE k 0.01 100 EXPANSION 1 COUNTING VALIDATESCALETO #", Number, 100_000),
        ("", "BF.INITBYDIM k # 7", Number, 100_000_000),
        ("", "BF.CALC ITEMS # ERROR 0.01", Number, 1_000_000_000),
        ("", "BF.CALC ITEMS 1000 BITS #", Number, 1_000_000_000),
        ("", "CF.RESERVE k #", Number, 10_000_000),
        ("BF.INITBYDIM k 1000000 #", "BF.MADD k", Grown::Items, 6),
        ("BF.RESERVE k 0.01 100 COUNTING EXPANSION #", "BF.MADD k", Grown::Items, 2000),
        ("CF.RESERVE k 10 BUCKETSIZE #", "CF.INSERT k ITEMS", Grown::Items, 25),
        ("CF.RESERVE k 100 MAXITERATIONS #", "CF.INSERT k ITEMS", Grown::Items, 6000),
        (PLAIN, "BF.MERGE new", Copies("k"), 5000),
        ("", "BF.MERGE new", Sources("0.01 100", 20), 400),
        (PLAIN, "BF.MERGE k", Sources("0.01 100", 20), 400),
        ("", "BF.MERGE new", Sources("0.01 100", 300), 400),
        ("", "BF.MERGE new", EqualSources("0.01 100", 300), 400),
        ("", "BF.MERGE new", Sources("0.01 100", 3000), 40),
        ("", "BF.MERGE new", Sources("0.01 10000", 1100), 20),
        ("", "BF.MERGE new", Sources("0.01 100000", 1100), 100),
        ("", "BF.MERGE new", EqualSources("1e-18 100 EXPANSION 1", 3000), 40),
        ("", "BF.CHECK", Sources("0.01 100", 300), 400),
        (PLAIN, "BF.CHECK", Copies("k"), 5000),
        (PLAIN, "BF.CHECK k", long, 500_000),
        (PLAIN, "BF.REFILL k TOKEN", long, 500_000),
        ("", "BF.INTER new", EqualSources("0.01 100", 100), 400),
        ("", "BF.INTER new", EqualSources("0.01 10000", 2000), 100),
    ];
    cases
        .map(|(reserve, command, grown, size)| (reserve.into(), command.into(), grown, size))
        .into()
}

pub fn run(settings: &Settings) {
    heading("Ten times as much", &["Case", "ms", "Tenfold, ms", "Times as long"]);
    let mut server = Contender::ironbloom("");
    let forms = ironbloom::forms::Form::ALL.map(|form| of_each_form(form.name()));
    for case in [KINDS.map(of_each_kind).concat(), forms.concat(), others()].concat() {
        let (reserve, command, grown, size) = &case;
        let label = format!("`{command}` with {size} {grown:?}");
        let label = if reserve.is_empty() { label } else { format!("{label}, after `{reserve}`") };
        if settings.wants(&label) {
            let rounds = settings.rounds.min(3);
            let [once, tenfold] = [*size, 10 * size]
                .map(|size| least((0..rounds).map(|_| time(&mut server, &case, size))));
            // The server's clock counts microseconds, and a cold cache costs several.
            let ratio = once.zip(tenfold).map(|(once, tenfold)| tenfold.max(0.02) / once.max(0.02));
            row(&label, &[figure(once, 2), figure(tenfold, 2), figure(ratio, 1)]);
        }
    }
}

/// A refusal counts as any other reply does.
fn time(server: &mut Contender, (reserve, command, grown, _): &Case, size: u64) -> f64 {
    let [reserve, command] = [reserve, command].map(|it| it.replace('#', &size.to_string()));
    server.reset(&reserve);
    let (items, count) = (Items::ids(0..size), size as usize);
    if let HeldItems | Filter = grown {
        server.measure(&format!("{}.PADD k", &reserve[..2]), PACKED, &items);
    }
    let ids = || items.numbers.clone().map(|number| format!("{number:016x}"));
    let arguments = match *grown {
        Grown::Items | HeldItems => ids().collect(),
        Copies(word) => vec![word.to_owned(); count],
        Text(start, middle, end) => vec![[start, &middle.repeat(count), end].concat()],
        Lines => vec![Vec::from_iter(ids()).join("\n")],
        Number | Filter => Vec::new(),
        Sources(words, items) => server.fill_parts(words, size, items, items),
        EqualSources(words, items) => server.fill_parts(words, size, items, 0),
    };
    server.slowest(|it| _ = it.client.raw(&command, arguments))
}
