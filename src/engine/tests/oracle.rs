//! The promises, checked against what the jobs really did and not against what the engine believes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::{Result, ensure};

use crate::config::ReviewMode;
use crate::engine::item::Settlement;
use crate::engine::job::{Call, Job, Landing, Test};
use crate::engine::{Engine, Key, Millis};
use crate::git::Sha;
use crate::plan::Plan;
use crate::protocol::Role;

type Running = BTreeMap<Key, (Job, bool)>;

pub struct Oracle {
    /// The dependencies as the plan's lines give them.
    needs: BTreeMap<Key, Vec<Key>>,
    /// For each commit: the pieces of work in it, each by its task and its own commit.
    work: HashMap<Sha, BTreeSet<(Key, Sha)>>,
    reviewed: HashSet<(Key, Sha)>,
    passed: HashSet<Sha>,
    /// What each running implementer was allowed to write when it began.
    paths: BTreeMap<Key, Vec<String>>,
    figma_starts: Vec<Millis>,
}

impl Oracle {
    pub fn new(plan: &Plan) -> Oracle {
        let needs = plan.tasks.iter().zip(1..).map(|(task, number)| {
            let declared = task.depends_on.as_ref().map(|ids| ids.iter().map(|id| Key(id.parse().unwrap())).collect());
            (Key(number), declared.unwrap_or_else(|| (1..number).map(Key).collect()))
        });
        let (work, reviewed, passed, paths, figma_starts) = Default::default();
        Oracle { needs: needs.collect(), work, reviewed, passed, paths, figma_starts }
    }

    /// A commit that joins its parents, and adds a piece of work if it is `by` a task.
    pub fn commit(&mut self, parents: &[Sha], by: Option<Key>) -> Sha {
        let sha = Sha::digest(self.work.len().to_string());
        let inherited = parents.iter().flat_map(|parent| self.work[parent].iter().copied());
        self.work.insert(sha, inherited.chain(by.map(|key| (key, sha))).collect());
        sha
    }

    pub fn catch_up(&mut self, head: Sha, old_base: Sha, base: Sha) -> Sha {
        if head == old_base { base } else { self.commit(&[head, base], None) }
    }

    pub fn tested(&mut self, test: &Test, passed: bool) {
        if passed && test.command == "test" {
            self.passed.insert(test.commit);
        }
    }

    pub fn responded(&mut self, call: &Call) {
        if matches!(call.calling.role, Role::Reviewer | Role::SpecReviewer | Role::QualityReviewer | Role::ReReviewer) {
            self.reviewed.extend(self.work[&call.head].difference(&self.work[&call.base]));
        }
    }

    pub fn forget_starts(&mut self) {
        self.figma_starts.clear();
    }

    pub fn admit(&mut self, engine: &Engine, key: Key, job: &Job, running: &Running, now: Millis) -> Result<()> {
        let config = &engine.settings().config;
        let alike =
            running.values().filter(|(other, _)| std::mem::discriminant(other) == std::mem::discriminant(job)).count();
        match job {
            Job::Call(call) => {
                ensure!(config.jobs == 0 || alike < config.jobs, "more agents than `jobs`");
                if call.calling.role.writes() {
                    self.admit_writer(engine, key, running, now)?;
                }
            }
            Job::Test(test) => {
                ensure!(alike < config.test_jobs, "more tests than `test_jobs`");
                ensure!(
                    test.purpose == crate::engine::event::Purpose::Fresh || !self.passed.contains(&test.commit),
                    "a tree is tested twice"
                );
            }
            Job::Land { from, landings } => self.admit_landing(engine, *from, landings)?,
            _ => {}
        }
        Ok(())
    }

