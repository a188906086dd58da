//! Plays the runner, the agents and the user, by the throw of seeded dice.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use fastrand::Rng;
use serde_json::{Value, json};

use super::oracle::Oracle;
use crate::config::{Config, Requests, ReviewMode};
use crate::engine::event::{CallEnd, Called, FORMAT, Opening, PlanCopy, TestRun, Work};
use crate::engine::item::Topic;
use crate::engine::job::{Call, Job, Landing, Outcome, Reply};
use crate::engine::{Engine, Event, Journal, Key, Millis, Record, Run, Settings, planning, steer};
use crate::plan::{self, Layout};
use crate::protocol::{Response, Role, Usage};
use crate::ui::{status, story};

const FILES: [&str; 9] = ["a.rs", "b.rs", "c.rs", "d.rs", "e.rs", "f.rs", "lib/g.rs", "lib/h.rs", "lib/"];
/// Far more jobs than the caps on every loop allow a plan of this size.
const ENOUGH: usize = 5_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Temper {
    /// Agents succeed, and the user gives the answer that lets the run go on.
    Kind,
    /// Agents say anything for ever, and the user is away.
    Contrary,
    /// Agents say anything, the user steers at random, and the runner is killed now and then.
    Chaotic,
}

pub struct World {
    seed: u64,
    rng: Rng,
    plan: String,
    pub engine: Engine,
    oracle: Oracle,
    ledger: Vec<Record>,
    /// Each job, and whether it was cancelled.
    running: BTreeMap<Key, (Job, bool)>,
    now: Millis,
    temper: Temper,
}

fn random_plan(rng: &mut Rng) -> String {
    let (count, has_lines) = (rng.usize(1..10), rng.u8(..5) > 0);
    let task = |id: usize| {
        let files: BTreeSet<_> =
            (0..[0, 1, 1, 1, 1, 2, 2, 3][rng.usize(..8)]).map(|_| FILES[rng.usize(..FILES.len())]).collect();
        let files: String = files.iter().map(|file| format!("- Modify: `{file}`\n")).collect();
        let needs: Vec<_> = (1..id).filter(|_| rng.u8(..4) == 0).map(|need| format!("Task {need}")).collect();
        let needs = if needs.is_empty() { "none".into() } else { needs.join(", ") };
        let line = if has_lines && rng.u8(..10) > 0 { format!("**Depends on:** {needs}\n\n") } else { String::new() };
        let figma = if rng.u8(..3) == 0 { "**Figma:** 1:2\n\n" } else { "" };
        format!("### Task {id}: Part {id}\n\n**Files:**\n{files}\n{line}{figma}- [ ] Build it\n\n")
    };
    (1..=count).map(task).collect()
}

fn random_settings(rng: &mut Rng) -> Settings {
    let mut config = Config {
        jobs: rng.usize(..5),
        test_jobs: rng.usize(1..4),
        review: [ReviewMode::Task, ReviewMode::Task, ReviewMode::TwoStage, ReviewMode::None][rng.usize(..4)],
        preflight: rng.bool(),
        final_review: rng.u8(..4) > 0,
        start_ahead: rng.u8(..4) > 0,
        waves: rng.u8(..5) == 0,
        test_quick: (rng.u8(..4) == 0).then(|| "quick".into()),
        ..Config::default()
    };
    config.scope.requests = [Requests::Arbiter, Requests::Arbiter, Requests::User, Requests::Never][rng.usize(..4)];
    let figma = config.kinds.get_mut("figma").unwrap();
    (figma.max_running, figma.max_starts_per_minute) = (Some(rng.usize(1..3)), Some(rng.usize(1..4)));
    Settings { config, agent: "model".into(), test: (rng.u8(..4) > 0).then(|| "test".into()), ..Settings::default() }
}

