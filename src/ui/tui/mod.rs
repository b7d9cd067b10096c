//! The cockpit. `update` is pure, `view` only reads, and queries run on other threads.

mod availability;
#[cfg(any(test, feature = "bench"))]
pub mod bench;
mod bindings;
mod keyboard_layouts;
mod keymap;
mod memory;
mod model;
mod overlay;
mod page;
mod pages;
mod panel;
mod query;
mod task;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod update;
mod view;
mod workers;

use std::time::Duration;

use color_eyre::Result;
use color_eyre::eyre::WrapErr;
use crossterm::event::{Event, EventStream, KeyEventKind, MouseEventKind};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_stream::StreamExt;

use self::keymap::Keymap;
use self::model::Model;
use self::page::Page;
use self::terminal::Screen;
use self::theme::Theme;
use self::update::{Effect, Message, update};
use self::workers::Workers;
use crate::app::context::Setup;
use crate::app::door::{Door, Machines, NoteVisit};
use crate::app::remote;

/// This front end in the audit trail.
const VIA: &str = "cockpit";
/// A flood of data is drawn at most this often. A key is drawn at once.
const FRAME: Duration = Duration::from_millis(16);

#[derive(Default)]
pub struct Options {
    pub follow: Option<String>,
    /// The session to start on, without pinning it.
    pub select: Option<String>,
    pub is_read_only: bool,
    pub theme: Option<String>,
    pub is_ascii: bool,
    pub has_mouse: bool,
    /// Tail the agents' logs, unless another process already does.
    pub collects: bool,
    /// A word for the header, such as `demo`.
    pub banner: Option<&'static str>,
}

pub fn run(setup: Setup, mut options: Options) -> Result<()> {
    memory::return_at_once();
    options.is_read_only |= setup.fixed_now.is_some();
    options.has_mouse |= setup.config.mouse;
    let theme = load_theme(&setup, &options)?;
    let machines = Machines::new(setup.clone(), VIA)?;
    let mut model = Model::new(&options, Keymap::load(&setup.paths.keys_file())?, setup.now());
    model.follow = options.follow.clone().map(|mut id| {
        let host = machines.take_host(&mut id).filter(|host| host != remote::LOCAL);
        remote::Address { host, id }
    });
    model.commands.clone_from(&setup.config.commands);
    Screen::check()?;
    let (sender, messages) = mpsc::channel(64);
    let workers = Workers::start(machines, model.query(), sender, &options);
    let door = Door::open(setup.clone(), VIA)?;
    crate::os::logging::start(&setup.paths.log_dir());
    tracing::info!("cockpit opened");
    let _attendance = (!options.is_read_only).then(|| door.attend()).transpose()?;
    if !options.is_read_only {
        model.away_since = door.run(NoteVisit).unwrap_or_default();
    }
    if model.away_since.is_some() && options.follow.is_none() {
        model.page = Page::Digest;
        model.trail = vec![Page::Overview];
    }
    drop(door);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .wrap_err("cannot start the cockpit")?;
    let outcome = runtime.block_on(event_loop(&setup, &options, model, &theme, workers, messages));
    runtime.shutdown_background();
    if !options.is_read_only {
        // At worst the next digest starts earlier than it should.
        let _ = Door::new(setup, VIA).run(NoteVisit);
    }
    outcome
}

fn load_theme(setup: &Setup, options: &Options) -> Result<Theme> {
    let name = options.theme.as_deref().or(setup.config.theme.as_deref());
    let mut theme = Theme::load(name.unwrap_or("default"), &setup.paths.theme_dir())?;
    if setup.environment.get("NO_COLOR").is_some() {
        // The other themes tell things apart by colour alone where this one uses weight.
        theme = Theme::load("default", &setup.paths.theme_dir())?.without_colour();
    }
    theme.is_ascii = options.is_ascii || setup.config.ascii;
    Ok(theme)
}

fn read_input(event: Event) -> Option<Message> {
    match event {
        Event::Key(key) if key.kind != KeyEventKind::Release => Some(Message::Key(key)),
        Event::Mouse(mouse)
            if matches!(
                mouse.kind,
                MouseEventKind::Down(_) | MouseEventKind::ScrollDown | MouseEventKind::ScrollUp
            ) =>
        {
            Some(Message::Mouse(mouse))
        }
        Event::Paste(text) => Some(Message::Paste(text)),
        Event::Resize(columns, lines) => Some(Message::Size(columns, lines)),
        _ => None,
    }
}

