//! The tool finds the primary through real Sentinels, and follows their failovers.

use std::io::Write;

use crate::harness::*;
use crate::tool::{Tool, calls, exchange, finish, signal};

/// A real one, which fails over only when it is told to.
struct Sentinel {
    server: Server,
}

impl Sentinel {
    /// It knows the primary as `cache`. Its quorum is out of reach, so that a busy machine cannot
    /// start a failover.
    fn start(primary: &Server, config: &str) -> Self {
        let monitor = format!("sentinel monitor cache 127.0.0.1 {} 2", primary.port);
        Self { server: Launch::bare().config(&monitor).config(config).start() }
    }

    /// The primary's replica must be in sync by now.
    fn watch(primary: &Server) -> Self {
        let sentinel = Self::start(primary, "");
        wait_until("it has found the replica", || sentinel.server.log().contains("+slave"));
        sentinel
    }

    /// Promotes the only replica, whether or not the primary still runs.
    fn fail_over_to(&self, replica: &Server) {
        let mut client = self.server.client();
        wait_until("the Sentinel names the replica", || {
            // It refuses until it has heard enough of the replica, and while it is at work.
            let (_, port): (String, u16) = client.get("SENTINEL GET-MASTER-ADDR-BY-NAME cache");
            if port != replica.port && !self.server.log().contains("+try-failover") {
                client.raw("SENTINEL FAILOVER", "cache");
            }
            port == replica.port
        });
    }
}

struct Watched {
    primary: Server,
    replica: Server,
    sentinel: Sentinel,
    tool: Tool,
}

impl Watched {
    fn start() -> Self {
        let (primary, replica) = (Server::start(), Server::start());
        replica.client().follow(&primary);
        let sentinel = Sentinel::watch(&primary);
        let tool = Tool::at(&format!("redis+sentinel://127.0.0.1:{}/cache", sentinel.server.port));
        Self { primary, replica, sentinel, tool }
    }

    fn fail_over(&self) {
        self.sentinel.fail_over_to(&self.replica);
    }
}

#[test]
fn a_url_names_the_sentinels_the_service_the_database_and_both_logins() {
    let primary = Server::start();
    let mut client = primary.client();
    client.run("CONFIG SET requirepass data");
    let [open, locked] =
        ["", "requirepass watch"].map(|config| Sentinel::start(&primary, config).server);
    let at = |servers: &[&Server], rest: &str| {
        let hosts = Vec::from_iter(servers.iter().map(|s| format!("127.0.0.1:{}", s.port)));
        Tool::at(&format!("redis+sentinel://:data@{}/{rest}", hosts.join(",")))
    };
    at(&[&open], "cache/2").ok("load list --as lines", "a\n");
    client.run("SELECT 2");
    assert_eq!(client.int("BF.EXISTS list a"), 1);
    let report = at(&[&locked], "cache?sentinel_pass=watch").ok("audit", "");
    assert!(report.starts_with("0 findings in 1 filter"), "{report}");
    // The first two are of no use.
    assert_eq!(at(&[&primary, &locked, &open], "cache/2").ok("check list", "a\nb\n"), "a\n");

    at(&[&locked], "cache").refuses("audit", "", "?sentinel_pass=");
    at(&[&open], "typo").refuses("audit", "", "knows no service named typo");
    at(&[&open], "").refuses("audit", "", "the URL is not of the form");
    at(&[&primary], "cache").refuses("audit", "", "is not a Sentinel");
}

#[test]
fn a_sentinel_is_not_taken_for_an_empty_server() {
    let primary = Server::start();
    let sentinel = Sentinel::start(&primary, "").server;
    for line in ["audit", "audit --prometheus", "audit --counters", "check list", "dedupe list"] {
        Tool::on(&sentinel).refuses(line, "a\n", "is a Sentinel; name its service");
    }
}

#[test]
fn a_running_dedupe_leaves_the_old_primary_and_outlives_the_sentinel() {
    let mut watched = Watched::start();
    let mut dedupe = watched.tool.spawn("dedupe seen");
    assert_eq!(exchange(&mut dedupe, "before"), "before");
    watched.primary.client().await_replica(&mut watched.replica.client());
    // The old primary still takes writes.
    watched.fail_over();
    assert_eq!(exchange(&mut dedupe, "before\nafter"), "after");
    watched.sentinel.server.kill();
    let ran = finish(dedupe, "after\nalone\n");
    assert_eq!((ran.code, &*ran.out, &*ran.err), (Some(0), "alone\n", ""));
    BLOOM.assert_holds(&mut watched.replica.client(), "seen", &["after", "alone"].map(From::from));
}

#[test]
fn a_running_check_leaves_a_stalled_primary() {
    let watched = Watched::start();
    watched.tool.ok("load list --as lines", "member\n");
    watched.primary.client().await_replica(&mut watched.replica.client());
    let mut check = watched.tool.spawn("check list --timeout 5m");
    assert_eq!(exchange(&mut check, "member"), "member");
    signal(watched.primary.process_id(), "STOP");
    writeln!(check.stdin.as_mut().unwrap(), "other\nmember").unwrap();
    watched.fail_over();
    let ran = finish(check, "");
    assert_eq!((ran.code, &*ran.out, &*ran.err), (Some(0), "member\n", ""));
}

#[test]
fn a_swap_on_a_primary_that_is_being_replaced_is_done_again() {
    let watched = Watched::start();
    let Watched { primary, replica, tool, .. } = &watched;
    tool.ok("load list --as lines", "old\n");
    tool.write("new", "new\n");
    // A failover's first step. For up to a second more, the Sentinel names the old primary.
    replica.client().run("REPLICAOF NO ONE");
    let mut client = primary.client();
    wait_until("the replica has left", || client.info::<u8>("connected_slaves") == 0);
    let before = calls(primary, "WAIT");
    let load = tool.spawn("load list new --as lines");
    wait_until("the tool waits for the replica", || calls(primary, "WAIT") > before);
    signal(load.id(), "STOP");
    watched.fail_over();
    primary.client().follow(replica);
    signal(load.id(), "CONT");
    let ran = finish(load, "");
    assert_eq!(ran.code, Some(0), "{ran:?}");
    assert_eq!(Tool::on(replica).ok("check list", "old\nnew\n"), "new\n");
    assert_eq!(replica.client().int("DBSIZE"), 1);
}
