//! Taking a complete run out of its branch: merged and tested first, and only then put before the user.

mod checkout;
mod follow;
mod linear;

use std::sync::Arc;

use anyhow::Result;

pub use self::checkout::Update;
use super::pool::Pool;
use super::session::Busy;
use super::site::Site;
use super::{Workspace, branch, interrupt, leftovers, locate, testing, ticks};
use crate::engine::event::{Delivery, Purpose, TestRun};
use crate::engine::job::{Outcome, Test};
use crate::engine::{Event, Journal, Key, Run};
use crate::git::{Merge, Repo, Sha};
use crate::ledger::lock::{self, Lock};
use crate::ledger::{Ledger, names};

/// A run that nothing else can move for now.
pub struct Finisher {
    site: Site,
    ledger: Ledger,
    journal: Journal,
    _lock: Lock,
}

/// The user's branch, as something to merge runs into.
pub struct Target {
    pub branch: String,
    pub head: Sha,
    /// The files of `head`, and a history that also has the runs that went into it as copies.
    ours: Sha,
    /// Those of every run, since one run may hold another's work.
    plans: Vec<String>,
}

impl Target {
    pub fn new(repo: &Arc<Repo>, branch: String, head: Sha) -> Result<Target> {
        let (mut parents, mut plans, mut nearest) = (vec![head], Vec::new(), head);
        for (_, journal) in locate::all_runs(repo)? {
            let is_copy = |delivery: &&Delivery| repo.contains(delivery.commit, delivery.tip).is_ok_and(|holds| !holds);
            for delivery in journal.run().deliveries.iter().rev().filter(is_copy) {
                // The latest come first, so each search goes on where the last one ended.
                if [nearest, head].into_iter().any(|from| repo.contains(from, delivery.commit).unwrap_or(false)) {
                    nearest = delivery.commit;
                    parents.extend(Some(delivery.tip).filter(|tip| !parents.contains(tip)));
                }
            }
            plans.push(journal.run().opening.plan.clone());
        }
        let ours = match parents.len() {
            1 => head,
            _ => repo.commit_aside(repo.read_commit(head)?.tree, &parents, "A branch and the runs in it")?,
        };
        Ok(Target { branch, head, ours, plans })
    }

    pub fn holds(&self, repo: &Repo, commit: Sha) -> Result<bool> {
        repo.contains(self.ours, commit)
    }

    pub fn merge(&self, repo: &Repo, commit: Sha) -> Result<Merge> {
        self.merge_from(repo, None, commit)
    }

    fn merge_from(&self, repo: &Repo, base: Option<Sha>, commit: Sha) -> Result<Merge> {
        ticks::settle(repo, repo.merge_from(base, self.ours, commit)?, &self.plans, commit, self.ours)
    }
}

impl Finisher {
    /// Fails if the run is live. Takes in what the user has committed on its branch.
    pub fn open(workspace: &Arc<Workspace>, (mut ledger, mut journal): (Ledger, Journal)) -> Result<Finisher> {
        let (repo, name) = (&workspace.repo, journal.run().name().to_owned());
        repo.check_version()?;
        repo.check_identity()?;
        let lock = lock::runner(repo, &name)?.ok_or_else(|| Busy(name.clone()))?;
        leftovers::end_orphans(repo, &name);
        ledger.update(&mut journal, |journal| branch::reconcile(repo, journal))?;
        Ok(Finisher {
            site: Site::bare(workspace, journal.run().name())?.serving(journal.run()),
            ledger,
            journal,
            _lock: lock,
        })
    }

    pub fn run(&self) -> &Run {
        self.journal.run()
    }

    /// The commit that the target moves to: the run's tip if that is ahead of it, else a merge with this tree.
    pub fn merge_commit(&self, target: &Target, tree: Sha) -> Result<Sha> {
        let (repo, run) = (self.site.repo(), self.run());
        if repo.contains(run.tip, target.head)? {
            return Ok(run.tip);
        }
        // With trailers it would pass for a landing, under which no others are looked for.
        repo.commit(tree, &[target.head, run.tip], &format!("Merge branch '{}' into {}", run.branch(), target.branch))
    }

    /// The same as one commit for each task, the last of them with this tree.
    pub fn linear_commits(&self, target: &Target, tree: Sha) -> Result<Sha> {
        // The trailers name reviewed commits, which the target is not going to keep alive.
        self.site.repo().set_ref(&names::work(&self.site.name, Key::WHOLE, self.run().tip), self.run().tip)?;
        linear::copy(self.site.repo(), target, self.run().tip, tree)
    }

    pub fn has_passed(&self, command: &str, commit: Sha) -> Result<bool> {
        Ok(self.run().has_passed(command, self.site.content(commit)?))
    }

    /// Tests a commit in a worktree of the pool. `None` if the user interrupted that.
    pub fn test(&mut self, command: &str, commit: Sha) -> Result<Option<TestRun>> {
        let (site, cancel) = (&self.site, interrupt::cancel_on_signal()?);
        let mut pool = Pool::new(site.repo(), 1);
        let lease = pool.lease(Key::WHOLE, None, |_| false)?;
        let test = Test { purpose: Purpose::Merged, commit, command: command.into() };
        let outcome = testing::test(site, &mut lease.slot(), Key::WHOLE, &test, &cancel);
        site.supervisor.end_orphans();
        site.remove_scratch();
        lease.slot().tidy().ok();
        let Outcome::Tested(test) = outcome? else { return Ok(None) };
        self.record(Event::Tested(test.clone()))?;
        Ok((!cancel.is_cancelled()).then_some(test))
    }

    /// Records that the run's tip went to `branch`, as `commit` or as a pull request.
    pub fn delivered(&mut self, branch: &str, commit: Sha, pull_request: Option<String>) -> Result<()> {
        self.record(Event::Finished(Delivery { tip: self.run().tip, branch: branch.into(), commit, pull_request }))
    }

    fn record(&mut self, event: Event) -> Result<()> {
        let record = |journal: &mut Journal| {
            journal.record(Key::WHOLE, event);
            Ok(())
        };
        self.ledger.update(&mut self.journal, record).map(drop)
    }
}
