//! Finds how a project is prepared and tested, for users who configure nothing.
//!
//! The commands run in a worktree somewhere else. They test that worktree's code, leave tracked files and the
//! user's checkout alone, end by themselves, and blame nobody while there are no tests yet.

mod isolation;
mod node;
mod python;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::Path;

pub use self::isolation::isolation;
pub use self::python::fence;

/// What was found. The commands are for `sh -c` at the root of a worktree.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Project {
    pub test: Option<String>,
    /// The exit code by which `test` says that it found no tests.
    pub no_tests: Option<i32>,
    pub setup: Option<String>,
    /// The command prefixes that an implementer needs.
    pub tools: Vec<String>,
    pub env: Vec<(String, String)>,
}

/// Looks at the user's checkout. A project in several languages gets the commands of all of them.
pub fn detect(root: &Path) -> Project {
    let checkout = Checkout { root };
    let mut found: Vec<_> =
        [cargo, node::detect, python::detect, go].into_iter().filter_map(|detect| detect(&checkout)).collect();
    let mut make = make(&checkout);
    let target = make.as_mut().and_then(|make| make.test.take());
    found.extend(make);
    let suites: Vec<_> = found.iter().filter_map(|project| Some((project.test.clone()?, project.no_tests))).collect();
    let wraps_python =
        MAKEFILES.iter().any(|name| ["pytest", "unittest"].iter().any(|it| checkout.read(name).contains(it)));
    let (test, no_tests) = match (suites.as_slice(), target) {
        ([], target) => (target, None),
        ([(test, Some(code))], Some(target)) if !wraps_python => {
            (Some(format!("{test} || ([ $? -eq {code} ] && {target})")), None)
        }
        // Beside a language's own tool, the target most often wraps it, and the suite would run twice.
        ([(test, code)], _) => (Some(test.clone()), *code),
        (several, _) => {
            let lenient = |(test, code): &(String, Option<i32>)| {
                code.map_or_else(|| test.clone(), |code| format!("{test} || [ $? -eq {code} ]"))
            };
            (all_of(several.iter().map(lenient).collect::<Vec<_>>().iter().map(String::as_str)), None)
        }
    };
    Project {
        test,
        no_tests,
        setup: all_of(found.iter().filter_map(|project| project.setup.as_deref())),
        tools: found.iter().flat_map(|project| project.tools.clone()).collect(),
        env: found.iter().flat_map(|project| project.env.clone()).collect(),
    }
}

/// The toolchains for these files. The checkout's root may not show them: the plan may be about to create the
/// project, or work in one further down.
pub fn tools_for(paths: &[String]) -> Vec<String> {
    const TOOLCHAINS: [(&str, &str); 4] = [
        (".rs Cargo.toml", "cargo"),
        (".js .jsx .mjs .cjs .ts .tsx .vue .svelte package.json", "node npm npx pnpm yarn bun"),
        (".py pyproject.toml", "python python3 pytest uv"),
        (".go go.mod", "go gofmt"),
    ];
    let is_used = |endings: &str| endings.split(' ').any(|ending| paths.iter().any(|path| path.ends_with(ending)));
    let used = TOOLCHAINS.into_iter().filter(|(endings, _)| is_used(endings));
    used.flat_map(|(_, tools)| tools.split(' ')).map(String::from).collect()
}

/// Whether this file, once it exists, lets [`detect`] find a project.
pub fn is_manifest(path: &str) -> bool {
    ["Cargo.toml", "package.json", "pyproject.toml", "go.mod"].into_iter().chain(MAKEFILES).any(|name| name == path)
}

