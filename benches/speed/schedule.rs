//! Plans of real shapes with modelled agent times, against the start-ahead schedule with no overhead at all.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::bed::{Bed, DONE, WRITES, task};
use crate::verdict;

/// Seconds for one of an agent's turns.
const TURN: f64 = 0.1;
const REREVIEW: f64 = 3.0;
/// Plans at once. Their agents only sleep, so they hardly disturb each other.
const LANES: usize = 4;

#[derive(Deserialize)]
struct Workloads {
    plans: Vec<Vec<Task>>,
}

/// Durations are in turns.
#[derive(Deserialize)]
struct Task {
    id: String,
    depends_on: Option<Vec<String>>,
    files: Vec<String>,
    implement: f64,
    review: f64,
    fix: f64,
}

impl Task {
    fn turns(&self) -> f64 {
        self.implement + self.review + if self.fix > 0.0 { self.fix + REREVIEW } else { 0.0 }
    }
}

pub fn run() -> Result<()> {
    let folder = std::env::var_os("SDD_CORPUS").map_or(PathBuf::from("../shared"), PathBuf::from);
    let file = folder.join("workloads.json");
    let json = std::fs::read(&file)
        .with_context(|| format!("cannot read {}; set SDD_CORPUS to its folder", file.display()))?;
    let Workloads { plans } = serde_json::from_slice(&json)?;
    let (queue, times) = (Mutex::new(plans.iter()), Mutex::new(Vec::new()));
    let lane = || -> Result<()> {
        while let Some(plan) = { queue.lock().unwrap().next() } {
            let time = measure(plan)?;
            times.lock().unwrap().push((plan, time));
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        [(); LANES].map(|()| scope.spawn(lane)).into_iter().try_for_each(|lane| lane.join().unwrap())
    })?;
    let times = times.into_inner().unwrap();
    for (name, lines) in [("with dependency lines", true), ("without", false)] {
        let these: Vec<_> = times.iter().filter(|(plan, _)| plan[0].depends_on.is_some() == lines).collect();
        let sum = |part: &dyn Fn(&[Task], f64) -> f64| these.iter().map(|(plan, time)| part(plan, *time)).sum::<f64>();
        let (taken, best) = (sum(&|_, time| time), sum(&|plan, _| ideal(plan)));
        let in_turn = sum(&|plan, _| plan.iter().map(Task::turns).sum::<f64>() * TURN);
        let worst = these.iter().map(|(plan, time)| time / ideal(plan)).fold(0.0, f64::max);
        let over = |ratio: f64| format!("{:+.1}%", (ratio - 1.0) * 100.0);
        let figures = format!(
            "{} plans {name}: {taken:.0} s, {} over the ideal, worst plan {}",
            these.len(),
            over(taken / best),
            over(worst)
        );
        verdict(&format!("{figures}; {:.2}x one task at a time", in_turn / taken), "within 8%", worst <= 1.08);
    }
    Ok(())
}

/// A task starts when those that it needs are implemented and those before it that share a file have landed.
/// It lands when it is through its reviews and those that it needs have landed.
fn ideal(plan: &[Task]) -> f64 {
    let mut times: HashMap<&str, (f64, f64)> = HashMap::new();
    while times.len() < plan.len() {
        let needs = |task: &Task| {
            let earlier =
                || plan.iter().take_while(|other| other.id != task.id).map(|other| other.id.clone()).collect();
            task.depends_on.clone().unwrap_or_else(earlier)
        };
        let ready =
            |task: &&Task| !times.contains_key(&*task.id) && needs(task).iter().all(|need| times.contains_key(&**need));
        let task = plan.iter().find(ready).expect("a workload has no cycle");
        let sharing = plan.iter().filter(|other| other.files.iter().any(|file| task.files.contains(file)));
        let needed: Vec<_> = needs(task).iter().map(|need| times[&**need]).collect();
        let start = sharing
            .filter_map(|other| Some(times.get(&*other.id)?.1))
            .chain(needed.iter().map(|times| times.0))
            .fold(0.0, f64::max);
        let landed = needed.iter().map(|times| times.1).fold(start + task.turns(), f64::max);
        times.insert(&task.id, (start + task.implement, landed));
    }
    times.values().map(|times| times.1).fold(0.0, f64::max) * TURN
}

fn measure(plan: &[Task]) -> Result<f64> {
    let bed = Bed::new(50)?;
    let takes = |call: String, turns: f64, then: &str| format!("{call}) sleep {:.1}; {then} ;;\n", turns * TURN);
    let say = |json: &str| format!("echo '{json}' >\"$SDD_RESULT\"");
    let (work, pass) = (format!("{WRITES}; {DONE}"), say(r#"{"spec": "pass", "quality": "pass"}"#));
    let mut agent = "case $SDD_ROLE:$SDD_TASK:$SDD_ROUND in\n".to_owned();
    for Task { id, implement, review, fix, .. } in plan {
        let fails = say(r#"{"spec": "fail", "quality": "pass"}"#);
        agent += &takes(format!("implementer:{id}:0"), *implement, &work);
        agent += &takes(format!("reviewer:{id}:0"), *review, if *fix > 0.0 { &fails } else { &pass });
        agent += &takes(format!("implementer:{id}:1"), *fix, &work);
    }
    agent += &takes("re-reviewer:*".into(), REREVIEW, r#"echo "{\"addressed\": [\"$SDD_ITEMS\"]}" >"$SDD_RESULT""#);
    agent += &format!("*) {pass} ;;\nesac");
    bed.plan(plan.iter().map(|each| task(&each.id, &each.files, each.depends_on.as_deref())), "", &agent)?;
    bed.run()
}
