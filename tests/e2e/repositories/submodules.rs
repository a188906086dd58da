//! Submodules, whose upstreams are gone before each run, so that nothing can come from there.

use super::{users_own, whole_run, with_plan};
use crate::support::{BRANCH, PLAN, Sandbox, task};

/// `lib` with `lib/deep` inside it, both initialised, and `unused`, which is not.
fn with_submodules() -> Sandbox {
    let sandbox = Sandbox::new();
    let script = r#"
        add() { git -c protocol.file.allow=always submodule -q add "$HOME/up/$1" "$1"; git commit -qm "Add $1"; }
        for name in deep lib unused; do
            git init -q ~/up/$name; (cd ~/up/$name; echo $name >code.txt; git add .; git commit -qm Start)
        done
        (cd ~/up/lib; add deep); add lib; add unused
        git -c protocol.file.allow=always submodule -q update --init --recursive
        git submodule -q deinit unused; rm -rf ~/up"#;
    sandbox.sh(script).expect(0);
    sandbox
}

fn saved_in(sandbox: &Sandbox, submodule: &str) -> String {
    sandbox.git(&["-C", submodule, "log", "-p", "--glob=refs/sdd/saved"])
}

#[test]
fn worktrees_get_those_that_the_user_has() {
    let sandbox = with_plan(with_submodules());
    // What setup builds in a submodule is nobody's work, and has to stay.
    let test = "test -s lib/code.txt && test -s lib/deep/code.txt && test -e lib/built && test ! -e unused/code.txt";
    sandbox.config(&format!("setup = 'touch lib/built'\ntest = '{test}'\n"));
    let inside = || sandbox.git(&["submodule", "foreach", "--recursive", "git for-each-ref; git config --local -l"]);
    let before = inside();
    whole_run(&sandbox);
    assert_eq!(inside(), before);
}

#[test]
fn work_left_inside_is_saved_and_a_pointer_out_of_scope_stays() {
    let sandbox = with_submodules();
    sandbox.plan(&[task("1")]);
    sandbox.config("test = '! grep -rq LEFT lib/code.txt lib/deep unused && test ! -e lib/new.txt'\n");
    sandbox.agent(
        r#"if [ "$SDD_ROLE:$SDD_ROUND" = implementer:0 ]; then
            (cd lib; git switch -qc side; echo LEFT-ON-BRANCH >b.txt; git add .; git commit -qm Side; git checkout -q -
             echo LEFT-COMMITTED >>code.txt; git commit -qam Inside; echo LEFT-NEW >new.txt
             git push -q origin HEAD:refs/heads/pushed && mark pushed)
            echo LEFT-DEEP >>lib/deep/code.txt; echo LEFT-IN-EMPTY >unused/file.txt
            git add lib; git -c core.hooksPath=/dev/null commit -qm Pointer
        fi"#,
    );
    let before = users_own(&sandbox);
    sandbox.sdd(&["run", PLAN]).expect(0).says("rebuilt without lib").says("lib/deep/code.txt");
    assert_eq!(users_own(&sandbox), before);
    assert!(!sandbox.is_marked("pushed"));
    assert_eq!(sandbox.git(&["log", "--oneline", &format!("main..{BRANCH}"), "--", "lib"]), "");
    let saved = saved_in(&sandbox, "lib");
    assert!(["LEFT-ON-BRANCH", "LEFT-COMMITTED", "LEFT-NEW"].iter().all(|text| saved.contains(text)), "{saved}");
    assert!(saved_in(&sandbox, "lib/deep").contains("LEFT-DEEP"));
    sandbox.sh("grep -rq LEFT-IN-EMPTY \"$XDG_STATE_HOME\"/git-sdd/*/rescued").expect(0);
}

#[test]
fn a_pointer_in_scope_lands_and_survives_a_pause() {
    let sandbox = with_submodules();
    sandbox.plan(&[task("1").files(&["lib"]), task("2").after(&["1"])]);
    sandbox.config("test = 'test ! -e 2.txt || grep -q BUMPED lib/code.txt'\n");
    sandbox.agent(
        r#"case $SDD_ROLE:$SDD_TASK:$(nth) in
        implementer:1:1)
            echo BUMPED >>lib/code.txt; git -C lib commit -qam Bump
            reply '{"status": "NEEDS_CONTEXT", "question": "Is that all?"}' ;;
        arbiter:*) rule ask ;;
        esac"#,
    );
    sandbox.sdd(&["run", PLAN]).expect(3);
    sandbox.sh("rm -rf \"$XDG_STATE_HOME\"/git-sdd; git worktree prune; git -C lib gc -q --prune=now").expect(0);
    sandbox.sdd(&["answer", "q1", "yes"]).expect(0);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.read("lib/code.txt"), "lib\n");
    sandbox.sh("git merge -q sdd/feature; git submodule -q update lib").expect(0);
    assert_eq!(sandbox.read("lib/code.txt"), "lib\nBUMPED\n");
}

#[test]
fn a_commit_that_the_user_lacks_stops_the_run_before_any_agent() {
    let sandbox = with_plan(with_submodules());
    let missing = "1".repeat(40);
    sandbox.sh(&format!("git update-index --cacheinfo 160000,{missing},lib; git commit -qm Bump")).expect(0);
    sandbox.sdd(&["run", PLAN]).expect(1).says("the submodule lib").says("git submodule update");
    assert!(sandbox.calls().is_empty());
}

#[test]
fn a_repository_that_an_agent_adds_is_not_lost() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1")]);
    sandbox.config("test = 'test ! -e own/file.txt'\n");
    sandbox.agent(
        r#"if [ "$SDD_ROLE" = implementer ]; then
            git init -q own; (cd own; echo OWN-WORK >file.txt; git add .; git commit -qm Own); git add own
        fi"#,
    );
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert!(sandbox.on_branch("1.txt").is_some() && saved_in(&sandbox, ".").contains("OWN-WORK"));
}
