//! The tool waits for an ordinary server, and no longer than `--timeout`.

use std::collections::HashSet;
use std::io::Write;
use std::process::Command;
use std::thread;

use crate::harness::*;
use crate::relay::{self, Verdict};
use crate::tool::{Tool, calls, exchange, finish, lines, signal, url_of};

#[test]
fn a_connection_that_was_closed_for_idleness_is_opened_again() {
    let server = Server::with("timeout 1");
    let tool = Tool::at(&format!("{}/3", url_of(&server)));
    tool.ok("load list --as lines", "member\n");
    let [mut check, mut dedupe] = ["check list", "dedupe list"].map(|line| tool.spawn(line));
    let load = tool.spawn("load slow --as lines");
    assert_eq!(exchange(&mut check, "member"), "member");
    assert_eq!(exchange(&mut dedupe, "first"), "first");
    let mut client = server.client();
    wait_until("all four runs have connected", || calls(&server, "COMMAND|INFO") == 4);
    wait_until("they are closed", || client.info::<u8>("connected_clients") == 1);
    for (child, printed) in [(dedupe, "second\n"), (check, "first\nsecond\n"), (load, "2 distinct")]
    {
        let ran = finish(child, "first\nsecond\n");
        assert!(ran.code == Some(0) && ran.err.is_empty() && ran.out.contains(printed), "{ran:?}");
    }
}

/// Has the server put off a running `dedupe` and a new one, and then relent.
fn assert_waits(server: &Server, cause: &str, begin: impl FnOnce(), relent: impl FnOnce()) {
    let tool = Tool::on(server);
    let mut running = tool.spawn("dedupe seen");
    assert_eq!(exchange(&mut running, "before"), "before");
    begin();
    writeln!(running.stdin.as_mut().unwrap(), "before\nmeanwhile").unwrap();
    tool.write("list", "before\nother\n");
    let new = tool.spawn("check seen list");
    let hasty = tool.run("info seen --timeout 2.5s", "");
    relent();
    assert!(hasty.code == Some(2) && hasty.err.contains(cause), "{hasty:?}");
    for (child, printed) in [(running, "meanwhile\n"), (new, "before\n")] {
        let ran = finish(child, "");
        assert_eq!((ran.code, &*ran.out, &*ran.err), (Some(0), printed, ""));
    }
}

#[test]
fn it_waits_for_a_stalled_server() {
    let server = Server::start();
    let send = |name| signal(server.process_id(), name);
    assert_waits(&server, "does not answer; gave up after", || send("STOP"), || send("CONT"));
}

fn run_endless_script(server: &Server) {
    let (mut looping, mut client) = (server.client(), server.client());
    client.run("CONFIG SET busy-reply-threshold 10");
    let script = command("EVAL", ("while true do end", 0));
    looping.0.send_packed_command(&script.get_packed_command()).unwrap();
    wait_until("it is busy", || client.attempt::<()>("GET", "key").is_err());
}

#[test]
fn it_waits_for_a_busy_script() {
    let server = Server::start();
    let begin = || run_endless_script(&server);
    assert_waits(&server, "BUSY", begin, || server.client().run("SCRIPT KILL"));
}

#[test]
fn a_retry_that_the_timeout_cuts_short_does_not_hide_the_cause() {
    let server = Server::start();
    run_endless_script(&server);
    let mut sent = HashSet::new();
    let tool = relay::through(&server, move |words| {
        let is_retry = words[0] != b"HELLO" && !sent.insert(words.clone());
        if is_retry { Verdict::Swallow } else { Verdict::Pass }
    });
    let ran = tool.run("info seen --timeout 2s", "");
    assert!(ran.code == Some(2) && ran.err.contains("BUSY"), "{ran:?}");
    assert!(ran.err.contains("gave up after"), "{ran:?}");
}

#[test]
fn it_waits_while_the_server_loads() {
    let server = Server::with("loading-process-events-interval-bytes 1024\nrdbcompression no");
    let (mut loading, mut client) = (server.client(), server.client());
    let begin = || {
        client.run("DEBUG POPULATE 5000 filler 1100");
        client.run("CONFIG SET key-load-delay 20000");
        loading.0.send_packed_command(&command("DEBUG", "RELOAD").get_packed_command()).unwrap();
        wait_until("it loads", || client.info::<u8>("loading") == 1);
    };
    assert_waits(&server, "LOADING", begin, || server.client().run("CONFIG SET key-load-delay 0"));
}

