//! Keeps worktrees out of the folders that the user's settings would have every checkout share.

use std::env;
use std::fs;
use std::path::{Component, Path, PathBuf};

/// Variables for agents, setup and tests. They do not depend on what is detected, since any command may run these tools.
pub fn isolation(root: &Path) -> Vec<(String, String)> {
    let mut own = Vec::new();
    // `uv sync` would point that environment at the worktree, and remove whatever the lockfile does not list.
    if env::var_os("UV_PROJECT_ENVIRONMENT").is_some_and(|folder| is_shared(Path::new(&folder))) {
        own.push(("UV_PROJECT_ENVIRONMENT", ".venv"));
    }
    // Cargo goes by modification times, so in a shared folder it can take another worktree's build for this one's.
    if cargo_shares(root) {
        own.extend([("CARGO_TARGET_DIR", "target"), ("CARGO_BUILD_BUILD_DIR", "{workspace-root}/target")]);
    }
    own.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

/// For a path that is taken from the project's root.
fn is_shared(folder: &Path) -> bool {
    folder.components().any(|part| matches!(part, Component::RootDir | Component::ParentDir))
        || folder.starts_with("{cargo-cache-home}")
}

fn cargo_shares(root: &Path) -> bool {
    let variables = ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"];
    let home = env::home_dir();
    let above = root.ancestors().skip(1).chain(home.as_deref()).map(|folder| folder.join(".cargo"));
    let mut outside = above.chain(env::var_os("CARGO_HOME").map(PathBuf::from));
    variables.into_iter().filter_map(env::var_os).any(|folder| is_shared(Path::new(&folder)))
        || build_folders(&root.join(".cargo")).iter().any(|folder| is_shared(folder))
        // A relative path there is taken from the file's place, which is the same for every worktree.
        || outside.any(|place| !build_folders(&place).is_empty())
}

/// What the Cargo configuration in `place` names for build output.
fn build_folders(place: &Path) -> Vec<PathBuf> {
    let text = ["config", "config.toml"].into_iter().find_map(|name| fs::read_to_string(place.join(name)).ok());
    let config: toml::Table = text.unwrap_or_default().parse().unwrap_or_default();
    let folder = |key| Some(config.get("build")?.get(key)?.as_str()?.into());
    ["target-dir", "build-dir"].into_iter().filter_map(folder).collect()
}
