//! The benchmark behind `scripts/bench`. It prints Markdown tables, and its progress on stderr.

mod chart;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../server/harness/client.rs"]
mod client;
mod contender;
mod forged;
mod items;
mod sections;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../server/harness/server.rs"]
mod server;
mod table;
mod timing;
mod traffic;
mod workload;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use sections::{SECTIONS, Section};

const USAGE: &str = "usage: scripts/bench [--peer PATH.so] [--release PATH.so] [--rounds N] \
    [--only TEXT]... [--chart PATH.svg] [--memory-chart PATH.svg] [SECTION...]";

/// What the command line asked for.
pub struct Settings {
    /// Another module with the same commands.
    peer: Option<PathBuf>,
    /// An earlier build of ironbloom.
    release: Option<PathBuf>,
    rounds: usize,
    /// If there are any, only the rows whose labels contain one of these are measured.
    only: Vec<String>,
    chart: PathBuf,
    memory_chart: PathBuf,
}

impl Settings {
    fn wants(&self, label: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|text| label.contains(text))
    }
}

fn parse() -> Result<(Settings, Vec<Section>), String> {
    let mut settings = Settings {
        peer: None,
        release: None,
        rounds: 7,
        only: Vec::new(),
        chart: server::module_path().with_file_name("scale.svg"),
        memory_chart: server::module_path().with_file_name("memory.svg"),
    };
    let mut sections = Vec::new();
    // Cargo has changed directory, but paths are relative to where the user was.
    let caller = PathBuf::from(std::env::var_os("BENCH_CALLER").unwrap_or_default());
    let module = |path: String| {
        std::fs::canonicalize(caller.join(&path)).map_err(|error| format!("{path}: {error}"))
    };
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    while let Some(argument) = arguments.next() {
        let mut value = || arguments.next().ok_or(format!("{argument} needs a value"));
        match argument.as_str() {
            "--peer" => settings.peer = Some(module(value()?)?),
            "--release" => settings.release = Some(module(value()?)?),
            "--rounds" => {
                settings.rounds = value()?
                    .parse()
                    .ok()
                    .filter(|&n| n > 0)
                    .ok_or("--rounds needs a positive number")?
            }
            "--only" => settings.only.push(value()?),
            "--chart" => settings.chart = caller.join(value()?),
            "--memory-chart" => settings.memory_chart = caller.join(value()?),
            name => sections.push(
                *SECTIONS
                    .iter()
                    .find(|(known, _)| *known == name)
                    .ok_or(format!("unknown argument {name:?}"))?,
            ),
        }
    }
    if sections.is_empty() {
        sections.extend(SECTIONS);
    }
    Ok((settings, sections))
}

fn main() -> ExitCode {
    match parse() {
        Ok((settings, sections)) => {
            for (name, run) in sections {
                let start = Instant::now();
                run(&settings);
                eprintln!("Section {name} took {} s", start.elapsed().as_secs());
            }
            ExitCode::SUCCESS
        }
        Err(problem) => {
            let names = SECTIONS.map(|(name, _)| name).join(" ");
            eprintln!("{problem}\n{USAGE}\nsections: {names}");
            ExitCode::from(2)
        }
    }
}