async fn event_loop(
    setup: &Setup,
    options: &Options,
    mut model: Model,
    theme: &Theme,
    mut workers: Workers,
    mut messages: mpsc::Receiver<Message>,
) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hang_up = signal(SignalKind::hangup())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut quit = signal(SignalKind::quit())?;
    workers.ask(model.ask());
    // It starts after the first frame, which it would otherwise slow.
    let mut watch = None;
    let mut screen = Screen::enter(options.has_mouse)?;
    // While a pager or an agent has the terminal there is no input, and the workers go on.
    let mut input = Some(EventStream::new());
    let mut pager = None;
    // The first data usually comes within a frame, and is a better first screen than none.
    let mut is_dirty = true;
    let mut next_frame = Instant::now() + 2 * FRAME;
    let (columns, lines) = crossterm::terminal::size()?;
    update(&mut model, Message::Size(columns, lines));
    loop {
        let message = tokio::select! {
            biased;
            _ = terminate.recv() => return Ok(()),
            _ = hang_up.recv() => return Ok(()),
            _ = interrupt.recv() => if input.is_some() { return Ok(()) } else { continue },
            _ = quit.recv() => return Ok(()),
            event = async { input.as_mut()?.next().await }, if input.is_some() => match event {
                Some(Ok(event)) => match read_input(event) {
                    Some(message) => message,
                    None => continue,
                },
                Some(Err(_)) | None => return Ok(()),
            },
            Some(ended) = async { Some(pager.as_mut()?.await) } => {
                screen.take_back()?;
                input = Some(EventStream::new());
                pager = None;
                let ended: Result<Result<()>, tokio::task::JoinError> = ended;
                ended?.map_or_else(|fault| Message::Failed(format!("{fault:#}")), |()| Message::Resized)
            }
            () = async { if Instant::now() < next_frame { tokio::time::sleep_until(next_frame).await } }, if is_dirty && input.is_some() => {
                let mut shown = None;
                screen.draw(|frame| shown = Some(view::draw(&model, theme, frame)))?;
                model.shown = shown.unwrap_or_default();
                workers.query_remotes(&model.query());
                watch.get_or_insert_with(|| workers.watch(options));
                is_dirty = false;
                next_frame = Instant::now() + FRAME;
                continue;
            }
            Some(message) = messages.recv() => message,
        };
        if matches!(message, Message::Importing(percent) if percent == model.import_percent) {
            continue;
        }
        let is_awaited = match &message {
            Message::Key(_) | Message::Mouse(_) | Message::Land { .. } => true,
            Message::Sheet(..) => !model.is_answered(),
            Message::Data(data) => model
                .data
                .as_ref()
                .is_none_or(|old| old.detailed != data.detailed || old.filter != data.filter),
            _ => false,
        };
        if is_awaited {
            next_frame = Instant::now();
        }
        is_dirty = true;
        match &message {
            // Not every change shows in what the page's worker watches.
            Message::Done(_) => workers.ask(model.ask()),
            Message::Data(_) => workers.nudge(),
            _ => {}
        }
        for effect in update(&mut model, message) {
            match effect {
                Effect::Quit => return Ok(()),
                Effect::Bell if setup.config.alerts.bell => screen.ring(),
                Effect::Copy(text) => screen.copy(&text),
                Effect::Query(query) => workers.query(query),
                Effect::Ask(ask) => workers.ask(ask),
                Effect::Run(task) => workers.run(task),
                Effect::Pager(text) if pager.is_none() => {
                    input = None;
                    screen.lend();
                    let command = setup.environment.get("PAGER").unwrap_or("less").to_owned();
                    pager =
                        Some(tokio::task::spawn_blocking(move || terminal::page(&command, &text)));
                }
                Effect::Launch(launch) if pager.is_none() => {
                    input = None;
                    screen.lend();
                    pager = Some(tokio::task::spawn_blocking(move || {
                        terminal::run_agent(&launch.line())
                    }));
                }
                Effect::Bell | Effect::Pager(_) | Effect::Launch(_) => {}
            }
        }
    }
}
