//! How time grows with the plan and with the notes, and what it costs to look at a large run.

use anyhow::Result;

use crate::bed::{Bed, DONE, NO_REVIEWS, PLAN, WRITES, independent, output, race, seconds, task};
use crate::verdict;

const MAKES_FOLDER: &str = r#"[ -d "${SDD_FILES%/*}" ] || mkdir -p "${SDD_FILES%/*}""#;

/// Runs a plan of this many tasks, and returns the seconds that it took.
type Shape<'a> = &'a dyn Fn(usize) -> Result<f64>;

/// A plan whose tasks each write one file, which is new if the repository has fewer files than that.
fn planned(tasks: usize, files: usize) -> Result<Bed> {
    let bed = Bed::new(files)?;
    bed.plan(independent(tasks), NO_REVIEWS, &passes_review()).map(|()| bed)
}

/// Each commit then has a tree that lists all of them.
fn in_one_folder(tasks: usize) -> Result<Bed> {
    let (bed, task) = (Bed::new(0)?, |n: usize| task(&n.to_string(), &[format!("src/f{n}.txt")], Some(&[])));
    bed.plan((1..=tasks).map(task), NO_REVIEWS, &passes_review()).map(|()| bed)
}

/// Tasks that each add a file to an empty repository, behind every gate. The agents outrun the tests.
fn adding(tasks: usize) -> Result<Bed> {
    let bed = Bed::new(0)?;
    bed.plan(independent(tasks), "", &passes_review()).map(|()| bed)
}

/// A plan behind every gate in which each task needs earlier ones, and so starts ahead of their reviews.
fn gated(tasks: usize, needs: fn(usize) -> Option<Vec<usize>>) -> Result<Bed> {
    let bed = Bed::new(100)?;
    let ids = |needs: Vec<usize>| needs.iter().map(|need| (need + 1).to_string()).collect::<Vec<_>>();
    let task =
        |n: usize| task(&(n + 1).to_string(), &[format!("src/m0/f{}.txt", n % 100)], needs(n).map(ids).as_deref());
    bed.plan((0..tasks).map(task), "", &passes_review()).map(|()| bed)
}

/// Two of the thirty tasks before this one.
fn two_recent(task: usize) -> Option<Vec<usize>> {
    let mut rng = fastrand::Rng::with_seed(task as u64);
    Some(rng.choose_multiple(task.saturating_sub(30)..task, 2))
}

pub fn passes_review() -> String {
    let verdicts = r#"echo '{"spec": "pass", "quality": "pass"}' >"$SDD_RESULT""#;
    format!("if [ $SDD_ROLE = implementer ]; then {MAKES_FOLDER}; {WRITES}; {DONE}; else {verdicts}; fi")
}

pub fn growth() -> Result<()> {
    let tested = |bed: Bed| seconds(&mut bed.command("git", &["sdd", "run", PLAN, "--test", "true"]));
    let shapes: [(&str, Shape); 6] = [
        ("in a chain, with reviews and tests", &|tasks| tested(gated(tasks, |_| None)?)),
        ("in a random graph, with reviews and tests", &|tasks| tested(gated(tasks, two_recent)?)),
        ("in 4,000 files", &|tasks| planned(tasks, 4_000)?.run()),
        ("each adding a file", &|tasks| planned(tasks, 0)?.run()),
        ("each adding a file to one folder", &|tasks| in_one_folder(tasks)?.run()),
        ("each adding a file, with reviews and tests", &|tasks| tested(adding(tasks)?)),
    ];
    for (shape, run) in shapes {
        // The machine has slow spells, which the large run averages. So do ten of the others, around it.
        let smaller =
            || (0..5).try_fold([0.0; 2], |[small, medium], _| anyhow::Ok([small + run(40)?, medium + run(400)?]));
        let (before, large, after) = (smaller()?, run(4_000)?, smaller()?);
        let [small, medium] = [0, 1].map(|size| (before[size] + after[size]) / 10.0);
        for (what, less, more) in [("40 to 400", small, medium), ("400 to 4,000", medium, large)] {
            let figures = format!("{what} tasks {shape}: {less:.2} s to {more:.2} s, {:.1}x", more / less);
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
    bed.plan(independent(400), "", &passes_review())?;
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
