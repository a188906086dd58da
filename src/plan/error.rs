//! Why a plan cannot be run.

use std::fmt;

use super::holders::MAX_COMPARISONS;
use super::pattern::MAX_ALTERNATIVES;
use super::{MAX_BYTES, MAX_EDGES, MAX_PATHS, MAX_TASKS};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PlanError {
    NoTasks,
    /// Lines end with a carriage return alone.
    CarriageReturns,
    DuplicateId {
        id: String,
        first: usize,
        second: usize,
    },
    UnknownDependency {
        task: String,
        line: usize,
        id: String,
    },
    /// Proposed dependencies are for a task that the plan does not have.
    UnknownTask {
        id: String,
    },
    /// Each task waits for the next, and the last for the first.
    Cycle(Vec<CycleStep>),
    TooLarge,
    TooManyTasks {
        line: usize,
    },
    TooManyDependencies {
        line: usize,
    },
    TooManyPaths {
        line: usize,
    },
    /// Too many patterns share a folder to compare each with every other.
    TooManyPatterns {
        line: usize,
    },
    BracesExplode {
        line: usize,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CycleStep {
    pub id: String,
    pub line: usize,
    /// The task waits for all earlier ones rather than naming them.
    pub implied: bool,
}

impl fmt::Display for PlanError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoTasks => f.write_str(
                "no tasks found; a task is a heading such as `### Task 1: Title`, \
                 or a numbered checkbox such as `- [ ] T001 Title` or `- [ ] 1.1 Title`",
            ),
            Self::CarriageReturns => f.write_str("its lines end with CR alone; save the plan with LF or CRLF endings"),
            Self::DuplicateId { id, first, second } => {
                write!(f, "duplicate task id: Task {id} is on line {first} and again on line {second}; renumber one")
            }
            Self::UnknownDependency { task, line, id } => {
                write!(f, "line {line}: Task {task} depends on Task {id}, which does not exist in this plan")
            }
            Self::UnknownTask { id } => write!(f, "dependencies were given for Task {id}, which does not exist"),
            Self::Cycle(steps) => write_cycle(f, steps),
            Self::TooLarge => write!(f, "the plan is over the limit of {} MB; split it", MAX_BYTES / 1_000_000),
            Self::TooManyTasks { line } => {
                write!(f, "line {line}: the plan is over the limit of {MAX_TASKS} tasks; split it")
            }
            Self::TooManyDependencies { line } => {
                write!(f, "line {line}: the plan is over the limit of {MAX_EDGES} dependencies; split it")
            }
            Self::TooManyPaths { line } => {
                write!(f, "line {line}: the plan is over the limit of {MAX_PATHS} paths; name folders instead")
            }
            Self::TooManyPatterns { line } => write!(
                f,
                "line {line}: telling which patterns overlap is over the limit of {MAX_COMPARISONS} comparisons; \
                 start each pattern with its folder"
            ),
            Self::BracesExplode { line } => write!(
                f,
                "line {line}: a brace pattern is over the limit of {MAX_ALTERNATIVES} alternatives; \
                 name the folder or use `*`"
            ),
        }
    }
}

fn write_cycle(f: &mut fmt::Formatter<'_>, steps: &[CycleStep]) -> fmt::Result {
    let round: Vec<String> = steps.iter().chain(steps.first()).map(|step| format!("Task {}", step.id)).collect();
    write!(f, "dependency cycle: {}", round.join(" -> "))?;
    for (step, next) in steps.iter().zip(&round[1..]) {
        let waits = if step.implied { "waits for all earlier tasks, among them" } else { "depends on" };
        write!(f, "\n  line {}: Task {} {waits} {next}", step.line, step.id)?;
    }
    Ok(())
}

impl std::error::Error for PlanError {}