#[test]
fn it_waits_for_a_cluster_that_is_down() {
    let server = Server::with("cluster-enabled yes");
    let change = |line: &str, state: &str| {
        let mut client = server.client();
        client.run(line);
        wait_until(state, || client.get::<String>("CLUSTER INFO").contains(state));
    };
    change("CLUSTER ADDSLOTSRANGE 0 16383", "state:ok");
    let begin = || change("CLUSTER DELSLOTS 1", "state:fail");
    assert_waits(&server, "CLUSTERDOWN", begin, || change("CLUSTER ADDSLOTS 1", "state:ok"));
}

#[test]
fn it_outlives_a_restart_but_does_not_wait_for_a_server_that_never_was() {
    let socket = Tool::offline();
    let tool = Tool::at(&format!("unix://{}", socket.path("socket").display()));
    let ran = tool.run("info seen", "");
    assert!(ran.err.contains("cannot connect") && !ran.err.contains("gave up"), "{ran:?}");

    let mut server = Server::with(&format!("{AOF}\nunixsocket {:?}", socket.path("socket")));
    let mut running = tool.spawn("dedupe seen");
    assert_eq!(exchange(&mut running, "before"), "before");
    server.kill();
    writeln!(running.stdin.as_mut().unwrap(), "before\nmeanwhile").unwrap();
    server.restart();
    let ran = finish(running, "");
    assert_eq!((ran.code, &*ran.out), (Some(0), "meanwhile\n"), "{ran:?}");
}

#[test]
fn a_lookup_whose_reply_is_lost_is_repeated_and_an_add_is_not() {
    let server = Server::start();
    Tool::on(&server).ok("load seen --as lines --capacity 100", "member\n");
    for (line, verb, outcome) in [
        ("check seen", "BF.HAS", (Some(0), "member\n", 2)),
        ("dedupe seen", "BF.PUT", (Some(2), "", 1)),
    ] {
        let mut is_first = true;
        let tool = relay::through(&server, move |words| {
            let is_lost = words[0] == verb.as_bytes() && std::mem::take(&mut is_first);
            if is_lost { Verdict::LoseReply } else { Verdict::Pass }
        });
        let (ran, mut client) = (tool.run(line, "member\nnew\n"), server.client());
        wait_until("its commands have run", || client.info::<u8>("connected_clients") == 1);
        assert_eq!((ran.code, &*ran.out, calls(&server, verb)), outcome, "{ran:?}");
    }
}

#[test]
fn a_user_who_may_only_read_can_check_back_up_and_audit() {
    let cluster = Cluster::start();
    let members = items("member", 0..500);
    Tool::on(&cluster.nodes[0]).ok("load list --as lines --shards 4", lines(&members));
    for node in &cluster.nodes {
        let mut client = node.client();
        client.run("ACL SETUSER reader on >secret ~list* +@read");
        if client.is_redis_before([7, 2]) {
            client.run("ACL SETUSER reader +bf.has +bf.stats +bf.scandump");
        }
    }
    let tool = Tool::at(&format!("redis://reader:secret@127.0.0.1:{}", cluster.nodes[1].port));
    tool.assert_holds("list", &members);
    assert_eq!(tool.info("list")["shards"], 4);
    tool.ok("copy list file:list", "");
    cluster.nodes.iter().for_each(|node| node.client().run("ACL SETUSER reader +cluster|slots"));
    let ran = tool.run("audit", "");
    assert!(ran.code == Some(0) && ran.out.starts_with("0 findings in 4 filters"), "{ran:?}");
    tool.refuses("dedupe list", "new\n", "NOPERM");
}

#[test]
fn a_url_may_have_only_a_password() {
    let server = Server::start();
    server.client().run("CONFIG SET requirepass se/cret");
    let at = |login| Tool::at(&format!("redis://{login}@127.0.0.1:{}", server.port));
    assert_eq!(at("se%2Fcret").ok("dedupe seen", "a\n"), "a\n");
    assert_eq!(at(":se%2Fcret").ok("check seen", "a\n"), "a\n");
    at("wrong").refuses("check seen", "a\n", "WRONGPASS");
    at("wrong").refuses("check seen --timeout 0", "a\n", "a time over 0");
}

