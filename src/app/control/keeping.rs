//! A session gains a repository's policy when it enters the repository, and keeps it whatever then happens
//! to the file: a checkout or a stash may take that away, and the agent can edit it.

use std::path::Path;

use super::Actor;
use super::case::{Ruling, SessionView, act};
use crate::app::context::Context;
use crate::config::repository_policy::{self, FILE, Version};
use crate::error::Result;
use crate::model::event::{Outcome, ToolInput};
use crate::model::policy::{Place, ReadCall, Site, ToolRules};
use crate::model::text::paths::join;
use crate::os::system::Environment;
use crate::sources::vocabulary;
use crate::store::Whose;

/// A call that names more places than this is looked up for the first ones.
const MOST_PLACES: usize = 64;

/// `cwd` is where the agent says that it is now, which may be below where it started.
pub fn place<'a>(
    site: Option<&'a Site>,
    cwd: Option<&'a str>,
    environment: &'a Environment,
) -> Place<'a> {
    let home = environment.home.as_deref().and_then(|home| home.to_str());
    Place {
        cwd: cwd.or(site.map(|site| site.folder.as_str())),
        top: site.map(Site::top_as_named),
        home,
    }
}

/// The folders in which a call's commands run.
fn folders_entered(call: &ReadCall<'_>) -> Vec<String> {
    let start = call.meaning.folder.as_deref().unwrap_or_default();
    let mut folders = vec![call.place.whole_path(start)];
    for command in &call.commands {
        let folder = join(start, &command.folder);
        folders.push(call.place.whole_path(&folder));
        // As `git` and `make` take it.
        for pair in command.words.windows(2).filter(|pair| pair[0] == "-C") {
            folders.push(call.place.whole_path(&join(&folder, &pair[1])));
        }
    }
    folders.dedup();
    folders
}

/// The repositories with a policy that these paths lie in, other than the one that the session started in.
fn repositories_at(
    context: &Context,
    case: &SessionView,
    paths: &[String],
    kept: &[Version],
) -> Result<Vec<Site>> {
    let own = case.state().about.site.as_ref();
    let has_policy = |folder: &&Path| {
        let file = folder.join(FILE);
        kept.iter().any(|version| version.file == file) || file.exists()
    };
    let mut sites = Vec::<Site>::new();
    for path in paths.iter().filter(|path| path.starts_with('/')).take(MOST_PLACES) {
        let is_beyond_own =
            |folder: &&Path| own.is_none_or(|own| *folder != Path::new(own.top_as_named()));
        let found = Path::new(path).ancestors().take_while(is_beyond_own).find(has_policy);
        let Some(top) = found.and_then(Path::to_str) else { continue };
        let site = context.store.site(top)?;
        if site.is_repository && own.into_iter().chain(&sites).all(|known| known.top != site.top) {
            sites.push(site);
        }
    }
    Ok(sites)
}

fn current_versions<'a>(sites: impl IntoIterator<Item = &'a Site>) -> Result<Vec<Version>> {
    let mut versions = Vec::new();
    for site in sites {
        for file in repository_policy::files(site) {
            versions.extend(Version::current(&file, site)?);
        }
    }
    Ok(versions)
}

/// Keeps the policies of where the session started, of where it is and of where `call` goes. Returns whether
/// any was new. One that cannot be read is a fault, and is not kept.
pub fn keep(
    context: &Context,
    case: &SessionView,
    cwd: Option<&str>,
    call: Option<&ToolInput>,
) -> Result<bool> {
    let store = &context.store;
    let own = case.state().about.site.as_ref();
    let folders = match call {
        Some(call) => {
            let place = place(own, cwd, &context.setup.environment);
            folders_entered(&ReadCall::new(call, place, vocabulary()))
        }
        None => Vec::from_iter(cwd.map(str::to_owned)),
    };
    let kept = store.kept_policies(&case.row.id)?;
    let entered = repositories_at(context, case, &folders, &kept)?;
    let mut new = current_versions(own.into_iter().chain(&entered))?;
    new.retain(|version| !kept.contains(version));
    if new.is_empty() {
        return Ok(false);
    }
    for version in &new {
        version.layer()?;
    }
    act(context, case.row.key, |_, _| {
        for version in &new {
            if !store.kept_policies(&case.row.id)?.contains(version) {
                store.keep_policy(case.row.key, version)?;
            }
        }
        Ok(true)
    })
}

/// Rules, with the place that their paths start from.
pub type PlacedRules = (Option<Site>, ToolRules);

/// None for a call that stays out of other repositories, to which the policy applies as it is. A call that
/// works in one, or only names a file there, meets that one's rules at its top, and the rest where they were.
pub fn rules_by_place(
    context: &Context,
    case: &SessionView,
    call: &ReadCall<'_>,
) -> Result<Option<Vec<PlacedRules>>> {
    let mut paths = folders_entered(call);
    paths.extend(call.files.iter().map(|file| file.path.clone()));
    let kept = context.store.kept_policies(&case.row.id)?;
    let others = repositories_at(context, case, &paths, &kept)?;
    if others.is_empty() {
        return Ok(None);
    }
    let own = case.state().about.site.clone();
    let mut rest = kept.clone();
    rest.retain(|version| {
        others.iter().all(|site| site.project != version.project)
            || own.as_ref().is_some_and(|own| own.project == version.project)
    });
    let policy = context.store.policy_for(&Whose { kept: rest, ..Whose::family(&case.family) })?;
    let mut placed = vec![(own, policy.rules)];
    for site in others {
        // What a person has approved for good holds there too, and only that.
        let mut rules = ToolRules::default();
        let earlier = kept.iter().filter(|version| version.project == site.project);
        for version in earlier.chain(&current_versions([&site])?) {
            rules.merge(&version.layer()?.rules);
        }
        rules.remembered.clone_from(&case.policy.rules.remembered);
        placed.push((Some(site), rules));
    }
    Ok(Some(placed))
}

/// A person lets the session go by the files as they are now.
pub fn accept_changes(
    context: &Context,
    session: crate::store::SessionKey,
    actor: &Actor,
) -> Result<()> {
    act(context, session, |case, ledger| {
        context.store.forget_kept_policies(case.row.key)?;
        let reason = format!("{} accepted the repositories' policies as they are now.", actor.name);
        ledger.rule(&Ruling::new(Outcome::Configured, actor, reason))
    })?;
    super::policies::withdraw_answered(context, actor)
}
