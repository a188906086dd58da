//! Python: uv, the checkout's own virtual environment, or the interpreter on PATH.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::{Checkout, Project};

const MANIFESTS: [&str; 6] = ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "conftest.py"];

/// How both runners exit when they find no test.
const NO_TESTS: Option<i32> = Some(5);

pub(super) fn detect(checkout: &Checkout) -> Option<Project> {
    let is_manifest = |path: &String| MANIFESTS.contains(&path.as_str()) || path.starts_with("requirements");
    let manifests: Vec<_> = checkout.list("").into_iter().filter(is_manifest).collect();
    let tests: Vec<_> =
        ["tests", "test", ""].iter().flat_map(|dir| checkout.list(dir)).filter(|p| is_test(p)).collect();
    let venv = [".venv", "venv"].into_iter().find(|venv| checkout.has(&format!("{venv}/bin/python")));
    if manifests.is_empty() && tests.is_empty() && venv.is_none() {
        return None;
    }

    let uv = checkout.commits("uv.lock");
    let pytest = checkout.has("pytest.ini")
        || manifests.iter().any(|path| checkout.read(path).contains("pytest"))
        || venv.is_some_and(|venv| !uv && checkout.has(&format!("{venv}/bin/pytest")))
        // unittest would find nothing in these files, and pass.
        || tests.iter().any(|path| !checkout.read(path).contains("TestCase"))
        || (tests.is_empty() && ["tests", "test"].iter().flat_map(|dir| checkout.list(dir)).any(|p| p.ends_with(".py")));
    let runner = if pytest { Some("pytest".into()) } else { tests.first().map(|test| unittest(checkout, test)) };

    // Bytecode would be written into the user's environment, and left about in worktrees.
    let mut env = vec![("PYTHONDONTWRITEBYTECODE".into(), "1".into())];
    let mut tools = ["python", "python3", "pytest"].map(String::from).to_vec();
    if uv {
        tools.push("uv".into());
        let flags = format!("--frozen{}", pytest_extra(checkout).unwrap_or_default());
        let test = runner.map(|runner| format!("uv run {flags} python -m {runner}"));
        return Some(Project { test, no_tests: NO_TESTS, setup: Some(format!("uv sync {flags}")), tools, env });
    }

    if let Some(venv) = venv {
        let venv = checkout.root.join(venv).display().to_string();
        env.push(("PATH".into(), format!("{venv}/bin:{}", env::var("PATH").unwrap_or_default())));
        env.push(("VIRTUAL_ENV".into(), venv));
    }
    // An editable install imports the user's checkout, unless the worktree comes first on the path. The relative
    // form serves agents and a configured command; the absolute one also holds for a test that changes folder.
    let sources = source_folders(checkout, venv);
    let inherited = env::var("PYTHONPATH").ok().filter(|path| !path.is_empty());
    env.push(("PYTHONPATH".into(), sources.iter().cloned().chain(inherited).collect::<Vec<_>>().join(":")));
    let path: String =
        sources.iter().map(|folder| if folder == "." { "$PWD:".into() } else { format!("$PWD/{folder}:") }).collect();
    let python = if venv.is_some() { "python" } else { "python3" };
    let test = runner.map(|runner| format!(r#"PYTHONPATH="{path}$PYTHONPATH" {python} -m {runner}"#));
    Some(Project { test, no_tests: NO_TESTS, setup: None, tools, env })
}

/// Makes Python under `env` refuse the tracked modules of the checkout at `root`, by a file that is put in `folder`.
/// Only a project that borrows the user's environment needs that, and only it is given a `PYTHONPATH`.
pub fn fence(project: &Project, root: &Path, folder: &Path, env: &mut Vec<(String, String)>) -> io::Result<()> {
    let is_path = |(name, _): &&(String, String)| name == "PYTHONPATH";
    let Some((_, path)) = project.env.iter().find(is_path).and(env.iter().rfind(is_path)) else { return Ok(()) };
    fs::create_dir_all(folder)?;
    fs::write(folder.join("sitecustomize.py"), include_str!("sitecustomize.py"))?;
    env.push(("PYTHONPATH".into(), format!("{}:{path}", folder.display())));
    env.push(("SDD_CHECKOUT".into(), root.display().to_string()));
    Ok(())
}

fn is_test(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    (name.starts_with("test_") && name.ends_with(".py")) || name.ends_with("_test.py")
}

/// Discovery does not enter a folder that is not a package, and passes over `*_test.py`.
fn unittest(checkout: &Checkout, test: &str) -> String {
    let mut command = String::from("unittest discover");
    if let Some((folder, _)) = test.split_once('/')
        && !checkout.has(&format!("{folder}/__init__.py"))
    {
        command += &format!(" -s {folder}");
    }
    if test.ends_with("_test.py") {
        command += " -p '*test*.py'";
    }
    command
}

/// The flag that makes uv install pytest, where that is in an optional set of dependencies.
fn pytest_extra(checkout: &Checkout) -> Option<String> {
    let manifest: toml::Table = checkout.read("pyproject.toml").parse().ok()?;
    let extras = manifest.get("project").and_then(|project| project.get("optional-dependencies"));
    [("group", manifest.get("dependency-groups")), ("extra", extras)].into_iter().find_map(|(flag, sets)| {
        let (name, _) = sets?.as_table()?.iter().find(|(_, set)| set.to_string().contains("pytest"))?;
        Some(format!(" --{flag} {}", shlex::try_quote(name).ok()?))
    })
}

/// The folders that the project is imported from, relative to its root.
fn source_folders(checkout: &Checkout, venv: Option<&str>) -> BTreeSet<String> {
    let mut folders = BTreeSet::from([".".to_owned()]);
    if checkout.has("src") && !checkout.has("src/__init__.py") {
        folders.insert("src".into());
    }
    let root = checkout.root.canonicalize().unwrap_or_else(|_| checkout.root.into());
    let prefixes = venv.map_or_else(active_environments, |venv| vec![venv.into()]);
    let libraries = prefixes.iter().flat_map(|prefix| checkout.list(&prefix.join("lib").to_string_lossy()));
    for file in libraries.flat_map(|library| checkout.list(&format!("{library}/site-packages"))) {
        // A `.pth` file names folders on the path; an import hook names packages, which are one level down.
        let is_hook = file.ends_with(".py") && file.rsplit('/').next().is_some_and(|name| name.contains("_editable_"));
        if !is_hook && !file.ends_with(".pth") {
            continue;
        }
        let text = checkout.read(&file);
        let targets =
            text.lines().filter(|line| !line.starts_with("NAMESPACES")).flat_map(|line| line.split(['\'', '"']));
        let targets =
            targets.map(Path::new).filter(|path| path.is_absolute()).filter_map(|path| path.canonicalize().ok());
        folders.extend(targets.filter_map(|target| {
            let folder = if is_hook { target.parent()? } else { &target }.strip_prefix(&root).ok()?.to_str()?;
            let usable =
                !folder.is_empty() && !folder.contains("site-packages") && !folder.contains(['$', '`', '\\', ':']);
            usable.then(|| folder.to_owned())
        }));
    }
    folders
}

/// Where `python3` may find packages: an activated environment, its own installation, and `pip install --user`.
fn active_environments() -> Vec<PathBuf> {
    let activated = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let installed = which::which("python3").ok().and_then(|python| Some(python.parent()?.parent()?.into()));
    activated.chain(installed).chain(env::home_dir().map(|home| home.join(".local"))).collect()
}
