//! A theme gives each meaning a style.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use color_eyre::Result;
use color_eyre::eyre::{ensure, eyre};
use ratatui::style::{Color, Modifier, Style};
use toml::{Spanned, Value};

use crate::config::parse_toml;
use crate::error::Error;
use crate::model::event::words;
use crate::model::text::suggestion;
use crate::os::system::read_text;

pub const BUILT_IN: [(&str, &str); 5] = [
    ("default", include_str!("../../../themes/default.toml")),
    ("dark", include_str!("../../../themes/dark.toml")),
    ("light", include_str!("../../../themes/light.toml")),
    ("high-contrast", include_str!("../../../themes/high-contrast.toml")),
    ("colour-blind", include_str!("../../../themes/colour-blind.toml")),
];
const SWITCHES: [(&str, Modifier); 5] = [
    ("bold", Modifier::BOLD),
    ("dim", Modifier::DIM),
    ("italic", Modifier::ITALIC),
    ("underlined", Modifier::UNDERLINED),
    ("reversed", Modifier::REVERSED),
];

words! {
    /// What a piece of text means, which is all that a page says about its look.
    #[derive(Default)]
    Ink {
        #[default] Text = "text", Dim = "dim", Heading = "heading", Border = "border", Focus = "focus",
        Selected = "selected", Cursor = "cursor", Key = "key", Live = "live", Good = "good", Warn = "warn", Bad = "bad",
        Waiting = "waiting", Badge = "badge", Added = "added", Removed = "removed", Found = "found",
        Code = "code", Keyword = "keyword", Emphasis = "emphasis",
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Theme {
    styles: [Style; Ink::ALL.len()],
    pub is_ascii: bool,
}

impl std::ops::Index<Ink> for Theme {
    type Output = Style;

    fn index(&self, ink: Ink) -> &Style {
        &self.styles[ink as usize]
    }
}

impl Theme {
    /// The user's theme of that name in `folder`, else the built-in one.
    pub fn load(name: &str, folder: &Path) -> Result<Self> {
        Self::load_under(name.trim(), folder, &mut Vec::new())
    }

    pub fn without_colour(self) -> Self {
        let plain = |style: Style| Style { fg: None, bg: None, ..style };
        Self { styles: self.styles.map(plain), ..self }
    }

    /// A file that is among `heirs` is passed over, so the user's `dark` can extend the built-in one.
    fn load_under(name: &str, folder: &Path, heirs: &mut Vec<PathBuf>) -> Result<Self> {
        let path = folder.join(format!("{name}.toml"));
        let spelled = name.to_lowercase().replace("color", "colour").replace(['_', ' '], "-");
        let built_in = BUILT_IN.iter().find(|(known, _)| *known == spelled);
        ensure!(
            built_in.is_some() || !heirs.contains(&path),
            "`{name}` extends itself; extend another theme"
        );
        let own = if heirs.contains(&path) { None } else { read_text(&path)? };
        let Some(text) = own.as_deref().or(built_in.map(|(_, text)| *text)) else {
            let names = BUILT_IN.map(|(name, _)| name);
            let hint = suggestion(name, names);
            return Err(eyre!(
                "no theme `{name}`: use {}, or write {}{hint}",
                names.join(", "),
                path.display()
            ));
        };
        heirs.push(path.clone());
        let entries = parse_toml::<BTreeMap<Spanned<String>, Value>>(&path, text)?;
        let fault = |key: &Spanned<String>, cause: &str| {
            Error::in_text(&path, text, key.span().start, cause)
        };
        let (extends, styles): (Vec<_>, Vec<_>) =
            entries.iter().partition(|(key, _)| key.get_ref().eq_ignore_ascii_case("extends"));
        let mut theme = match extends.first() {
            Some((key, parent)) => {
                let parent = parent
                    .as_str()
                    .ok_or_else(|| fault(key, "write it like extends = \"dark\""))?;
                Self::load_under(parent.trim(), folder, heirs)
                    .map_err(|error| fault(key, &error.to_string()))?
            }
            None if own.is_none() && spelled == "default" => Self::default(),
            None => Self::load_under("default", folder, heirs)?,
        };
        for (key, written) in styles {
            let meaning = key.get_ref();
            let known = Ink::ALL.iter().map(|ink| ink.as_str()).chain(["extends"]);
            let unknown = || {
                fault(key, &format!("`{meaning}` is not in a theme{}", suggestion(meaning, known)))
            };
            theme.styles[Ink::from_word(meaning).ok_or_else(unknown)? as usize] =
                read_style(written).map_err(|cause| fault(key, &cause))?;
        }
        Ok(theme)
    }
}

fn read_style(written: &Value) -> Result<Style, String> {
    let colour = |value: &Value| {
        let name = value.as_str().map_or_else(|| value.to_string(), |name| name.trim().to_owned());
        name.parse::<Color>()
            .map_err(|_| format!("`{name}` is not a colour; use a name, 0 to 255, or \"#rrggbb\""))
    };
    let Some(fields) = written.as_table() else { return Ok(Style::new().fg(colour(written)?)) };
    fields.iter().try_fold(Style::new(), |style, (field, value)| {
        let switch = SWITCHES.iter().find(|(name, _)| name.eq_ignore_ascii_case(field));
        match (field.to_lowercase().as_str(), switch, value.as_bool()) {
            ("fg", ..) => Ok(style.fg(colour(value)?)),
            ("bg", ..) => Ok(style.bg(colour(value)?)),
            (_, Some((_, modifier)), Some(is_on)) => {
                Ok(if is_on { style.add_modifier(*modifier) } else { style })
            }
            (_, Some(_), None) => Err(format!("`{field}` must be true or false")),
            _ => {
                let known = [&["fg", "bg"][..], &SWITCHES.map(|(name, _)| name)].concat();
                Err(format!(
                    "`{field}` is not one of {}{}",
                    known.join(", "),
                    suggestion(field, known.clone())
                ))
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(name: &str, text: &str) -> Result<Theme, String> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(format!("{name}.toml")), text).unwrap();
        Theme::load(name, folder.path())
            .map_err(|error| error.to_string().replace(folder.path().to_str().unwrap(), ""))
    }

    #[test]
    fn a_users_theme_changes_only_what_it_names_however_it_was_saved() {
        let theme = load("dark", "extends = 'dark'\nbad = { fg = 208 }").unwrap();
        assert_eq!(
            (theme[Ink::Bad].fg, theme[Ink::Good].fg),
            (Some(Color::Indexed(208)), Some(Color::Rgb(0x84, 0xcc, 0x8c)))
        );
        assert_eq!(load("mine", "\u{feff}Extends = 'DARK'\r\n[Bad]\r\nFG = '208'\r\n"), Ok(theme));
        assert_eq!(
            load("mine", "good = 'Blue'").unwrap().without_colour()[Ink::Bad],
            Style::new().bold()
        );
    }

    #[test]
    fn a_fault_names_its_line() {
        assert_eq!(
            load("t", "\nwating = {}").unwrap_err(),
            "/t.toml:2: `wating` is not in a theme; did you mean `waiting`?"
        );
        assert!(load("t", "bad = { bolt = true }").unwrap_err().ends_with("did you mean `bold`?"));
        assert!(
            load("t", "extends = 't'").unwrap_err().starts_with("/t.toml:1: `t` extends itself")
        );
    }

    /// The contrast that WCAG asks of text is 4.5, and 7 at its highest level.
    #[test]
    fn text_stands_out_from_its_ground_in_every_theme_that_sets_one() {
        let luminance = |colour: Option<Color>| {
            let Some(Color::Rgb(red, green, blue)) = colour else { panic!("{colour:?}") };
            let linear = |part: u8| ((f64::from(part) / 255.0 + 0.055) / 1.055).powf(2.4);
            0.05 + 0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue)
        };
        for (name, text) in &BUILT_IN[1..] {
            let theme = load(name, text).unwrap();
            for (ink, ground) in Ink::ALL
                .iter()
                .filter(|ink| **ink != Ink::Border)
                .flat_map(|ink| [(*ink, Ink::Text), (*ink, Ink::Cursor)])
            {
                let style = theme[Ink::Text].patch(theme[ground]).patch(theme[ink]);
                let ratio = luminance(style.fg) / luminance(style.bg);
                assert!(
                    ratio.max(1.0 / ratio) >= if *name == "high-contrast" { 7.0 } else { 4.5 },
                    "{name} {ink} {ratio}"
                );
            }
        }
    }
}
