//! A load that cannot work says why, and harms nothing. So does a command that panics.

use std::fs;

use crate::harness::*;

fn module() -> String {
    module_path().display().to_string()
}

/// CI also runs this one on Redis 6.2.
#[test]
fn only_redis_7_and_later_load_it_and_an_older_one_is_told_so() {
    let is_too_old = Launch::bare().start().client().is_redis_before([7, 0]);
    let live =
        Launch::bare().config(if is_too_old { "" } else { "enable-module-command yes" }).start();
    let mut client = live.client();
    if is_too_old {
        client.refuses_with("MODULE LOAD", module(), "Error loading");
        assert_eq!(client.get::<String>("PING"), "PONG");
        let at_start = Launch::bare().module(&module_path(), "").try_start().err().unwrap();
        for log in [live.log(), at_start] {
            assert!(
                log.contains("needs Redis 7.0 or later") && !log.contains("BUG REPORT"),
                "{log}"
            );
        }
    } else {
        client.with::<()>("MODULE LOAD", module());
        assert_eq!(client.int("BF.ADD k a"), 1);
    }
}

#[test]
fn a_second_ironbloom_is_named_as_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("copy.so");
    fs::copy(module_path(), &copy).unwrap();
    for (first, path, second) in [
        ("", module_path(), ""),
        ("", copy.clone(), ""),
        ("", module_path(), "coexist yes"),
        ("coexist yes", copy, ""),
    ] {
        let launch = Launch::bare().module(&module_path(), first).module(&path, second);
        let log = launch.try_start().err().unwrap();
        assert!(
            log.contains("ironbloom is already loaded") && !log.contains("RedisBloom"),
            "{log}"
        );
    }
}

#[test]
fn a_refused_load_on_a_live_server_leaves_no_trace() {
    let server = Launch::bare().config("enable-module-command yes").start();
    let mut client = server.client();
    for arguments in [["coexist", "maybe", "ERROR_RATE", "0.1"], ["INITIAL_SIZE", "5", "SIZE", "5"]]
    {
        client.refuses_with("MODULE LOAD", (module(), &arguments), "Error loading");
    }
    assert!(server.log().contains("coexist must be yes or no"));
    client.with::<()>("MODULE LOAD", module());
    client.refuses_with(
        "MODULE LOAD",
        (module(), "coexist", "yes", "INITIAL_SIZE", 5),
        "Error loading",
    );
    client.run("BF.INSERT k FORMAT REDISBLOOM ITEMS a");
    assert_eq!(client.bloom_info("k", "CAPACITY"), 100);
    assert_eq!(client.get::<String>("TYPE k"), "MBbloom--");
}

/// Only a debug build can be made to panic.
#[cfg(debug_assertions)]
#[test]
fn a_panic_fails_a_read_and_stops_the_server_in_a_write() {
    let mut server = Launch::ironbloom()
        .config(&format!("{AOF}\ncrash-memcheck-enabled no"))
        .through("env IRONBLOOM_PANIC_ON_KEY=doomed")
        .start();
    let mut client = server.client();
    client.run("BF.ADD k a");
    client.refuses("BF.EXISTS doomed a", "internal error");
    assert_eq!(client.int("BF.EXISTS k a"), 1);
    assert!(command("BF.ADD doomed", "a").exec(&mut client.0).unwrap_err().is_io_error());
    wait_until("the server stops", || server.has_exited());
    let log = server.take_log();
    assert!(log.contains("panicked") && log.contains("a write failed midway"), "{log}");
    assert_eq!(server.restart().int("BF.EXISTS k a"), 1);
}
