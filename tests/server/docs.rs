//! The docs cover every command and setting, and their examples give the replies shown.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;

use redis::Value;

use crate::harness::*;

const PROMPT: &str = "127.0.0.1:6379> ";

fn page(name: &str) -> String {
    fs::read_to_string(project_path(name)).unwrap()
}

#[test]
fn every_command_and_setting_is_documented() {
    let server = Server::start();
    let mut client = server.client();
    let (commands, operations) = (page("docs/commands.md"), page("docs/operations.md"));
    let names: Vec<String> = client.get("COMMAND LIST FILTERBY MODULE bf");
    for name in &names {
        let first_name = name.trim_start_matches('i').to_uppercase();
        assert!(commands.contains(&format!("| `{first_name} ")), "{name} has no row");
    }
    let settings: HashMap<String, String> = client.get("CONFIG GET bf.*");
    for name in settings.keys() {
        assert!(operations.contains(&format!("| `{}` ", &name[3..])), "{name} has no row");
    }
    assert!(names.len() > 30 && settings.len() > 10);
}

/// The words of every option and choice in a reply of `COMMAND DOCS`.
fn tokens(docs: &Value) -> Vec<String> {
    let Value::Array(parts) = docs else { return vec![] };
    let own = parts.windows(2).filter(|pair| pair[0] == Value::BulkString(b"token".into()));
    let own = own.map(|pair| redis::from_redis_value_ref(&pair[1]).unwrap());
    own.chain(parts.iter().flat_map(tokens)).collect()
}

#[test]
fn every_option_and_field_is_documented() {
    let server = Server::start();
    let mut client = server.client();
    let words = |name: &str| -> HashSet<String> {
        page(name).split(|c: char| !c.is_alphanumeric() && c != '_').map(str::to_owned).collect()
    };
    let names: Vec<String> = client.get("COMMAND LIST FILTERBY MODULE bf");
    let mut expected = tokens(&client.raw("COMMAND DOCS", &names));
    for token in ["NX", "RENEW", "STRICT", "TRIM", "DIGITS", "LIVE", "YES", "WIDTH", "HASHES"] {
        assert!(expected.contains(&token.to_owned()), "COMMAND DOCS lacks {token}");
    }
    for Sample { kind, key, .. } in Sample::create_all(&mut client) {
        let stats: HashMap<String, Value> = client.get(&format!("{}.STATS {key}", kind.family));
        expected.extend(stats.into_keys());
    }
    let (commands, monitoring) = (words("docs/commands.md"), words("docs/monitoring.md"));
    expected.iter().for_each(|word| assert!(commands.contains(word), "{word} is not documented"));
    let info: String = client.get("INFO bf");
    for (field, _) in info.lines().filter_map(|line| line.split_once(':')) {
        assert!(monitoring.contains(field), "{field} is not documented");
    }
}

/// The reply as redis-cli prints it, for one level of nesting.
fn rendered(reply: &Value) -> String {
    match reply {
        Value::Okay => "OK".to_owned(),
        Value::Nil => "(nil)".to_owned(),
        Value::Int(number) => format!("(integer) {number}"),
        Value::SimpleString(text) => text.clone(),
        Value::BulkString(bytes) => format!("\"{}\"", bytes.escape_ascii()),
        Value::ServerError(error) => {
            format!("(error) {} {}", error.code(), error.details().unwrap_or_default())
        }
        Value::Array(replies) => {
            let width = replies.len().to_string().len();
            let lines: Vec<_> = replies
                .iter()
                .zip(1..)
                .map(|(reply, number)| format!("{number:width$}) {}", rendered(reply)))
                .collect();
            lines.join("\n")
        }
        other => panic!("no example should show {other:?}"),
    }
}

#[test]
fn the_examples_give_the_replies_shown() {
    let mut pages = vec![project_path("README.md")];
    for folder in ["docs", "docs/recipes"] {
        pages.extend(fs::read_dir(project_path(folder)).unwrap().map(|page| page.unwrap().path()));
    }
    pages.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    assert!(run_examples(&pages, &Server::start()) > 20);
    // On Redis 8, people try the guides beside RedisBloom.
    pages.retain(|path| path.starts_with(project_path("docs/recipes")));
    assert!(
        run_examples(&pages, &Launch::bare().module(&module_path(), "coexist yes").start()) > 3
    );
}

/// Returns how many there were.
fn run_examples(pages: &[PathBuf], server: &Server) -> usize {
    let (mut client, mut checked) = (server.client(), 0);
    for path in pages {
        // Each block starts from an empty server.
        for block in fs::read_to_string(path).unwrap().split("```").skip(1).step_by(2) {
            client.run("FLUSHALL");
            for example in block.split(PROMPT).skip(1) {
                let (line, shown) = example.split_once('\n').unwrap();
                let words: Vec<_> = line
                    .split(' ')
                    .map(|word| word.trim_matches('"').replace("\\n", "\n"))
                    .collect();
                assert_eq!(
                    rendered(&client.raw("", words)),
                    shown.trim_end(),
                    "{}: {line}",
                    path.display()
                );
                checked += 1;
            }
        }
    }
    checked
}
