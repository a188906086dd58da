//! What the hooks add to one commit, against hook managers with a hook that does nothing.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::bed::{Bed, DONE, PLAN, independent, output, peer, race, seconds};
use crate::verdict;

const LEFTHOOK: &str = "pre-commit:\n  commands:\n    nothing:\n      run: 'true'\n";
const PREK: &str =
    "repos:\n- repo: local\n  hooks:\n  - {id: nothing, name: nothing, entry: 'true', language: system}\n";

pub fn run() -> Result<()> {
    for files in [50, 20_000] {
        let [plain, guarded, lefthook, prek] = [(); 4].map(|()| Bed::new(files));
        let [plain, guarded, lefthook, prek] = [plain?, guarded?, lefthook?, prek?];
        guarded.plan(independent(1), "", DONE)?;
        let worktree = output(&mut guarded.command("git", &["sdd", "start", "1", "--plan", PLAN]))?;
        let managed = [
            manage(&lefthook, "lefthook", "lefthook-linux-x64/bin/lefthook", "lefthook.yml", LEFTHOOK)?,
            manage(&prek, "prek", "@j178/prek-linux-x64-gnu/prek", ".pre-commit-config.yaml", PREK)?,
        ];
        let unguarded = linked(&plain)?;
        // Until a new index is a second older than its files, git reads every file again.
        std::thread::sleep(std::time::Duration::from_millis(1100));
        let count = Cell::new(0);
        let commit = |bed: &Bed, folder: &Path| {
            std::fs::write(folder.join("src/m0/f0.txt"), count.replace(count.get() + 1).to_string())?;
            output(bed.command("git", &["add", "src/m0/f0.txt"]).current_dir(folder))?;
            seconds(bed.command("git", &["commit", "-qm", "Change"]).current_dir(folder))
        };
        let ours = || commit(&guarded, Path::new(worktree.trim_end()));
        let times = race(
            41,
            [&|| commit(&plain, &unguarded), &ours, &|| commit(&lefthook, &managed[0]), &|| commit(&prek, &managed[1])],
        )?;
        let [_, ours, lefthook, prek] = times.map(|time| (time - times[0]) * 1000.0);
        let share = ours / lefthook.min(prek);
        let added = format!("git-sdd adds {ours:.1} ms, lefthook {lefthook:.1}, prek {prek:.1}");
        verdict(
            &format!("{files:>6} files: to {:.1} ms {added}; {share:.2} of the better", times[0] * 1000.0),
            "at most 0.5",
            share <= 0.5,
        );
    }
    Ok(())
}

/// Every contender commits on a detached HEAD in a linked worktree, as a task does.
fn linked(bed: &Bed) -> Result<PathBuf> {
    bed.sh("git worktree add -q --detach ../linked").map(|()| bed.path("linked"))
}

fn manage(bed: &Bed, name: &str, program: &str, file: &str, config: &str) -> Result<PathBuf> {
    bed.link(name, &peer(program)?)?;
    bed.link("true", &which::which("true")?)?;
    bed.write(&format!("repo/{file}"), config)?;
    bed.sh(&format!("git add -A && git commit -qm Hooks && {name} install"))?;
    linked(bed)
}
