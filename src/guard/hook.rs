//! What the hooks do: our own check first, then the user's hook of the same name.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::Guard;
use super::install::{OWN_GIT_DIR, is_executable};
use super::shield::Shield;
use crate::git::{Change, Repo, SLOT_PREFIX, Sha, Worktree};
use crate::ledger::names;

/// Set while one of the user's hooks runs. Tools such as lint-staged use the stash there.
const IN_USER_HOOK: &str = "SDD_IN_USER_HOOK";
/// Refs that each worktree has its own of.
const PRIVATE: [&str; 3] = ["refs/bisect/", "refs/worktree/", "refs/rewritten/"];
/// An agent pays for each line of a refusal, and a folder of dependencies has thousands.
const STRAYS_NAMED: usize = 20;
const NO_STASH: &str = "A task may not use the stash, which all worktrees share. Nothing of yours is in it, so do not \
    pop or drop: its entries are the user's. To set changes aside, commit them on the detached HEAD.";

pub enum Verdict {
    Allowed,
    Refused(String),
    /// The user's hook failed, and has said why.
    Failed,
}

pub fn run(name: &str, user_hooks: &Path, mut args: &[OsString]) -> Result<Verdict> {
    let mut input = None;
    let refusal = match name {
        "pre-push" => Some("A task may not push. The runner lands the work on the run branch.".into()),
        "pre-commit" => check_commit(&Repo::here()?)?,
        "reference-transaction" => {
            // After git's one argument, the shim passes the line that it has read.
            let read = args.split_off(1..).unwrap_or_default();
            let mut updates: Vec<u8> = read.iter().flat_map(|line| [line.as_encoded_bytes(), b"\n"].concat()).collect();
            std::io::stdin().read_to_end(&mut updates)?;
            let updates = input.insert(updates);
            let prepared = args.first().is_some_and(|state| state == "prepared");
            if prepared { check_updates(&String::from_utf8_lossy(updates))? } else { None }
        }
        _ => None,
    };
    match refusal {
        Some(reason) => Ok(Verdict::Refused(reason)),
        None => chain(name, &user_hooks.join(name), args, input),
    }
}

fn chain(name: &str, hook: &Path, args: &[OsString], input: Option<Vec<u8>>) -> Result<Verdict> {
    if !is_executable(hook) {
        return Ok(Verdict::Allowed);
    }
    let is_outermost = std::env::var_os(IN_USER_HOOK).is_none();
    let shield = is_outermost.then(|| Shield::raise(&Repo::here()?, name)).transpose()?;
    // Like git, let the shell start it: it runs a script that has no `#!` line, too.
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "\"$0\" \"$@\""]).arg(hook).args(args).env(IN_USER_HOOK, "1");
    command.envs(shield.iter().map(|shield| ("GIT_CONFIG_PARAMETERS", &shield.parameters)));
    command.stdin(if input.is_some() { Stdio::piped() } else { Stdio::inherit() });
    let mut child = command.spawn().with_context(|| format!("cannot run {}", hook.display()))?;
    if let Some((mut pipe, input)) = child.stdin.take().zip(input) {
        // A hook need not read its input.
        pipe.write_all(&input).ok();
    }
    Ok(if child.wait()?.success() { Verdict::Allowed } else { Verdict::Failed })
}

fn is_slot(repo: &Repo) -> bool {
    repo.git_dir().file_name().is_some_and(|name| name.to_string_lossy().starts_with(SLOT_PREFIX))
}

/// The guard of the worktree that we are in, or why no commit may be made here.
fn guard(repo: &Repo) -> Result<Guard, String> {
    let own = std::env::var_os(OWN_GIT_DIR).is_none_or(|own| Path::new(&own) == repo.git_dir());
    if !(own && is_slot(repo)) {
        return Err(format!(
            "{} is not this task's worktree. Work only in the folder that you were started in.",
            repo.root().display()
        ));
    }
    Guard::read(repo.git_dir())
        .ok_or_else(|| "No task may write in this worktree now, so nothing can be committed here.".into())
}

fn check_commit(repo: &Repo) -> Result<Option<String>> {
    match guard(repo) {
        Ok(guard) => Ok(refuse_strays(repo, &guard, repo.staged_since(guard.start)?)),
        Err(refusal) => Ok(Some(refusal)),
    }
}

