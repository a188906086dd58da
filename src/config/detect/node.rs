//! npm, pnpm, yarn and bun.

use serde_json::Value;

use super::{Checkout, Project, all_of, tested_by};

const LOCKFILES: [(&str, &str); 6] = [
    ("pnpm", "pnpm-lock.yaml"),
    ("yarn", "yarn.lock"),
    ("bun", "bun.lock"),
    ("bun", "bun.lockb"),
    ("npm", "package-lock.json"),
    ("npm", "npm-shrinkwrap.json"),
];

/// The keys of a manifest that has something to install.
const PACKAGES: [&str; 4] = ["dependencies", "devDependencies", "optionalDependencies", "workspaces"];

pub(super) fn detect(checkout: &Checkout) -> Option<Project> {
    let text = checkout.has("package.json").then(|| checkout.read("package.json"))?;
    let Ok(manifest) = serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')) else {
        // A broken manifest must fail the gate, and npm says what is wrong with it.
        return Some(tested_by("npm", Some("CI=true npm test".into())));
    };
    let declared = manifest["packageManager"].as_str().unwrap_or_default();
    let by_name = LOCKFILES.iter().find(|(name, _)| declared.starts_with(name));
    let by_lockfile = LOCKFILES.iter().find(|(_, file)| checkout.has(file));
    let manager = by_name.or(by_lockfile).map_or("npm", |(name, _)| name);
    let locked = LOCKFILES.iter().any(|&(name, file)| name == manager && checkout.commits(file));

    let modern_yarn = checkout.has(".yarnrc.yml") || checkout.read("yarn.lock").contains("__metadata:");
    let install = match (manager, locked) {
        ("npm", true) => "ci",
        ("npm", false) => "install --no-package-lock",
        ("yarn", true) if modern_yarn => "install --immutable",
        ("yarn", false) if modern_yarn => "install",
        ("bun", false) => "install --no-save",
        (_, true) => "install --frozen-lockfile",
        (_, false) => "install --no-lockfile",
    };
    let mut setup = format!("{manager} {install}");
    if !locked && PACKAGES.iter().all(|key| manifest.get(key).is_none()) {
        // A task may add the first dependency.
        setup = format!(r#"! grep -sqE '"({})"' package.json || {setup}"#, PACKAGES.join("|"));
    }
    Some(Project {
        test: test(manager, &manifest["scripts"], !(manager == "yarn" && modern_yarn)),
        setup: Some(setup),
        tools: [manager, if manager == "bun" { "bunx" } else { "npx" }, "node"].map(String::from).into(),
        ..Project::default()
    })
}

fn test(manager: &str, scripts: &Value, runs_pre_and_post: bool) -> Option<String> {
    let script =
        scripts["test"].as_str().filter(|text| !text.trim().is_empty() && !text.contains("no test specified"))?;
    // Arguments reach only the last command of a script.
    let last: Vec<_> = script.rsplit(['&', ';', '|']).next()?.split_whitespace().collect();
    let runs = |programs: &[&str]| last.iter().any(|word| programs.contains(word));
    let flag = if runs(&["jest", "vitest", "react-scripts"]) && !runs(&["--passWithNoTests"]) {
        " --passWithNoTests"
    } else if runs(&["ng"]) && !script.contains("watch") {
        " --watch=false"
    } else {
        ""
    };
    // `CI` stops the runners that watch by default, but not one that the script tells to.
    Some(match without_watching(script) {
        Some(once) => {
            let run = |name| (runs_pre_and_post && scripts[name].is_string()).then(|| format!("{manager} run {name}"));
            let steps = [run("pretest"), Some(once + flag), run("posttest")];
            let steps = all_of(steps.iter().filter_map(Option::as_deref))?;
            format!(r#"export CI=true PATH="$PWD/node_modules/.bin:$PATH"; {steps}"#)
        }
        None if manager == "npm" && !flag.is_empty() => format!("CI=true npm test --{flag}"),
        // `bun test` is bun's own runner, whatever the script says, and `pnpm test` takes flags for its own.
        None if manager == "bun" || (manager == "pnpm" && !flag.is_empty()) => {
            format!("CI=true {manager} run test{flag}")
        }
        None => format!("CI=true {manager} test{flag}"),
    })
}

/// The script without its request to watch for changes, if it has one.
fn without_watching(script: &str) -> Option<String> {
    let mut runner = "";
    let once = script.split(' ').filter(|&word| {
        if matches!(word, "vitest" | "mocha" | "ava" | "&&" | "||") {
            runner = word;
        }
        !matches!(
            (runner, word.trim_end_matches("=true")),
            (_, "--watch" | "--watchAll") | ("vitest", "watch" | "dev") | ("vitest" | "mocha" | "ava", "-w")
        )
    });
    Some(once.collect::<Vec<_>>().join(" ")).filter(|once| once != script)
}
