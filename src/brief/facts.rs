//! Picks from a run the facts that one call needs, and no more.

use serde_json::{Value, json};

use super::{Brief, log_tail};
use crate::engine::item::{By, Kind, Settlement, Tracked};
use crate::engine::job::Call;
use crate::engine::task::Task;
use crate::engine::{Key, ROUNDS, Run, Settings};
use crate::git::Repo;
use crate::plan::{self, Plan, overlap};
use crate::protocol::Role;
use crate::runner::site::{HOOK_LOG, TEST_LOG, log_dir};

/// Bytes of the interfaces of earlier tasks: in all, and for one task.
const DIGEST: usize = 8_000;
const DIGEST_ENTRY: usize = 2_000;
const LOG_TAIL: u64 = 12_000;

impl Brief {
    pub fn for_call(repo: &Repo, run: &Run, settings: &Settings, plan: Option<&Plan>, key: Key, call: &Call) -> Brief {
        let (task, role) = (&run[key], call.calling.role);
        let mut facts = common(run, settings, plan, key, role);
        let picked = |wanted: &dyn Fn(&Tracked) -> bool| items(task.items.iter().filter(|tracked| wanted(tracked)));
        facts["matter"] = json!(call.matter);
        facts["items"] = picked(&|tracked| call.items.contains(&tracked.item.id));
        facts["concerns"] = items(task.open(Kind::Concern));
        facts["grants"] = json!(task.granted.iter().filter(|path| !plan::is_lockfile(path)).collect::<Vec<_>>());
        facts["requests"] = picked(&|tracked| tracked.is(Settlement::Granted));
        let reviewed = if key == Key::WHOLE { run.all() } else { std::slice::from_ref(task) };
        facts["decisions"] = decisions(reviewed.iter().filter(|other| other.key() == key || other.is_landed()));
        if key == Key::WHOLE {
            facts["skipped"] = run.planned().filter(|task| !task.is_landed()).map(|task| task.def.id.clone()).collect();
        }
        match role {
            Role::Implementer => implementer(&mut facts, repo, run, settings, key),
            Role::FinalReviewer => {
                let left = |tracked: &&Tracked| {
                    [Settlement::Deferred, Settlement::Parked, Settlement::Noted].into_iter().any(|how| tracked.is(how))
                        || (tracked.item.kind == Kind::Finding && tracked.is(Settlement::Rechecked))
                };
                let tasks = run.all().iter().filter(|task| task.is_landed() || task.key() == Key::WHOLE);
                let tasks = tasks.filter(|task| task.items.iter().any(|tracked| left(&tracked)));
                facts["leftovers"] = tasks
                    .map(|task| json!({"id": task.def.id, "items": items(task.items.iter().filter(left))}))
                    .collect();
            }
            Role::Preflight => {
                facts["infer_deps"] = settings.infer_deps.into();
                facts["ids"] = run.planned().map(|task| task.def.id.clone()).collect();
            }
            _ => {}
        }
        let template = match role {
            Role::SpecReviewer | Role::QualityReviewer => Role::Reviewer,
            other => other,
        };
        let reads = !matches!(role, Role::Implementer | Role::Preflight | Role::Explorer | Role::Planner);
        Brief { template: format!("{template}.md"), facts, range: reads.then_some((call.base, call.head)) }
    }
}

fn items<'a>(tracked: impl Iterator<Item = &'a Tracked>) -> Value {
    let describe = |Tracked { item, ruling, .. }: &Tracked| {
        let ruling = ruling.as_ref().map(|ruled| json!({"settlement": ruled.settlement, "reason": ruled.reason}));
        json!({"id": item.id, "kind": item.kind, "severity": item.severity, "text": item.located(), "ruling": ruling})
    };
    tracked.map(describe).collect()
}

/// Where the user chose between the plan and a finding, or answered for the plan. Whoever does not know that would
/// have the choice undone, or put to the user again.
fn decisions<'a>(tasks: impl Iterator<Item = &'a Task>) -> Value {
    let decided = |task: &Task, Tracked { item, ruling, .. }: &Tracked| {
        let ruled = ruling.as_ref().filter(|ruled| ruled.by == By::User)?;
        let answer = match (item.kind, ruled.settlement) {
            (Kind::PlanConflict, Settlement::Dismissed) => "The plan's text holds.",
            (Kind::PlanConflict, Settlement::Upheld) => &ruled.reason,
            // The task's own calls have these among its answers.
            (Kind::Context, Settlement::Answered) if task.is_landed() => &ruled.reason,
            _ => return None,
        };
        Some(json!({"task": task.def.id, "text": item.located(), "answer": answer}))
    };
    tasks.flat_map(|task| task.items.iter().filter_map(move |tracked| decided(task, tracked))).collect()
}

