//! How time grows with the plan and with the notes, and what it costs to look at a large run.

use anyhow::Result;

use crate::bed::{Bed, DONE, NO_REVIEWS, PLAN, WRITES, independent, output, race, seconds};
use crate::verdict;

/// A plan whose tasks each write one file, which is new if the repository has fewer files than that.
fn planned(tasks: usize, files: usize) -> Result<Bed> {
    let bed = Bed::new(files)?;
    let agent = format!("[ -d \"${{SDD_FILES%/*}}\" ] || mkdir -p \"${{SDD_FILES%/*}}\"\n{WRITES}\n{DONE}");
    bed.plan(independent(tasks), NO_REVIEWS, &agent).map(|()| bed)
}

pub fn growth() -> Result<()> {
    for (repository, files) in [("in 4,000 files", 4_000), ("each adding a file", 0)] {
        let [small, medium] = race(3, [&|| planned(40, files)?.run(), &|| planned(400, files)?.run()])?;
        let large = planned(4_000, files)?.run()?;
        for (what, less, more) in [("40 to 400", small, medium), ("400 to 4,000", medium, large)] {
            let figures = format!("{what} tasks {repository}: {less:.2} s to {more:.2} s, {:.1}x", more / less);
            verdict(&figures, "at most 13x", more / less <= 13.0);
        }
    }
    let [alone, beside] = race(7, [&|| planned(40, 50)?.run(), &|| with_older_notes(planned(40, 50)?)?.run()])?;
    let added = (beside / alone - 1.0) * 100.0;
    verdict(
        &format!("40 tasks beside 10,000 older notes: {alone:.2} s to {beside:.2} s, {added:+.0}%"),
        "under 20%",
        added < 20.0,
    );
    Ok(())
}

fn with_older_notes(bed: Bed) -> Result<Bed> {
    let commit = |branch: &str| {
        format!("commit {branch}\nMARKcommitter Bench <bench@example.com> 1700000000 +0000\ndata 3\nOld\n")
    };
    let mut stream: String =
        (1..=10_000).map(|n| commit("refs/heads/older").replace("MARK", &format!("mark :{n}\n"))).collect();
    stream += &commit("refs/notes/sdd").replace("MARK", "");
    stream.extend((1..=10_000).map(|n| format!("N inline :{n}\ndata <<END\nAn older note, number {n}\nEND\n")));
    bed.write("stream", &stream)?;
    bed.sh("git fast-import --quiet <../stream").map(|()| bed)
}

pub fn reading() -> Result<()> {
    let (large, bed) = (Bed::new(20_000)?, Bed::new(400)?);
    let verdicts = r#"echo '{"spec": "pass", "quality": "pass"}' >"$SDD_RESULT""#;
    bed.plan(
        independent(400),
        "",
        &format!("if [ $SDD_ROLE = implementer ]; then {WRITES}; {DONE}; else {verdicts}; fi"),
    )?;
    bed.run()?;
    output(&mut large.command("git", &["status"]))?;
    let sdd = |args: &[&str]| seconds(&mut bed.command("git", &[&["sdd"], args].concat()));
    let git_status = || seconds(&mut large.command("git", &["status"]));
    let [reference, times @ ..] =
        race(21, [&git_status, &|| sdd(&["status"]), &|| sdd(&["check", PLAN]), &|| sdd(&["log"])])?;
    for (name, time) in ["status", "check", "log"].into_iter().zip(times) {
        let figures = format!(
            "{name} on 400 tasks: {:.1} ms, against {:.1} ms for git status on 20,000 files",
            time * 1000.0,
            reference * 1000.0
        );
        verdict(&format!("{figures}; {:.2}x", time / reference), "at most 1x", time <= reference);
    }
    Ok(())
}
