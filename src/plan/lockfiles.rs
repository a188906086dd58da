//! The lockfiles that a package manager rewrites when its manifest changes.

use super::path::{folders_above, split_name};

const NODE: &[&str] = &["package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb"];

const MANIFESTS: &[(&str, &[&str])] = &[
    ("Cargo.toml", &["Cargo.lock"]),
    ("package.json", NODE),
    ("pnpm-workspace.yaml", &["pnpm-lock.yaml"]),
    ("deno.json", &["deno.lock"]),
    ("deno.jsonc", &["deno.lock"]),
    ("pyproject.toml", &["uv.lock", "poetry.lock", "pdm.lock"]),
    ("Pipfile", &["Pipfile.lock"]),
    ("pixi.toml", &["pixi.lock"]),
    ("go.mod", &["go.sum"]),
    ("go.work", &["go.work.sum"]),
    ("Gemfile", &["Gemfile.lock"]),
    ("composer.json", &["composer.lock"]),
    ("mix.exs", &["mix.lock"]),
    ("pubspec.yaml", &["pubspec.lock"]),
    ("Podfile", &["Podfile.lock"]),
    ("Package.swift", &["Package.resolved"]),
    ("build.gradle", &["gradle.lockfile"]),
    ("build.gradle.kts", &["gradle.lockfile"]),
    ("flake.nix", &["flake.lock"]),
    ("Chart.yaml", &["Chart.lock"]),
];

/// The lockfiles that a change to this manifest may rewrite: beside it first, then in each folder above, since a
/// workspace keeps one at its root. Empty if `path` is no manifest.
pub fn lockfiles_of(path: &str) -> Vec<String> {
    let (_, name) = split_name(path);
    let Some((_, locks)) = MANIFESTS.iter().find(|(manifest, _)| *manifest == name) else { return Vec::new() };
    folders_above(path).flat_map(|folder| locks.iter().map(move |lock| format!("{folder}{lock}"))).collect()
}

pub fn is_lockfile(path: &str) -> bool {
    let (_, name) = split_name(path);
    MANIFESTS.iter().any(|(_, locks)| locks.contains(&name))
}
