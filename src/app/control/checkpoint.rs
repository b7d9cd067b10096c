//! Checkpoints, and going on from them: in the same conversation, or in a branch.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Serialize;

use super::case::{ControlTx, SessionView, act, act_at_checkpoint};
use super::{Actor, emit, snapshots};
use crate::app::context::Context;
use crate::error::{Error, Result};
use crate::model::event::payload::{Checkpoint, SessionInfo};
use crate::model::event::{Envelope, Event, Kind, Status, stable_hash};
use crate::model::health::Family;
use crate::model::text::shell_line;
use crate::sources::{self, Continuation};
use crate::store::{EventFilter, Scope, SessionKey, create_private_dir};

#[derive(Debug, Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct Branch {
    pub session_id: String,
    pub branched_from: String,
    /// The `seq` of the checkpoint.
    pub checkpoint: i64,
    /// None where there was no snapshot to make a worktree from.
    pub worktree: Option<PathBuf>,
    /// What starts it, if the agent has a command.
    pub command: Option<String>,
    pub is_started: bool,
    /// What the branch does not take from the checkpoint.
    pub caveats: Vec<String>,
}

/// Records where the session stands now.
pub fn checkpoint(
    context: &Context,
    session: SessionKey,
    actor: &Actor,
    note: Option<&str>,
) -> Result<Envelope> {
    let summary = note.map_or_else(|| format!("Made by {}.", actor.name), str::to_owned);
    let case = SessionView::read(context, session)?;
    let seq = act_at_checkpoint(context, &case, |_, ledger: &mut ControlTx<'_>| {
        ledger.checkpoint("manual", &summary)
    })?;
    context
        .store
        .event(seq)?
        .ok_or_else(|| Error::NotFound("the session is no longer stored".into()))
}

/// The newest checkpoint at or before `seq`.
fn find(context: &Context, case: &SessionView, seq: i64) -> Result<(i64, Checkpoint)> {
    let mut found = None;
    context.store.each_event(
        case.row.key,
        &EventFilter { through_seq: seq, ..EventFilter::default() },
        |it, _| {
            if let Kind::Checkpoint(checkpoint) = it.event.kind {
                found = Some((it.seq, checkpoint));
            }
        },
    )?;
    found.ok_or_else(|| {
        Error::NotFound(format!(
            "{} has no checkpoint at or before {seq}; leave out --from to branch from now",
            case.row.id
        ))
    })
}

/// A prompt in a form that no agent takes for a flag.
pub(super) fn as_argument(prompt: &str) -> String {
    if prompt.starts_with('-') { format!(" {prompt}") } else { prompt.to_owned() }
}

/// The command that runs `agent_command` as this session, with more `flags` of `sb run`.
pub(super) fn under_sb_run(
    context: &Context,
    session_id: &str,
    flags: Vec<String>,
    agent_command: Vec<String>,
) -> Result<Vec<String>> {
    let program = crate::os::system::own_program()?.display().to_string();
    let state_dir = context.setup.paths.state_dir.display().to_string();
    let run = [&program, "run", "--state-dir", &state_dir, "--session", session_id];
    Ok([run.map(str::to_owned).to_vec(), flags, vec!["--".into()], agent_command].concat())
}

/// The agent's own command that goes on with a conversation, with the permissions that it had.
pub(super) fn continuation(
    context: &Context,
    family: &Family,
    how: Continuation,
    prompt: Option<&str>,
) -> Option<Vec<String>> {
    let run = &family.state;
    let state = family.conversation();
    let prompt = prompt.map(as_argument);
    let source = sources::named(state.about.agent.as_deref()?)?;
    // It would be taken for a flag.
    if state.id.starts_with('-') {
        return None;
    }
    let mut words = source.continuation(&state.id, how, prompt.as_deref())?;
    // With no hooks, only the command that `sb run` was given tells.
    let given = if run.id == state.id {
        None
    } else {
        run.about.resume_command.as_deref().and_then(shlex::split)
    };
    let flags = match &state.about.permission_flags[..] {
        [] => source.permission_flags(
            given
                .iter()
                .flatten()
                .skip_while(|word| *word != "--")
                .skip(1)
                .cloned()
                .collect::<Vec<_>>()
                .as_slice(),
        ),
        known => known.to_vec(),
    };
    let after_subcommand =
        if words.get(1).is_some_and(|word| !word.starts_with('-')) { 2 } else { 1 };
    words.splice(after_subcommand..after_subcommand, flags);
    Some(crate::app::ingest::in_own_account(&context.setup, source, state, words))
}

