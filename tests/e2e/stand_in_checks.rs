//! The goal loop's checks for a project without tests.

use std::env;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use crate::support::Sandbox;

/// Writes the files, checks them, and expects each one's line to hold the given text.
#[track_caller]
fn check(sandbox: &Sandbox, code: i32, files: &[(&str, &str, &str)]) {
    let mut args = vec!["stand-in-checks"];
    for (path, text, _) in files {
        sandbox.write(path, text);
        args.push(path);
    }
    sandbox.commit_all("Add files");
    let output = sandbox.sdd(&args).expect(code);
    assert_eq!(output.stdout.lines().count(), files.len(), "{output}");
    for ((path, _, expected), line) in files.iter().zip(output.stdout.lines()) {
        assert!(line.starts_with(&format!("{path}: ")) && line.contains(expected), "{expected:?} is not in {line:?}");
    }
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn what_cannot_be_checked_is_reported_and_does_not_fail() {
    let files = [
        ("a.rs", "fn (", "not validated: no check"),
        ("a.py", "def (", "not validated: no Python"),
        ("a.js", "(", "not validated: node is not on PATH"),
        ("a.html", "<p>", "not validated: needs Playwright"),
    ];
    check(&Sandbox::new(), 0, &files);
}

#[test]
#[ignore = "needs node"]
fn javascript_is_parsed_as_either_kind_of_module() {
    let files = [
        ("script.js", "with (Math) { process.exit(1) }", "ok"),
        ("-module.js", "import a from 'a';\nawait a();", "ok"),
        ("broken.js", "import a from 'a';\nlet = = 1;", "failed: line 2"),
        ("wrong.cjs", "export default 1;", "failed: line 1"),
        ("package.json", r#"{"dependencies": {"react": "19"}}"#, "not validated"),
        ("view.js", "export default () => <p />;", "not validated: node cannot read JSX"),
    ];
    check(&Sandbox::new().with_tool("node"), 1, &files);
}

#[test]
#[ignore = "needs /usr/bin/python3"]
fn python_is_compiled_and_not_run() {
    let sandbox = Sandbox::new();
    sandbox.link("python3", "/usr/bin/python3");
    check(&sandbox, 1, &[("good.py", "open('ran', 'w')", "ok"), ("bad.py", "a = 1\ndef (", "line 2")]);
}

#[test]
#[ignore = "needs node, chromium, and both libraries in the node_modules folder that $SDD_TEST_NODE_MODULES names"]
fn console_errors_fail_a_page() {
    let modules = PathBuf::from(env::var_os("SDD_TEST_NODE_MODULES").expect("SDD_TEST_NODE_MODULES is set"));
    for library in ["playwright-core", "puppeteer-core"] {
        let sandbox = Sandbox::new().with_tool("node").with_tool("chromium");
        sandbox.write("node_modules/.keep", "");
        symlink(modules.join(library), sandbox.path("node_modules").join(library)).unwrap();
        let files = [
            ("site/app.js", "export const a = 1;", "ok"),
            ("site/good page.html", "<script type=module>import { a } from '/app.js'; console.log(a)</script>", "ok"),
            ("site/throws.html", "<script>missing()</script>", "missing is not defined"),
            ("site/lost.html", "<script src=gone.js></script>", "site/gone.js"),
        ];
        check(&sandbox, 1, &files);
    }
}