fn check_updates(updates: &str) -> Result<Option<String>> {
    let updates = updates.lines().filter_map(|line| {
        let mut fields = line.splitn(3, ' ');
        Some((fields.next()?, fields.next()?, fields.next()?))
    });
    let harmless = |name: &str| {
        let pseudo = name != "HEAD" && !name.contains('/');
        pseudo || PRIVATE.iter().any(|prefix| name.starts_with(prefix))
    };
    let updates: Vec<_> = updates.filter(|(_, _, name)| !harmless(name)).collect();
    if updates.is_empty() {
        return Ok(None);
    }
    let repo = Arc::new(Repo::here()?);
    let mut head = None;
    for (old, new, name) in updates {
        let branch = new.strip_prefix("ref:");
        let [old, new] = [old, new].map(|value| value.parse::<Sha>().ok().filter(|sha| !sha.is_zero()));
        // `git gc` rewrites refs without changing them: it packs each, then drops the loose copy.
        let unchanged = match new {
            Some(_) => new == repo.find_ref(name)?,
            None => old.is_some_and(|old| repo.is_packed(name, old)),
        };
        match (guard(&repo), new) {
            _ if unchanged => {}
            _ if name == "refs/stash" && std::env::var_os(IN_USER_HOOK).is_some() => {
                // A sandbox that forbids this write must not fail the user's hook.
                new.iter().try_for_each(|&entry| super::stash::note(&repo, entry)).ok();
            }
            _ if name == "refs/stash" => {
                if is_slot(&repo) {
                    super::stash::note_refusal(&repo).ok();
                }
                return Ok(Some(NO_STASH.into()));
            }
            (Err(refusal), _) => return Ok(Some(refusal)),
            (Ok(guard), Some(new)) if name == "HEAD" => head = Some((guard, new)),
            _ => {
                let created = new.filter(|_| name.starts_with("refs/heads/") && old.is_none());
                let target = branch.map_or(Ok(created), |branch| repo.find_ref(branch))?;
                target.into_iter().try_for_each(|target| switch_back(&repo, target)).ok();
                return Ok(Some(refuse_ref(name)));
            }
        }
    }
    head.map_or(Ok(None), |(guard, new)| check_head(&repo, &guard, new))
}

/// `git checkout` changes the files before it asks to move HEAD. `git branch` asks the same, and has not.
fn switch_back(repo: &Arc<Repo>, target: Sha) -> Result<()> {
    let name = repo.git_dir().file_name().unwrap_or_default().to_string_lossy();
    let head = repo.head()?;
    let (changes, unlike) = (repo.changes(head, target)?, repo.staged_since(target)?);
    let has_switched = !changes.is_empty() && !changes.iter().any(|change| unlike.contains(&change.path()));
    Worktree::find(repo, &name).filter(|_| has_switched).map_or(Ok(()), |worktree| worktree.switch(target, head))
}

fn refuse_ref(name: &str) -> String {
    let what = if name == "HEAD" { "switch to a branch".into() } else { format!("change {name}") };
    format!("A task may not {what}. Commit on the detached HEAD; the runner takes care of branches.")
}

fn check_head(repo: &Repo, guard: &Guard, new: Sha) -> Result<Option<String>> {
    let paths: Vec<_> = repo.changes(guard.start, new)?.iter().map(Change::path).collect();
    let matcher = guard.scope.matcher();
    if paths.iter().all(|path| matcher.allows(path)) {
        // From here the commit outlives its worktree. A sandbox may forbid the write; the runner keeps it later anyway.
        keep_live(repo, guard, new).ok();
        return Ok(None);
    }
    // Looking at older commits is no change.
    Ok(if repo.contains(guard.start, new)? { None } else { refuse_strays(repo, guard, paths) })
}

fn keep_live(repo: &Repo, guard: &Guard, new: Sha) -> Result<()> {
    let live = names::live(&guard.run, guard.key, guard.call);
    // An agent that steps back from its commit, in a rebase for instance, may be stopped before it returns.
    if let Some(old) = repo.find_ref(&live)?
        && !repo.contains(new, old)?
    {
        repo.set_ref(&names::saved(&guard.run, old), old)?;
    }
    repo.set_ref(&live, new)
}

fn refuse_strays(repo: &Repo, guard: &Guard, mut paths: Vec<String>) -> Option<String> {
    let matcher = guard.scope.matcher();
    paths.retain(|path| !matcher.allows(path));
    if paths.is_empty() {
        return None;
    }
    Guard::note_rejected(repo.git_dir(), &paths);
    if paths.len() > STRAYS_NAMED {
        let rest = paths.split_off(STRAYS_NAMED).len();
        paths.push(format!("and {rest} more"));
    }
    let list = |paths: &mut dyn Iterator<Item = &String>| paths.map(|path| format!("\n    {path}")).collect::<String>();
    let allowed = list(&mut guard.scope.paths.iter().chain(&guard.scope.always));
    let how = if guard.by_hand {
        format!("run `git sdd allow {} PATH...`", guard.id)
    } else {
        "stop and return the status NEEDS_CONTEXT, with the paths in `needs_files` and the reason in `question`".into()
    };
    Some(format!(
        "Commit rejected: task {} may not change these files:{}\nIt may change:{}\n\
         Take the others out with `git restore --staged -- PATH` and commit again.\nIf the task needs them, {how}.",
        guard.id,
        list(&mut paths.iter()),
        if allowed.is_empty() { "\n    (nothing)" } else { &allowed },
    ))
}