impl World {
    pub fn new(seed: u64) -> World {
        let mut rng = Rng::with_seed(seed);
        let (source, settings) = (random_plan(&mut rng), random_settings(&mut rng));
        let plan = plan::parse(&source, &Layout::default()).unwrap();
        let mut oracle = Oracle::new(&plan);
        let (name, start) = ("model".to_owned(), oracle.commit(&[], None));
        let opening = Opening {
            format: FORMAT,
            plan: name.clone(),
            name,
            origin: None,
            start,
            goal: None,
            follows: None,
            stack: vec![],
        };
        let mut journal = Journal::new(Run::new(opening.clone(), 0));
        journal.record(Key::WHOLE, Event::Opened(opening));
        planning::adopt(
            &mut journal,
            PlanCopy { source: source.clone(), ..PlanCopy::default() },
            &plan,
            None,
            &settings.config,
        );
        let (engine, running) = (Engine::new(journal, settings), BTreeMap::new());
        World { seed, rng, plan: source, engine, oracle, ledger: Vec::new(), running, now: 1, temper: Temper::Kind }
    }

    /// Plays for so many moves, or until nothing can move.
    pub fn play(&mut self, temper: Temper, moves: usize) {
        self.temper = temper;
        for played in 0..moves {
            assert!(played < ENOUGH, "the run does not end: {self}");
            let wake = self.turn();
            if temper == Temper::Chaotic && self.one_in(40) {
                self.crash();
            } else if temper == Temper::Chaotic && self.one_in(25) {
                self.steer();
            } else if temper != Temper::Contrary
                && !self.engine.run().questions.is_empty()
                && (self.running.is_empty() || self.one_in(4))
            {
                self.answer();
            } else if let Some(&key) = self.rng.choice(self.running.keys().collect::<Vec<_>>()) {
                let (job, cancelled) = self.running.remove(&key).unwrap();
                self.now += self.rng.u64(..20_000);
                let outcome = self.outcome(key, job, cancelled);
                self.engine.journal().now = self.now;
                self.engine.finish(key, outcome);
            } else if let Some(wake) = wake {
                self.now = wake;
            } else {
                return;
            }
        }
    }

    fn turn(&mut self) -> Option<Millis> {
        self.engine.journal().now = self.now;
        let turn = self.engine.advance();
        self.ledger.extend(self.engine.journal().take());
        assert_eq!(self.engine.stopped(), None, "{self}");
        for (key, job) in turn.start {
            if let Err(fault) = self.oracle.admit(&self.engine, key, &job, &self.running, self.now) {
                panic!("{fault}, at {key:?} {job:?}:\n{self}");
            }
            assert!(self.running.insert(key, (job, false)).is_none(), "two jobs for one task: {self}");
        }
        turn.cancel.iter().for_each(|key| self.running.get_mut(key).unwrap().1 = true);
        turn.wake
    }

    fn one_in(&mut self, odds: u8) -> bool {
        self.temper != Temper::Kind && self.rng.u8(..odds) == 0
    }

    /// Goes on from the ledger's text alone.
    fn crash(&mut self) {
        let stored = |record| serde_json::from_str(&serde_json::to_string(record).unwrap()).unwrap();
        let run = Run::replay(&self.ledger.iter().map(stored).collect::<Vec<Record>>()).unwrap();
        let [was, is] =
            [self.engine.run(), &run].map(|run| (status::to_json(run, run.state(false)), format!("{:?}", run.all())));
        assert_eq!(was, is, "{self}");
        self.engine = Engine::new(Journal::new(run), self.engine.settings().clone());
        self.running.clear();
        self.oracle.forget_starts();
    }

    fn steer(&mut self) {
        let key = Key(self.rng.u32(..self.engine.run().next_key().0));
        let (journal, file) = (self.engine.journal(), FILES[self.rng.usize(..FILES.len())]);
        // Most of these are refused, as they should be for a task in the wrong state.
        match self.rng.u8(..4) {
            0 => steer::skip(journal, key, ""),
            1 => steer::allow(journal, key, vec![file.into()]),
            _ => steer::retry(journal, key, ""),
        }
        .ok();
    }

