//! What each page looks like, at any size and with any text.

use proptest::prelude::*;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use super::scene::Scene;
use crate::model::event::Kind;
use crate::model::text::escape;
use crate::ui::tui::bindings::BINDINGS;
use crate::ui::tui::theme::{Ink, Theme};

/// Each page with the keys that lead to it from any other.
const PAGES: [(&str, &str); 13] = [
    ("overview", "1"),
    ("review", "2"),
    ("chat", "3"),
    ("traces", "4"),
    ("time", "4T"),
    ("run", "5"),
    ("approvals", "6"),
    ("policy", "7"),
    ("spending", "8"),
    ("quality", "9"),
    ("cost", "$"),
    ("digest", "i"),
    ("search", "0locked\r"),
];
/// Each overlay with the keys that open it from any page.
const OVERLAYS: [(&str, &str); 5] = [
    ("help", "1?"),
    ("palette", "1:appr"),
    ("deny", "1d日本語"),
    ("limit", "7j\r15k"),
    ("cancel", "1x"),
];

#[test]
fn every_page_at_three_sizes() {
    let mut scene = Scene::busy();
    for (name, keys) in PAGES {
        scene.press(keys);
        for (columns, rows) in [(80, 24), (120, 35), (200, 60)] {
            scene.resize(columns, rows).cockpit.refresh().unwrap();
            insta::assert_snapshot!(format!("{name}_{columns}x{rows}"), scene.screen());
        }
    }
}

#[test]
fn twelve_agents_are_all_in_view_on_the_smallest_usual_screen() {
    let mut scene = Scene::crowded();
    scene.resize(80, 24).shows("2 need you").shows("10 working");
    for number in 0..12 {
        scene.shows(&format!("Task {number:02}"));
    }
    for (name, keys) in [("crowded", "1"), ("crowded_reply", "j"), ("crowded_chat", "3")] {
        scene.press(keys);
        for (columns, rows) in [(80, 24), (120, 35), (200, 60)] {
            scene.resize(columns, rows).cockpit.refresh().unwrap();
            insta::assert_snapshot!(format!("{name}_{columns}x{rows}"), scene.screen());
        }
    }
}

#[test]
fn every_overlay_and_the_first_screen_of_a_new_user() {
    let mut scene = Scene::busy();
    for (name, keys) in OVERLAYS {
        insta::assert_snapshot!(name, scene.resize(80, 24).press(keys).screen());
        scene.press("\u{1b}");
    }
    insta::assert_snapshot!("empty", Scene::empty().resize(80, 24).screen());
}

#[test]
fn every_page_and_overlay_fills_any_size_exactly() {
    let mut scene = Scene::busy();
    for (name, keys) in PAGES.into_iter().chain(OVERLAYS) {
        scene.resize(120, 35).press(keys);
        for columns in [0, 1, 39, 40, 41, 59, 75, 76, 101, 170] {
            for rows in [0, 1, 11, 12, 13, 16, 19, 31, 45] {
                let lines = scene.resize(columns, rows).lines();
                assert!(
                    lines.iter().all(|line| line.width() == usize::from(columns)),
                    "{name}:\n{}",
                    lines.join("\n")
                );
            }
        }
        scene.press("\u{1b}");
    }
}

#[test]
fn wide_text_leaves_every_border_in_its_column() {
    let mut scene = Scene::busy();
    scene.press("/audit\r");
    for (keys, columns) in
        ["1", "3", "4", "T", "0監査\r"].into_iter().flat_map(|keys| [(keys, 80), (keys, 81)])
    {
        let lines = scene.resize(columns, 24).press(keys).shows("監査").lines();
        let is_closed = |line: &String| {
            line.ends_with(['│', '┃', '╮', '╯', '┓', '┛']) && line.width() == usize::from(columns)
        };
        assert!(lines[2..23].iter().all(is_closed), "{}", lines.join("\n"));
    }
}

#[test]
fn no_control_character_from_any_kind_of_event_is_drawn() {
    const HOSTILE: &str = "evil\u{1b}]0;x\u{7}\u{9b}2J\u{202e}\u{2066}\r\u{8}";
    let mut scene = Scene::empty();
    let fields = "text title goal cwd agent model name reason message summary_text statement uri result arguments outcome resume_command";
    let payload: serde_json::Value = fields.split(' ').map(|field| (field, HOSTILE)).collect();
    let id = "evil\u{202e}";
    for kind in Kind::NAMES.iter().chain([&"evil\u{202e}"]) {
        scene.agents.say(id, kind, payload.clone());
    }
    scene.agents.start(id, HOSTILE, HOSTILE);
    scene.agents.limit(id, "max_total_tokens = 1");
    scene.agents.call(id, 9, HOSTILE, json!({HOSTILE: HOSTILE}), None);
    scene.agents.knock(id);
    scene.resize(200, 100).press("1");
    for keys in [
        "1", "d", "\u{1b}x", "\u{1b}y", "2", "3m", "4", "T", "5m", "6", "$", "D", "i", "7S", "\r",
        "\u{1b}8", "\r", "9", "0evil\r",
    ] {
        for line in scene.press(keys).lines() {
            assert_eq!(escape(&line), line);
        }
    }
    scene.press("6").shows(r"evil\u{1b}]0;x\u{7}\u{9b}2J\u{202e}");
}

#[test]
fn every_glyph_of_our_own_has_an_ascii_form() {
    let mut scene = Scene::busy();
    for (name, keys) in PAGES.into_iter().chain(OVERLAYS) {
        let full = scene.resize(200, 60).press(keys).screen();
        scene.cockpit.theme.is_ascii = true;
        let ascii = scene.screen();
        let foreign =
            full.chars().filter(|glyph| *glyph == '?' || glyph.to_string().width() == 2).count();
        assert!(ascii.is_ascii() && ascii.matches('?').count() <= foreign, "{name}:\n{ascii}");
        scene.cockpit.theme.is_ascii = false;
        scene.press("\u{1b}");
    }
}

#[test]
fn the_cursors_row_has_one_ground_from_end_to_end() {
    let mut scene = Scene::busy();
    scene.cockpit.theme = Theme::load("dark", &scene.agents.0.setup.paths.theme_dir()).unwrap();
    let ground = scene.press("7").cockpit.theme[Ink::Cursor].bg;
    let frame = scene.cockpit.frame().unwrap();
    assert!((1..119).all(|column| Some(frame[(column, 4)].bg) == ground));
}

#[test]
fn a_long_hold_leaves_the_work_its_room_in_the_waterfall() {
    let mut scene = Scene::busy();
    scene.agents.wait(3600);
    let lines = scene.press("4").shows("not to scale").lines();
    assert!(
        lines.iter().any(|line| line.contains("Read") && line.contains("▆▆")),
        "{}",
        lines.join("\n")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_keys_at_any_size_leave_a_whole_screen(presses in prop::collection::vec((0..BINDINGS.len(), 30..130u16, 10..40u16), 80)) {
        let mut scene = Scene::busy();
        for (binding, columns, rows) in presses {
            let key = match BINDINGS[binding].keys[0] {
                "Enter" => "\r",
                "Esc" => "\u{1b}",
                "Tab" | "Shift-Tab" => "\t",
                "Space" | "PageDown" | "PageUp" => " ",
                key => key,
            };
            let lines = scene.resize(columns, rows).press(key).lines();
            prop_assert!(lines.iter().all(|line| line.width() == usize::from(columns)));
        }
    }
}
