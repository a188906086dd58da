//! What agents and tests do to a worktree by habit or by mistake.

use crate::support::{BRANCH, Live, PLAN, Sandbox, task};

/// Two tasks, one after the other in the same worktree. Both may write `shared.txt`.
fn project(config: &str, agent: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.config(&format!("preflight = false\nreview = 'none'\nfinal_review = false\njobs = 1\n{config}"));
    sandbox.commit_file("shared.txt", "start\n");
    sandbox.plan(&[task("1").files(&["shared.txt"]), task("2").files(&["shared.txt", "2.txt"]).after(&["1"])]);
    sandbox.agent(agent);
    sandbox
}

const BOTH: &str = "start\ntask 1 round 0\ntask 2 round 0\n";

fn stash(sandbox: &Sandbox, entries: usize) -> String {
    for entry in 0..entries {
        sandbox.sh(&format!("echo {entry} >README.md; git stash push -qm 'Mine {entry}'")).expect(0);
    }
    sandbox.git(&["stash", "list", "--format=%H %gs"])
}

#[test]
fn what_an_agent_pops_after_a_refused_stash_is_put_back() {
    for (entries, commands) in [(1, "git stash; git stash pop"), (2, "git stash; git stash pop"), (1, "git stash drop")]
    {
        let sandbox = project("", &format!("[ $SDD_TASK = 2 ] || {{ echo own >>shared.txt; {commands}; }}"));
        let before = stash(&sandbox, entries);
        sandbox.sdd(&["run", PLAN]).expect(0).says("it took your stash entry");
        assert_eq!(stash(&sandbox, 0), before, "{entries} and {commands}");
        assert_eq!(sandbox.on_branch("README.md").unwrap(), "# Project\n");
    }
}

#[test]
fn an_entry_that_anyone_may_have_dropped_is_kept_and_not_put_back() {
    let sandbox = project("", "[ $SDD_TASK = 2 ] || git stash drop");
    let before = stash(&sandbox, 2);
    sandbox.sdd(&["run", PLAN]).expect(0).says("if not by you: git stash store");
    let (top, below) = before.split_once('\n').unwrap();
    assert_eq!(stash(&sandbox, 0), below);
    assert!(crate::recovery::is_kept(&sandbox, top.split(' ').next().unwrap()));
}

#[test]
fn a_file_that_is_marked_as_unchanged_still_lands() {
    let marks = ["update-index --skip-worktree shared.txt", "update-index --assume-unchanged shared.txt"];
    for (mark, split) in marks.into_iter().flat_map(|mark| [(mark, false), (mark, true)]) {
        let sandbox = project("", &format!("[ $SDD_TASK = 2 ] || git {mark}"));
        sandbox.git(&["config", "core.splitIndex", &split.to_string()]);
        sandbox.sdd(&["run", PLAN]).expect(0);
        assert_eq!(sandbox.on_branch("shared.txt").unwrap(), BOTH, "{mark}");
    }
}

#[test]
fn a_file_that_a_sparse_checkout_left_out_is_not_deleted() {
    let hide = "git update-index --skip-worktree shared.txt; rm shared.txt; reply '{\"status\": \"DONE\"}'";
    let sandbox = project("", &format!("[ $SDD_TASK = 1 ] || {{ {hide}; }}"));
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.on_branch("shared.txt").unwrap(), "start\ntask 1 round 0\n");
}

#[test]
fn a_refused_switch_leaves_the_files_as_they_were() {
    let sandbox = project("", "[ $SDD_TASK = 1 ] || { echo own >2.txt; git checkout -b work main; }");
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.on_branch("shared.txt").unwrap(), BOTH);
    assert_eq!(sandbox.on_branch("2.txt").unwrap(), "own\ntask 2 round 0\n");
}

#[test]
fn a_refused_branch_undoes_nothing() {
    let remove = "git rm -q shared.txt; git branch before HEAD^; reply '{\"status\": \"DONE\"}'";
    let sandbox = project("", &format!("[ $SDD_TASK = 1 ] || {{ {remove}; }}"));
    sandbox.git(&["rm", "-q", "shared.txt"]);
    sandbox.commit_all("Leave it to task 1");
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.on_branch("shared.txt"), None);
}

#[test]
fn the_empty_folders_and_the_marks_that_setup_made_stay() {
    let setup =
        "mkdir -p var/log tmp/pids; touch var/stamp; echo local >README.md; git update-index --skip-worktree README.md";
    let test = "touch var/log/a tmp/pids/b && grep local README.md";
    let sandbox = project(&format!("setup = '{setup}'\ntest = '{test}'"), "");
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.on_branch("README.md").unwrap(), "# Project\n");
}

#[test]
fn what_setup_hides_in_a_task_s_file_does_not_land_and_is_there_for_the_tests() {
    let setup = "echo local >>shared.txt; git update-index --skip-worktree shared.txt";
    let sandbox = project(&format!("setup = '{setup}'\ntest = 'grep local shared.txt'"), "");
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.on_branch("shared.txt").unwrap(), BOTH);
}

#[test]
fn included_files_outlast_a_new_gitignore_and_a_link_leads_where_it_did() {
    let sandbox = project("test = 'grep secret .env'", "[ $SDD_TASK = 2 ] || echo other >.gitignore");
    sandbox
        .sh("echo secret >../shared.env; ln -s ../shared.env .env; echo .env | tee .gitignore >.worktreeinclude")
        .expect(0);
    sandbox.commit_all("Include it");
    sandbox.plan(&[task("1").files(&[".gitignore"]), task("2").after(&["1"])]);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!((sandbox.trace().len(), sandbox.on_branch(".env")), (2, None));
}

