//! The times as an SVG: a panel of bars for each size.

use super::numbers::{count, seconds};
use super::results::Results;
use super::series::{Build, Operation, Series};

/// There is no background, so these mid-tones have to show on both white and black.
const INK: &str = "#787f88";
const BARS: [&str; 3] = ["#2f81f7", "#d9730d", "#1f9d7a"];

const LEFT: f64 = 240.0;
const TOP: f64 = 84.0;
const PANEL: f64 = 220.0;
/// The rest of a panel is for the figure beside its longest bar.
const LONGEST_BAR: f64 = 160.0;
const ROW: f64 = 52.0;
const BAR: f64 = 13.0;

fn text(x: f64, y: f64, style: &str, words: &str) -> String {
    format!(r#"<text x="{x}" y="{y}" {style}>{words}</text>"#)
}

fn bar(x: f64, y: f64, width: f64, operation: Operation) -> String {
    format!(r#"<rect x="{x}" y="{y}" width="{width:.1}" height="11" fill="{}"/>"#, BARS[operation as usize])
}

/// Positions that are `step` apart.
fn from(start: f64, step: f64) -> impl Iterator<Item = f64> {
    (0..=u8::MAX).map(move |index| start + step * f64::from(index))
}

pub(super) fn svg(results: &Results) -> String {
    const TITLE: &str = "Time from the edit until the last Node follows";
    // The chart is for the docs, which describe one build.
    let drawn = results.series().into_iter().filter(|it| it.build() != Some(Build::Baseline));
    let rows: Vec<_> = from(TOP, ROW).zip(drawn).collect();
    let height = rows.last().map_or(TOP, |(y, _)| y + ROW);
    let mut parts = vec![
        format!("<title>{TITLE}</title>"),
        text(8.0, 20.0, r#"font-size="16" font-weight="bold""#, TITLE),
        text(LEFT, 43.0, "", "Shorter is better. Each panel has its own scale."),
    ];
    for (x, operation) in from(8.0, 74.0).zip(Operation::ALL) {
        parts.extend([bar(x, 33.0, 11.0, operation), text(x + 15.0, 43.0, "", &operation.to_string())]);
    }
    for &(y, series) in &rows {
        let weight = if Series::OURS.contains(&series) { r#"font-weight="bold""# } else { "" };
        parts.push(text(8.0, y + 23.0, weight, series.title()));
    }
    let mut width = LEFT + 2.0 * PANEL;
    for (x, &nodes) in from(LEFT, PANEL).zip(results.times.keys()) {
        width = width.max(x + PANEL);
        parts.push(text(x, TOP - 10.0, r#"font-weight="bold""#, &format!("{} Nodes", count(nodes))));
        let all = rows.iter().flat_map(|&(_, series)| results.medians(nodes, series));
        let slowest = all.map(|(_, sample)| sample.seconds).fold(f64::MIN_POSITIVE, f64::max);
        for &(top, series) in &rows {
            for (y, (operation, sample)) in from(top, BAR).zip(results.medians(nodes, series)) {
                let length = (LONGEST_BAR * sample.seconds / slowest).round().max(1.0);
                parts.push(bar(x, y, length, operation));
                parts.push(text(x + length + 4.0, y + 10.0, r#"font-size="11""#, &seconds(sample.seconds)));
            }
        }
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" role=\"img\" width=\"{width}\" height=\"{height}\" \
         viewBox=\"0 0 {width} {height}\" font-family=\"Helvetica, Arial, sans-serif\" font-size=\"13\" \
         fill=\"{INK}\">\n{}\n</svg>\n",
        parts.join("\n")
    )
}