    fn admit_writer(&mut self, engine: &Engine, key: Key, running: &Running, now: Millis) -> Result<()> {
        let (run, config) = (engine.run(), &engine.settings().config);
        let paths = engine.settings().scope(run, key).paths;
        let writers =
            running.iter().filter(|(_, (job, _))| matches!(job, Job::Call(call) if call.calling.role.writes()));
        let covers = |one: &String, other: &String| one == other || (one.ends_with('/') && other.starts_with(one));
        for (other, _) in writers.clone() {
            let shared = self.paths[other]
                .iter()
                .any(|theirs| paths.iter().any(|ours| covers(ours, theirs) || covers(theirs, ours)));
            ensure!(!shared, "{other:?} may write the same path");
        }
        self.paths.insert(key, paths);
        if run[key].def.kind.is_some() {
            let figma = &config.kinds["figma"];
            ensure!(
                Some(writers.filter(|(other, _)| run[**other].def.kind.is_some()).count()) < figma.max_running,
                "too many of a kind"
            );
            self.figma_starts.retain(|start| start + 60_000 > now);
            self.figma_starts.push(now);
            ensure!(Some(self.figma_starts.len()) <= figma.max_starts_per_minute, "too many starts a minute");
        }
        let first_call = run[key].calls == 0;
        let base = run[key].attempt.as_ref().unwrap().base;
        for &need in self.needs.get(&key).into_iter().flatten().filter(|&&need| first_call && run[need].epoch <= 1) {
            let Some(attempt) = run[need].attempt.as_ref().filter(|_| run[need].end.is_none() || run[need].is_landed())
            else {
                ensure!(run[need].end.is_some() || self.was_retried(engine), "it starts before {need:?} has");
                continue;
            };
            let own = |commit: &Sha| self.work[commit].iter().any(|(by, _)| *by == need);
            ensure!(
                own(&base) || !attempt.heads.get(1).is_some_and(own) || self.was_retried(engine),
                "its base lacks the work of {need:?}"
            );
            let ahead = config.start_ahead && !config.waves;
            ensure!(
                ahead || run[need].is_landed() || attempt.red || self.was_retried(engine),
                "it starts ahead of {need:?}"
            );
        }
        Ok(())
    }

    /// A task that is skipped and then run after all comes later than those that went on without it.
    fn was_retried(&self, engine: &Engine) -> bool {
        engine.run().planned().any(|task| task.unchained || task.epoch > u32::from(task.end.is_some()))
    }

    fn admit_landing(&self, engine: &Engine, from: Sha, landings: &[Landing]) -> Result<()> {
        let (run, settings) = (engine.run(), engine.settings());
        let top = landings.last().unwrap().commit;
        ensure!(from == run.tip, "it lands on a stale tip");
        ensure!(settings.test(run).is_none() || self.passed.contains(&top), "the merged tree is untested");
        for (by, commit) in self.work[&top].difference(&self.work[&from]) {
            ensure!(landings.iter().any(|landing| landing.key == *by), "it brings in work of {by:?}");
            let unreviewed =
                settings.config.review == ReviewMode::None && (*by != Key::WHOLE || !settings.config.final_review);
            ensure!(unreviewed || self.reviewed.contains(&(*by, *commit)), "no reviewer saw work of {by:?}");
        }
        for (position, landing) in landings.iter().enumerate() {
            let task = &run[landing.key];
            ensure!(task.end.is_none(), "{:?} has ended", landing.key);
            ensure!(task.open_items().next().is_none(), "{:?} has an open item", landing.key);
            let parked = task.items.iter().any(|tracked| tracked.is(Settlement::Parked));
            let rounds = task.attempt.as_ref().unwrap().round;
            ensure!(
                !parked || rounds >= 5 || landing.key == Key::WHOLE || task.epoch > 0,
                "a finding was parked before round 5"
            );
            for need in self.needs.get(&landing.key).into_iter().flatten() {
                let before =
                    run[*need].end.is_some() || landings[..position].iter().any(|earlier| earlier.key == *need);
                ensure!(before || self.was_retried(engine), "it lands before {need:?}");
            }
        }
        Ok(())
    }
}
