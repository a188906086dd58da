//! Taking an implementer's work out of its worktree: all of it under refs, and what is in scope as audited commits.

use std::collections::BTreeSet;

use anyhow::Result;

use super::roll::{abridge, may_hold};
use super::site::{HOOK_LOG, Site};
use super::slot::{Slot, Snapshot, State};
use crate::engine::event::Work;
use crate::git::{Entry, Sha, Worktree};
use crate::guard::Guard;
use crate::guard::audit::{audit, sift, sift_between};
use crate::plan::{Matcher, overlap};
use crate::process::{Cancel, Ended, Job};
use crate::trailers::defuse;

/// A hook that reformats files fails the first commit and passes the second.
const COMMIT_TRIES: u32 = 2;

struct Collector<'a> {
    site: &'a Site,
    slot: &'a mut Slot,
    guard: &'a Guard,
    matcher: Matcher,
    strays: BTreeSet<String>,
    /// Repositories that the agent made inside its scope, and added.
    missed: BTreeSet<String>,
    removed: BTreeSet<String>,
    rescued: Vec<String>,
    saved: Option<Sha>,
    /// The refs that keep the files as they were before the user's hooks ran, until a commit succeeds.
    precautions: Vec<String>,
}

/// The audited head, and the tree that adds the uncommitted changes that are in scope.
#[derive(Clone, Copy)]
struct Audited {
    head: Sha,
    tree: Sha,
    pending: bool,
    /// The worktree holds exactly `tree`.
    exact: bool,
}

/// With a `message` the work is finished, and what is uncommitted is committed. Without one that is kept as a draft.
pub fn collect(site: &Site, slot: &mut Slot, guard: &Guard, message: Option<&str>, cancel: &Cancel) -> Result<Work> {
    slot.state = State::Unknown;
    site.hooks.mend()?;
    let (strays, removed) = (BTreeSet::new(), BTreeSet::new());
    let mut collector = Collector {
        site,
        slot,
        guard,
        matcher: guard.scope.matcher(),
        strays,
        missed: BTreeSet::new(),
        removed,
        rescued: Vec::new(),
        saved: None,
        precautions: Vec::new(),
    };
    let mut work = collector.look()?;
    let unresolved = if message.is_some() { collector.unresolved(work.tree)? } else { Vec::new() };
    let message = message.filter(|_| unresolved.is_empty()).map(defuse);
    if let Some(message) = &message {
        for _ in 0..COMMIT_TRIES {
            if work.pending && !cancel.is_cancelled() {
                work = collector.commit(work, message, cancel)?;
            }
        }
    }
    let finished = message.is_some() && !work.pending;
    let repo = site.repo();
    let mut head = work.head;
    if !guard.conflicts.is_empty() {
        // The automatic merge has markers in it, so it must not stay in the history.
        let merge = repo.read_commit(guard.start)?;
        let resolved =
            || repo.commit(work.tree, &merge.parents, &format!("{}\nThe conflicts are resolved.", merge.message));
        head = if finished { resolved()? } else { guard.start };
    }
    let unfinished = !finished && (work.tree != repo.read_commit(head)?.tree || collector.saved.is_some());
    let draft = unfinished
        .then(|| site.keep(guard.key, repo.commit_aside(work.tree, &[head], "Unfinished work")?))
        .transpose()?;
    if head != guard.start {
        site.keep(guard.key, head)?;
    }
    let ignored = collector.ignored(work.tree)?;
    let Collector { slot, strays, missed, removed, rescued, saved, .. } = collector;
    let [strays, removed] = [strays, removed].map(|paths| &paths - &missed);
    slot.state = if work.exact && !work.pending && head == work.head { State::Clean(head) } else { State::Soiled };
    let mut work = Work {
        head,
        content: site.content(head)?,
        draft,
        saved,
        removed: abridge(removed.difference(&strays).cloned()),
        strays: abridge(strays),
        rejected: abridge(Guard::rejected(&slot.worktree()?.git_dir)),
        rescued: Vec::new(),
        missed: missed.into_iter().collect(),
        ignored,
        unresolved,
        refused: message.is_some() && work.pending && !cancel.is_cancelled(),
    };
    note_rescued(&mut work, guard, rescued);
    Ok(work)
}

/// Adds the repositories that a snapshot moved out of the worktree.
pub fn note_rescued(work: &mut Work, guard: &Guard, folders: Vec<String>) {
    let in_scope = |folder: &&String| overlap(&guard.scope.paths, std::slice::from_ref(folder));
    work.missed.extend(folders.iter().filter(in_scope).cloned());
    work.rescued.extend(folders);
}

