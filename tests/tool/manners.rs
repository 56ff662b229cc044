//! What people expect of any tool.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;

use crate::harness::*;
use crate::tool::{Tool, close_output, finish, lines, url_of};

const VERBS: [&str; 6] = ["load", "check", "dedupe", "copy", "info", "audit"];

#[test]
fn every_verb_has_examples_and_completions_and_every_option_is_documented() {
    let tool = Tool::offline();
    let pages = ["docs/tool.md", "docs/monitoring.md"];
    let page = pages.map(|name| std::fs::read_to_string(project_path(name)).unwrap()).concat();
    for verb in VERBS {
        let help = tool.ok(&format!("{verb} --help"), "");
        assert!(help.split_once("Examples:").unwrap().1.contains(&format!("ironbloom {verb}")));
        let options =
            help.split([' ', '\n']).filter(|word| word.starts_with("--") && *word != "--help");
        for option in options {
            assert!(
                page.contains(option.trim_end_matches([']', ',', '.'])),
                "{option} is not documented"
            );
        }
    }
    for shell in ["bash", "zsh", "fish"] {
        let script = tool.ok(&format!("completions {shell}"), "");
        assert!(VERBS.iter().chain(&["field"]).all(|word| script.contains(word)));
    }
    assert_eq!(tool.ok("--version", ""), concat!("ironbloom ", env!("CARGO_PKG_VERSION"), "\n"));
}

#[test]
fn wrong_arguments_are_named() {
    let tool = Tool::offline();
    for (line, cause) in [
        ("load file:f", "--as"),
        ("load file:f --as lines --error 1", "give a rate"),
        ("load file:f --as lines --error NaN", "give a rate"),
        ("load file:f --as lines --capacity 0", "--capacity"),
        ("load file:f --as lines --shards 4097", "--shards"),
        ("load file:f --as lines --delimiter ,", "--column"),
        ("load file:f --as lines --encoding klingon", "windows-1252"),
        ("load file: --as lines", "needs a path"),
        ("audit --json --prometheus", "cannot be used with"),
        ("audit", "the URL is not of the form"),
    ] {
        tool.refuses(line, "a\n", cause);
    }
    assert_eq!(tool.files(), [""; 0]);
}

#[test]
fn a_closed_pipe_ends_it_quietly_and_a_full_disk_does_not() {
    let tool = Tool::offline();
    let many = lines(&items("item", 0..100_000));
    tool.ok("load file:f --as lines", &many);
    let mut child = tool.spawn("check file:f");
    close_output(&mut child);
    let ran = finish(child, &many);
    assert_eq!((ran.code, &*ran.err), (Some(0), ""));
    let full = File::options().write(true).open("/dev/full").unwrap();
    let ran = finish(tool.command(["check", "file:f"]).stdout(full).spawn().unwrap(), &many);
    assert!(ran.code == Some(2) && ran.err.contains("cannot write the results"), "{ran:?}");
}

#[test]
fn a_password_in_the_url_works_and_is_never_echoed() {
    let mut server = Server::start();
    let rights = "~list* +@all -@dangerous";
    server.client().run(&format!("ACL SETUSER loader on >s3cret/@ {rights}"));
    server.client().run("ACL SETUSER default >other");
    let url = |password| format!("redis://loader:{password}@127.0.0.1:{}/2", server.port);
    let (right, wrong, unescaped) = (url("s3cret%2F%40"), url("s3cret"), url("s3cret/@"));
    let tool = Tool::at(&right);
    for options in ["", "", "--shards 2"] {
        tool.ok(&format!("load list --as lines {options}"), "a\n");
    }
    assert_eq!(tool.ok("check list", "a\n"), "a\n");
    Tool::on(&server).refuses("info list", "", "NOAUTH");

    let mut runs = vec![tool.run("--help", "")];
    for line in [
        format!("info list --url {wrong}"),
        format!("info list --url {unescaped}"),
        format!("copy list {right}"),
        format!("copy list redis+unix://{}?pass=s3cret", tool.path("socket").display()),
        format!("check list {right}"),
        format!("audit {right}"),
        "audit redis+sentinel://:s3cret@127.0.0.1/cache?sentinel_pass=s3cret".to_owned(),
        "audit redis+sentinel://:s3cretpass=@127.0.0.1/cache?sentinel_pass=@s3cret".to_owned(),
        format!("audit --uri={right}"),
        right.clone(),
    ] {
        runs.push(tool.run(&line, ""));
    }
    server.kill();
    runs.push(tool.run("info list", ""));
    assert!(runs[1..].iter().all(|ran| ran.code == Some(2)), "{runs:?}");
    assert!(!format!("{runs:?}").contains("s3cret"), "{runs:?}");
}

#[test]
fn a_key_is_any_bytes_and_a_server_without_the_module_is_named() {
    let (server, bare) = (Server::start(), Launch::bare().start());
    let key = b"caf\xe9 \n";
    let mut dedupe = Tool::on(&server).command([OsStr::new("dedupe"), OsStr::from_bytes(key)]);
    assert_eq!(finish(dedupe.current_dir(server.path("")).spawn().unwrap(), "a\n").out, "a\n");
    assert!(server.client().with::<bool>("BF.EXISTS", (&key[..], "a")));
    for verb in ["load list --as lines", "dedupe list"] {
        let line = format!("{verb} --url {}", url_of(&bare));
        Tool::on(&server).refuses(&line, "a\n", "has not loaded the ironbloom module");
    }
}
