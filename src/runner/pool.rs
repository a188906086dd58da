//! The pool of worktrees: bounded, with stable paths, and shared by all of a repository's runs.

use std::fs;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::site::records_dir;
use super::slot::Slot;
use crate::engine::Key;
use crate::git::{Repo, SLOT_PREFIX, Worktree};
use crate::guard::Guard;
use crate::ledger::lock::Lock;
use crate::process::has_job;

/// A slot for the length of a job. Whoever is warming it up finishes first.
#[derive(Clone)]
pub struct Lease(Arc<Mutex<Slot>>);

impl Lease {
    pub fn slot(&self) -> MutexGuard<'_, Slot> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Pool {
    repo: Arc<Repo>,
    /// How many slots are worth keeping for tasks that may be resumed in them.
    bound: usize,
    seats: Vec<Seat>,
}

struct Seat {
    number: u32,
    lease: Lease,
    /// The task that used it last.
    owner: Option<Key>,
    busy: bool,
    _lock: Lock,
}

/// The numbers of the slots that git knows.
pub fn numbers(repo: &Repo) -> Vec<u32> {
    let entries = fs::read_dir(repo.common_dir().join("worktrees")).into_iter().flatten().flatten();
    let mut numbers: Vec<_> =
        entries.filter_map(|entry| entry.file_name().to_str()?.strip_prefix(SLOT_PREFIX)?.parse().ok()).collect();
    numbers.sort_unstable();
    numbers
}

pub fn guard_of(repo: &Repo, number: u32) -> Option<Guard> {
    Guard::read(&Worktree::git_dir_of(repo, &Slot::name_of(number)))
}

pub fn lock_slot(repo: &Repo, number: u32) -> Result<Option<Lock>> {
    Lock::take(&repo.sdd_dir().join("locks").join(format!("slot-{number}")))
}

/// Locks a slot unless a runner has it, it holds somebody's work, or a job that a killed runner left is still in it.
fn take_if_free(repo: &Arc<Repo>, number: u32) -> Result<Option<Lock>> {
    let has_orphan = || {
        let worktree = Worktree::find(repo, &Slot::name_of(number));
        worktree.is_some_and(|worktree| has_job(&records_dir(repo), &worktree.path))
    };
    Ok(lock_slot(repo, number)?.filter(|_| guard_of(repo, number).is_none() && !has_orphan()))
}

pub fn free_slot(repo: &Arc<Repo>) -> Result<(u32, Lock)> {
    let take = |number| Ok(take_if_free(repo, number)?.map(|lock| (number, lock)));
    (1..).find_map(|number| take(number).transpose()).expect("some number is free")
}

impl Pool {
    pub fn new(repo: &Arc<Repo>, bound: usize) -> Pool {
        Pool { repo: repo.clone(), bound, seats: Vec::new() }
    }

    /// Takes the slots in which a dead runner of this run had agents. `is_open` says whether a task's call still is.
    pub fn reclaim(&mut self, run: &str, is_open: impl Fn(&Guard) -> bool) -> Result<()> {
        for number in numbers(&self.repo) {
            let Some(guard) = guard_of(&self.repo, number).filter(|guard| guard.run == run) else { continue };
            if !is_open(&guard) {
                Guard::remove(&Worktree::git_dir_of(&self.repo, &Slot::name_of(number)));
            } else if !guard.by_hand
                && let Some(lock) = lock_slot(&self.repo, number)?
            {
                self.seat(number, lock).owner = Some(guard.key);
            }
        }
        Ok(())
    }

    fn seat(&mut self, number: u32, lock: Lock) -> &mut Seat {
        let lease = Lease(Arc::new(Mutex::new(Slot::new(number))));
        self.seats.push(Seat { number, lease, owner: None, busy: false, _lock: lock });
        self.seats.last_mut().expect("one was just added")
    }

    /// Takes this slot for the pool, if it is free.
    fn claim(&mut self, number: u32) -> Result<Option<usize>> {
        if self.seats.iter().any(|seat| seat.number == number) {
            return Ok(None);
        }
        Ok(take_if_free(&self.repo, number)?.map(|lock| {
            self.seat(number, lock);
            self.seats.len() - 1
        }))
    }

    fn grow(&mut self) -> Result<usize> {
        (1..).find_map(|number| self.claim(number).transpose()).expect("some number is free")
    }

    /// At least `count` slots, for warming up.
    pub fn reserve(&mut self, count: usize) -> Result<Vec<Lease>> {
        while self.seats.len() < count {
            self.grow()?;
        }
        Ok(self.leases())
    }

    pub fn leases(&self) -> Vec<Lease> {
        self.seats.iter().map(|seat| seat.lease.clone()).collect()
    }

    /// A slot for this task's job: the one that its session is in, its last one, one that nobody will miss,
    /// a new one, or one that a waiting task has to give up.
    pub fn lease(&mut self, key: Key, session: Option<u32>, may_resume: impl Fn(Key) -> bool) -> Result<Lease> {
        if let Some(number) = session.filter(|_| self.seats.len() < self.bound) {
            self.claim(number)?;
        }
        let idle = |wanted: &dyn Fn(&Seat) -> bool| self.seats.iter().position(|seat| !seat.busy && wanted(seat));
        let unwanted = |seat: &Seat| !seat.owner.is_some_and(&may_resume);
        let found = idle(&|seat| Some(seat.number) == session && (seat.owner == Some(key) || unwanted(seat)))
            .or_else(|| idle(&|seat| seat.owner == Some(key)))
            .or_else(|| idle(&unwanted))
            // A slot with a guard holds a killed call's work, which its own task has yet to collect.
            .or_else(|| idle(&|seat| self.seats.len() >= self.bound && guard_of(&self.repo, seat.number).is_none()));
        let position = found.map_or_else(|| self.grow(), Ok)?;
        self.seats.iter_mut().filter(|seat| seat.owner == Some(key)).for_each(|seat| seat.owner = None);
        let seat = &mut self.seats[position];
        (seat.owner, seat.busy) = (Some(key), true);
        Ok(seat.lease.clone())
    }

    /// The number of the slot that this task's job has.
    pub fn slot_of(&self, key: Key) -> Option<u32> {
        self.seats.iter().find(|seat| seat.busy && seat.owner == Some(key)).map(|seat| seat.number)
    }

    /// Ends the task's lease. With `recorded`, the ledger now knows of all work in the slot.
    pub fn release(&mut self, key: Key, recorded: bool) {
        if let Some(seat) = self.seats.iter_mut().find(|seat| seat.busy && seat.owner == Some(key)) {
            seat.busy = false;
            if recorded {
                Guard::remove(&Worktree::git_dir_of(&self.repo, &Slot::name_of(seat.number)));
            }
        }
    }
}
