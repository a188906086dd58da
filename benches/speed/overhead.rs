//! Twenty instant tasks on four jobs from a cold pool, against ralphy.

use anyhow::{Result, ensure};

use crate::bed::{Bed, DONE, NO_REVIEWS, output, peer, race, seconds, task};
use crate::verdict;

const TASKS: usize = 20;
/// The same work for both: write one new file, and commit it.
const WORK: &str = r#"echo done >"$file" && git add "$file" && git commit -qm "Add $file""#;

pub fn run() -> Result<()> {
    for (files, rounds) in [(50, 7), (20_000, 3)] {
        let [ours, theirs] = race(rounds, [&|| git_sdd(files), &|| ralphy(files)])?;
        let figures =
            format!("{files:>6} files: git-sdd {ours:.2} s, ralphy {theirs:.2} s, {:.1}x as fast", theirs / ours);
        verdict(&figures, "at least 3x", theirs / ours >= 3.0);
    }
    Ok(())
}

fn git_sdd(files: usize) -> Result<f64> {
    let bed = Bed::new(files)?;
    let tasks = (1..=TASKS).map(|n| task(&n.to_string(), &[format!("out-{n}.txt")], Some(&[])));
    bed.plan(tasks, &format!("jobs = 4\n{NO_REVIEWS}"), &format!("file=$SDD_FILES\n{WORK}\n{DONE}"))?;
    let time = bed.run()?;
    all_landed(&bed, "sdd/work").map(|()| time)
}

fn ralphy(files: usize) -> Result<f64> {
    let bed = Bed::new(files)?;
    bed.link("ralphy", &peer("ralphy-cli/dist/ralphy-linux-x64")?)?;
    let find_file = r#"for prompt; do :; done; file=${prompt#*Write out-}; file=out-${file%%.txt*}.txt"#;
    bed.program("claude", &format!(r#"{find_file}; {WORK}; echo '{{"type": "result", "result": "Done"}}'"#))?;
    let tasks: String = (1..=TASKS).map(|n| format!("  - title: Write out-{n}.txt\n    parallel_group: 1\n")).collect();
    bed.write("repo/tasks.yaml", &format!("tasks:\n{tasks}"))?;
    bed.sh("git add -A && git commit -qm Plan")?;
    let args = ["--yaml", "tasks.yaml", "--parallel", "--max-parallel", "4", "--fast", "--no-browser"];
    let time = seconds(&mut bed.command("ralphy", &args))?;
    all_landed(&bed, "main").map(|()| time)
}

fn all_landed(bed: &Bed, branch: &str) -> Result<()> {
    let listed = output(&mut bed.command("git", &["ls-tree", "--name-only", branch]))?;
    ensure!(
        listed.lines().filter(|name| name.starts_with("out-")).count() == TASKS,
        "not every task is on {branch}:\n{listed}"
    );
    Ok(())
}
