//! Kills the real runner again and again, at every kind of step, and checks what the run then comes to.
//!
//! `SDD_KILLS` is the least number of kills, and `SDD_SEED` the first run's seed; each further run takes the next. A
//! seed fixes the aims and what follows each kill. Where the other tasks are at that instant is up to the machine.
//!
//! The product has no switch for this. The scripts here stand where it starts a program, and `watch` holds the locks
//! of the refs that it writes in between.

mod check;
mod processes;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use self::check::Checkout;
use self::watch::Watch;
use crate::recovery::{collect_garbage, wipe};
use crate::support::{Live, PLAN, Sandbox, task};

/// The kinds of step that a script reports, each with the number of times that it does so at least, and at most ten.
const POINTS: [(&str, u32); 21] = [
    ("opening", 7),
    ("worktree-creation", 8),
    ("setup", 4),
    ("baseline", 1),
    ("preflight", 1),
    ("implementer", 10),
    ("commit-hook", 10),
    ("collecting", 10),
    ("tests", 8),
    ("worktree-reuse", 10),
    ("start-ahead-base", 1),
    ("review", 4),
    ("arbiter", 1),
    ("fix-round", 3),
    ("re-review", 3),
    ("merging", 1),
    ("catching-up", 1),
    ("conflict", 3),
    ("final-review", 1),
    ("final-fix", 3),
    ("fresh-tests", 1),
];
/// Reported by a script too, but only after the run is complete.
const TIDYING: &str = "tidying";

type Tally = BTreeMap<String, u32>;

/// One run, and its many runners.
struct Trial {
    sandbox: Sandbox,
    /// `$KILL_DIR`.
    dir: PathBuf,
    random: TestRng,
    /// The kinds that `watch` has yet to aim at.
    windows: Vec<&'static str>,
    /// Each kill and what followed it, for a failure's message.
    story: Vec<String>,
}

impl Trial {
    fn new(seed: u64) -> Trial {
        let sandbox = Sandbox::new();
        let dir = sandbox.dir.join("kills");
        let git = fs::read_link(sandbox.dir.join("bin/git")).unwrap();
        let sandbox = sandbox.with_env("KILL_DIR", &dir).with_env("KILL_GIT", git);
        sandbox.script("../bin/git", include_str!("git.sh"));
        sandbox.write(dir.join("point.sh"), include_str!("point.sh"));
        sandbox.write(dir.join("project.sh"), include_str!("project.sh"));
        sandbox.agent(include_str!("agent.sh"));
        ["committed", "drafted"].iter().for_each(|folder| fs::create_dir(dir.join(folder)).unwrap());

        let project = r#"sh "$KILL_DIR/project.sh""#;
        let always = "['shared.txt', 'work/final.*']";
        sandbox.commit_file(".gitignore", "built\n");
        sandbox.config(&format!("setup = '{project} setup'\ntest = '{project} test'\n[scope]\nalways = {always}\n"));
        let part = |id: &str| task(id).files(&[&format!("work/{id}.txt"), &format!("work/{id}.diary")]);
        sandbox.plan(&[part("1"), part("2").after(&["1", "3"]), part("3"), part("4")]);
        // With a hook of the user's, the runner commits through `git commit`.
        if seed % 2 == 1 {
            sandbox.script(".git/hooks/pre-commit", &format!("{project} hook"));
        }
        let random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
        let mut trial = Trial { sandbox, dir, random, windows: watch::AIMS.into(), story: Vec::new() };
        for (kind, times) in POINTS.into_iter().chain([(TIDYING, 1)]) {
            let skipped = trial.below(times);
            trial.sandbox.write(trial.dir.join("aims").join(kind), format!("{skipped}\n"));
        }
        trial
    }

    fn below(&mut self, bound: u32) -> u32 {
        self.random.next_u32() % bound
    }

    fn one_in(&mut self, times: u32) -> bool {
        self.below(times) == 0
    }

