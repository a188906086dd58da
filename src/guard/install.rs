//! Switching the hooks on for task worktrees, and for no other checkout.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::replace_file;
use crate::git::{Repo, SLOT_PREFIX};
use crate::ledger::Ledger;

const SHIM: &str = include_str!("../../hooks/hook.sh");
const TRANSACTION_SHIM: &str = include_str!("../../hooks/reference-transaction.sh");
/// Relative to the configuration file that includes it.
pub(super) const SETTINGS: &str = "sdd/worktree.config";

/// The hooks that `git commit` runs.
const COMMIT_HOOKS: [&str; 4] = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];
const OTHER_HOOKS: [&str; 10] = [
    "applypatch-msg",
    "pre-applypatch",
    "post-applypatch",
    "pre-merge-commit",
    "pre-rebase",
    "post-checkout",
    "post-merge",
    "post-rewrite",
    "post-index-change",
    "pre-auto-gc",
];

/// Names the one git directory in which the process may commit.
pub const OWN_GIT_DIR: &str = "SDD_GIT_DIR";

#[derive(Default)]
pub struct Hooks {
    /// Whether a commit has to go through `git commit`, for the user's hooks to see it.
    pub user_checks_commits: bool,
    /// Brings the hooks into all of the repository's checkouts, for one process and its children.
    parameters: String,
    /// The folder, and the text of each hook that belongs in it.
    shims: Option<(PathBuf, BTreeMap<OsString, String>)>,
}

fn section() -> String {
    format!("includeIf.gitdir:./worktrees/{SLOT_PREFIX}*")
}

fn entry() -> String {
    format!("\n[includeIf \"gitdir:./worktrees/{SLOT_PREFIX}*\"]\n\tpath = {SETTINGS}\n")
}

pub(super) fn folder(repo: &Repo) -> PathBuf {
    repo.sdd_dir().join("hooks")
}

pub(super) fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

pub fn is_installed(repo: &Repo) -> Result<bool> {
    Ok(repo.local_config(&format!("{}.path", section()))?.is_some())
}

/// Writes the hooks, and adds the one entry to git's configuration if it is not there.
pub fn install(repo: &Repo) -> Result<Hooks> {
    let (theirs, ours) = (repo.users_hooks()?, folder(repo));
    let has = |name: &str| theirs != ours && is_executable(&theirs.join(name));
    let user_checks_commits = COMMIT_HOOKS.into_iter().any(has);
    let quoted = |path: &Path| Ok::<_, anyhow::Error>(shlex::try_quote(text(path)?)?.into_owned());
    let (binary, user_hooks) = (quoted(&std::env::current_exe()?)?, quoted(&theirs)?);
    let _writing = Ledger::lock(repo)?;
    let mut shims = BTreeMap::new();
    for name in COMMIT_HOOKS.into_iter().chain(OTHER_HOOKS).chain(["pre-push", "reference-transaction"]) {
        let shim = match name {
            "reference-transaction" if !has(name) => TRANSACTION_SHIM,
            "pre-push" => SHIM,
            // The ref's own hook refuses every stray commit. This one only spares the user's hooks the work.
            "pre-commit" if user_checks_commits => SHIM,
            _ if has(name) => SHIM,
            _ => continue,
        };
        let shim = shim.replace("@BINARY@ hook @NAME@ @USER_HOOKS@", &format!("{binary} hook {name} {user_hooks}"));
        shims.insert(name.into(), shim);
    }
    let parameters = parameters(repo, &repo.common_dir().join(SETTINGS))?;
    let hooks = Hooks { user_checks_commits, parameters, shims: Some((ours.clone(), shims)) };
    hooks.mend()?;
    // Git must see every file and every change.
    let core = hooks_path_setting(&ours)? + "fsync = loose-object\nsparseCheckout = false\nignoreStat = false\n";
    // Housekeeping that a task's commit set off would hold up that task, and lock refs that others need.
    let settings = core + "[gc]\nauto = 0\n[maintenance]\nauto = false\n";
    refresh(&repo.common_dir().join(SETTINGS), &settings, 0o644)?;
    if !is_installed(repo)? {
        repo.append_to_config(&entry())?;
    }
    Ok(hooks)
}

/// Takes the entry out of git's configuration, and removes the hooks.
pub fn uninstall(repo: &Repo) -> Result<()> {
    let _writing = Ledger::lock(repo)?;
    if is_installed(repo)? {
        repo.cut_from_config(&entry())?;
    }
    // Somebody has rewritten the entry since.
    if is_installed(repo)? {
        repo.remove_local_config(&section())?;
    }
    fs::remove_file(repo.common_dir().join(SETTINGS)).ok();
    fs::remove_dir_all(folder(repo)).ok();
    Ok(())
}

impl Hooks {
    /// Makes the folder hold our hooks and no others. An agent or a test may have run an installer, as `npm install` does.
    pub fn mend(&self) -> Result<()> {
        let Some((folder, shims)) = &self.shims else { return Ok(()) };
        fs::create_dir_all(folder)?;
        for name in fs::read_dir(folder)?.flatten().map(|entry| entry.file_name()) {
            // A name with a dot in front is no hook, and may be a file that another thread is writing.
            if !(shims.contains_key(&name) || name.as_encoded_bytes().starts_with(b".")) {
                fs::remove_file(folder.join(name)).ok();
            }
        }
        shims.iter().try_for_each(|(name, shim)| refresh(&folder.join(name), shim, 0o755))
    }

    /// The variables for an agent whose worktree has this git directory.
    pub fn env(&self, git_dir: &Path) -> [(String, String); 2] {
        [
            ("GIT_CONFIG_PARAMETERS".into(), self.parameters.clone()),
            (OWN_GIT_DIR.into(), git_dir.to_string_lossy().into()),
        ]
    }
}

/// `GIT_CONFIG_PARAMETERS` as it is, and then the file `settings` for all of this repository's checkouts.
pub(super) fn parameters(repo: &Repo, settings: &Path) -> Result<String> {
    let (common, settings) = (text(repo.common_dir())?, text(settings)?);
    let literal =
        ['\\', '*', '?', '['].into_iter().fold(common.to_owned(), |path, c| path.replace(c, &format!("\\{c}")));
    let quote = |text: String| format!("'{}'", text.replace('\'', "'\\''"));
    let include =
        |pattern: String| format!("{}={}", quote(format!("includeIf.gitdir:{pattern}.path")), quote(settings.into()));
    let inherited = std::env::var("GIT_CONFIG_PARAMETERS").ok().filter(|inherited| !inherited.is_empty());
    Ok(inherited
        .into_iter()
        .chain([include(format!("{literal}/worktrees/*")), include(literal)])
        .collect::<Vec<_>>()
        .join(" "))
}

pub(super) fn hooks_path_setting(folder: &Path) -> Result<String> {
    let quoted = text(folder)?.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    Ok(format!("[core]\nhooksPath = \"{quoted}\"\n"))
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("the path {} is not UTF-8", path.display()))
}

/// Leaves a file that is right alone, since another run's agents may be using it.
fn refresh(path: &Path, contents: &str, mode: u32) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == contents.as_bytes()) {
        Ok(())
    } else {
        replace_file(path, contents.as_bytes(), mode)
    }
}
