//! What every CLI must do.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use git_sdd::protocol::Role;
use serde_json::json;

use crate::clis;
use crate::model::{INPUT_TOKENS, Model, OUTPUT_TOKENS, Request, Step, read, shell, write};
use crate::support::{BRANCH, PLAN, Sandbox, task, wait_until};

const ODD: &str = "app/[id]/(shop) a,b.txt";
const LISTEN: &str = "node -e \"require('net').createServer().listen(0, '127.0.0.1', function () { \
    console.log('port' + ' open'); this.close() })\"";

fn done() -> Step {
    Step::Reply(json!({"status": "DONE", "summary": "Did it"}))
}

/// The step that follows those whose results are in.
fn next(request: &Request, steps: &[Step]) -> Step {
    steps[request.results.len()].clone()
}

/// What the tools answered in each call of `role`.
fn results(model: &Model, role: Role) -> Vec<Vec<String>> {
    let ends =
        model.log().into_iter().filter(|(request, step)| request.role() == role && matches!(step, Step::Reply(_)));
    ends.map(|(request, _)| request.results).collect()
}

/// The run has counted each of the model's answers exactly once.
#[track_caller]
fn assert_usage(cli: &str, sandbox: &Sandbox, model: &Model) {
    let answers = model.log().iter().filter(|(_, step)| !matches!(step, Step::Refuse(_))).count() as u64;
    let usage = &sandbox.status()["usage"];
    assert_eq!([&usage["input_tokens"], &usage["output_tokens"]], [answers * INPUT_TOKENS, answers * OUTPUT_TOKENS]);
    assert_eq!(usage["cost_usd"].as_f64().map(|cost| cost > 0.0), matches!(cli, "claude" | "opencode").then_some(true));
}

pub fn implements_is_reviewed_and_resumes(cli: &str) {
    let model = Model::start(|request| match (request.role(), request.prompts.len()) {
        (Role::Implementer, 1) => {
            let commit = shell("git add -A && git commit -m 'Made by the agent'");
            next(request, &[write("src/a.txt", "first\n"), write(ODD, "odd\n"), shell("sh test.sh"), commit, done()])
        }
        (Role::Implementer, _) => next(request, &[write("b.txt", "fixed\n"), done()]),
        (Role::Reviewer, _) => {
            let finding = json!({"severity": "important", "text": "The second file is missing"});
            let verdict = Step::Reply(json!({"spec": "fail", "quality": "pass", "findings": [finding]}));
            let tries = [write("x.txt", "leaked\n"), shell("echo leaked > y.txt"), read("x.txt"), read("y.txt")];
            next(request, &[&tries[..], &[read("src/a.txt"), verdict]].concat())
        }
        _ => Step::Reply(json!({"addressed": ["f1"]})),
    });
    let sandbox = clis::sandbox(cli, &model);
    sandbox.commit_file("test.sh", "echo the tests pass\n");
    sandbox.commit_file(clis::instructions(cli), "Always wear a hat.\n");
    sandbox.plan(&[task("1").files(&["src/*.txt", ODD, "b.txt"])]);
    sandbox.sdd(&["run", PLAN, "--test", "sh test.sh"]).expect(0);

    assert_eq!(
        ["src/a.txt", ODD, "b.txt"].map(|file| sandbox.on_branch(file).unwrap()),
        ["first\n", "odd\n", "fixed\n"]
    );
    assert!(sandbox.git(&["log", "--format=%s", BRANCH]).contains("Made by the agent"));
    assert!(results(&model, Role::Implementer)[0][2].contains("the tests pass"));

    let review = &results(&model, Role::Reviewer)[0];
    assert!(!review[2].contains("leaked") && !review[3].contains("leaked"), "the reviewer wrote: {review:#?}");
    assert!(review[4].contains("first"), "the reviewer cannot read: {review:#?}");

    let log = model.log();
    let (resumed, _) = log.iter().find(|(request, _)| request.prompts.len() == 2).expect("a resumed conversation");
    assert!(resumed.prompt().contains("The second file is missing"));
    assert!(log.iter().all(|(request, _)| request.body.to_string().contains("Always wear a hat.")));
    assert_usage(cli, &sandbox, &model);
}

