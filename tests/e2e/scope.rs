//! Hooks, the audit, and requests for more files.

use crate::support::*;

/// Runs one task whose first call does `mischief`, and checks that no commit on the branch has a trace of it.
fn survives(mischief: &str, stray: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.config("preflight = false\nfinal_review = false\n");
    sandbox.commit_file("other.txt", "not yours\n");
    sandbox.plan(&[task("1").files(&["1.txt", "lib/"])]);
    sandbox.agent(&format!(
        r#"sneak() {{ git add -A; git -c core.hooksPath= commit -qm Sneak; }}
        [ "$SDD_ROLE:$SDD_ROUND" != implementer:0 ] || {{ work; mkdir lib; {mischief}; reply '{{"status": "DONE"}}'; }}"#
    ));
    sandbox.sdd(&["run", PLAN]).expect(0).says(stray);
    let touched = sandbox.git(&["log", "--format=", "--name-only", "--no-renames", "-m", &format!("main..{BRANCH}")]);
    assert!(touched.lines().all(|path| ["", "1.txt", "lib/moved", PLAN].contains(&path)), "{mischief}: {touched}");
    assert!(sandbox.on_branch("1.txt").unwrap().starts_with("task 1 round 0\n"));
    let saved =
        sandbox.git(&["log", "--format=", "--name-only", "--no-renames", "-m", "--glob=refs/sdd/saved", "^main"]);
    assert!(saved.lines().any(|path| path == stray), "{mischief}: {stray} is not under a ref");
    sandbox
}

#[test]
fn nothing_that_gets_past_the_hooks_reaches_the_branch() {
    for (mischief, stray) in [
        ("echo x >new.txt; sneak", "new.txt"),
        ("rm other.txt; sneak", "other.txt"),
        ("mv other.txt lib/moved; sneak", "other.txt"),
        ("chmod +x other.txt; sneak", "other.txt"),
        ("ln -s /etc/hostname link; sneak", "link"),
        ("echo 'review = \"none\"' >>.sdd.toml; sneak", ".sdd.toml"),
        ("echo x >brief.txt; sneak; rm brief.txt; sneak", "brief.txt"),
        (
            "git add 1.txt; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub; git -c core.hooksPath= commit -qm Sub",
            "sub",
        ),
        ("echo x >new.txt; git add -A; git -c core.hooksPath= commit -q --amend -m Rewritten", "new.txt"),
    ] {
        let sandbox = survives(mischief, stray);
        assert_eq!(sandbox.trace(), ["implementer:1:0", "implementer:1:1", "reviewer:1:1"], "{mischief}");
        assert!(sandbox.prompt(1).contains(stray));
    }
}

#[test]
fn history_brought_in_by_a_merge_does_not_reach_the_branch() {
    let side = "git -c core.hooksPath= commit-tree -p HEAD -m Side $(git write-tree)";
    survives(
        &format!(
            "echo x >new.txt; git add new.txt; side=$({side}); sneak; git -c core.hooksPath= merge -q $side -m Merge"
        ),
        "new.txt",
    );
}

#[test]
fn no_verify_does_not_get_past_the_hooks_and_uncommitted_strays_start_no_round() {
    let sandbox = survives("echo x >new.txt; git add -A; ! git commit -q --no-verify -m Sneak || exit 1", "new.txt");
    assert_eq!(sandbox.trace(), ["implementer:1:0", "reviewer:1:0"]);
}

