//! Becoming a run's runner, and bringing its ledger in line with its branch and its plan.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::{Workspace, branch, edits, history, leftovers, locate};
use crate::engine::event::{FORMAT, Opening, PlanCopy, SpecCopy};
use crate::engine::{Event, Journal, Record, Run, planning};
use crate::error::bad_input;
use crate::git::Repo;
use crate::ledger::Ledger;
use crate::ledger::lock::{self, Lock};
use crate::plan::{self, Layout, Plan, clean_path, untick};
use crate::plans;

/// A run, and the right to move it.
pub struct Session {
    pub workspace: Arc<Workspace>,
    pub ledger: Ledger,
    pub journal: Journal,
    /// A goal has none.
    pub plan: Option<Arc<Plan>>,
    /// What opening it recorded, and what it has to warn of.
    pub records: Vec<Record>,
    pub warnings: Vec<String>,
    pub(super) lock: Lock,
}

/// A run as it is or would be, with nothing locked and nothing written.
pub struct Prospect {
    pub ledger: Ledger,
    pub journal: Journal,
    pub plan: Option<Plan>,
    /// The run's copy of the plan, as it is to be.
    pub copy: PlanCopy,
    pub layout: Layout,
    /// It has no ledger yet.
    pub new: bool,
    /// Its plan has taken the place of a merged one, whose trailers say nothing of it.
    succeeds: bool,
    pub warnings: Vec<String>,
}

/// Another process is the run's runner.
#[derive(Debug)]
pub struct Busy(pub String);

impl std::fmt::Display for Busy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "sdd/{} is already running in another process; `git sdd status` shows how far it is", self.0)
    }
}

impl std::error::Error for Busy {}

/// The opening of a run from the user's HEAD.
pub fn opening(repo: &Repo, name: String, plan: String) -> Result<Opening> {
    let (origin, start) = (repo.current_branch()?, repo.head()?);
    Ok(Opening { format: FORMAT, name, plan, origin, start, goal: None, follows: None, stack: Vec::new() })
}

impl Prospect {
    /// The run of the plan in this file. `follows` is the run whose result a new one starts from.
    pub fn of_file(workspace: &Workspace, path: &Path, spec: Option<&Path>, follows: Option<&Run>) -> Result<Prospect> {
        let repo = &workspace.repo;
        let (found, path) = (locate::named(repo, path)?, &locate::in_checkout(repo, path)?);
        let known_as = locate::plan_path(repo, path)?;
        let is_over = |run: &Run| {
            run.opening.plan == known_as && plans::read(path).is_ok_and(|text| edits::is_next_plan(repo, run, &text))
        };
        let succeeds = found.as_ref().is_some_and(|(_, journal)| is_over(journal.run()));
        if let Some(found) = found.filter(|_| !succeeds) {
            return Prospect::of_run(workspace, found, spec, Some(path));
        }
        let name = locate::free_name(repo, &known_as)?;
        let layout = repo.layout()?;
        let plan = plans::load(path, &layout)?;
        let mut opening = opening(repo, name, known_as)?;
        if let Some(earlier) = follows {
            (opening.start, opening.follows) = (earlier.tip, Some(earlier.name().into()));
        }
        let copy = copy_of(repo, &opening.plan, &plan, spec, None)?;
        let (ledger, journal) = Ledger::begin(repo, opening);
        Ok(Prospect { ledger, journal, plan: Some(plan), copy, layout, new: true, succeeds, warnings: Vec::new() })
    }

    /// A new run of a plan that lives in the ledger only, or of a goal if there is no `source`.
    pub fn of_text(workspace: &Workspace, opening: Opening, source: Option<&str>) -> Result<Prospect> {
        let layout = workspace.repo.layout()?;
        let plan = source.map(|source| plan::parse(source, &layout)).transpose().map_err(bad_input)?;
        let copy = PlanCopy { source: source.unwrap_or_default().into(), ..PlanCopy::default() };
        let (ledger, journal) = Ledger::begin(&workspace.repo, opening);
        Ok(Prospect { ledger, journal, plan, copy, layout, new: true, succeeds: false, warnings: Vec::new() })
    }

    /// A run that has begun, with its plan as the user has since edited it. `given` is the path that the user named.
    pub fn of_run(
        workspace: &Workspace,
        (ledger, journal): (Ledger, Journal),
        spec: Option<&Path>,
        given: Option<&Path>,
    ) -> Result<Prospect> {
        let (repo, run) = (&workspace.repo, journal.run());
        let layout = repo.layout()?;
        let mut warnings = Vec::new();
        let (plan, copy) = match edits::file(repo, (&ledger, run), given, &mut warnings)? {
            _ if run.opening.goal.is_some() => (None, run.copy.clone()),
            Some(path) => {
                let plan = plans::load(&path, &layout)?;
                let copy = copy_of(repo, &run.opening.plan, &plan, spec, Some(&run.copy))?;
                (Some(plan), copy)
            }
            None => {
                let spec = spec.map(given_spec).transpose()?.or_else(|| run.copy.spec.clone());
                (
                    Some(plan::parse(&run.copy.source, &layout).map_err(bad_input)?),
                    PlanCopy { spec, ..run.copy.clone() },
                )
            }
        };
        Ok(Prospect { ledger, journal, plan, copy, layout, new: false, succeeds: false, warnings })
    }

    /// Gives the journal the plan and, if there is no ledger, what history says has landed.
    fn take_in(&mut self, workspace: &Workspace) -> Result<()> {
        self.adopt(workspace)?;
        if self.new {
            history::recall(
                &workspace.repo,
                &mut self.journal,
                self.plan.as_ref(),
                !self.succeeds,
                &mut self.warnings,
            )?;
        }
        Ok(())
    }