    fn answer(&mut self) {
        let question = self.rng.choice(&self.engine.run().questions).unwrap().question.clone();
        let options = question.kind.options();
        let words = match question.kind {
            _ if options.is_empty() => "like this",
            Topic::Blocked if !self.one_in(4) => "retry",
            _ if self.temper == Temper::Kind => options[0],
            _ => options[self.rng.usize(..options.len())],
        };
        steer::answer(self.engine.journal(), &question.id, words).unwrap();
    }

    fn outcome(&mut self, key: Key, job: Job, cancelled: bool) -> Outcome {
        let attempt = self.engine.run()[key].attempt.clone();
        let conflict = |key| Outcome::Conflict { key, files: vec!["a.rs".into()] };
        match job {
            Job::Prepare => Outcome::Prepared,
            Job::Replan => unreachable!("no dependencies are inferred here"),
            Job::Salvage => Outcome::Called(
                Reply { called: Called::interrupted(Role::Implementer), response: None, work: None }.into(),
            ),
            Job::Base { .. } if self.one_in(8) => conflict(key),
            Job::Base { ground, .. } => Outcome::Based(self.oracle.commit(&ground.heads(), None)),
            Job::Call(call) => Outcome::Called(self.reply(key, &call, cancelled).into()),
            Job::CatchUp(ground) => {
                let (base, conflicts) = (self.oracle.commit(&ground.heads(), None), self.one_in(3));
                let head = attempt.map_or(base, |attempt| self.oracle.catch_up(attempt.head, attempt.base, base));
                Outcome::CaughtUp {
                    base,
                    head,
                    content: head,
                    conflicts: (conflicts && head != base).then(|| "a.rs".into()).into_iter().collect(),
                }
            }
            Job::Test(_) if cancelled && self.rng.bool() => Outcome::Cancelled,
            Job::Test(test) => {
                let passed = !self.one_in(4);
                self.oracle.tested(&test, passed);
                Outcome::Tested(TestRun {
                    purpose: test.purpose,
                    commit: test.commit,
                    content: test.commit,
                    command: test.command,
                    passed,
                    flaky: false,
                    empty: false,
                    millis: 1,
                })
            }
            Job::Merge { tasks, .. } if self.one_in(6) => conflict(*self.rng.choice(&tasks).unwrap()),
            Job::Merge { mut onto, tasks } => {
                let mut landings = Vec::new();
                for (key, attempt) in
                    tasks.into_iter().filter_map(|key| Some((key, self.engine.run()[key].attempt.as_ref()?)))
                {
                    onto = self.oracle.commit(&[onto, attempt.head], None);
                    landings.push(Landing { key, commit: onto, base: attempt.base, head: attempt.head });
                }
                Outcome::Merged { landings, content: onto }
            }
            Job::Land { from, .. } if self.temper == Temper::Chaotic && self.one_in(10) => {
                Outcome::Moved(self.oracle.commit(&[from], None))
            }
            Job::Land { .. } => Outcome::Landed,
            Job::Conclude => Outcome::Concluded(self.engine.run().tip),
        }
    }

