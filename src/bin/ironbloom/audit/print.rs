//! A survey for people, for programs and for Prometheus.

use std::collections::BTreeSet;

use indicatif::HumanBytes;
use serde_json::json;

use super::problems::Problem;
use super::survey::{Finding, Survey};
use crate::terminal::{Output, counted, shown};

/// A series for each of 100,000 keys would swamp Prometheus. The counts cover them all.
const SERIES_A_PROBLEM: usize = 100;

fn with_problem(survey: &Survey, problem: Problem) -> Vec<(&Finding, &String)> {
    survey.findings.iter().filter(|(finding, _)| finding.problem == problem).collect()
}

pub fn text(survey: &Survey, output: &mut Output) {
    for problem in Problem::ALL {
        let findings = with_problem(survey, problem);
        if findings.is_empty() {
            continue;
        }
        output.line(format!("{} ({}): {}", problem.name(), findings.len(), problem.advice()));
        for (Finding { key, database, node, .. }, detail) in findings {
            let database =
                if *database == 0 { String::new() } else { format!(" in db {database}") };
            let node =
                if survey.counters.len() == 1 { String::new() } else { format!(" on {node}") };
            output.line(format!("  {}{database}{node}: {detail}", shown(key)));
        }
    }
    output.line(format!(
        "{} in {} ({}), among {} on {}",
        counted(survey.findings.len() as u64, "finding"),
        counted(survey.filters, "filter"),
        HumanBytes(survey.bytes),
        counted(survey.keys, "key"),
        counted(survey.counters.len() as u64, "node"),
    ));
}

pub fn json(survey: &Survey, output: &mut Output) {
    let Survey { keys, filters, bytes, counters, findings } = survey;
    // A finding a line, so that a long list is never held as a tree.
    let nodes = json!(counters);
    output.line(format!(
        r#"{{"keys":{keys},"filters":{filters},"bytes":{bytes},"nodes":{nodes},"findings":["#
    ));
    for (index, (Finding { problem, key, database, node }, detail)) in findings.iter().enumerate() {
        let finding = json!({
            "problem": problem.name(),
            "key": shown(key),
            "db": database,
            "node": node,
            "detail": detail,
            "advice": problem.advice(),
        });
        output.line(format!("{finding}{}", if index + 1 < findings.len() { "," } else { "" }));
    }
    output.line("]}");
}

fn label(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

fn family(output: &mut Output, name: &str, kind: &str, help: &str) {
    output.line(format!("# HELP {name} {help}\n# TYPE {name} {kind}"));
}

pub fn prometheus(survey: &Survey, output: &mut Output) {
    let fields: BTreeSet<_> = survey.counters.values().flat_map(|fields| fields.keys()).collect();
    for field in fields {
        let (name, kind) = match field.as_str() {
            "filters" | "bytes" => (format!("ironbloom_{field}"), "gauge"),
            _ => (format!("ironbloom_{field}_total"), "counter"),
        };
        family(output, &name, kind, &format!("The module's INFO field {field}."));
        for (node, fields) in &survey.counters {
            if let Some(value) = fields.get(field) {
                output.line(format!("{name}{{node={}}} {value}", label(node)));
            }
        }
    }
    let all = Problem::ALL.map(|problem| (label(problem.name()), with_problem(survey, problem)));
    family(output, "ironbloom_audit_findings", "gauge", "The keys that have a problem.");
    for (problem, findings) in &all {
        output.line(format!("ironbloom_audit_findings{{problem={problem}}} {}", findings.len()));
    }
    let help = format!("1 for each of the first {SERIES_A_PROBLEM} keys that have a problem.");
    family(output, "ironbloom_audit_finding", "gauge", &help);
    for (problem, findings) in &all {
        for (Finding { key, database, node, .. }, _) in findings.iter().take(SERIES_A_PROBLEM) {
            let (node, key) = (label(node), label(&shown(key)));
            output.line(format!(
                "ironbloom_audit_finding{{problem={problem},node={node},db=\"{database}\",key={key}}} 1"
            ));
        }
    }
}
