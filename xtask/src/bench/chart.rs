//! The speed-ups over the C library, as bars.

use super::report::{Measured, PHASES};

const COLOURS: [&str; 2] = ["#1f5fa8", "#e08a1e"];
const LEFT: f64 = 340.0;
const BARS_WIDTH: f64 = 400.0;
const TOP: usize = 56;
const ROW_HEIGHT: usize = 36;

pub fn svg(results: &[Measured]) -> String {
    let speed_ups = |result: &Measured| PHASES.map(|(phase, _)| result.speed_up(phase, &result.c).unwrap_or(0.0));
    let unit = BARS_WIDTH / results.iter().flat_map(speed_ups).fold(1.0, f64::max);
    let (bottom, level) = (TOP + results.len() * ROW_HEIGHT, LEFT + unit);
    let mut shapes = vec![
        r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
        r#"<text x="10" y="24" font-weight="bold">Speed-up over the consumer's own ggml</text>"#.to_owned(),
    ];
    for (index, ((_, title), colour)) in PHASES.iter().zip(COLOURS).enumerate() {
        shapes.push(format!(r#"<text x="{}" y="24" fill="{colour}">■ {title}</text>"#, LEFT + 170.0 * index as f64));
    }
    for (index, result) in results.iter().enumerate() {
        let top = TOP + index * ROW_HEIGHT;
        shapes.push(format!(
            r#"<text x="{}" y="{}" text-anchor="end">{}</text>"#,
            LEFT - 8.0,
            top + 17,
            result.row.title
        ));
        for ((speed_up, colour), y) in speed_ups(result).into_iter().zip(COLOURS).zip([top, top + 14]) {
            // An encoder generates nothing.
            if speed_up == 0.0 {
                continue;
            }
            let width = speed_up * unit;
            shapes.push(format!(r#"<rect x="{LEFT}" y="{y}" width="{width:.1}" height="13" fill="{colour}"/>"#));
            shapes.push(format!(r#"<text x="{:.1}" y="{}">{speed_up:.1}×</text>"#, LEFT + width + 4.0, y + 11));
        }
    }
    shapes.push(format!(r#"<path d="M{level:.1} {} V{bottom}" stroke="black" stroke-dasharray="3"/>"#, TOP - 6));
    shapes.push(format!(r#"<text x="{level:.1}" y="{}" text-anchor="middle">1×</text>"#, TOP - 10));
    let size = format!(r#"width="800" height="{}" font-family="sans-serif" font-size="12""#, bottom + 8);
    format!("<svg xmlns=\"http://www.w3.org/2000/svg\" {size}>\n{}\n</svg>\n", shapes.join("\n"))
}