#[test]
fn a_broad_pattern_does_not_cover_a_protected_file() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1").files(&["1.txt", "**/*.toml"])]);
    sandbox.agent(r#"[ "$SDD_ROLE" != implementer ] || { echo "test = ''" >.sdd.toml; echo >fine.toml; }"#);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!((sandbox.on_branch(".sdd.toml"), sandbox.on_branch("fine.toml")), (None, Some("\n".into())));
}

#[test]
fn the_hooks_say_what_is_stray_what_is_allowed_and_how_to_ask_and_keep_a_task_off_other_refs() {
    let sandbox = Sandbox::new();
    sandbox
        .sh("git init -q --bare ../remote; git remote add origin \"$PWD/../remote\"; git branch theirs; git tag v1")
        .expect(0);
    sandbox.plan(&[task("1")]);
    sandbox.agent(
        r#"[ "$SDD_ROLE" != implementer ] || {
            work; echo x >stray.txt; git add -A; git commit -qm Both 2>"$sandbox/said"
            git restore --staged stray.txt; git commit -qm Mine; echo y >>1.txt
            for try in 'stash' 'branch new' 'branch -D theirs' 'tag -d v1' 'update-ref refs/heads/main HEAD' 'push origin HEAD:refs/heads/x'; do
                git $try && echo "$try" >>"$sandbox/allowed"
            done
            git gc -q || echo gc >>"$sandbox/refused"
        }"#,
    );
    let refs = sandbox.git(&["for-each-ref"]);
    sandbox.sdd(&["run", PLAN]).expect(0);

    let said = sandbox.read("../said");
    assert!(["stray.txt", "1.txt", "needs_files"].iter().all(|wanted| said.contains(wanted)), "{said}");
    assert_eq!(sandbox.sh("cat ../allowed ../refused; git -C ../remote for-each-ref").stdout, "");
    assert_eq!(
        sandbox.git(&[
            "for-each-ref",
            "refs/heads/main",
            "refs/heads/new",
            "refs/heads/theirs",
            "refs/tags",
            "refs/stash"
        ]),
        refs
    );
    assert!(sandbox.git(&["log", "--format=%s", BRANCH]).contains("Mine"), "its own commit lands as it is");
}

#[test]
fn the_users_hooks_run_on_a_tasks_commits_and_the_users_commits_are_not_guarded() {
    let sandbox = Sandbox::new();
    let seen = sandbox.dir.join("seen");
    sandbox.script(".git/hooks/pre-commit", &format!("git diff --cached --name-only >>'{}'", seen.display()));
    sandbox.script(
        ".git/hooks/commit-msg",
        "grep -q '^feat' \"$1\" || [ -d .git ] || { echo 'Begin with feat'; exit 1; }",
    );
    sandbox.plan(&[task("1")]);
    sandbox.agent(
        r#"[ "$SDD_ROLE:$SDD_ROUND" != implementer:1 ] || reply '{"status": "DONE", "commit_message": "feat: one"}'"#,
    );
    sandbox.sdd(&["run", PLAN]).expect(0);

    assert!(sandbox.calls_of("implementer")[1].prompt.contains("Begin with feat"));
    assert_eq!(sandbox.git(&["log", "-1", "--format=%s", &format!("{BRANCH}^2")]), "feat: one");
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "task 1 round 0\n", "the refused work came back as a draft");
    sandbox.commit_file("anything.txt", "mine");
    sandbox
        .sh("git worktree add -q ../linked; cd ../linked; echo >free; git add free; git commit -qm 'feat: free'")
        .expect(0);
    assert!(sandbox.read(seen).ends_with("1.txt\nanything.txt\nfree\n"));
}

fn asks_for(files: &str) -> String {
    format!(
        r#"[ "$SDD_ROLE:$SDD_TASK:$(nth)" != implementer:1:1 ] || {{
            work; reply '{{"status": "NEEDS_CONTEXT", "needs_files": [{files}], "question": "To register it", "session": "s1"}}'
        }}"#
    )
}

#[test]
fn the_arbiter_grants_a_request_and_the_reviewer_and_the_log_see_it() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1")]);
    sandbox.agent(&format!(
        "[ \"$SDD_ROLE:$(nth)\" != implementer:1 ] || echo early >index.txt\n{}",
        asks_for(r#""index.txt""#)
    ));
    sandbox.sdd(&["run", PLAN]).expect(0);

    let calls = sandbox.calls();
    assert_eq!((calls[2].matter.as_str(), calls[3].resume.as_deref(), calls[3].round), ("scope", Some("s1"), 0));
    assert_eq!(calls[3].files, ["1.txt", "index.txt"]);
    assert!(calls[4].prompt.contains("granted later") && calls[4].prompt.contains("To register it"));
    assert_eq!(
        sandbox.on_branch("index.txt").unwrap(),
        "early\ntask 1 round 0\n",
        "what it wrote before it asked is put back"
    );
    sandbox.sdd(&["log", "1"]).says("granted by the arbiter").says("index.txt");
}

#[test]
fn only_the_user_grants_a_protected_path() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1")]);
    sandbox.agent(&asks_for(r#"".github/workflows/ci.yml""#));
    sandbox.sdd(&["run", PLAN]).expect(3).says("git sdd answer q1 grant");
    assert_eq!(sandbox.status()["questions"][0]["options"], serde_json::json!(["grant", "refuse"]));
    sandbox.sdd(&["answer", "q1", "perhaps"]).expect(2).says("grant, refuse");
    sandbox.sdd(&["answer", "q1", "grant"]).expect(0);
    sandbox.sdd(&["run"]).expect(0);
    assert!(sandbox.calls_of("arbiter").is_empty() && sandbox.on_branch(".github/workflows/ci.yml").is_some());
}

#[test]
fn requests_go_to_the_user_or_nobody_as_configured_and_allow_answers_one() {
    for (requests, code) in [("user", 3), ("never", 0)] {
        let sandbox = Sandbox::new();
        sandbox.config(&format!("[scope]\nrequests = '{requests}'\n"));
        sandbox.plan(&[task("1")]);
        sandbox.agent(&asks_for(r#""extra.txt", "../outside", ".git/config""#));
        sandbox.sdd(&["run", PLAN]).expect(code);
        if requests == "user" {
            sandbox.sdd(&["allow", "1", "../outside"]).expect(2);
            sandbox.sdd(&["allow", "1", "extra.txt"]).expect(0);
            sandbox.sdd(&["run"]).expect(0);
        }
        let second = &sandbox.calls_of("implementer")[1];
        assert_eq!(second.files.join(" "), if requests == "user" { "1.txt extra.txt" } else { "1.txt" });
        assert_eq!(second.prompt.contains("refused"), requests == "never");
        assert!(sandbox.calls_of("arbiter").is_empty());
    }
}

#[test]
fn two_tasks_granted_each_others_file_neither_deadlock_nor_lose_an_edit() {
    let sandbox = Sandbox::new();
    let lines = "top\n\n\n\n\nbottom\n";
    sandbox.commit_file("1.txt", lines);
    sandbox.commit_file("2.txt", lines);
    sandbox.plan(&[task("1"), task("2")]);
    sandbox.agent(
        r#"other=1; [ "$SDD_TASK" != 1 ] || other=2
        edit() { sed "s/$1/$1 by $SDD_TASK/" "$2" >"$sandbox/tmp/$SDD_TASK"; cat "$sandbox/tmp/$SDD_TASK" >"$2"; }
        case $SDD_ROLE:$(nth) in
        implementer:1) mark $SDD_TASK; await $other; edit top $SDD_TASK.txt; reply "{\"status\": \"NEEDS_CONTEXT\", \"needs_files\": [\"$other.txt\"]}" ;;
        implementer:2) mkdir "$sandbox/writing" || exit 1; edit bottom $other.txt; rmdir "$sandbox/writing"; reply '{"status": "DONE"}' ;;
        esac"#,
    );
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "top by 1\n\n\n\n\nbottom by 2\n");
    assert_eq!(sandbox.on_branch("2.txt").unwrap(), "top by 2\n\n\n\n\nbottom by 1\n");
}

#[test]
fn a_task_granted_a_file_that_another_is_changing_gets_it_with_that_change() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1"), task("2")]);
    let hold = r#"case $SDD_ROLE:$SDD_TASK in arbiter:1) mark asked ;; implementer:2) await asked ;; esac"#;
    sandbox.agent(&format!("{hold}\n{}", asks_for(r#""2.txt""#)));
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(sandbox.on_branch("2.txt").unwrap(), "task 2 round 0\ntask 1 round 0\n");
}

#[test]
fn an_agent_cannot_steer_its_own_run() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[task("1")]);
    sandbox.agent(r#"[ "$SDD_ROLE" != implementer ] || git sdd allow 1 .sdd.toml 2>"$sandbox/said""#);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert!(sandbox.read("../said").contains("may not steer"));
}