#[test]
fn a_url_names_the_database_and_the_login_as_it_does_to_redis_py() {
    let server = Server::start();
    let mut client = server.client();
    client.run("ACL SETUSER loader on >secret ~* +@all");
    client.run("ACL SETUSER default off");
    let at = |rest| Tool::at(&format!("{}{rest}&username=loader&password=secret", url_of(&server)));
    for (rest, database) in [("?db=2", 2), ("/1?db=3", 3), ("/4?db=", 4), ("?db=5&db=6", 5)] {
        at(rest).ok("load list --as lines", "a\n");
        client.run(&format!("SELECT {database}"));
        assert_eq!(client.int("BF.EXISTS list a"), 1, "{rest}");
    }
    at("?db=99").refuses("info list --timeout 1h", "", "DB index is out of range");
    at("?db=two").refuses("info list", "", "the URL is not of the form");
}

fn openssl(tool: &Tool, line: &str) {
    let made =
        Command::new("openssl").args(line.split_whitespace()).current_dir(tool.path("")).output();
    assert!(made.as_ref().unwrap().status.success(), "{made:?}");
}

/// As the manuals make one: it is an authority's, and names no host.
fn certify(tool: &Tool, name: &str, options: &str) {
    let key = format!("-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key");
    openssl(tool, &format!("req -x509 {key} -subj /CN={name} -out {name}.pem {options}"));
}

/// Has the server show that certificate, and returns the option that reaches it.
fn serve_tls(server: &Server, tool: &Tool, name: &str) -> String {
    let [own, key, authority] = [&format!("{name}.pem"), &format!("{name}.key"), "authority.pem"]
        .map(|file| tool.path(file).display().to_string());
    let files = format!("tls-cert-file {own} tls-key-file {key} tls-ca-cert-file {authority}");
    let mut port = 0;
    server.client().run(&format!("CONFIG SET {files}"));
    wait_until("a port is free", || {
        port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        server.client().attempt::<()>("CONFIG SET tls-port", port).is_ok()
    });
    format!("--url rediss://127.0.0.1:{port}")
}

#[test]
fn tls_takes_a_client_certificate_and_a_plain_self_signed_one() {
    let (server, tool) = (Server::start(), Tool::offline());
    certify(&tool, "authority", "");
    certify(&tool, "plain", "");
    let signed = "-CA authority.pem -CAkey authority.key -addext basicConstraints=CA:FALSE";
    certify(&tool, "client", signed);
    certify(&tool, "named", &format!("{signed} -addext subjectAltName=IP:127.0.0.1"));
    certify(&tool, "misnamed", &format!("{signed} -addext subjectAltName=DNS:other.example"));
    tool.write("both.pem", [tool.read("client.pem"), tool.read("client.key")].concat());
    let client = "--cert client.pem --key client.key";

    let dedupe = format!("dedupe seen {}", serve_tls(&server, &tool, "plain"));
    assert_eq!(tool.ok(&format!("{dedupe} --cacert plain.pem {client}"), "a\n"), "a\n");
    assert_eq!(tool.ok(&format!("{dedupe} --cacert plain.pem --cert both.pem"), "a\nb\n"), "b\n");
    tool.refuses(
        &format!("{dedupe} --cacert authority.pem {client}"),
        "",
        "invalid peer certificate",
    );
    for (trusted, code) in [("plain.pem", 0), ("authority.pem", 2)] {
        let mut command = tool.command(format!("{dedupe} {client}").split(' '));
        let ran = finish(command.env("SSL_CERT_FILE", trusted).spawn().unwrap(), "");
        assert_eq!((ran.code, ran.err.contains("certificate")), (Some(code), code == 2), "{ran:?}");
    }
    // The server's alert may be lost when it resets the connection.
    tool.refuses(&format!("{dedupe} --cacert plain.pem"), "", "lost the connection");
    tool.refuses(&format!("{dedupe} --cacert plain.key"), "", "cannot read a certificate");
    tool.refuses(&format!("{dedupe} --cacert plain.pem --cert client.pem"), "", "private key");

    let check = |name| {
        format!("check seen {} --cacert authority.pem {client}", serve_tls(&server, &tool, name))
    };
    assert_eq!(tool.ok(&check("named"), "a\n"), "a\n");
    tool.refuses(&check("misnamed"), "a\n", "not valid for name");

    openssl(&tool, "x509 -in plain.pem -key plain.key -days 0 -out expired.pem");
    tool.write("expired.key", tool.read("plain.key"));
    let expired = format!(
        "check seen {} --cacert expired.pem {client}",
        serve_tls(&server, &tool, "expired")
    );
    // Certificates count whole seconds.
    thread::sleep(std::time::Duration::from_millis(1100));
    tool.refuses(&expired, "a\n", "expired");
}
