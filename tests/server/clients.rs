//! The recipes, and the helpers of redis-py, node-redis and go-redis. `scripts/test` supplies those.

use std::env;
use std::process::Command;

use crate::harness::*;

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// What a Python program prints under each protocol.
fn python(program: &str, server: &Server) -> [String; 2] {
    python_after("", program, &[], server)
}

/// The same, after a shell command in which `$0` is the tool.
fn python_after(script: &str, program: &str, arguments: &[&str], server: &Server) -> [String; 2] {
    [2, 3].map(|protocol| {
        let url = format!("redis://127.0.0.1:{}?protocol={protocol}", server.port);
        let python = env::var_os("PYTHON").expect("run these tests through scripts/test");
        server.client().run("FLUSHALL");
        let tool = env!("CARGO_BIN_EXE_ironbloom");
        output(Command::new("sh").args(["-c", script, tool]).env("REDIS_URL", &url));
        let mut python = Command::new(python);
        python.env("PYTHONPATH", project_path("docs/recipes")).env("PYTHONDONTWRITEBYTECODE", "1");
        output(python.arg(project_path(program)).args(arguments).env("REDIS_URL", url))
    })
}

/// The first number after `label`.
fn figure(printed: &str, label: &str) -> u64 {
    printed.split_once(label).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

fn server_in(mode: &str) -> Server {
    Launch::bare()
        .module(&module_path(), if mode == "coexist" { "coexist yes" } else { "" })
        .start()
}

#[test]
fn redis_py_helpers_work() {
    for mode in ["drop-in", "coexist"] {
        assert_eq!(python("tests/clients/redis_py.py", &server_in(mode)), ["ok\n"; 2]);
    }
}

#[test]
fn node_redis_helpers_work() {
    for (protocol, mode) in [("2", "drop-in"), ("3", "drop-in"), ("2", "coexist"), ("3", "coexist")]
    {
        let server = server_in(mode);
        let url = format!("redis://127.0.0.1:{}", server.port);
        let program = project_path("tests/clients/node_redis.cjs");
        assert_eq!(output(Command::new("node").arg(program).args([&url, protocol, mode])), "ok\n");
    }
}

#[test]
fn go_redis_helpers_work() {
    let go = env::var_os("GO").expect("run these tests through scripts/test");
    for (protocol, format) in [(2, "native"), (3, "native"), (2, "redisbloom"), (3, "redisbloom")] {
        let server = Server::with(&format!("bf.bf-format {format}"));
        let url = format!("redis://127.0.0.1:{}?protocol={protocol}", server.port);
        let mut run = Command::new(&go);
        run.args(["run", ".", &url]).current_dir(project_path("tests/clients/go"));
        assert_eq!(output(run.env("CGO_ENABLED", "0")), "ok\n");
    }
}

#[test]
fn the_crawl_fetches_each_page_once() {
    assert_eq!(
        python("docs/recipes/crawl.py", &Server::start()),
        ["first crawl: 5 pages\nsecond crawl: 0 pages\n"; 2]
    );
}

#[test]
fn every_weekly_crawl_fetches_and_no_history_ends_early() {
    assert_eq!(python("tests/clients/recipe_times.py", &Server::start()), ["ok\n"; 2]);
}

#[test]
fn recommendations_never_repeat() {
    for printed in python("docs/recipes/recommendations.py", &Server::start()) {
        let visits = "visit 1: ['drama', 'comedy']\nvisit 2: ['western', 'musical']\nvisit 3: ['thriller']\nvisit 4: []\n";
        assert!(
            printed.starts_with(visits)
                && printed.ends_with("after a reset: ['drama', 'comedy']\n"),
            "{printed}"
        );
        assert!(figure(&printed, "bytes:") < 240);
    }
}

#[test]
fn the_blocklist_answers_for_any_spelling_of_a_host() {
    let load = r#""$0" load ads tests/fixtures/lists/hosts.txt --as domains --subdomains
        echo top.example | "$0" load manual --as domains"#;
    let hosts = [
        "https://cdn.ADS.example/x",
        "top.example.",
        "www.Bücher.example.",
        "news.example",
        "example.",
    ];
    let verdicts =
        ["blocked by ads", "blocked by ads, manual", "blocked by ads", "allowed", "allowed"];
    let lines = hosts.iter().zip(verdicts).map(|(host, verdict)| format!("{host}: {verdict}\n"));
    let printed = python_after(
        load,
        "docs/recipes/blocklist.py",
        &[&["ads,manual"][..], &hosts].concat(),
        &Server::start(),
    );
    assert_eq!(printed, [&*lines.collect::<String>(); 2]);
}

#[test]
fn the_sharded_filter_spans_the_cluster_and_keeps_its_promises() {
    let load = r#"seq 0 199999 | "$0" load known --as lines --error 0.01 --shards 12"#;
    let cluster = Cluster::start();
    for printed in python_after(load, "docs/recipes/sharded.py", &[], &cluster.nodes[0]) {
        assert_eq!(figure(&printed, "known ids lost:"), 0);
        assert!((1..=2000).contains(&figure(&printed, "let through:")), "{printed}");
    }
    assert!(cluster.nodes.iter().all(|node| node.client().int("DBSIZE") > 0));
}
