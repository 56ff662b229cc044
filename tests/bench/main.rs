//! The benchmark behind `scripts/bench`. It prints Markdown tables, and its progress on stderr.

mod chart;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../server/harness/client.rs"]
mod client;
mod contender;
mod cpu;
mod items;
mod kernel;
mod memory;
mod scale;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../server/harness/server.rs"]
mod server;
mod stalls;
mod table;
mod traffic;

use std::path::PathBuf;
use std::process::ExitCode;

/// What the command line asked for.
pub struct Settings {
    peer: Option<PathBuf>,
    rounds: usize,
    chart: PathBuf,
}

type Section = (&'static str, fn(&Settings));

const SECTIONS: [Section; 9] = [
    ("small", cpu::small),
    ("grown", cpu::grown),
    ("large", cpu::large),
    ("cuckoo", cpu::cuckoo),
    ("redisbloom", cpu::redisbloom_format),
    ("memory", memory::run),
    ("stalls", stalls::run),
    ("scale", scale::run),
    ("kernel", kernel::run),
];

fn parse() -> Result<(Settings, Vec<Section>), String> {
    let mut settings = Settings {
        peer: None,
        rounds: 7,
        chart: server::module_path().with_file_name("scale.svg"),
    };
    let mut sections = Vec::new();
    // Cargo has changed directory, but paths are relative to where the user was.
    let caller = PathBuf::from(std::env::var_os("BENCH_CALLER").unwrap_or_default());
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    while let Some(argument) = arguments.next() {
        let mut value = || arguments.next().ok_or(format!("{argument} needs a value"));
        match argument.as_str() {
            "--peer" => {
                settings.peer = Some(
                    std::fs::canonicalize(caller.join(value()?))
                        .map_err(|error| format!("--peer: {error}"))?,
                )
            }
            "--rounds" => {
                settings.rounds = value()?
                    .parse()
                    .ok()
                    .filter(|&n| n > 0)
                    .ok_or("--rounds needs a positive number")?
            }
            "--chart" => settings.chart = caller.join(value()?),
            name => sections.push(
                *SECTIONS
                    .iter()
                    .find(|(known, _)| *known == name)
                    .ok_or(format!("unknown argument {name:?}"))?,
            ),
        }
    }
    Ok((settings, if sections.is_empty() { SECTIONS.into() } else { sections }))
}

fn main() -> ExitCode {
    match parse() {
        Ok((settings, sections)) => {
            sections.iter().for_each(|(_, run)| run(&settings));
            ExitCode::SUCCESS
        }
        Err(problem) => {
            let names = SECTIONS.map(|(name, _)| name).join(" ");
            eprintln!(
                "{problem}\nusage: scripts/bench [--peer PATH.so] [--rounds N] [--chart PATH.svg] [SECTION...]\nsections: {names}"
            );
            ExitCode::from(2)
        }
    }
}