    fn reply(&mut self, key: Key, call: &Call, cancelled: bool) -> Reply {
        let role = call.calling.role;
        let (end, response) = match () {
            () if cancelled && self.rng.bool() => (CallEnd::Interrupted, None),
            () if self.one_in(12) => (CallEnd::Failed("it crashed".into()), None),
            () if self.temper == Temper::Chaotic && self.one_in(20) => {
                (CallEnd::Limited { reason: "429".into(), wait: None }, None)
            }
            () => (CallEnd::Responded, Some(role.parse(self.result(call)).unwrap())),
        };
        let finished = matches!(&response, Some(Response::Report(report)) if report.is_finished());
        // A first piece of work, and the settling of a conflict, always make a commit.
        let commits = call.head == call.base
            || self.engine.run()[key].attempt.as_ref().is_some_and(|attempt| !attempt.conflicts.is_empty());
        let work = role.writes().then(|| {
            let head = if finished && (commits || !self.one_in(8)) {
                self.oracle.commit(&[call.head], Some(key))
            } else {
                call.head
            };
            let strays = if self.one_in(10) { vec!["stray".into()] } else { Vec::new() };
            let (removed, rejected, ignored, unresolved) = Default::default();
            Work {
                head,
                content: head,
                draft: None,
                saved: None,
                strays,
                removed,
                rejected,
                rescued: Vec::new(),
                missed: Vec::new(),
                ignored,
                unresolved,
                refused: false,
            }
        });
        if response.is_some() {
            self.oracle.responded(call);
        }
        let usage = Usage { input_tokens: 1, output_tokens: 1, cost_usd: Some(0.25) };
        Reply { called: Called { end, usage, ..Called::interrupted(role) }, response, work }
    }

    fn result(&mut self, call: &Call) -> Value {
        let mut findings = Vec::new();
        while self.one_in(3) {
            let severity = ["critical", "important", "minor"][self.rng.usize(..3)];
            findings.push(json!({"severity": severity, "text": "wrong", "plan_conflict": self.one_in(6)}));
        }
        let unverified: &[&str] = if self.one_in(6) { &["unseen"] } else { &[] };
        let [spec, quality] = [(); 2].map(|()| if self.one_in(4) { "fail" } else { "pass" });
        match call.calling.role {
            Role::Implementer if self.one_in(2) => match self.rng.u8(..7) {
                0 => json!({"status": "DONE_WITH_CONCERNS", "concerns": [{"text": "hm", "blocking": self.rng.bool()}]}),
                1 => json!({"status": "NEEDS_CONTEXT", "question": "how?"}),
                2 => {
                    json!({"status": "NEEDS_CONTEXT", "needs_files": [self.rng.choice([".sdd.toml", "../out", "a.rs"])]})
                }
                3 | 4 => json!({"status": "NEEDS_CONTEXT", "needs_files": [self.rng.choice(FILES)]}),
                5 => json!({"status": "BLOCKED", "blocker": "stuck"}),
                _ => json!({"status": "DONE", "leaves_tests_red": true}),
            },
            Role::Implementer => json!({"status": "DONE"}),
            Role::SpecReviewer => json!({"spec": spec, "findings": findings, "unverified": unverified}),
            Role::QualityReviewer => json!({"quality": quality, "findings": findings}),
            Role::ReReviewer => {
                json!({"addressed": call.items.iter().filter(|_| !self.one_in(2)).collect::<Vec<_>>(), "findings": findings})
            }
            Role::Arbiter => {
                let decisions = call.matter.unwrap().decisions();
                let rule = |id| {
                    let decision = decisions[if self.one_in(2) { self.rng.usize(..decisions.len()) } else { 0 }];
                    json!({"id": id, "decision": decision, "reason": "because", "steps": ["one", "two"]})
                };
                json!({"rulings": call.items.iter().map(rule).collect::<Vec<_>>()})
            }
            Role::Preflight => {
                json!({"conflicts": if self.one_in(3) { vec![json!({"text": "odd"})] } else { vec![] }, "design_tasks": ["1"]})
            }
            _ => json!({"spec": spec, "quality": quality, "findings": findings, "unverified": unverified}),
        }
    }
}

impl fmt::Display for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (run, config) = (self.engine.run(), &self.engine.settings().config);
        writeln!(
            f,
            "seed {}, {:?}, jobs {}, waves {}\n{}",
            self.seed,
            config.review,
            config.jobs,
            config.waves,
            self.plan.replace("\n\n", " ")
        )?;
        let recent = &self.ledger[self.ledger.len().saturating_sub(60)..];
        recent.iter().try_for_each(|record| {
            writeln!(f, "{}: {}", story::subject(run, record.key), story::describe(run, record))
        })?;
        write!(f, "{}", status::full(run, run.state(false)))
    }
}
