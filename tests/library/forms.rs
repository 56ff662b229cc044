//! Each form gives an item one spelling or a cause, and finds just the entries that cover it.

use std::borrow::Cow;
use std::net::{Ipv4Addr, Ipv6Addr};

use ironbloom::forms::domains::Reach;
use ironbloom::forms::{Entry, Form, Scope, Scopes, Unreadable};

#[track_caller]
fn assert_spelt(form: Form, expected: &str, spellings: &[&str]) {
    let again = form.spell(expected.as_bytes());
    assert!(matches!(again, Ok(Cow::Borrowed(same)) if same == expected.as_bytes()), "{again:?}");
    for text in spellings {
        let spelt = form.spell(text.as_bytes()).map(|item| item.escape_ascii().to_string());
        assert_eq!(spelt.as_deref(), Ok(expected), "{text}");
    }
}

#[track_caller]
fn assert_unreadable(form: Form, cause: Unreadable, texts: &[&str]) {
    for text in texts {
        assert_eq!(form.spell(text.as_bytes()), Err(cause), "{text}");
    }
}

#[derive(Default)]
struct List(Vec<(Scope, Vec<u8>)>, Scopes);

impl List {
    fn of(form: Form, texts: &[&str]) -> Self {
        let mut list = Self::default();
        for text in texts {
            form.entries(text.as_bytes(), |entry| list.add(entry)).unwrap();
        }
        list
    }

    fn add(&mut self, entry: Entry) {
        self.0.push((entry.scope, entry.key.to_vec()));
        self.1.insert(entry.scope);
    }

    fn covers(&self, form: Form, item: &str) -> bool {
        let (mut found, mut tried) = (false, 0);
        form.candidates(&form.spell(item.as_bytes()).unwrap(), &self.1, |entry| {
            found |= self.0.contains(&(entry.scope, entry.key.to_vec()));
            tried += 1;
        });
        assert!(tried <= form.most_candidates(&self.1), "{item}");
        found
    }
}

#[test]
fn a_host_has_one_spelling() {
    let spellings = [
        "BAD.Example.",
        " bad.example\r\n",
        "\u{feff}bad.example",
        "*.bad.example",
        ".bad.example",
        "ｂａｄ。example",
        "bad.example:443",
        "bad.example/login?x=1",
        "//bad.example/x",
        "HTTPS://user:word@Bad.example.:8080/a b#c",
        "https://good.example@bad.example/",
        "https://bad.example/?to=someone@good.example",
        "https://bad.example\\@good.example/",
        "http:/bad.example",
        "http://%62ad.example/",
        "hxxps://BAD.example/x",
        "first.last+tag@bad.example",
        "mailto:someone@bad.example?cc=other@good.example",
        "Some One <someone@bad.example>",
    ];
    assert_spelt(Form::Domains, "bad.example", &spellings);
    let spellings = ["Bücher.example", "ftp://bu\u{308}cher.example", "git://bücher.example/x"];
    assert_spelt(Form::Domains, "xn--bcher-kva.example", &spellings);
    assert_spelt(Form::Domains, "xn--fa-hia.example", &["faß.example", "a@faß.example"]);
    assert_spelt(Form::Domains, "_dmarc.ads-.example", &["http://_dmarc.ads-.example"]);
    assert_spelt(Form::Domains, "localhost", &["LocalHost:80", "root@localhost"]);
    let spellings =
        ["192.0.2.7.", "192.0.2.7:80", "192.0.2.7/x", "http://3221225991/", "::ffff:c000:207"];
    assert_spelt(Form::Domains, "192.0.2.7", &spellings);
    assert_spelt(Form::Domains, "2001:db8::1", &["2001:DB8:0::1", "http://[2001:db8::1]:80/"]);
    assert_eq!(*Form::Domains.spell(b"http://bad.example/\xff").unwrap(), *b"bad.example");
}

#[test]
fn what_is_no_host_names_its_cause() {
    let (label, name) = ("a".repeat(64), "a.".repeat(127) + "a");
    for (cause, texts) in [
        (Unreadable::Empty, &["", " "][..]),
        (Unreadable::EmptyLabel, &["a..example", "a.example..", "http://a..example/"]),
        (Unreadable::LongName, &[&label, &name]),
        (Unreadable::HostCharacter, &["not a name", "a.example,1", "||a.example^", "a[.]example"]),
        (Unreadable::HostCharacter, &["http://a.example\t5", "a@b.example,c@d.example"]),
        (Unreadable::NoHost, &["https://", "file:///etc/hosts", "/path/x", "someone@", "#x"]),
        (Unreadable::Port, &["a.example:99999", "about:blank"]),
        (Unreadable::UrlOrMail, &["first.last/x@bad.example"]),
        (Unreadable::Address, &["1.5", "12345", "12:30", "1.2.3.256", "0xc0000207", "a.0X"]),
        (Unreadable::RangeForAddress, &["192.0.2.0/24"]),
    ] {
        assert_unreadable(Form::Domains, cause, texts);
    }
    assert_eq!(Form::Domains.spell(b"b\xfccher.example"), Err(Unreadable::InternationalName));
}