    /// Makes the plan the run's own, in the journal.
    fn adopt(&mut self, workspace: &Workspace) -> Result<()> {
        let Some(plan) = &mut self.plan else { return Ok(()) };
        let run = self.journal.run();
        let same = run.copy.source == self.copy.source;
        if same && let Some(inferred) = run.inferred.as_ref().and_then(|inferred| plan.with_dependencies(inferred).ok())
        {
            *plan = inferred;
        }
        let old = (!same && !self.new).then(|| plan::parse(&run.copy.source, &self.layout).ok()).flatten();
        let mut outdated = old.as_ref().map(|old| planning::outdated(run, old, plan)).unwrap_or_default();
        if !outdated.is_empty() && run.completed && history::is_merged(&workspace.repo, run, workspace.repo.head()?) {
            let reason = "what it landed is merged, and the plan has changed since";
            outdated.drain(..).for_each(|key| self.journal.record(key, Event::Restarted { reason: reason.into() }));
        }
        planning::adopt(&mut self.journal, self.copy.clone(), plan, old.as_ref(), workspace.config());
        for task in self.journal.run().planned().filter(|task| outdated.contains(&task.key())) {
            let id = &task.def.id;
            self.warnings
                .push(format!("task {id} has landed, so its new text is not built; change its title for that"));
        }
        Ok(())
    }

    /// The run as it would stand if it were started now.
    pub fn preview(mut self, workspace: &Workspace) -> Result<(Run, Option<Plan>)> {
        self.take_in(workspace)?;
        Ok((self.journal.into_run(), self.plan))
    }

    /// Becomes the runner, and records the run's opening or all that has changed since its last runner.
    pub fn open(mut self, workspace: &Arc<Workspace>) -> Result<Session> {
        let repo = &workspace.repo;
        repo.check_version()?;
        repo.check_identity()?;
        let name = self.journal.run().name().to_owned();
        let lock = lock::runner(repo, &name)?.ok_or_else(|| Busy(name.clone()))?;
        if self.new && Ledger::read(repo, &name)?.is_some() {
            return Err(anyhow!("sdd/{name} was started by another process just now; run this again to resume it"));
        }
        self.warnings.extend(leftovers::end_orphans(repo, &name));
        if self.new {
            leftovers::retire_calls(repo, &name)?;
        }
        let (writing, _) = self.ledger.begin_turn(&mut self.journal)?;
        let edited = untick(&self.journal.run().copy.source) != untick(&self.copy.source);
        if !self.new {
            branch::reconcile(repo, &mut self.journal)?;
        }
        self.take_in(workspace)?;
        let state = branch::Wanted { new: self.new, edited, plan: self.plan.as_ref() };
        branch::establish(repo, &mut self.journal, &state, &mut self.warnings)?;
        super::flags::keep(workspace, self.journal.run())?;
        let records = self.ledger.store(&writing, &mut self.journal)?;
        let workspace = workspace.for_run(self.journal.run())?;
        let Prospect { ledger, journal, plan, warnings, .. } = self;
        Ok(Session { workspace, ledger, journal, plan: plan.map(Arc::new), records, warnings, lock })
    }
}

impl Session {
    pub fn run(&self) -> &Run {
        self.journal.run()
    }

    /// One turn of the ledger while no job runs. Its records are shown when the run next moves.
    pub fn decide(&mut self, decide: impl FnOnce(&mut Journal) -> Result<()>) -> Result<()> {
        let ((), records) = self.ledger.update(&mut self.journal, decide)?;
        self.records.extend(records);
        Ok(())
    }
}

fn copy_of(repo: &Repo, known_as: &str, plan: &Plan, spec: Option<&Path>, old: Option<&PlanCopy>) -> Result<PlanCopy> {
    let old_spec = old.and_then(|old| old.spec.clone());
    let spec = match spec {
        Some(path) => Some(given_spec(path)?),
        None if old_spec.as_ref().is_some_and(|spec| spec.given) => old_spec,
        None => found_spec(repo, known_as, plan)?.or(old_spec),
    };
    let on_branch =
        Path::new(known_as).is_relative() && clean_path(known_as, None).is_some() && !repo.ignores(known_as)?;
    let place = old.filter(|old| old.source == plan.source).map_or_else(|| edits::place(repo), |old| old.place.clone());
    Ok(PlanCopy { source: plan.source.clone(), spec, on_branch, place })
}

fn given_spec(path: &Path) -> Result<SpecCopy> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().into();
    Ok(SpecCopy { path: name, text: plans::read(path)?, given: true })
}

/// The spec that the plan names, or else one beside it.
pub fn found_spec(repo: &Repo, known_as: &str, plan: &Plan) -> Result<Option<SpecCopy>> {
    let file = repo.root().join(known_as);
    let folder = file.parent().unwrap_or(repo.root());
    let named = plan.spec.iter().flat_map(|named| [repo.root().join(named), folder.join(named)]);
    let paths =
        named.chain(["design.md", "spec.md"].map(|name| folder.join(name))).filter_map(|path| path.canonicalize().ok());
    // The spec goes to agents and into the ledger, so a plan cannot make just any file its spec.
    let mut paths = paths
        .filter(|path| path.is_file() && *path != file && (path.starts_with(repo.root()) || path.starts_with(folder)));
    let Some(path) = paths.next() else { return Ok(None) };
    let shown = path.strip_prefix(repo.root()).unwrap_or(&path).to_string_lossy().into();
    Ok(Some(SpecCopy { path: shown, text: plans::read(&path)?, given: false }))
}
