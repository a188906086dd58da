//! The test gate.

use std::io::Write;
use std::time::Instant;

use anyhow::{Result, bail};

use super::call::millis;
use super::fallback::NO_TESTS_YET;
use super::site::{Site, TEST_LOG};
use super::slot::{Slot, State};
use crate::config::detect::fence;
use crate::engine::Key;
use crate::engine::event::{Event, Purpose, TestRun};
use crate::engine::job::{Outcome, Test};
use crate::ledger::Ledger;
use crate::process::{Cancel, Ended, Shell};

/// Makes sure that work can begin: a worktree can be set up, and a commit made and signed.
pub fn prepare(
    site: &Site,
    slot: &mut Slot,
    tip: crate::git::Sha,
    untouched: bool,
    cancel: &Cancel,
) -> Result<Outcome> {
    let repo = site.repo();
    repo.commit(repo.read_commit(tip)?.tree, &[tip], "Check that a commit can be made")?;
    match slot.enter(site, tip, cancel)? {
        _ if cancel.is_cancelled() => Ok(Outcome::Cancelled),
        // Once tasks have changed the project, one of them may be what mends it.
        Some(failure) if untouched && site.workspace.setup.is_none() => bail!(failure),
        Some(failure) if untouched => {
            bail!("{failure}\nSet `setup` in .sdd.toml to a command that works, or to \"\" for none.")
        }
        _ => Ok(Outcome::Prepared),
    }
}

pub fn test(site: &Site, slot: &mut Slot, key: Key, test: &Test, cancel: &Cancel) -> Result<Outcome> {
    if test.purpose != Purpose::Fresh {
        return test_in(site, slot, key, test, cancel);
    }
    let mut fresh = Slot::fresh(site, slot.number)?;
    let outcome = test_in(site, &mut fresh, key, test, cancel);
    fresh.discard(site)?;
    outcome
}

fn test_in(site: &Site, slot: &mut Slot, key: Key, test: &Test, cancel: &Cancel) -> Result<Outcome> {
    let log = site.log(key, TEST_LOG)?;
    // No commit holds an empty folder, or an edit to a file that is marked as unchanged, so no test may see one.
    if matches!(slot.state, State::Clean(_)) {
        slot.state = State::Soiled;
    }
    let note = |text: &str| writeln!(std::fs::File::options().append(true).open(&log)?, "\n{text}");
    let (project, mut env) = (&site.workspace.project, site.env(slot.number));
    fence(project, site.repo().root(), &site.scratch().join(format!("python-{}", slot.number)), &mut env)?;
    let no_tests = if site.workspace.settings.stand_in {
        Some(NO_TESTS_YET)
    } else {
        project.no_tests.filter(|_| project.test.as_ref() == Some(&test.command))
    };
    let mut began = Instant::now();
    let (mut failures, mut empty) = (0, false);
    // Real suites are flaky, so a failure is run once more before anyone is blamed.
    while failures < 2 {
        slot.approach(site, test.commit)?;
        let setup_failure = slot.enter(site, test.commit, cancel)?;
        if test.purpose != Purpose::Fresh {
            slot.worktree()?.track(&[]);
        }
        slot.state = State::Soiled;
        began = Instant::now();
        let (cwd, timeout) = (&slot.worktree()?.path, site.workspace.config().test_timeout);
        let shell = Shell { command: &test.command, cwd, env: &env, log: &log, timeout };
        let ended = match setup_failure {
            Some(failure) => std::fs::write(&log, failure).map(|()| Ended::Exited(1))?,
            None => site.supervisor.shell(&shell, cancel)?,
        };
        site.defend_user(slot.worktree()?);
        let found_none = no_tests.is_some_and(|code| ended == Ended::Exited(code));
        empty = found_none && !had_tests(site, test)?;
        match ended {
            _ if empty => break,
            Ended::Exited(0) => break,
            _ if cancel.is_cancelled() => return Ok(Outcome::Cancelled),
            _ if found_none => note("No tests were found, though an earlier commit had some that passed.")?,
            Ended::Exited(_) => {}
            _ => note(&format!("The test command {ended}."))?,
        }
        site.check_room()?;
        failures += 1;
    }
    Ok(Outcome::Tested(TestRun {
        purpose: test.purpose,
        commit: test.commit,
        content: site.content(test.commit)?,
        command: test.command.clone(),
        passed: failures < 2,
        flaky: failures == 1,
        empty,
        millis: millis(began.elapsed()),
    }))
}

/// Whether real tests have passed on something that this commit builds on. That they have passed elsewhere in the run
/// says nothing: a task may have started before the one that brings them has landed.
fn had_tests(site: &Site, test: &Test) -> Result<bool> {
    let repo = site.repo();
    let Some((ledger, journal)) = Ledger::open(repo, &site.name)? else { return Ok(false) };
    if !journal.run().has_any_pass() {
        return Ok(false);
    }
    // A landing is a new commit, and is not tested again if its content has passed.
    let history = repo.first_parents_beyond(test.commit, journal.run().start)?;
    let contents = history.iter().map(|commit| site.content(commit.sha)).collect::<Result<Vec<_>>>()?;
    for record in ledger.records()?.iter() {
        if let Event::Tested(earlier @ TestRun { passed: true, empty: false, .. }) = &record.event
            && earlier.command == test.command
            && (contents.contains(&earlier.content)
                || (repo.has_commit(earlier.commit) && repo.contains(test.commit, earlier.commit)?))
        {
            return Ok(true);
        }
    }
    Ok(false)
}