impl Collector<'_> {
    fn look(&mut self) -> Result<Audited> {
        let repo = self.site.repo();
        let Snapshot { head, tree, beyond, rescued } = self.slot.snapshot(self.site, Some(&self.matcher))?;
        self.rescued.extend(rescued);
        let audited = audit(repo, self.guard.start, head, &self.matcher)?;
        let (kept, removed) = sift_between(repo, head, tree, &self.matcher)?;
        let dirty = !(kept.is_empty() && removed.is_empty());
        let is_pointer =
            |path: &&String| repo.entry(tree, path).is_ok_and(|entry| entry.is_some_and(Entry::is_submodule));
        let pointers =
            audited.strays.iter().chain(&removed).filter(|path| self.matcher.allows(path)).filter(is_pointer);
        self.missed.extend(pointers.cloned());
        let exact = audited.head == head && removed.is_empty();
        if !exact {
            let message = format!("All that task {} left in its worktree", self.guard.id);
            self.saved =
                Some(self.site.save(if dirty { repo.commit_aside(tree, &[head], &message)? } else { head })?);
        }
        let tree = if exact { tree } else { repo.edit_tree(Some(audited.head), &kept)? };
        self.strays.extend(audited.strays);
        let exact = exact && beyond.is_empty();
        self.removed.extend(removed.into_iter().chain(beyond));
        Ok(Audited { head: audited.head, tree, pending: tree != repo.read_commit(audited.head)?.tree, exact })
    }

    fn commit(&mut self, work: Audited, message: &str, cancel: &Cancel) -> Result<Audited> {
        let (site, worktree) = (self.site, self.slot.worktree()?);
        if !site.hooks.user_checks_commits {
            let head = site.repo().commit(work.tree, &[work.head], message)?;
            worktree.set_head(head)?;
            return Ok(Audited { head, pending: false, ..work });
        }
        // The user's hooks may do anything to the files, so they are under a ref first.
        let before = site.repo().commit_aside(work.tree, &[work.head], message)?;
        self.precautions.push(crate::ledger::names::saved(&site.name, site.save(before)?));
        worktree.set_head(work.head)?;
        worktree.stage(work.tree)?;
        let env = [site.env(self.slot.number), site.hooks.env(&worktree.git_dir).into()].concat();
        let (log, timeout) = (site.log(self.guard.key, HOOK_LOG)?, site.workspace.config().test_timeout);
        let command = &Worktree::commit_command();
        let job =
            Job { command, cwd: &worktree.path, env: &env, stdin: message, log: &log, timeout, idle_timeout: timeout };
        let ended = site.local.run(&job, cancel, None)?;
        let after = self.look()?;
        // A hook that was cut short or failed may have stashed or dropped the changes.
        let lost = ended != Ended::Exited(0) && !after.pending && after.head == work.head;
        if ended == Ended::Exited(0) {
            // A ref too many is no reason to lose the call's result.
            site.repo().delete_refs(&std::mem::take(&mut self.precautions)).ok();
        }
        Ok(if lost { Audited { exact: false, ..work } } else { after })
    }

    /// The files of the automatic merge that still have markers.
    fn unresolved(&self, tree: Sha) -> Result<Vec<String>> {
        let mut unresolved = Vec::new();
        for path in &self.guard.conflicts {
            let Some(entry) = self.site.repo().entry(tree, path)?.filter(|entry| !entry.is_submodule()) else {
                continue;
            };
            let bytes = self.site.repo().read_blob(entry.sha)?;
            if bytes
                .split(|&byte| byte == b'\n')
                .any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
            {
                unresolved.push(path.clone());
            }
        }
        Ok(unresolved)
    }

    /// A declared file that is on disk and not in the snapshot can only be ignored.
    fn ignored(&self, tree: Sha) -> Result<Vec<String>> {
        let root = &self.slot.worktree()?.path;
        let declared =
            self.guard.scope.paths.iter().filter(|path| !crate::plan::is_lockfile(path) && root.join(path).is_file());
        Ok(declared
            .filter(|path| self.site.repo().entry(tree, path).is_ok_and(|entry| entry.is_none()))
            .cloned()
            .collect())
    }
}

/// Puts unfinished work back into a worktree at `guard.start`, uncommitted, with any saved file that is now in scope.
/// Returns the files that are left as they are, because the work on them conflicts with what was merged in since.
pub fn restore(site: &Site, slot: &mut Slot, guard: &Guard, work: &Work) -> Result<Vec<String>> {
    let repo = site.repo();
    let Some(draft) = work.draft else { return Ok(Vec::new()) };
    let draft = repo.read_commit(draft)?;
    let under = draft.parents.first().copied().unwrap_or(guard.start);
    let mut tree = draft.tree;
    // Saved strays stay in the clone that saved them.
    if let Some(saved) = work.saved.filter(|&saved| repo.has_commit(saved)) {
        let (mut allowed, _) = sift(repo.changes(tree, saved)?, &guard.scope.matcher());
        allowed.retain(|change| may_hold(&work.removed, &change.path()) || may_hold(&work.strays, &change.path()));
        tree = repo.edit_tree(Some(tree), &allowed)?;
    }
    if under == guard.start {
        return slot.lay_out(tree).map(|()| Vec::new());
    }
    let merge = repo.merge(guard.start, repo.commit_aside(tree, &[under], "Unfinished work")?)?;
    let mut clean = repo.changes(guard.start, merge.tree)?;
    clean.retain(|change| !merge.conflicts.contains(&change.path()));
    slot.lay_out(repo.edit_tree(Some(guard.start), &clean)?)?;
    Ok(merge.conflicts)
}

/// Puts back into a worktree at `commit` those files of a draft that no commit has changed since the draft was made.
pub fn restore_rest(site: &Site, slot: &mut Slot, draft: Sha, commit: Sha) -> Result<()> {
    let repo = site.repo();
    let under = repo.read_commit(draft)?.parents.first().copied().unwrap_or(commit);
    let since: BTreeSet<_> = repo.changes(under, commit)?.iter().map(|change| change.path()).collect();
    let mut rest = repo.changes(under, draft)?;
    rest.retain(|change| !since.contains(&change.path()));
    slot.lay_out(repo.edit_tree(Some(commit), &rest)?)
}