/// Makes a linked session from the checkpoint at or before `from`, else from a new one. With a
/// prompt it is started too.
pub fn branch(
    context: &Context,
    session: SessionKey,
    actor: &Actor,
    from: Option<i64>,
    prompt: Option<&str>,
) -> Result<Branch> {
    let from = from.map_or_else(
        || checkpoint(context, session, actor, Some("Made for a branch.")).map(|it| it.seq),
        Ok,
    )?;
    let case = SessionView::read(context, session)?;
    let (seq, checkpoint) = find(context, &case, from)?;
    let state = case.state();
    let agent = case.family.conversation();
    let session_id =
        format!("branch-{:08x}", stable_hash(&[&state.id, &context.now().to_string()]) >> 32);

    let folder = state.about.cwd.as_deref().map(Path::new);
    let mut caveats = Vec::new();
    let target = context.setup.paths.state_dir.join("worktrees").join(&session_id);
    let worktree = snapshots::check_out(
        context,
        case.state().about.site.as_ref(),
        &checkpoint,
        &target,
        &mut caveats,
    )?;
    if worktree.is_none() {
        caveats
            .push("The checkpoint has no git snapshot, so the branch shares the session's folder as it is now.".into());
    }
    let name = agent
        .about
        .agent
        .as_deref()
        .and_then(sources::named)
        .map_or("This agent", |source| source.title());
    let how = if worktree.is_some() { Continuation::ForkElsewhere } else { Continuation::Fork };
    let fork = continuation(context, &case.family, how, prompt);
    if fork.is_none() {
        let place = continuation(context, &case.family, Continuation::Fork, prompt)
            .map_or("", |_| " into another folder");
        caveats.push(format!(
            "{name} cannot fork a conversation{place}, so the branch starts a new one."
        ));
    } else if agent.signs.last_event_seq > seq {
        caveats.push(format!(
            "{name} forks only from its latest turn, so the branch remembers what came after the checkpoint."
        ));
    }

    let cwd = worktree.as_deref().or(folder).map(|folder| folder.display().to_string());
    let words = fork
        .or_else(|| continuation(context, &case.family, Continuation::Afresh, prompt))
        .map(|agent_command| under_sb_run(context, &session_id, Vec::new(), agent_command))
        .transpose()?;
    let typed = |words: &Vec<String>| [&["sb".to_owned()], &words[1..]].concat();
    let command = words.as_ref().map(|words| shell_line(cwd.as_deref(), &typed(words)));
    let info = SessionInfo {
        status: Some(Status::Queued.to_string()),
        agent: state.about.agent.clone(),
        title: state.about.title.clone().or(state.about.first_request.clone()),
        forked_from: Some(state.id.clone()),
        resume_command: command.clone(),
        cwd: cwd.clone(),
        ..SessionInfo::default()
    };
    let inherited = context.store.layer(&Scope::Session(state.id.clone()))?;
    act(context, session, |_, _| {
        context.store.save_layer(
            &Scope::Session(session_id.clone()),
            &inherited,
            context.now(),
            &actor.name,
        )
    })?;
    emit(context, vec![Event::of(&session_id, Kind::Session(Box::new(info)))])?;

    let mut is_started = false;
    if let Some(words) = &words
        && prompt.is_some()
    {
        launch(context, &session_id, cwd.as_deref(), words)?;
        is_started = true;
    }
    Ok(Branch {
        session_id,
        branched_from: state.id.clone(),
        checkpoint: seq,
        worktree,
        command,
        is_started,
        caveats,
    })
}

/// Starts the agent's own resume command, and returns it. None for an agent that has none.
pub fn relaunch(context: &Context, case: &SessionView, prompt: &str) -> Result<Option<String>> {
    let agent = case.family.conversation();
    let Some(mut words) = continuation(context, &case.family, Continuation::Resume, Some(prompt))
    else {
        return Ok(None);
    };
    let shown = shell_line(None, &words);
    if agent.id != case.row.id {
        words = under_sb_run(context, &case.row.id, Vec::new(), words)?;
    }
    launch(context, &case.row.id, agent.about.cwd.as_deref(), &words).map(|()| Some(shown))
}

pub(super) fn launch_log(context: &Context, session_id: &str) -> PathBuf {
    let name = format!("launch-{:08x}.txt", stable_hash(&[session_id]) >> 32);
    context.setup.paths.log_dir().join(name)
}

/// It outlives this process, and what it prints goes to a file in the log folder.
pub(super) fn launch(
    context: &Context,
    session_id: &str,
    folder: Option<&str>,
    words: &[String],
) -> Result<()> {
    create_private_dir(&context.setup.paths.log_dir())?;
    let path = launch_log(context, session_id);
    let errors = std::fs::File::create(&path).map_err(Error::file("create", &path))?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).current_dir(folder.unwrap_or(".")).process_group(0);
    // Some agents trust this over the folder that they are in.
    command.envs(folder.map(|folder| ("PWD", folder)));
    let spawned = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(errors).spawn();
    let mut child = spawned.map_err(|error| {
        Error::Invalid(format!(
            "cannot start {}: {error}; run it yourself: {}",
            words[0],
            shell_line(folder, words)
        ))
    })?;
    std::thread::spawn(move || child.wait());
    Ok(())
}