fn common(run: &Run, settings: &Settings, plan: Option<&Plan>, key: Key, role: Role) -> Value {
    let task = &run[key];
    let index = run.order.iter().position(|&other| other == key);
    let written = plan.zip(index).and_then(|(plan, index)| plan.tasks.get(index));
    // Tasks often follow the constraints with no heading of their own, and so seem to be a part of them.
    let repeats_constraints = |context: &str| {
        context.split_once('\n').zip(plan).is_some_and(|((_, body), plan)| body.trim() == plan.constraints.trim())
    };
    let text = written.map(|task| task.text.as_str());
    let reads_all = matches!(role, Role::Arbiter | Role::Preflight | Role::FinalReviewer);
    let scope = settings.scope(run, key);
    let attempt = task.attempt.as_ref();
    let kind = task.def.kind.as_ref().and_then(|name| {
        let kind = settings.config.kinds.get(name)?;
        let template = kind.prompt.clone().unwrap_or_else(|| format!("{name}.md"));
        Some(json!({"name": name, "template": template, "fields": plan::fields(text?, &kind.marker)}))
    });
    let named = |&key: &Key| format!("task {} ({})", run[key].def.id, run[key].def.title);
    let is_red = |&&below: &&Key| run[below].attempt.as_ref().is_some_and(|attempt| attempt.red);
    json!({
        "role": role,
        "plan": plan.map(|plan| json!({
            "title": plan.title,
            "preamble": plan.preamble.trim(),
            "constraints": plan.constraints.trim(),
            "source": reads_all.then_some(&plan.source),
            "tasks": plan.tasks.len(),
        })),
        "goal": run.opening.goal,
        "spec": run.copy.spec,
        "clarifications": run.clarifications,
        "test": settings.test(run).filter(|_| !settings.stand_in),
        "task": {
            "id": task.def.id,
            "title": task.def.title,
            "text": text.map(str::trim),
            "context": written.map(|task| task.context.trim()).filter(|context| !repeats_constraints(context)),
            "position": index.map(|index| index + 1),
            "needs": task.def.needs.iter().map(named).collect::<Vec<_>>(),
            "is_final": key == Key::WHOLE,
            "is_merge": task.import.is_some(),
            "kind": kind,
        },
        "explored": task.explored,
        "allowed": scope.paths.iter().chain(&scope.always).collect::<Vec<_>>(),
        "answers": task.told,
        "round": attempt.map_or(0, |attempt| attempt.round),
        "rounds": ROUNDS,
        "reports": attempt.map(|attempt| &attempt.reports),
        "claims_red": attempt.is_some_and(|attempt| attempt.claims_red()),
        "red_below": attempt.map(|attempt| attempt.on.iter().filter(is_red).map(named).collect::<Vec<_>>()),
        "mishap": task.mishap,
    })
}

fn implementer(facts: &mut Value, repo: &Repo, run: &Run, settings: &Settings, key: Key) {
    let task = &run[key];
    let paths = settings.scope(run, key).paths;
    let informants = run.order.iter().filter(|&&other| other != key && run.informants.contains(&other));
    let others = informants.map(|&other| &run[other]).filter(|other| other.attempt.is_some());
    let parked = others.flat_map(|other| {
        let here = |tracked: &&Tracked| {
            let files = if tracked.item.files.is_empty() { &other.def.scope } else { &tracked.item.files };
            tracked.is(Settlement::Parked) && overlap(files, &paths)
        };
        other.items.iter().filter(here)
    });
    facts["parked"] = items(parked);
    facts["interfaces"] = interfaces(run, task);
    facts["problems"] =
        items(task.open_items().filter(|tracked| tracked.item.kind.is_gate() || tracked.item.kind == Kind::Finding));
    let log = |kind, file| {
        task.open(kind).next().and_then(|_| log_tail(&log_dir(repo, run.name(), key).join(file), LOG_TAIL))
    };
    facts["test_output"] = log(Kind::Tests, TEST_LOG).into();
    facts["hook_output"] = log(Kind::Hook, HOOK_LOG).into();
    let Some(attempt) = &task.attempt else { return };
    facts["news"] = json!(task.told.get(attempt.heard..));
    facts["conflicts"] = json!(attempt.conflicts);
    facts["work"] = json!(attempt.work);
    facts["commits"] = json!((attempt.head != attempt.base).then(|| format!("{}..HEAD", attempt.base)));
    if let Some(step) = attempt.steps.get(attempt.steps_done) {
        facts["step"] = json!({"number": attempt.steps_done + 1, "text": step, "all": attempt.steps});
    }
}

/// What the tasks under this one said that they offer: those that it needs first, then the latest.
fn interfaces(run: &Run, task: &Task) -> Value {
    let foundations = run.foundations(task.key());
    let needed = task.def.needs.iter().map(|&need| &run[need]);
    let informants = run.order.iter().rev().filter(|key| run.informants.contains(key));
    let others = informants.filter(|key| !task.def.needs.contains(key)).map(|&key| &run[key]);
    let mut room = DIGEST;
    let below = needed.chain(others).filter(|other| other.is_landed() || foundations.contains(&other.key()));
    let offered = below.filter_map(|other| {
        let reports = &other.attempt.as_ref()?.reports;
        let text = reports.iter().rev().map(|report| report.interfaces.trim()).find(|text| !text.is_empty())?;
        Some((other, &text[..text.floor_char_boundary(DIGEST_ENTRY)]))
    });
    let fitting = offered.map_while(|(other, text)| {
        room = room.checked_sub(text.len() + other.def.title.len())?;
        Some(json!({"id": other.def.id, "title": other.def.title, "text": text}))
    });
    fitting.collect()
}
