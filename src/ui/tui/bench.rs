//! The cockpit with no terminal and no threads, for tests and for timing a frame.

use std::path::Path;

use color_eyre::Result;
use crossterm::event::KeyCode;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;

use super::keymap::Keymap;
use super::model::Model;
use super::theme::Theme;
use super::update::{Effect, Message, update};
use super::workers::machine_data;
use super::workers::page_queries::PageQueries;
use super::{Options, view};
use crate::app::context::Setup;
use crate::app::door::{Door, Machines};
use crate::config::Paths;
use crate::os::system::Environment;

/// A cockpit that draws into memory.
pub struct Offscreen {
    pub(super) door: Door,
    pub(super) model: Model,
    pub(super) theme: Theme,
    pub(super) terminal: Terminal<TestBackend>,
}

impl Offscreen {
    /// Opens the store in `state_dir`.
    pub fn open(state_dir: &Path, columns: u16, rows: u16) -> Result<Self> {
        let setup = Setup::load(Paths::within(state_dir), Environment::default())?;
        let mut cockpit = Self {
            model: Model::new(&Options::default(), Keymap::default(), setup.now()),
            theme: Theme::load("default", &setup.paths.theme_dir())?,
            terminal: Terminal::new(TestBackend::new(columns, rows))?,
            door: Door::open(setup, super::VIA)?,
        };
        update(&mut cockpit.model, Message::Size(columns, rows));
        cockpit.refresh().map(|()| cockpit)
    }

    /// Reads what the page needs, and draws it.
    pub fn refresh(&mut self) -> Result<()> {
        // The first answer may move the selection, and so change what is asked.
        for _ in 0..3 {
            let data = machine_data::fetch(&self.door, &self.model.query())?;
            update(&mut self.model, Message::Data(Box::new(data)));
        }
        if let Some(ask) = self.model.ask() {
            let machines =
                std::sync::Arc::new(Machines::new(self.door.setup().clone(), super::VIA)?);
            for message in PageQueries::new(&machines).answer_now(&self.door, &ask)? {
                update(&mut self.model, message);
            }
        }
        self.draw()
    }

    /// Takes one key, and reads nothing.
    #[cfg_attr(not(feature = "bench"), expect(dead_code))]
    pub fn press(&mut self, key: char) {
        self.effects_of(key);
    }

    pub(super) fn effects_of(&mut self, key: char) -> Vec<Effect> {
        let code = match key {
            '\r' => KeyCode::Enter,
            '\t' => KeyCode::Tab,
            '\u{1b}' => KeyCode::Esc,
            _ => KeyCode::Char(key),
        };
        update(&mut self.model, Message::Key(code.into()))
    }

    /// Draws one frame.
    pub fn draw(&mut self) -> Result<()> {
        self.frame()?;
        Ok(())
    }

    pub(super) fn frame(&mut self) -> Result<&Buffer> {
        let mut shown = None;
        let frame = self
            .terminal
            .draw(|frame| shown = Some(view::draw(&self.model, &self.theme, frame)))?;
        self.model.shown = shown.unwrap_or_default();
        Ok(frame.buffer)
    }
}
