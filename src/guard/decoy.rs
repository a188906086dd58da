//! Shields the repository from `setup`, which often runs a hook installer.
//!
//! For that time the worktree's `commondir` names a stand-in: links to the real objects and refs, but copies of the
//! configuration and of `info/`, and an empty hooks folder. Whatever an installer asks git for, it writes there.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::Result;

use super::install::hooks_path_setting;
use super::replace_file;
use crate::git::Repo;

const FOLDER: &str = "sdd-decoy";

pub fn with_decoy<T>(repo: &Repo, git_dir: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let decoy = git_dir.join(FOLDER);
    lift(git_dir)?;
    fs::create_dir_all(decoy.join("hooks"))?;
    for entry in fs::read_dir(repo.common_dir())? {
        let entry = entry?;
        // A link to a lock would outlive it.
        let is_lock = entry.path().extension().is_some_and(|extension| extension == "lock");
        if !(is_lock || matches!(entry.file_name().to_str(), Some("config" | "hooks" | "info" | "sdd"))) {
            symlink(entry.path(), decoy.join(entry.file_name()))?;
        }
    }
    // Installers note there what they have installed.
    fs::create_dir(decoy.join("info"))?;
    for entry in fs::read_dir(repo.common_dir().join("info")).into_iter().flatten().flatten() {
        // A folder, or a file that has just gone, is nothing that git reads.
        fs::copy(entry.path(), decoy.join("info").join(entry.file_name())).ok();
    }
    // Our own entry matches worktrees beside the file that it is in, so in the copy it matches none.
    let mut config = fs::read(repo.common_dir().join("config"))?;
    if repo.users_hooks()? != repo.common_dir().join("hooks") {
        config.extend(format!("\n{}", hooks_path_setting(&decoy.join("hooks"))?).bytes());
    }
    fs::write(decoy.join("config"), config)?;
    replace_file(&git_dir.join("commondir"), format!("{FOLDER}\n").as_bytes(), 0o644)?;
    let result = work();
    lift(git_dir)?;
    result
}

/// Points the worktree back at the repository, if a stand-in is in the way.
pub fn lift(git_dir: &Path) -> Result<()> {
    if git_dir.join(FOLDER).exists() {
        replace_file(&git_dir.join("commondir"), b"../..\n", 0o644)?;
        fs::remove_dir_all(git_dir.join(FOLDER))?;
    }
    Ok(())
}