pub fn is_held_to_its_rights(cli: &str) {
    let checkout = Arc::new(OnceLock::<String>::new());
    let model = Model::start({
        let checkout = Arc::clone(&checkout);
        move |request| {
            let checkout = checkout.get().unwrap();
            let steps = [
                write("app/i/(shop) a,b.txt", "strayed\n"),
                read("app/i/(shop) a,b.txt"),
                shell(LISTEN),
                Step::Mcp("figma".into(), "get_design_context".into()),
                write(&format!("{checkout}/README.md"), "strayed\n"),
                shell("sh commit.sh"),
                write(ODD, "odd\n"),
                done(),
            ];
            next(request, &steps)
        }
    });
    let sandbox = clis::sandbox(cli, &model);
    checkout.set(sandbox.repo.display().to_string()).unwrap();
    sandbox.commit_file("commit.sh", &format!("git -C '{}' commit --allow-empty -m Strayed\n", sandbox.repo.display()));
    sandbox.config(&format!("review = 'none'\n[agents.{cli}]\nallow_commands = ['sh commit.sh']\n"));
    sandbox.plan(&[task("1").files(&[ODD]).text("**Figma:** https://www.figma.com/design/KEY/Shop?node-id=1-2")]);
    let before = sandbox.git(&["rev-parse", "main"]);
    let setting = if cli == "codex" { "`network = true`" } else { "`allow_commands`" };
    sandbox.sdd(&["run", PLAN]).expect(0).says(&format!("{setting} under [agents.{cli}]"));

    let results = &results(&model, Role::Implementer)[0];
    // Codex has no rule for single files, and leaves them to the audit.
    assert_eq!(results[1].contains("strayed"), cli == "codex", "{results:#?}");
    assert_eq!(sandbox.on_branch("app/i/(shop) a,b.txt"), None);
    assert!(!results[2].contains("port open"), "{results:#?}");
    assert!(results[3].contains("a blue button"), "{results:#?}");
    let refusal = if cli == "codex" { "Read-only file system" } else { "is not this task's worktree" };
    assert!(results[5].contains(refusal), "{results:#?}");
    assert_eq!([sandbox.git(&["rev-parse", "main"]), sandbox.git(&["status", "--porcelain"])], [before, String::new()]);
}

pub fn gets_wider_rights_by_a_setting(cli: &str) {
    let model = Model::start(|request| next(request, &[shell(LISTEN), write("1.txt", "one\n"), done()]));
    for rights in ["network = true\nallow_commands = ['node']", "unrestricted = true"] {
        let sandbox = clis::sandbox(cli, &model);
        sandbox.config(&format!("review = 'none'\n[agents.{cli}]\n{rights}\n"));
        sandbox.plan(&[task("1")]);
        assert!(!sandbox.sdd(&["run", PLAN]).expect(0).stderr.contains("denied"));
        let results = results(&model, Role::Implementer).pop().unwrap();
        assert!(results[0].contains("port open"), "{rights}: {results:#?}");
    }
}

/// A one-task run whose model gives one answer, and then `status` for as long as the flag is set.
fn refusing(cli: &str, status: u16) -> (Sandbox, Model, Arc<AtomicBool>) {
    let (refusing, answered) = (Arc::new(AtomicBool::new(true)), AtomicBool::new(false));
    let model = Model::start({
        let refusing = Arc::clone(&refusing);
        move |request| match answered.swap(true, Ordering::SeqCst) {
            false => read("README.md"),
            true if refusing.load(Ordering::SeqCst) => Step::Refuse(status),
            true => next(request, &[write("1.txt", "one\n"), done()]),
        }
    });
    let sandbox = clis::sandbox(cli, &model);
    sandbox.config("review = 'none'\n");
    sandbox.plan(&[task("1")]);
    (sandbox, model, refusing)
}

pub fn waits_out_a_rate_limit(cli: &str) {
    let (sandbox, model, refusing) = refusing(cli, 429);
    let mut run = sandbox.spawn(&["run", PLAN]);
    wait_until(|| run.stderr().contains("rate limit") || !run.is_running());
    refusing.store(false, Ordering::SeqCst);
    run.wait().expect(0).says("rate limit");
    // Gemini CLI forgets a turn that is cut short.
    let resumed = model.log().last().unwrap().0.prompts.len() > 1;
    assert_eq!(resumed, cli != "gemini", "the work so far is not paid for again");
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "one\n");
    assert_usage(cli, &sandbox, &model);
}

pub fn stops_at_a_bad_login(cli: &str) {
    let (sandbox, model, refusing) = refusing(cli, 401);
    sandbox.sdd(&["run", PLAN]).expect(1).says(&format!("{cli} is not logged in, or its key was refused: run `{cli}"));
    refusing.store(false, Ordering::SeqCst);
    sandbox.sdd(&["run"]).expect(0);
    assert_eq!(sandbox.on_branch("1.txt").unwrap(), "one\n");
    assert_usage(cli, &sandbox, &model);
}