#[test]
fn a_stray_in_a_folder_that_setup_made_is_saved_and_taken_out() {
    let config = "setup = 'mkdir -p gen; touch gen/stamp'\ntest = '[ -e gen/stamp ] && [ ! -e gen/helper ]'";
    let sandbox = project(config, "echo help >gen/helper");
    sandbox.sdd(&["run", PLAN]).expect(0).says("gen/helper");
    assert_eq!(sandbox.trace(), ["implementer:1:0", "implementer:2:0"]);
    assert!(crate::by_hand::is_kept(&sandbox, "gen/helper", "help"));
}

#[test]
fn read_only_folders_and_unreadable_files_stop_nothing() {
    let test = "test = 'for d in out ignored; do mkdir -p $d/deep; touch $d/deep/$$; chmod 555 $d/deep; done; true'";
    let sandbox = project(test, "echo locked >locked; chmod 000 locked");
    sandbox.commit_file(".gitignore", "ignored\n");
    let is_root = rustix::process::geteuid().is_root();
    let sandbox = if is_root { sandbox.with_tool("setpriv") } else { sandbox };
    // Root is held to permissions only without these.
    let bound = if is_root { "setpriv --bounding-set=-dac_override,-dac_read_search --inh-caps=-all" } else { "" };
    let script = format!("{bound} git sdd run {PLAN}; {bound} git sdd clean");
    Live::start(sandbox.command("sh").args(["-ec", &script])).wait().expect(0);
    assert!(crate::by_hand::is_kept(&sandbox, "locked", "locked"));
    assert_eq!(sandbox.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn files_folders_and_symlinks_may_take_each_others_places() {
    let changes = "git rm -q old/file; mkdir old/file; echo new >old/file/inner
        mv old/folder old/moved; ln -s moved old/folder
        git rm -q --cached old/local.env; echo local.env >old/.gitignore";
    let sandbox = project("", &format!("[ $SDD_ROLE = implementer ] && {{ {changes}; }}"));
    ["old/file", "old/folder/inner", "old/local.env"].iter().for_each(|path| sandbox.commit_file(path, "old\n"));
    sandbox.plan(&[task("1").files(&["old/"])]);
    sandbox.sdd(&["run", PLAN]).expect(0);
    let listed = sandbox.git(&["ls-tree", "-r", "--format=%(objectmode) %(path)", BRANCH, "old"]);
    assert_eq!(listed, "100644 old/.gitignore\n100644 old/file/inner\n120000 old/folder\n100644 old/moved/inner");

    let sandbox =
        project("", r#"rm shared.txt; mkdir shared.txt; echo new >shared.txt/inner; reply '{"status": "DONE"}'"#);
    sandbox.plan(&[task("1").files(&["shared.txt", "shared.txt/inner"])]);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.on_branch("shared.txt/inner").unwrap(), "new\n");
}

#[test]
fn a_stray_is_found_among_more_events_than_the_kernel_keeps() {
    let flood = "i=0; while [ $((i += 1)) -lt 9000 ]; do : >one; : >other; done; rm one other";
    let sandbox = project("", &format!("[ $SDD_TASK = 2 ] || {{ {flood}; echo stray >>README.md; }}"));
    sandbox.sdd(&["run", PLAN]).expect(0).says("README.md");
    assert_eq!(sandbox.git(&["show", &format!("{}:README.md", saved(&sandbox))]), "# Project\nstray");
}

#[test]
fn a_write_through_a_hard_link_is_found() {
    let link = "mkdir -p deps; ln -f README.md deps/readme";
    for (config, agent) in [(format!("setup = '{link}'"), ":"), (String::new(), link)] {
        let sandbox = project(&config, &format!("[ $SDD_TASK = 2 ] || {{ {agent}; echo stray >>deps/readme; }}"));
        sandbox.commit_file(".gitignore", "deps\n");
        sandbox.sdd(&["run", PLAN]).expect(0);
        assert_eq!(sandbox.git(&["show", &format!("{}:README.md", saved(&sandbox))]), "# Project\nstray");
    }
    let outside = r#"ln -f shared.txt "$sandbox/link"; echo linked >>"$sandbox/link"; reply '{"status": "DONE"}'"#;
    let sandbox = project("", outside);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.on_branch("shared.txt").unwrap(), "start\nlinked\nlinked\n");
}

#[test]
fn a_new_file_does_not_go_by_attributes_that_its_task_removed() {
    let sandbox = project("", r#"rm .gitattributes; printf 'one\r\n' >+new.txt; reply '{"status": "DONE"}'"#);
    sandbox.commit_file(".gitattributes", "*.txt text\n");
    sandbox.plan(&[task("1").files(&[".gitattributes", "+new.txt"])]);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.on_branch("+new.txt").unwrap(), "one\r\n");
}

#[test]
fn no_test_sees_a_mode_or_an_empty_folder_that_git_does_not_record() {
    // Git tells times by the second.
    for mistake in ["sleep 1.1; chmod +x README.md", "mkdir empty"] {
        let sandbox =
            project("test = '[ ! -x README.md ] && [ ! -e empty ]'", &format!("[ $SDD_TASK = 2 ] || {{ {mistake}; }}"));
        sandbox.git(&["config", "core.fileMode", "false"]);
        sandbox.sdd(&["run", PLAN]).expect(0);
        assert!(!sandbox.sdd(&["log"]).stdout.contains("flaky"), "{mistake}");
        assert_eq!(sandbox.trace(), ["implementer:1:0", "implementer:2:0"], "{mistake}");
    }
}

fn saved(sandbox: &Sandbox) -> String {
    sandbox.git(&["for-each-ref", "--format=%(refname)", "refs/sdd/saved"])
}
