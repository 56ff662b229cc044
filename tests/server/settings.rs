//! Settings, by `CONFIG`, the config file and load arguments.

use crate::harness::*;

fn setting(client: &mut Client, name: &str) -> String {
    client.get::<[String; 2]>(&format!("CONFIG GET {name}"))[1].clone()
}

#[test]
fn new_filters_take_the_settings() {
    let server = Server::with("bf.bf-initial-size 777\nbf.cf-bucket-size 8");
    let mut client = server.client();
    client.run("CONFIG SET bf.bf-error-rate 0.002 bf.bf-expansion-factor 5 bf.cf-error-rate 0.03");
    client.run("CONFIG SET bf.cf-initial-size 99 bf.cf-max-iterations 7 bf.cf-expansion-factor 4");
    client.run("BF.ADD b x");
    client.run("CF.ADD c x");
    assert_eq!([client.bloom_info("b", "CAPACITY"), client.bloom_info("b", "EXPANSION")], [777, 5]);
    assert_eq!(client.get::<[f64; 1]>("BF.INFO b ERROR"), [0.002]);
    assert_eq!(
        ["Bucket size", "Max iterations", "Expansion rate"]
            .map(|field| client.field::<i64>("CF.INFO c", field)),
        [8, 7, 4]
    );
    assert_eq!(
        ["capacity", "target_error"].map(|field| client.field::<f64>("CF.STATS c", field)),
        [99.0, 0.03]
    );
}

#[test]
fn a_bad_value_is_refused_and_changes_nothing() {
    let server = Server::start();
    let mut client = server.client();
    for (name, value) in [
        ("bf-error-rate", "1"),
        ("bf-error-rate", "0"),
        ("bf-error-rate", "x"),
        ("cf-error-rate", "1e-15"),
        ("bf-initial-size", "0"),
        ("bf-expansion-factor", "32769"),
        ("cf-bucket-size", "-1"),
        ("bf-format", "other"),
        ("bf-max-size", "1"),
    ] {
        let name = format!("bf.{name}");
        let before = setting(&mut client, &name);
        client.refuses(&format!("CONFIG SET {name} {value}"), "must be");
        assert_eq!(setting(&mut client, &name), before);
    }
}

#[test]
fn load_arguments_work_and_a_rewritten_config_overrides_them() {
    let arguments =
        "ERROR_RATE 0.004 initial_size 50 CF_MAX_EXPANSIONS 3 bf-max-size 2mb bf-format redisbloom";
    let mut server = Launch::bare().module(&module_path(), arguments).start();
    let mut client = server.client();
    let names =
        ["bf-error-rate", "bf-initial-size", "cf-max-expansions", "bf-max-size", "bf-format"];
    let values = |client: &mut Client| names.map(|name| setting(client, &format!("bf.{name}")));
    assert_eq!(values(&mut client), ["0.004", "50", "3", "2097152", "redisbloom"]);
    client.run("CONFIG SET bf.bf-initial-size 100 bf.bf-format native");
    client.run("CONFIG REWRITE");
    assert_eq!(values(&mut server.restart()), ["0.004", "100", "3", "2097152", "native"]);
}

#[test]
fn a_bad_load_argument_stops_the_load_and_is_named() {
    for (arguments, cause) in [
        ("SIZE 5", "unknown load argument \"SIZE\""),
        ("ERROR_RATE", "has no value"),
        ("ERROR_RATE 2", "bf-error-rate must be"),
    ] {
        let log = Launch::bare().module(&module_path(), arguments).try_start().err().unwrap();
        assert!(log.contains(cause) && !log.contains("BUG REPORT"), "{log}");
    }
}

#[test]
fn bare_names_work_on_redis_8_alone() {
    let server = Server::start();
    let mut client = server.client();
    if client.is_redis_before([8, 0]) || client.is_valkey() {
        return client.refuses("CONFIG SET bf-initial-size 5", "Unknown option");
    }
    client.run("CONFIG SET bf-initial-size 5");
    assert_eq!(setting(&mut client, "bf.bf-initial-size"), "5");
    assert_eq!(setting(&mut Server::with("cf-bucket-size 3").client(), "bf.cf-bucket-size"), "3");
}

#[test]
fn cuckoo_defaults_follow_the_format_until_they_are_set() {
    let server = Server::start();
    let mut client = server.client();
    client.run("CONFIG SET bf.bf-format redisbloom");
    client.run("CF.ADD first x");
    assert_eq!(
        client.get::<String>("CF.DEBUG first"),
        "bktsize:2 buckets:512 items:1 deletes:0 filters:1 max_iterations:20 expansion:1"
    );
    client.run("CONFIG SET bf.cf-bucket-size 4");
    client.run("CF.ADD second x");
    assert_eq!(client.field::<i64>("CF.INFO second", "Bucket size"), 4);
    client.refuses("BF.RESERVE k 0.01 10 COUNTING", "use FORMAT NATIVE");
    client.run("BF.RESERVE k 0.01 10 COUNTING FORMAT NATIVE");
}

/// The bucket size, iterations and expansion of a cuckoo filter that an add creates now.
fn cuckoo_tuning(client: &mut Client) -> [i64; 3] {
    client.run("DEL probe");
    client.run("CF.ADD probe x");
    ["Bucket size", "Max iterations", "Expansion rate"]
        .map(|field| client.field("CF.INFO probe", field))
}

/// Each format's defaults.
const TUNINGS: [(&str, [i64; 3]); 2] = [("native", [4, 500, 2]), ("redisbloom", [2, 20, 1])];

#[test]
fn a_tuning_sticks_in_any_order_even_if_it_equals_a_default() {
    for (before, after) in [("native", "redisbloom"), ("redisbloom", "native")] {
        for (_, tuning @ [size, iterations, expansion]) in TUNINGS {
            let lines = format!(
                "bf.cf-bucket-size {size}\nbf.cf-max-iterations {iterations}\nbf.cf-expansion-factor {expansion}"
            );
            let (set, format) = (format!("CONFIG SET {lines}"), format!("bf.bf-format {after}"));
            for (config, commands) in [
                ("", vec![set.clone(), format!("CONFIG SET {format}")]),
                ("", vec![format!("{set} {format}")]),
                (&lines, vec![format!("CONFIG SET {format}")]),
            ] {
                let mut server = Server::with(&format!("bf.bf-format {before}\n{config}"));
                let mut client = server.client();
                commands.iter().for_each(|line| client.run(line));
                assert_eq!(cuckoo_tuning(&mut client), tuning, "{commands:?}");
                assert_eq!(setting(&mut client, "bf.cf-bucket-size"), size.to_string());
                client.run("CONFIG REWRITE");
                assert_eq!(cuckoo_tuning(&mut server.restart()), tuning, "{commands:?}");
            }
        }
    }
}

#[test]
fn a_rewritten_config_pins_nothing_that_nobody_set() {
    let mut server = Server::start();
    for (format, tuning) in TUNINGS.into_iter().cycle().take(3) {
        let mut client = server.restart();
        client.run(&format!("CONFIG SET bf.bf-format {format}"));
        assert_eq!(cuckoo_tuning(&mut client), tuning);
        client.run("CONFIG SET bf.cf-bucket-size 9");
        client.run("CONFIG SET bf.cf-bucket-size auto");
        client.run("CONFIG REWRITE");
        let config = std::fs::read_to_string(server.path("server.conf")).unwrap();
        assert!(!config.contains("cf-"), "{config}");
    }
}