#[test]
fn an_address_has_one_spelling() {
    let spellings = [
        " 192.0.2.17 ",
        "192.000.002.17",
        "192.00.02.17",
        "192.0.2.17:8080",
        "192.0.2.17/32",
        "::ffff:192.0.2.17",
        "[::FFFF:C000:211]:443",
        "https://192.0.2.17/x",
        "http://0xc0000211",
    ];
    assert_spelt(Form::Ips, "192.0.2.17", &spellings);
    let spellings = ["2001:0DB8:0:0:1:0:0:1", "[2001:db8:0:0:1::1]", "2001:db8::1:0:0:1%br-0"];
    assert_spelt(Form::Ips, "2001:db8::1:0:0:1", &spellings);
    assert_spelt(Form::Ips, "::c000:211", &["::192.0.2.17"]);
    for (cause, texts) in [
        (Unreadable::Empty, &[""][..]),
        (Unreadable::Address, &["a.example", "1.2.3", "1.2.3.4.5", "1.2.3.256", "17", "1.2.3.+4"]),
        (Unreadable::Address, &["1.2.3.4 5", "1.2.3.4:x", ":::", "http://a.example/"]),
        (Unreadable::LeadingZero, &["192.0.2.017", "192.000.002.017", "012.000.000.001:80"]),
        (Unreadable::RangeForAddress, &["192.0.2.0/24", "192.0.2.1-192.0.2.2"]),
        (Unreadable::PrefixLength, &["192.0.2.0/33", "192.0.2.0/", "192.0.2.0/255.0.255.0"]),
        (Unreadable::RangeOrder, &["192.0.2.2-192.0.2.1", "192.0.2.1-::1", "::1-192.0.2.1"]),
    ] {
        assert_unreadable(Form::Ips, cause, texts);
    }
}

#[test]
fn a_digest_has_one_spelling_and_a_line_is_its_bytes() {
    let spellings = [
        "00AABBCCDDEEFF11",
        "00aabbccddeeff11:17",
        "00AAbbccddeeff11;a note",
        "00aabbccddeeff11  a file\r",
        "0x00aabbccddeeff11",
        "\\x00aabbccddeeff11",
        "\\00aabbccddeeff11  a\\nfile",
    ];
    assert_spelt(Form::Hex, "00aabbccddeeff11", &spellings);
    assert_unreadable(Form::Hex, Unreadable::DigestLength, &["face", "0aabbccddeeff1122:3"]);
    assert_unreadable(Form::Hex, Unreadable::HexCharacter, &["password", "00aabbccddeeff11g", "#"]);
    assert_spelt(Form::Lines, " Any\0thing ", &[]);
}

#[test]
fn a_name_covers_just_what_its_reach_says() {
    let mut list = List::of(Form::Domains, &["one.example", "*.all.example", ".zip"]);
    list.add(Reach::Below.of(b"under.example"));
    list.add(Reach::NameAndBelow.of(b"192.0.2.7"));
    let deep = "a.".repeat(125) + "zip";
    for host in
        ["one.example", "all.example", "a.b.all.example", "a.under.example", "192.0.2.7", &deep]
    {
        assert!(list.covers(Form::Domains, host), "{host}");
    }
    for host in ["a.one.example", "ball.example", "under.example", "example", "zip.example", "::1"]
    {
        assert!(!list.covers(Form::Domains, host), "{host}");
    }
    assert_eq!(Form::Domains.most_candidates(&list.1), 4);
}

