//! The ledger under many writers, and across versions.

use super::*;

#[test]
fn sixteen_processes_writing_at_once_lose_no_event() {
    const WRITES: usize = 6;
    let sandbox = project(&chain(1));
    let runner = held_at(&sandbox, "implementer:1", "");
    // Events of this size close a page at every other write, and each process reads while others write.
    let bulk = |writer: usize| (0..40).map(|n| format!("{}/{writer}-$n-{n}", "x".repeat(200))).collect::<Vec<_>>();
    let write = |writer| {
        let script =
            format!("n=0; while [ $((n += 1)) -le {WRITES} ]; do git-sdd allow 1 {}; done", bulk(writer).join(" "));
        Live::start(sandbox.command("sh").args(["-ec", &script]))
    };
    for writer in (0..16).map(write).collect::<Vec<_>>() {
        writer.wait().expect(0);
    }
    runner.kill();
    sandbox.mark("go");

    let grants = records(&sandbox).into_iter().filter(|record| record["event"] == "granted");
    let paths: Vec<_> = grants.flat_map(|grant| grant["paths"].as_array().unwrap().clone()).collect();
    assert_eq!(paths.len(), 16 * WRITES * 40);
    assert_eq!(paths.iter().map(Value::as_str).collect::<std::collections::HashSet<_>>().len(), paths.len());
    sandbox.git(&["fsck", "--full"]);
}

/// Stores a ledger of these pages with git alone, as `docs/recovery.md` describes it. An empty page gets no note.
fn store(sandbox: &Sandbox, run: &str, pages: &[&str]) {
    for page in pages {
        sandbox.write("../page", page);
        let script = format!(
            r#"ledger=refs/sdd/runs/{run}/ledger; last=$(git rev-parse -q --verify $ledger || :)
            git update-ref $ledger "$(git commit-tree ${{last:+-p $last}} -m {run} "$(git mktree)")"
            [ ! -s ../page ] || git notes --ref=sdd add -C "$(git hash-object -w ../page)" $ledger"#
        );
        sandbox.sh(&script).expect(0);
    }
}

#[test]
fn a_page_that_was_cut_off_before_its_first_write_is_passed_over() {
    let sandbox = project(&chain(1));
    store(&sandbox, "feature", &[""]);
    held_at(&sandbox, "implementer:1", "").kill();
    let before = records(&sandbox);
    store(&sandbox, "feature", &[""]);
    // A long report fills the page, so that another has to follow.
    let report = format!(r#"work; reply '{{"status": "DONE", "report": "{}"}}'"#, "word ".repeat(4_000));
    sandbox.agent(&format!("if [ $SDD_ROLE = implementer ]; then {report}; fi"));
    sandbox.sdd(&["run"]).expect(0);
    assert!(records(&sandbox).starts_with(&before));
    assert_eq!(sandbox.status()["state"], "complete");
}

#[test]
fn a_newer_format_is_refused_and_other_runs_stay_usable() {
    let sandbox = project(&chain(1));
    sandbox.commit_file("next/feature.md", &sandbox.read(PLAN));
    let page = "{\"format\": 2, \"plan\": \"next/feature.md\", \"event\": \"dawned\"}\nnot even JSON\n";
    store(&sandbox, "feature", &[page]);
    for args in [&["run", "next/feature.md"][..], &["status", "next/feature.md"], &["status"], &["run"], &["log"]] {
        sandbox.sdd(args).expect(2).says("it has format 2").says("install a newer git-sdd");
    }

    // This plan would have had the same name.
    sandbox.sdd(&["run", PLAN]).expect(0);
    let status = sandbox.sdd(&["status", "--json"]).expect(0).says("it has format 2").json();
    assert_eq!([&status["branch"], &status["state"]], ["sdd/docs-feature", "complete"]);
    assert_eq!(sandbox.git(&["notes", "--ref=sdd", "show", "refs/sdd/runs/feature/ledger"]), page.trim_end());
}

#[test]
fn a_damaged_ledger_is_refused_with_a_way_out() {
    let sandbox = project(&chain(2));
    held_at(&sandbox, "implementer:2", "").kill();
    store(&sandbox, "feature", &["not JSON\n"]);
    let way_out = "git update-ref -d refs/sdd/runs/feature/ledger";
    sandbox.sdd(&["run", PLAN]).expect(1).says("is damaged").says(way_out);
    sandbox.sh(way_out).expect(0);
    sandbox.sdd(&["run", PLAN]).expect(0);
    assert_eq!(implemented(&sandbox), ["1", "2", "2"]);
}

/// Ledgers that real runs wrote in format 1, with the state that each folds to. Never write them anew: users have such.
const FORMAT_1: [(&str, &str, &str); 2] = [
    ("feature", include_str!("format-1/feature.jsonl"), "landed landed landed landed skipped landed"),
    ("greet", include_str!("format-1/greet.jsonl"), "landed"),
];

/// Whether `read` has all that `stored` has. A later release may add fields.
fn holds(read: &Value, stored: &Value) -> bool {
    match (read, stored) {
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(name, field)| holds(&read[name], field)),
        (Value::Array(read), Value::Array(stored)) => {
            read.len() == stored.len() && read.iter().zip(stored).all(|(read, stored)| holds(read, stored))
        }
        _ => read == stored,
    }
}

#[test]
fn stored_ledgers_of_format_1_open_whole() {
    let mut kinds = std::collections::HashSet::new();
    for (run, text, states) in FORMAT_1 {
        let (sandbox, lines) = (Sandbox::new(), text.split_inclusive('\n').collect::<Vec<_>>());
        let pages: Vec<_> = lines.chunks(50).map(<[_]>::concat).collect();
        store(&sandbox, run, &pages.iter().map(String::as_str).collect::<Vec<_>>());

        let read = records(&sandbox);
        assert_eq!(read.len(), lines.len());
        for (read, line) in read.iter().zip(lines) {
            assert!(holds(read, &serde_json::from_str(line).unwrap()), "{line}is read as {read}");
            kinds.insert(read["event"].to_string());
        }
        let status = sandbox.status();
        let tasks = status["tasks"].as_array().unwrap().iter().map(|task| task["state"].as_str().unwrap());
        assert_eq!((status["state"].as_str().unwrap(), &*tasks.collect::<Vec<_>>().join(" ")), ("complete", states));
        sandbox.sdd(&["log"]).expect(0).says("landed as");
    }
    assert_eq!(kinds.len(), 43);
}
