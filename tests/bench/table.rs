//! Markdown tables.

use std::borrow::Borrow;

pub fn heading(title: &str, columns: &[impl Borrow<str>]) {
    println!(
        "\n### {title}\n\n| {} |\n|---{}|",
        columns.join(" | "),
        "|--:".repeat(columns.len() - 1)
    );
}

pub fn row(label: &str, cells: &[String]) {
    println!("| {label} | {} |", cells.join(" | "));
}

/// A dash where there is no figure.
pub fn figure(value: Option<f64>, decimals: usize) -> String {
    value.map_or("–".to_owned(), |value| format!("{value:.decimals$}"))
}

/// 1500000 as "1.5M".
pub fn short(count: u64) -> String {
    match count {
        1_000_000.. => format!("{}M", count as f64 / 1e6),
        _ => format!("{}k", count as f64 / 1e3),
    }
}
