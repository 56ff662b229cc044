//! A line chart in SVG, with a logarithmic x axis.

use crate::table::short;

const COLOURS: [&str; 4] = ["#c0392b", "#1f6fb2", "#777777", "#1e8449"];
const LEFT: f64 = 60.0;
const RIGHT: f64 = 690.0;
const TOP: f64 = 70.0;
const BOTTOM: f64 = 360.0;

/// Each point is an x, and a y for each series that has one.
pub fn draw(series: &[&str; 4], points: &[(u64, [Option<f64>; 4])]) -> String {
    let (first, last) = ((points[0].0 as f64).log10(), (points[points.len() - 1].0 as f64).log10());
    let highest =
        points.iter().flat_map(|(_, ys)| ys.iter().flatten()).fold(0.0, |a: f64, &b| a.max(b));
    let hundreds = (highest / 100.0).ceil();
    let x = |items: u64| LEFT + (RIGHT - LEFT) * ((items as f64).log10() - first) / (last - first);
    let y = |cost: f64| BOTTOM - (BOTTOM - TOP) * cost / (hundreds * 100.0);
    let text = |x: f64, y: f64, anchor: &str, colour: &str, text: &str| {
        format!(
            r#"<text x="{x:.0}" y="{y:.0}" text-anchor="{anchor}" fill="{colour}">{text}</text>"#
        )
    };

    let mut parts = vec![
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 410" font-family="sans-serif" font-size="13">"#.to_owned(),
        r#"<rect width="720" height="410" fill="white"/>"#.to_owned(),
        text(LEFT, 22.0, "start", "black", "Server CPU for each item found, in nanoseconds"),
        text((LEFT + RIGHT) / 2.0, 400.0, "middle", "black", "Items in the filter"),
    ];
    for cost in (0..=hundreds as u32).map(|hundreds| f64::from(hundreds * 100)) {
        parts.push(format!(r##"<path d="M{LEFT} {:.0}H{RIGHT}" stroke="#dddddd"/>"##, y(cost)));
        parts.push(text(LEFT - 8.0, y(cost) + 4.0, "end", "black", &cost.to_string()));
    }
    parts.extend(
        points
            .iter()
            .map(|&(items, _)| text(x(items), BOTTOM + 20.0, "middle", "black", &short(items))),
    );
    for (index, (name, colour)) in series.iter().zip(COLOURS).enumerate() {
        let line: Vec<_> = points
            .iter()
            .filter_map(|(items, ys)| Some(format!("{:.0},{:.0}", x(*items), y(ys[index]?))))
            .collect();
        if !line.is_empty() {
            parts.push(format!(
                r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="2"/>"#,
                line.join(" ")
            ));
            parts.push(text(LEFT + 160.0 * index as f64, 48.0, "start", colour, name));
        }
    }
    parts.join("\n") + "\n</svg>\n"
}
