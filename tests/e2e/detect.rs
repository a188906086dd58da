//! Detected commands, run where they will be: in a linked worktree.

use git_sdd::config::detect::detect;

use crate::support::{PLAN, Sandbox, task};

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
    install_editable(&sandbox);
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

#[test]
fn tests_that_have_passed_cannot_go_missing() {
    let sandbox = Sandbox::new();
    sandbox.script("../bin/make", "");
    sandbox.plan(&[task("1").files(&["Makefile"]), task("2").files(&["Makefile"]).after(&["1"])]);
    sandbox.agent(r#"case $SDD_ROLE:$SDD_TASK in implementer:1) echo test: >Makefile ;; implementer:2) echo all: >Makefile ;; esac"#);
    sandbox.sdd(&["run", PLAN]).expect(3).says("No tests were found");
    assert!(sandbox.on_branch("Makefile").unwrap().starts_with("test:"));
}

#[test]
fn a_task_is_not_blamed_for_lacking_tests_that_have_not_landed() {
    let sandbox = Sandbox::new();
    sandbox.script("../bin/make", "");
    sandbox.plan(&[task("1").files(&["Makefile"]), task("2")]);
    sandbox.agent(
        r#"case $SDD_ROLE:$SDD_TASK in
        implementer:1) echo test: >Makefile ;;
        reviewer:1) mark tested; until git cat-file -e sdd/feature:2.txt 2>/dev/null; do sleep 0.05; done ;;
        implementer:2) await tested ;;
        esac"#,
    );
    sandbox.sdd(&["run", PLAN]).expect(0).says("task 2: tests: the project has none yet");
}

#[test]
fn a_pytest_that_collects_nothing_is_no_pass_and_gives_way_to_make() {
    let sandbox = Sandbox::new();
    sandbox.script("../bin/python3", "exit 5");
    sandbox.commit_file("pytest.ini", "");
    sandbox.plan(&[task("1")]);
    sandbox.sdd(&["run", PLAN]).expect(0).says("task 1: tests: the project has none yet").says("Untested:");

    sandbox.script("../bin/make", "echo made \"$@\"; exit 2");
    sandbox.write("Makefile", "test:\n");
    sandbox.sh(&detect(&sandbox.repo).test.unwrap()).expect(2).says("made test");
}

#[test]
fn the_first_dependency_is_installed() {
    let sandbox = Sandbox::new();
    sandbox.script("../bin/npm", "echo \"npm $1\"");
    sandbox.commit_file("package.json", "{}");
    let setup = detect(&sandbox.repo).setup.unwrap();
    assert_eq!(sandbox.sh(&setup).expect(0).stdout, "");
    sandbox.write("package.json", r#"{"devDependencies": {"a": "1"}}"#);
    sandbox.sh(&setup).expect(0).says("npm install");
}

/// What the tests of a run see in these variables.
fn seen_by_tests(sandbox: &Sandbox, variables: &str) -> String {
    sandbox.config(&format!("test = 'echo {variables} >{}/seen'", sandbox.dir.display()));
    sandbox.plan(&[task("1")]);
    sandbox.sdd(&["run", PLAN]).expect(0);
    sandbox.read("../seen").trim().into()
}

#[test]
fn worktrees_share_no_uv_environment() {
    let sandbox = Sandbox::new();
    let shared = sandbox.home.join("env");
    assert_eq!(seen_by_tests(&sandbox.with_env("UV_PROJECT_ENVIRONMENT", shared), "$UV_PROJECT_ENVIRONMENT"), ".venv");
}

#[test]
fn worktrees_share_no_cargo_output() {
    for (file, setting, expected) in [
        ("../home/.cargo/config.toml", "target-dir = 'out'", "target {workspace-root}/target"),
        (".cargo/config", "build-dir = '../out'", "target {workspace-root}/target"),
        (".cargo/config.toml", "target-dir = 'out'", ""),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(file, format!("[build]\n{setting}\n"));
        assert_eq!(seen_by_tests(&sandbox, "$CARGO_TARGET_DIR $CARGO_BUILD_BUILD_DIR"), expected, "{file}");
    }
}

#[test]
fn the_editable_install_of_an_active_environment_is_put_behind_the_worktree() {
    for variable in ["VIRTUAL_ENV", "CONDA_PREFIX"] {
        let sandbox = Sandbox::new();
        sandbox.write("lib/a.py", "");
        sandbox.commit_file("pyproject.toml", "");
        sandbox.write("../env/lib/python3.12/site-packages/a.pth", format!("{}/lib\n", sandbox.repo.display()));
        let active = sandbox.dir.join("env");
        assert!(seen_by_tests(&sandbox.with_env(variable, active), "$PYTHONPATH").ends_with(".:lib"), "{variable}");
    }
}

#[test]
fn python_tests_are_fenced_off_from_the_checkout() {
    let sandbox = Sandbox::new();
    sandbox.commit_file("pyproject.toml", "");
    let seen = seen_by_tests(&sandbox, "$SDD_CHECKOUT $(ls ${PYTHONPATH%%:*})");
    assert_eq!(seen, format!("{} sitecustomize.py", sandbox.repo.display()));
}

#[test]
#[ignore = "needs /usr/bin/python3"]
fn a_module_that_a_task_removes_is_not_imported_from_the_checkout() {
    let sandbox = Sandbox::new();
    sandbox.link("python3", "/usr/bin/python3");
    sandbox.write(".gitignore", ".venv\ngenerated.py\n");
    sandbox.sh("mkdir lib; touch lib/old.py lib/generated.py").expect(0);
    let test = "import generated, old, unittest\nclass T(unittest.TestCase):\n def test(self): pass\n";
    sandbox.commit_file("tests/test_old.py", test);
    sandbox.commit_all("Add a module");
    install_editable(&sandbox);
    sandbox.plan(&[task("1").files(&["lib/old.py"])]);
    sandbox.agent(r#"[ "$SDD_ROLE" != implementer ] || { rm -f lib/old.py; reply '{"status": "DONE"}'; }"#);
    sandbox.sdd(&["run", PLAN]).expect(3).says("baseline tests passed").says("No module named 'old'");
}

#[test]
fn a_first_test_target_in_a_makefile_that_was_there_gates_the_run() {
    let sandbox = Sandbox::new();
    sandbox.script("../bin/make", "echo it ran; exit 1");
    sandbox.commit_file("Makefile", "all:\n");
    sandbox.plan(&[task("1").files(&["Makefile"])]);
    sandbox.agent(r#"[ "$SDD_ROLE" != implementer ] || { echo test: >>Makefile; reply '{"status": "DONE"}'; }"#);
    sandbox.sdd(&["run", PLAN]).expect(3).says("it ran");
}

/// Makes a `.venv` that imports from the checkout's `lib`, as `pip install -e .` would.
fn install_editable(sandbox: &Sandbox) {
    let install = r#"python3 -m venv --without-pip .venv; echo "$PWD/lib" >"$(echo .venv/lib/*/site-packages)/a.pth""#;
    sandbox.sh(install).expect(0);
}
