//! Hosts that are spelt to mislead.

use ironbloom::forms::{Form, Unreadable};

#[path = "../fuzz/browser.rs"]
mod browser;

#[test]
fn no_spelling_is_read_as_another_host_than_a_browser_visits() {
    let starts = [
        "",
        "",
        "",
        "http://",
        "HTTPS://",
        "http:",
        "http:\\\\",
        "ws:/",
        "//",
        "u:p@",
        "ftp://a@b@",
    ];
    let hosts = [
        "ads.example",
        "ADS.example.",
        "ａｄｓ。example",
        "a\u{ad}ds.example",
        "%61ds.example",
        "bücher.example",
        "xn--bcher-kva.example",
        "[::ffff:10.0.0.1]",
        "[2001:DB8::1]",
        "167772161",
        "0xa000001",
        "0X0A.1",
    ];
    let parts =
        ["10", "0", "1", "012", "000", "001", "010", "099", "0xa", "0x", "0X1", "255", "２", "%31"];
    let ends = [
        "/",
        "/",
        "?",
        "#",
        "\\",
        ":",
        ":80",
        "://",
        "@",
        "<",
        ">",
        " ",
        "\t",
        ".",
        "-",
        "%",
        ",",
        "a",
        "/32",
        "good.example",
        "<a@good.example>",
        "a@good.example",
        "http://192.0.2.1",
        "mailto:",
    ];
    let (mut random, mut read) = (fastrand::Rng::with_seed(28), [0; 2]);
    for _ in 0..100_000 {
        let mut text = random.choice(starts).unwrap().to_owned();
        let address =
            Vec::from_iter((0..random.usize(1..9).min(4)).map(|_| random.choice(parts).unwrap()));
        text +=
            &if random.bool() { address.join(".") } else { random.choice(hosts).unwrap().into() };
        text.extend((0..random.usize(..5)).map(|_| random.choice(ends).unwrap()));
        for (form, read) in [Form::Domains, Form::Ips].into_iter().zip(&mut read) {
            *read += u32::from(browser::assert_agrees(form, &text));
        }
    }
    assert!(read[0] > 25_000 && read[1] > 5000, "{read:?}");
}

#[test]
fn a_host_is_too_long_before_idna_has_seen_it() {
    // IDNA would drop the soft hyphens, and so accept it.
    let host = format!("a{}.example", "\u{ad}".repeat(2000));
    for text in ["H", "H:80", "H/x", "a@H", "http://H/", "http:\\\\u:p@H", "hxxp://H", "Ann <a@H>"]
    {
        let text = text.replace('H', &host);
        assert_eq!(Form::Domains.spell(text.as_bytes()), Err(Unreadable::LongName));
    }
    let address = format!("http://1{}.0.0.1/", "\u{ad}".repeat(2000));
    assert_eq!(Form::Ips.spell(address.as_bytes()), Err(Unreadable::Address));

    let long = "ü".repeat(2000);
    for text in ["http://a.example/L", "a.example/x:L", "http://L@a.example?L", "a.example:80/L"] {
        assert_eq!(
            *Form::Domains.spell(text.replace('L', &long).as_bytes()).unwrap(),
            *b"a.example"
        );
    }
}
