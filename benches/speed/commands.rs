//! What each command takes after a complete run, as the plan grows and as the repository does.

use anyhow::Result;

use crate::bed::{Bed, NO_REVIEWS, independent, output, seconds, task};
use crate::scale::passes_review;

/// Tasks, files, and commits since an earlier run was merged.
const SIZES: [(usize, usize, usize); 4] = [(40, 50, 0), (400, 50, 0), (4_000, 50, 0), (40, 20_000, 200_000)];

/// What is timed, in turn, each after a script that sets the scene and ends where the command is to run.
const STEPS: [(&str, &str); 15] = [
    ("", "check plan/work.md"),
    ("", "status"),
    ("", "log"),
    ("", "diff 7"),
    ("", "brief 7"),
    ("", "report --html ../report.html"),
    ("", "doctor"),
    ("git clone -q --bare --single-branch . ../remote; git clone -q ../remote ../clone", "push ../remote"),
    ("cd ../clone", "fetch ../remote"),
    ("echo >other; git add other; git commit -qm Other", "sync"),
    ("sed -i 's/^# Work/# More work/' plan/work.md; git commit -qam Edit", "finish --linear"),
    ("git reset -q --hard main@{1}", "finish"),
    ("", "start 1 --plan last.md"),
    ("cd \"$(git sdd start 1 --plan last.md)\"; echo >last.txt", "submit"),
    ("", "clean"),
];

pub fn run() -> Result<()> {
    let columns = SIZES.into_iter().map(|(tasks, files, commits)| time_steps(&after_run(tasks, files, commits)?));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    println!("  in ms, for these numbers of tasks, files and commits: {SIZES:?}");
    for (row, (_, command)) in STEPS.into_iter().enumerate() {
        let times: String = columns.iter().map(|times| format!("{:8.0}", times[row] * 1000.0)).collect();
        println!("  {command:30}{times}");
    }
    Ok(())
}

fn after_run(tasks: usize, files: usize, commits: usize) -> Result<Bed> {
    let bed = Bed::new(files)?;
    for name in ["first", "last"] {
        bed.write(&format!("repo/{name}.md"), &task("1", &[format!("{name}.txt")], None))?;
    }
    bed.plan(independent(tasks), NO_REVIEWS, &passes_review())?;
    let commit = "commit refs/heads/main\ncommitter Bench <bench@example.com> now\ndata 4\nMore\n";
    bed.write("stream", &format!("reset refs/heads/main\nfrom refs/heads/main^0\n{}", commit.repeat(commits)))?;
    bed.sh("git sdd run first.md; git sdd finish; git fast-import --quiet --date-format=now <../stream; git gc -q")?;
    bed.run().map(|_| bed)
}

fn time_steps(bed: &Bed) -> Result<Vec<f64>> {
    let time = |(scene, command): (&str, &str)| {
        let place = output(&mut bed.command("sh", &["-ec", &format!("{scene}\npwd")]))?;
        let args: Vec<_> = ["sdd"].into_iter().chain(command.split(' ')).collect();
        seconds(bed.command("git", &args).current_dir(place.trim_end()))
    };
    STEPS.into_iter().map(time).collect()
}
