//! Detected commands, run where they will be: in a linked worktree.

use git_sdd::config::detect::detect;

use crate::support::Sandbox;

#[test]
fn a_lockfile_is_enforced_only_if_worktrees_will_have_it() {
    let sandbox = Sandbox::new();
    sandbox.commit_file("package.json", r#"{"dependencies": {"a": "1"}}"#);
    sandbox.write("package-lock.json", "{}");
    assert_eq!(detect(&sandbox.repo).setup.unwrap(), "npm install --no-package-lock");
    sandbox.commit_all("Lock");
    assert_eq!(detect(&sandbox.repo).setup.unwrap(), "npm ci");
}

#[test]
#[ignore = "needs /usr/bin/python3"]
fn python_tests_import_the_worktree_and_not_the_editable_install() {
    let sandbox = Sandbox::new();
    sandbox.link("python3", "/usr/bin/python3");
    sandbox.write(".gitignore", ".venv\n");
    sandbox.write("lib/answer.py", "VALUE = 1\n");
    let test = "import answer, unittest\nclass T(unittest.TestCase):\n def test(self): assert answer.VALUE == 2\n";
    sandbox.write("tests/test_answer.py", test);
    sandbox.commit_all("Add a failing test");
    let install = r#"python3 -m venv --without-pip .venv; echo "$PWD/lib" >"$(echo .venv/lib/*/site-packages)/a.pth""#;
    sandbox.sh(install).expect(0);
    sandbox.git(&["worktree", "add", "../worktree"]);

    let project = detect(&sandbox.repo);
    // The detected PATH continues with the machine's own, which would break the seal.
    let sealed = format!("{}/.venv/bin:{}/bin", sandbox.repo.display(), sandbox.dir.display());
    let sandbox = project.env.iter().fold(sandbox, |sandbox, (name, value)| sandbox.with_env(name, value));
    let sandbox = sandbox.with_env("PATH", sealed);
    let test = format!("cd ../worktree; {}", project.test.unwrap());
    sandbox.sh(&test).expect(1).says("AssertionError");
    sandbox.write("../worktree/lib/answer.py", "VALUE = 2\n");
    sandbox.sh(&test).expect(0).says("Ran 1 test");
    assert_eq!(sandbox.git(&["-C", "../worktree", "status", "--porcelain"]), " M lib/answer.py");
}
