//! A line chart in SVG, with a logarithmic axis of items.

use std::path::Path;

use crate::table::short;
use crate::timing::{least, most};

const COLOURS: [&str; 4] = ["#c0392b", "#1f6fb2", "#777777", "#1e8449"];
const LEFT: f64 = 60.0;
const RIGHT: f64 = 690.0;
const TOP: f64 = 70.0;
const BOTTOM: f64 = 360.0;

/// A name, and a value for each count of items. One without points is left out.
pub type Series<'a> = (&'a str, Vec<(u64, f64)>);

/// `step` is the distance between the horizontal lines.
pub fn write(path: &Path, title: &str, step: f64, series: &[Series]) {
    let points = || series.iter().flat_map(|(_, points)| points);
    let decades = || points().map(|&(items, _)| (items as f64).log10());
    let (first, last) = (least(decades()).unwrap(), most(decades()).unwrap());
    let steps = (most(points().map(|&(_, value)| value)).unwrap() / step).ceil();
    let x = |items: u64| LEFT + (RIGHT - LEFT) * ((items as f64).log10() - first) / (last - first);
    let y = |value: f64| BOTTOM - (BOTTOM - TOP) * value / (steps * step);
    let text = |x: f64, y: f64, anchor: &str, colour: &str, text: &str| {
        format!(
            r#"<text x="{x:.0}" y="{y:.0}" text-anchor="{anchor}" fill="{colour}">{text}</text>"#
        )
    };
    let rule = |path: String| format!(r##"<path d="{path}" stroke="#dddddd"/>"##);

    let mut parts = vec![
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 410" font-family="sans-serif" font-size="13">"#.to_owned(),
        r#"<rect width="720" height="410" fill="white"/>"#.to_owned(),
        text(LEFT, 22.0, "start", "black", title),
        text((LEFT + RIGHT) / 2.0, 400.0, "middle", "black", "Items in the filter"),
    ];
    for value in (0..=steps as u32).map(|steps| f64::from(steps) * step) {
        parts.push(rule(format!("M{LEFT} {:.0}H{RIGHT}", y(value))));
        parts.push(text(LEFT - 8.0, y(value) + 4.0, "end", "black", &value.to_string()));
    }
    for items in (first.ceil() as u32..=last as u32).map(|decade| 10_u64.pow(decade)) {
        parts.push(rule(format!("M{:.0} {TOP}V{BOTTOM}", x(items))));
        parts.push(text(x(items), BOTTOM + 20.0, "middle", "black", &short(items)));
    }
    for (index, ((name, points), colour)) in series.iter().zip(COLOURS).enumerate() {
        let point = |&(items, value): &(u64, f64)| format!("{:.1},{:.1}", x(items), y(value));
        let line = points.iter().map(point).collect::<Vec<_>>().join(" ");
        if !line.is_empty() {
            parts.push(format!(
                r#"<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>"#
            ));
            parts.push(text(LEFT + 160.0 * index as f64, 48.0, "start", colour, name));
        }
    }
    std::fs::write(path, parts.join("\n") + "\n</svg>\n").unwrap();
    eprintln!("Wrote {}", path.display());
}