#[test]
fn a_range_covers_from_its_first_address_to_its_last() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let (first, length) = (random.u32(1..1 << 31), random.u32(..1 << 30) >> random.u32(..31));
        let v4 = |bits: u32| Ipv4Addr::from(bits).to_string();
        let v6 = |bits: u32| Ipv6Addr::from(1 << 125 | u128::from(bits)).to_string();
        for (text, other) in [(&v4 as &dyn Fn(_) -> _, &v6 as &dyn Fn(_) -> _), (&v6, &v4)] {
            let last = first + length;
            let list = List::of(Form::Ips, &[&format!("{} - {}", text(first), text(last))]);
            for asked in
                [first - 1, first, random.u32(first..=last), last, last + 1, random.u32(..)]
            {
                assert_eq!(list.covers(Form::Ips, &text(asked)), (first..=last).contains(&asked));
                assert!(!list.covers(Form::Ips, &other(asked)));
            }
        }
    }
    for (range, inside) in [
        ("0.0.0.0/0", "255.255.255.255"),
        ("255.255.255.254/31", "255.255.255.255"),
        ("::/0", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"),
        ("ff00::/8", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"),
    ] {
        let list = List::of(Form::Ips, &[range]);
        assert!(list.0.len() == 1 && list.covers(Form::Ips, inside), "{range}");
    }
}

#[test]
fn the_stored_keys_and_scopes_never_change() {
    let v6 = "2001:db8::".parse::<Ipv6Addr>().unwrap().octets();
    for (form, text, scope, key, written) in [
        (Form::Domains, ".A.example", 2, &b"a.example"[..], "*.a.example"),
        (Form::Ips, "192.0.2.9/24", 25, &[192, 0, 2, 0], "192.0.2.0/24"),
        (Form::Ips, "192.000.002.017/24", 25, &[192, 0, 2, 0], "192.0.2.0/24"),
        (Form::Ips, "192.0.2.0/255.255.255.0", 25, &[192, 0, 2, 0], "192.0.2.0/24"),
        (Form::Ips, "::ffff:192.0.2.0/120", 25, &[192, 0, 2, 0], "192.0.2.0/24"),
        (Form::Ips, "2001:db8::/48", 81, &v6, "2001:db8::/48"),
    ] {
        let List(entries, scopes) = List::of(form, &[text]);
        assert_eq!(entries, [(Scope(scope), key.to_vec())], "{text}");
        assert_eq!(*form.written(Entry { scope: Scope(scope), key }), *written.as_bytes());
        assert_eq!(scopes.to_bytes()[usize::from(scope / 8)], 1 << (scope % 8));
        assert!(scopes.iter().eq([Scope(scope)]));
        assert_eq!(Scopes::from_bytes(scopes.to_bytes()), scopes);
    }
    assert_eq!(Reach::Below.of(b"a.example").scope, Scope(129));
    assert_eq!(Form::ALL.map(|form| (form.code(), form.name()))[1], (2, "domains"));
    assert_eq!(Form::ALL.map(Form::code), [1, 2, 3, 4, 5]);
}

/// A replica is sent the spelt item, and spells it again.
#[test]
fn any_text_that_is_spelt_stays_so_and_is_covered_by_its_own_entry() {
    let pieces: Vec<_> =
        "a B 0 1 255 ff . . . : :: / // @ [ ] % - * ? # < > ü 。 ٣ ２ xn-- 0x http: \
        example 192.0.2.7 00aabbccddeeff11"
            .split(' ')
            .chain([" ", "\t", "\\", "\u{ad}"])
            .collect();
    let (mut random, mut read) = (fastrand::Rng::with_seed(2), 0);
    for _ in 0..100_000 {
        let text: String =
            (0..random.usize(1..7)).map(|_| *random.choice(&pieces).unwrap()).collect();
        for form in [Form::Domains, Form::Ips, Form::Hex] {
            let (every, mut tried) = (Scopes::from_bytes([0xff; 32]), 0);
            form.candidates(text.as_bytes(), &every, |_| tried += 1);
            assert!(tried <= form.most_candidates(&every));
            let Ok(item) = form.spell(text.as_bytes()) else { continue };
            assert_spelt(form, str::from_utf8(&item).unwrap(), &[]);
            assert!(List::of(form, &[&text]).covers(form, &text), "{text}");
            read += 1;
        }
    }
    assert!(read > 10_000, "{read}");
}

#[test]
fn a_wildcard_can_be_asked_for_but_not_added() {
    use ironbloom::raw::{Filter, Kind, Spec, Unlimited};
    let spec = Spec { form: Form::Domains, ..Spec::new(Kind::Bloom, 0.01, 100) };
    let mut filter = Filter::new(spec, &Unlimited).unwrap();
    for wildcard in ["*.ads.example", ".ads.example"] {
        let refusals =
            [filter.insert(wildcard).err(), filter.insert_each(["a.example", wildcard]).err()];
        assert!(refusals.iter().all(|it| it.unwrap().to_string().contains("wildcard")));
    }
    // Only the item before the refused one stays.
    assert_eq!(filter.len(), 1);
    assert_eq!(filter.insert_each(["a.example", "ads.example"]).unwrap(), [false, true]);
    assert!(filter.might_contain("*.ads.example"));
}