/// Whether the file has a say in how tests are run, so that a change to it could switch them off.
pub fn affects_tests(path: &str) -> bool {
    const NAMES: &str = "Cargo.toml nextest.toml rust-toolchain rust-toolchain.toml package.json pnpm-workspace.yaml \
        bunfig.toml .npmrc .yarnrc .yarnrc.yml turbo.json nx.json pyproject.toml setup.py setup.cfg tox.ini noxfile.py \
        pytest.ini .pytest.ini pytest.toml conftest.py uv.toml go.mod go.work justfile Justfile .sdd.toml";
    const PREFIXES: &str = "jest.config. jest.setup. vitest.config. vitest.workspace. vitest.setup. vite.config. \
        playwright.config. cypress.config. karma.conf. ava.config. .mocharc.";
    let name = path.rsplit('/').next().unwrap_or(path);
    NAMES.split_whitespace().chain(MAKEFILES).any(|known| name == known)
        || PREFIXES.split_whitespace().any(|prefix| name.starts_with(prefix))
        || name.ends_with(".mk")
        || Path::new(path).ends_with(".cargo/config.toml")
}

struct Checkout<'a> {
    root: &'a Path,
}

impl Checkout<'_> {
    fn has(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    /// Whether a worktree will have the file too. Libraries often ignore their lockfile.
    fn commits(&self, path: &str) -> bool {
        let in_head = |repo: crate::git::Repo| {
            repo.head().and_then(|head| repo.entry(head, path)).is_ok_and(|entry| entry.is_some())
        };
        self.has(path) && crate::git::Repo::open(self.root).map_or(true, in_head)
    }

    /// A file that cannot be read tells us as little as one that is not there.
    fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_default()
    }

    /// The paths of what is in a folder, sorted; `""` is the root.
    fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.root.join(folder)).into_iter().flatten().flatten();
        let mut paths: Vec<_> =
            entries.map(|entry| Path::new(folder).join(entry.file_name()).to_string_lossy().into_owned()).collect();
        paths.sort();
        paths
    }
}

/// One command that passes if all of them do.
fn all_of<'a>(commands: impl Iterator<Item = &'a str>) -> Option<String> {
    let grouped =
        |command: &&str| if command.contains([';', '|']) { format!("({command})") } else { (*command).into() };
    match commands.collect::<Vec<_>>().as_slice() {
        [] => None,
        [only] => Some((*only).into()),
        several => Some(several.iter().map(grouped).collect::<Vec<_>>().join(" && ")),
    }
}

fn tested_by(tool: &str, test: Option<String>) -> Project {
    Project { test, tools: vec![tool.into()], ..Project::default() }
}

fn cargo(checkout: &Checkout) -> Option<Project> {
    let manifest: toml::Table =
        checkout.has("Cargo.toml").then(|| checkout.read("Cargo.toml").parse().unwrap_or_default())?;
    let mut test = String::from("cargo test");
    if manifest.get("workspace").is_some_and(|workspace| workspace.get("default-members").is_none()) {
        test += " --workspace";
    }
    if checkout.commits("Cargo.lock") {
        test += " --locked";
    }
    Some(tested_by("cargo", Some(test)))
}

fn go(checkout: &Checkout) -> Option<Project> {
    // `go test` fails in a module that has no package yet.
    let test = r#"[ -z "$(git ls-files '*.go')" ] || go test ./..."#;
    checkout
        .has("go.mod")
        .then(|| Project { tools: vec!["go".into(), "gofmt".into()], ..tested_by("go", Some(test.into())) })
}

/// In the order in which make looks for them.
const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

fn make(checkout: &Checkout) -> Option<Project> {
    let makefile = checkout.read(MAKEFILES.into_iter().find(|name| checkout.has(name))?);
    let rules = makefile.lines().filter(|line| !line.starts_with(['\t', '#'])).filter_map(|line| line.split_once(':'));
    let targets: Vec<_> = rules
        .filter(|(targets, rest)| !targets.contains('=') && !rest.trim_start_matches(':').starts_with('='))
        .flat_map(|(targets, _)| targets.split_whitespace())
        .collect();
    let target = ["test", "tests", "check"].into_iter().find(|target| targets.contains(target));
    Some(tested_by("make", target.map(|target| format!("make {target}"))))
}