    /// Starts a runner and kills it at the first aim that it reaches. Returns false if it finished the run instead.
    fn life(&mut self, steps: &mut Tally, blows: &mut Tally) -> bool {
        let life = self.dir.join(format!("life-{}", self.story.len()));
        // Held, the step is certainly in progress. Otherwise the kill comes in whatever the runner does next.
        let drift = self.one_in(3).then(|| Duration::from_micros(self.below(20_000).into()));
        let holds = if drift.is_none() { &["linger", "hold", "hold-git"][..] } else { &["linger"] };
        holds.iter().for_each(|file| self.sandbox.write(life.join(file), ""));
        let (power_cut, aftermath, dice) = (self.one_in(4), self.below(10), self.random.next_u32());
        let mut watch = Watch::new(&self.sandbox, &life, &self.windows, dice);
        let mut runner = Live::start(self.sandbox.command("git-sdd").args(["run", PLAN]).env("KILL_LIFE", &life));
        let Some(kind) = watch.until_hit(&mut runner) else {
            watch.close();
            runner.wait().expect(0);
            return false;
        };
        let drift = drift.filter(|_| !watch::AIMS.contains(&kind.as_str()));
        std::thread::sleep(drift.unwrap_or_default());
        if power_cut {
            processes::kill_descendants(&mut runner);
        }
        let killed = runner.kill();
        watch.close();
        fs::remove_file(self.dir.join("aims").join(&kind)).ok();
        self.windows.iter().position(|window| *window == kind).map(|position| self.windows.remove(position));
        if killed.code != 137 {
            killed.expect(0);
            return false;
        }

        let blow = if power_cut { "the runner and all that it started" } else { "the runner alone" };
        let after = self.aftermath(&life, power_cut, aftermath);
        let when = if drift.is_some() { "up to 20 ms after the aim" } else { "at the aim" };
        self.story.push(format!("{kind}, {when}, {blow}, {after}"));
        *steps.entry(kind).or_default() += 1;
        [when, blow, after].iter().for_each(|what| *blows.entry(what.to_string()).or_default() += 1);
        true
    }

    /// What happens between a kill and the next runner.
    fn aftermath(&self, life: &std::path::Path, power_cut: bool, choice: u32) -> &'static str {
        let sandbox = &self.sandbox;
        fs::remove_file(life.join("hold-git")).ok();
        if power_cut {
            // These are everybody's, so it is for the user to remove them.
            for lock in ["config.lock", "packed-refs.lock", "packed-refs.new"] {
                fs::remove_file(sandbox.path(".git").join(lock)).ok();
            }
        }
        if choice < 4 {
            return "then orphans left waiting";
        }
        ["hold", "linger"].iter().for_each(|file| _ = fs::remove_file(life.join(file)));
        if choice < 7 {
            return "then orphans left working";
        }
        // Pruning is safe only in a repository that nothing writes to.
        self.story.iter().zip(0..).for_each(|(_, n)| _ = fs::remove_dir_all(self.dir.join(format!("life-{n}"))));
        sandbox.wait_until(|| processes::in_sandbox(sandbox).is_empty());
        if choice == 7 && !power_cut {
            collect_garbage(sandbox);
            return "then gc";
        }
        // What was not committed may go with the worktrees.
        sandbox.sh(r#"rm -f "$KILL_DIR"/drafted/*"#).expect(0);
        if choice == 8 {
            fs::remove_dir_all(sandbox.home.join(".local/state/git-sdd")).ok();
            return "then the worktrees' folders deleted";
        }
        wipe(sandbox);
        "then worktrees and scratch deleted, and gc"
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The kills of this run:\n{}", self.story.join("\n"));
            eprintln!("Its ledger:\n{}", self.sandbox.sdd(&["log"]));
        }
    }
}

#[test]
fn a_run_that_is_killed_at_every_kind_of_step_loses_and_repeats_nothing() {
    let number = |name, default| env::var(name).map_or(default, |value| value.parse::<u64>().expect(name));
    let (wanted, first) = (number("SDD_KILLS", 1), number("SDD_SEED", 1));
    let (mut steps, mut blows, mut kills, mut seed) = (Tally::new(), Tally::new(), 0, first);
    let missed = |steps: &Tally| {
        let kinds = POINTS.iter().map(|(kind, _)| *kind).chain(watch::AIMS).chain([TIDYING]);
        kinds.filter(|kind| !steps.contains_key(*kind)).collect::<BTreeSet<_>>()
    };
    // A run can slip past an aim, when a kill that was meant for another step comes first. Then another is made.
    let may_miss = if wanted < 100 { 4 } else { 0 };
    while kills < wanted || (missed(&steps).len() > may_miss && seed - first < 10) {
        println!("seed {seed}, after {kills} kills");
        let mut trial = Trial::new(seed);
        let checkout = Checkout::make_untidy(&trial.sandbox);
        let mut ledger = Vec::new();
        while trial.life(&mut steps, &mut blows) {
            kills += 1;
            check::ledger_only_grew(&trial.sandbox, &mut ledger);
        }
        check::ledger_only_grew(&trial.sandbox, &mut ledger);
        check::run(&trial.sandbox, &trial.dir);
        checkout.assert_unchanged(&trial.sandbox);
        seed += 1;
    }
    println!("{kills} kills in {} runs", seed - first);
    for tally in [&steps, &blows] {
        println!();
        tally.iter().for_each(|(what, count)| println!("{count:5}  {what}"));
    }
    assert!(missed(&steps).len() <= may_miss, "no kill at {:?}", missed(&steps));
}
