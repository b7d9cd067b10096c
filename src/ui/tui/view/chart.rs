//! Upright bars that fill a pane, with labels under them and figures over them wherever those fit.

use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::Canvas;
use crate::ui::tui::panel::Point;
use crate::ui::tui::theme::Ink;

const EIGHTHS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];

pub fn draw(canvas: &mut Canvas<'_, '_>, points: &[Point], area: Rect) {
    let room = usize::from(area.width);
    let height = usize::from(area.height).saturating_sub(2);
    // Where there are more than columns, one that stands out, or else the highest, stands for its neighbours.
    let pick = |near: &[Point]| {
        let key = |it: &&Point| (it.ink != Ink::Live, it.value.to_bits());
        near.iter().max_by_key(key).cloned()
    };
    let points: Vec<_> =
        points.chunks(points.len().div_ceil(room.max(1)).max(1)).filter_map(pick).collect();
    let most = points.iter().map(|it| it.value).fold(f64::MIN_POSITIVE, f64::max);
    let theme = canvas.theme;
    let buffer = canvas.frame.buffer_mut();
    let mut write = |x: usize, y: usize, text: &str, ink: Ink| {
        if y < usize::from(area.height) {
            buffer.set_stringn(area.x + x as u16, area.y + y as u16, text, room - x, theme[ink]);
        }
    };
    let mut label_end = 0;
    let mut peak = None;
    for (at, point) in points.iter().enumerate() {
        let x = at * room / points.len();
        let next = (at + 1) * room / points.len();
        let width = if room / points.len() >= 3 { room / points.len() - 1 } else { next - x };
        let eighths = (point.value / most * (8 * height) as f64).ceil() as usize;
        for level in 0..eighths.div_ceil(8).min(height) {
            write(
                x,
                height - level,
                &EIGHTHS[(eighths - 8 * level).min(8)].repeat(width),
                point.ink,
            );
        }
        if point.figure.width() <= width {
            write(x, height.saturating_sub(eighths.div_ceil(8)), &point.figure, Ink::Text);
        } else if point.value == most {
            peak = Some((x.min(room.saturating_sub(point.figure.width())), &point.figure));
        }
        if x >= label_end && x + point.label.width() <= room {
            write(x, height + 1, &point.label, Ink::Dim);
            label_end = x + point.label.width() + if width >= point.label.width() { 1 } else { 3 };
        }
    }
    if let Some((x, figure)) = peak {
        write(x, 0, figure, Ink::Text);
    }
}
