//! Any bytes as the files of `load` and `check`, and as one host.
#![no_main]
#![allow(dead_code, unused_imports, reason = "the tool uses the rest of its source")]

#[path = "../browser.rs"]
mod browser;
#[path = "../checks.rs"]
mod checks;
#[path = "../../../src/bin/ironbloom/input/mod.rs"]
mod input;
#[path = "../../../src/bin/ironbloom/interrupt.rs"]
mod interrupt;
#[path = "../../../src/bin/ironbloom/terminal.rs"]
mod real_terminal;

/// Warnings would bury the fuzzer's own output.
mod terminal {
    pub use crate::real_terminal::*;

    pub fn warn(_: impl std::fmt::Display) {}
}

use std::collections::HashSet;
use std::io::Write;

use clap::{Args, Command, FromArgMatches};
use input::{Input, List, Role};
use ironbloom::forms::{Form, Scope, Scopes};
use ironbloom::raw::protocol;
use serde_json::Value;

/// The first byte of an input chooses among these, or else makes it one host. Each has a seed.
const CASES: [(&str, &str); 9] = [
    ("--as domains", "||a.example^\n@@||b.a.example^\n\0c.b.a.example\n||d.example^$important\n"),
    ("--as domains", "address=/example/\nserver=/a.example/#\n\0local-zone: b.a.example refuse\n"),
    ("--as domains", "$ORIGIN z.\n@ SOA a. b. 1 2 3 4 5\n*.a CNAME .\nb.a CNAME rpz-passthru.\n"),
    ("--as domains", "a.example/?<b@c.example>"),
    ("--as ips", "10.0.0.0,10.0.0.9,a\n010.000.000.001\nhttp://0xa.1/\n::1/64\n"),
    ("--as lines", "[\"a\", 1,\n[null]]"),
    ("--as lines --column #a", "#a,b\n1,\"2\"\n"),
    ("--as lines --field a.b", r#"[{"a":[{"b":["\u00e9",1.5]}],"c":{"b":true}},{"a":{"b":"x"}}]"#),
    ("--as domains --field a", "{\"a\":\"a.example\"}\n{\"a\":[\"*.b.example\",null]}\n"),
];

type Rules = HashSet<(Role, Scope, Vec<u8>)>;

fn with_files<A: Args, T>(options: &str, texts: &[&[u8]], read: impl FnOnce(A) -> T) -> T {
    let files = Vec::from_iter(texts.iter().map(|text| {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(text).map(|()| file).unwrap()
    }));
    let words = options.split(' ').chain(files.iter().map(|file| file.path().to_str().unwrap()));
    let command = A::augment_args(Command::new("fuzz").no_binary_name(true));
    read(A::from_arg_matches(&command.get_matches_from(words)).unwrap())
}

fn load(options: &str, texts: &[&[u8]]) -> Option<Rules> {
    let mut rules = Rules::new();
    let take = |role, entry: ironbloom::forms::Entry| {
        rules.insert((role, entry.scope, entry.key.to_vec()));
        Ok(())
    };
    with_files(options, texts, |list: List| list.read(true, take)).ok().map(|_| rules)
}

/// What a filter of these rules answers.
fn has(rules: &Rules, host: &[u8]) -> bool {
    let mut candidates = Vec::new();
    let every = Scopes::from_bytes([u8::MAX; 32]);
    Form::Domains.candidates(host, &every, |it| candidates.push((it.scope, it.key.to_vec())));
    // The exact one is the narrowest.
    candidates.rotate_left(1);
    let narrowest =
        |role| candidates.iter().rposition(|it| rules.contains(&(role, it.0, it.1.clone())));
    let exception = narrowest(Role::Exception);
    narrowest(Role::Entry).is_some()
        && (exception.is_none() || narrowest(Role::Reinstated) > exception)
}

fn assert_union(options: &str, first: &[u8], second: &[u8]) {
    let [Some(one), Some(other)] = [first, second].map(|text| load(options, &[text])) else {
        return;
    };
    let both = load(options, &[first, second]).unwrap();
    for (_, _, name) in one.iter().chain(&other) {
        for host in [name.clone(), [b"x.", &name[..]].concat()] {
            assert_eq!(has(&both, &host), has(&one, &host) || has(&other, &host));
        }
    }
}

fn assert_loaded(rules: &Rules, value: &Value, path: &[&str]) {
    match (value, path) {
        (Value::Array(values), _) => values.iter().for_each(|it| assert_loaded(rules, it, path)),
        (Value::Object(fields), [name, rest @ ..]) => {
            fields.get(*name).inspect(|value| assert_loaded(rules, value, rest));
        }
        (Value::String(text), []) if !text.is_empty() => {
            assert!(rules.contains(&(Role::Entry, Scope::EXACT, text.clone().into())));
        }
        _ => {}
    }
}

fn check(options: &str, text: &[u8]) {
    if let ("--as domains", Some(at)) = (options, memchr::memchr(0, text)) {
        return assert_union(options, &text[..at], &text[at + 1..]);
    }
    let rules = load(options, &[text]);
    if let (Some(rules), Ok(json), true) =
        (rules, serde_json::from_slice(text), options.ends_with("a.b"))
    {
        assert_loaded(&rules, &json, &["a", "b"]);
    }
    with_files(options, &[text], |input: Input| {
        let forms = [input.form.unwrap(), Form::Hex];
        _ = input.read_questions(&forms, false, |batch| {
            let reading = batch.reading(forms[0]);
            let items = Vec::from_iter(reading.items.iter());
            assert_eq!(reading.by_line(&items).flatten().count(), items.len());
            assert_eq!(reading.by_line(&items).count(), batch.lines().count());
            Ok(())
        });
    });
}

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    CASES.iter().zip(0..).map(|((_, text), number)| [&[number], text.as_bytes()].concat())
}

libfuzzer_sys::fuzz_target!(init: checks::seed_corpus(seeds()), |input: &[u8]| {
    let [case, text @ ..] = input else { return };
    if let Some((options, _)) = CASES.get(usize::from(*case)) {
        check(options, text);
    } else if let Ok(text) = str::from_utf8(text) {
        browser::assert_agrees(Form::Domains, text.trim());
        browser::assert_agrees(Form::Ips, text.trim());
    }
});
