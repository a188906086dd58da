//! What the goal loop checks in place of tests, when the project has no test command.
//!
//! The runner starts these through the `stand-in-checks` command, so it supervises their children too.

use std::fmt;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

/// Compiles without running the file or writing bytecode.
const PYTHON: &str = "import sys; sys.tracebacklimit = 0; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')";
const BROWSER: &str = include_str!("checks/console.cjs");

/// What became of one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Ok,
    /// With the checker's message.
    Failed(String),
    /// With the reason.
    NotValidated(&'static str),
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Outcome::Ok => f.write_str("ok"),
            Outcome::Failed(message) => write!(f, "failed: {message}"),
            Outcome::NotValidated(reason) => write!(f, "not validated: {reason}"),
        }
    }
}

/// Checks each of the files, which are relative to `root`. Nothing is written there.
pub fn check<'a>(root: &'a Path, changed: &'a [String]) -> impl Iterator<Item = (&'a str, Outcome)> {
    changed.iter().map(move |path| {
        let outcome = match Checker::of(root, path) {
            _ if !root.join(path).is_file() => Outcome::NotValidated("not a file any more"),
            Ok(checker) => checker.run(root, path).unwrap_or_else(|error| Outcome::Failed(error.to_string())),
            Err(reason) => Outcome::NotValidated(reason),
        };
        (path.as_str(), outcome)
    })
}

enum Checker {
    Python(&'static str),
    /// The module systems that the file may be written for.
    JavaScript(&'static [&'static str]),
    Page,
}

impl Checker {
    /// The checker for a file, or the reason that there is none.
    fn of(root: &Path, path: &str) -> Result<Checker, &'static str> {
        let installed = |program: &&str| which::which(program).is_ok();
        let node = |checker| installed(&"node").then_some(checker).ok_or("node is not on PATH");
        match Path::new(path).extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("py") => {
                ["python3", "python"].into_iter().find(installed).map(Checker::Python).ok_or("no Python on PATH")
            }
            Some("js") if has_jsx(root, path) => Err("node cannot read JSX"),
            Some("js") => node(Checker::JavaScript(&["commonjs", "module"])),
            Some("cjs") => node(Checker::JavaScript(&["commonjs"])),
            Some("mjs") => node(Checker::JavaScript(&["module"])),
            Some("html" | "htm") => match outcome(&mut browser(root)) {
                Ok(Outcome::Ok) => Ok(Checker::Page),
                _ => Err("needs Playwright or Puppeteer in the project, and a browser"),
            },
            _ => Err("no check for this kind of file"),
        }
    }

    fn run(&self, root: &Path, path: &str) -> io::Result<Outcome> {
        match self {
            // Isolated, so that the project's modules cannot replace the interpreter's own.
            Checker::Python(python) => outcome(Command::new(python).args(["-IBc", PYTHON, path]).current_dir(root)),
            Checker::JavaScript(systems) => javascript(root, path, systems),
            Checker::Page => outcome(browser(root).arg(path)),
        }
    }
}

/// Goes through stdin: given a path, node passes any file that looks like a module and is not declared as one.
fn javascript(root: &Path, path: &str, systems: &[&str]) -> io::Result<Outcome> {
    let mut messages = Vec::new();
    for system in systems {
        let mut node = Command::new("node");
        node.args(["--no-warnings", "--check", "--input-type", system]).stdin(File::open(root.join(path))?);
        match outcome(&mut node)? {
            Outcome::Failed(message) => messages.push(message),
            passed => return Ok(passed),
        }
    }
    // The reading that got furthest is the one that the author meant.
    let line = |message: &String| message.lines().next()?.rsplit(':').next()?.parse::<usize>().ok();
    let message = messages.into_iter().max_by_key(line).unwrap_or_default();
    let without_stack = message.split("\n    at ").next().unwrap_or_default();
    Ok(Outcome::Failed(without_stack.replace("[stdin]:", "line ")))
}

fn has_jsx(root: &Path, path: &str) -> bool {
    let mentions = |path, words: &[&str]| {
        fs::read_to_string(root.join(path)).is_ok_and(|text| words.iter().any(|word| text.contains(word)))
    };
    mentions("package.json", &["\"react\"", "\"preact\"", "\"solid-js\""]) && mentions(path, &["</", "/>"])
}

/// Without a page to open, this only tells whether it could open one.
fn browser(root: &Path) -> Command {
    let mut node = Command::new("node");
    node.args(["--eval", BROWSER, "--"]).current_dir(root).stdin(Stdio::null());
    node
}

fn outcome(command: &mut Command) -> io::Result<Outcome> {
    let output = command.output()?;
    let message = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    Ok(if output.status.success() { Outcome::Ok } else { Outcome::Failed(message) })
}
