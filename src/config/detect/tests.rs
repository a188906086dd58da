use super::*;

/// `ROOT` in a file stands for the checkout's path.
fn project(files: &[(&str, &str)]) -> Project {
    let root = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace("ROOT", root.path().to_str().unwrap())).unwrap();
    }
    detect(root.path())
}

fn node(script: &str, lockfile: (&str, &str)) -> Project {
    project(&[("package.json", &serde_json::json!({"scripts": {"test": script}}).to_string()), lockfile])
}

#[test]
fn an_unknown_project_has_no_commands() {
    assert_eq!(project(&[("README.md", "")]), Project::default());
}

#[test]
fn a_tasks_files_bring_their_toolchain() {
    assert_eq!(tools_for(&["backend/src/**/*.rs".into(), "tool/go.mod".into()]), ["cargo", "go", "gofmt"]);
    assert!(tools_for(&["docs/users".into(), "data.json".into()]).is_empty());
}

#[test]
fn the_lockfile_chooses_the_package_manager() {
    for (lockfile, setup, test) in [
        (("package-lock.json", ""), "npm ci", "CI=true npm test"),
        (("pnpm-lock.yaml", ""), "pnpm install --frozen-lockfile", "CI=true pnpm test"),
        (("yarn.lock", ""), "yarn install --frozen-lockfile", "CI=true yarn test"),
        (("yarn.lock", "__metadata:"), "yarn install --immutable", "CI=true yarn test"),
        (("bun.lock", ""), "bun install --frozen-lockfile", "CI=true bun run test"),
    ] {
        let found = node("node --test", lockfile);
        assert_eq!((found.setup.as_deref(), found.test.as_deref()), (Some(setup), Some(test)));
    }
}

#[test]
fn node_tests_run_once_and_pass_when_there_are_none() {
    let test = |script| node(script, ("package-lock.json", "")).test;
    assert_eq!(test(r#"echo "Error: no test specified" && exit 1"#), None);
    assert_eq!(test("tsc && vitest").unwrap(), "CI=true npm test -- --passWithNoTests");
    assert_eq!(test("jest && eslint .").unwrap(), "CI=true npm test");
    assert_eq!(test("jest -w 2 --watchAll=false --passWithNoTests").unwrap(), "CI=true npm test");
    assert_eq!(node("vitest", ("pnpm-lock.yaml", "")).test.unwrap(), "CI=true pnpm run test --passWithNoTests");
    assert!(test("jest --watchAll").unwrap().ends_with("; jest --passWithNoTests"));
    assert!(test("mocha -w test").unwrap().ends_with("; mocha test"));
}

#[test]
fn an_editable_install_is_put_behind_the_worktree() {
    let found = project(&[
        (".venv/bin/python", ""),
        (".venv/bin/pytest", ""),
        (".venv/lib/python3.12/site-packages/a.pth", "ROOT/lib\n/usr\n"),
        (".venv/lib/python3.12/site-packages/__editable___b_finder.py", "MAPPING = {'b': 'ROOT/more/b'}"),
        ("lib/a.py", ""),
        ("more/b/__init__.py", ""),
    ]);
    let expected = r#"PYTHONPATH="$PWD:$PWD/lib:$PWD/more:$PYTHONPATH" python -m pytest"#;
    assert_eq!(found.test.unwrap(), expected);
    assert!(found.env.iter().any(|(name, value)| name == "VIRTUAL_ENV" && value.ends_with("/.venv")));
}

#[test]
fn uv_builds_an_environment_of_its_own() {
    let manifest = "[project.optional-dependencies]\ntesting = ['pytest>=8']";
    let found = project(&[("pyproject.toml", manifest), ("uv.lock", ""), (".venv/bin/python", "")]);
    assert_eq!(found.setup.unwrap(), "uv sync --frozen --extra testing");
    assert!(found.env.iter().all(|(name, _)| name != "VIRTUAL_ENV"));
}

#[test]
fn unittest_is_chosen_only_for_tests_that_it_would_find() {
    let test = |text| project(&[("tests/test_a.py", text)]).test.unwrap();
    assert!(test("class A(unittest.TestCase): ...").contains("python3 -m unittest discover -s tests"));
    assert!(test("def test_a(): ...").contains("python3 -m pytest"));
}

#[test]
fn make_stands_in_where_no_language_has_tests() {
    let makefile = ("Makefile", "test := 1\n.PHONY: test\nall check: a\n\techo test:\n");
    assert_eq!(project(&[makefile]).test.unwrap(), "make check");
    let mixed = project(&[makefile, ("Cargo.toml", "[workspace]"), ("go.mod", "")]);
    let test = mixed.test.unwrap();
    assert!(test.starts_with("cargo test --workspace") && test.ends_with("|| go test ./...)"), "{test}");
    assert_eq!(mixed.tools, ["cargo", "go", "gofmt", "make"]);
}

#[test]
fn runner_configuration_affects_tests_and_sources_do_not() {
    for path in ["Cargo.toml", "web/package.json", "tests/conftest.py", "vitest.config.ts", ".cargo/config.toml"] {
        assert!(affects_tests(path), "{path}");
    }
    for path in ["src/config.toml", "tests/test_a.py", "Makefile/notes.md"] {
        assert!(!affects_tests(path), "{path}");
    }
}

#[test]
fn a_script_that_is_run_without_its_watching_keeps_the_scripts_around_it() {
    let manifest = ("package.json", r#"{"scripts": {"pretest": "tsc", "test": "a; mocha -w", "posttest": "lint"}}"#);
    assert!(project(&[manifest]).test.unwrap().ends_with("; npm run pretest && (a; mocha) && npm run posttest"));
    assert!(project(&[manifest, ("yarn.lock", "__metadata:")]).test.unwrap().ends_with("; a; mocha"));
}

#[test]
fn a_makefile_that_only_wraps_pytest_is_no_second_suite() {
    let found = project(&[("pytest.ini", ""), ("Makefile", "test:\n\tpytest\n")]);
    assert!(found.test.unwrap().ends_with("-m pytest") && found.no_tests.is_some());
}

#[test]
fn a_broken_package_json_is_still_a_project() {
    assert_eq!(project(&[("package.json", "{,}")]).test.unwrap(), "CI=true npm test");
}

#[test]
fn python_without_tests_does_not_fail_another_language() {
    let found = project(&[("pytest.ini", ""), ("Cargo.toml", "")]);
    assert!(found.test.unwrap().ends_with("-m pytest || [ $? -eq 5 ])") && found.no_tests.is_none());
}
