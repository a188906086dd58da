//! Our shortcuts in a worktree, against git's look at all of it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;

use super::{PATHS, grow, repository};
use crate::git::{Change, Entry, Repo, Sha, Survey, Worktree};

/// The index holds `tree`, by its entries and by its cache, and git finds nothing wrong with it.
fn check_index(worktree: &Worktree, tree: Sha) {
    let said = |args: &[&str]| worktree.git(args).text().unwrap();
    let listed = said(&["ls-tree", "-rz", &tree.to_string()]).replace(" blob ", " ").replace('\t', " 0\t");
    assert_eq!(said(&["ls-files", "-sz"]), listed);
    // With this set, git checks each folder of the cache against the entries as it writes an index.
    let copy = worktree.git_dir.join("copy");
    fs::copy(worktree.git_dir.join("index"), &copy).unwrap();
    let git = worktree.git(&["update-index", "--force-write-index"]).env("GIT_TEST_CHECK_CACHE_TREE", "1");
    git.env("GIT_INDEX_FILE", copy).run().unwrap();
}

/// Each file, symlink and folder, with its mode and its contents.
fn on_disk(root: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let (mut found, mut next) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = next.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).filter(|it| !it.ends_with(".git"))
        {
            let about = path.symlink_metadata().unwrap();
            let link = fs::read_link(&path).map(|target| target.into_os_string().into_encoded_bytes());
            let contents = link.or_else(|_| fs::read(&path)).unwrap_or_default();
            found.insert(path.strip_prefix(root).unwrap().into(), (about.permissions().mode(), contents));
            next.extend(about.is_dir().then_some(path));
        }
    }
    found
}

#[test]
fn an_update_leaves_what_a_fresh_checkout_would() {
    let ((_folder, repo), places) = (repository(), tempfile::tempdir().unwrap());
    let (repo, rng) = (Arc::new(repo), &mut Rng::with_seed(0));
    let paths = [&PATHS[..], &["*", ":x", "-f", "new\nline", ".gitattributes"]].concat();
    let mut from = grow(&repo, rng, None, 5);
    let [ours, gits] = ["ours", "gits"].map(|name| Worktree::add(&repo, &places.path().join(name), from).unwrap());
    let afresh = |worktree: &Worktree, commit| {
        fs::remove_file(worktree.git_dir.join("index")).ok();
        worktree.git(&["clean", "-fdxq"]).run().and_then(|()| worktree.check_out(commit)).unwrap();
    };
    afresh(&ours, from);
    let mut updates = 0;
    for step in 0..80 {
        let tree = (0..3).fold(from, |tree, _| {
            let (path, text) =
                (rng.choice(&paths).unwrap(), rng.choice(["* eol=crlf\n", "* eol=lf\n", "#\n"]).unwrap());
            let mode =
                if *path == ".gitattributes" { 0o100644 } else { rng.choice([0o100644, 0o100755, 0o120000]).unwrap() };
            let entry = (rng.u8(..3) > 0).then(|| Entry { sha: repo.write_blob(text.as_bytes()).unwrap(), mode });
            repo.edit_tree(Some(tree), &[Change::new(path, entry)]).unwrap()
        });
        let to = repo.commit_aside(tree, &[from], "Step").unwrap();
        let changes = repo.changes(from, to).unwrap();
        if Worktree::can_update(&changes) {
            ours.update(from, to, &changes).unwrap();
            updates += 1;
        } else {
            afresh(&ours, to);
        }
        afresh(&gits, to);
        assert_eq!(on_disk(&ours.path), on_disk(&gits.path), "step {step}: {changes:?}");
        check_index(&ours, to);
        let survey = ours.survey(false).unwrap();
        assert_eq!((survey.head, survey.files), (Some(to), Vec::new()), "step {step}");
        from = to;
    }
    assert!(updates >= 30, "only {updates} steps were updates");
}

#[test]
fn an_index_is_in_the_usual_form_unless_git_lists_a_mark() {
    let (_folder, worktree) = checked_out(&mut Rng::with_seed(0));
    let (rng, blob) = (&mut Rng::with_seed(0), worktree.repo.write_blob(b"").unwrap());
    for length in 1..20 {
        let path = format!("{}-{}", rng.lowercase(), "x".repeat(length));
        worktree.git(&["update-index", "--add", "--cacheinfo", &format!("100644,{blob},{path}")]).run().unwrap();
        let mark = rng.choice(["assume-unchanged", "skip-worktree"]).unwrap();
        for (prefix, expected) in [("", false), ("no-", true)] {
            worktree.git(&["update-index", &format!("--{prefix}{mark}"), &path]).run().unwrap();
            assert_eq!(worktree.index().is_some(), expected, "--{prefix}{mark} {path}");
        }
    }
    for form in ["--split-index", "--index-version=4"] {
        worktree.git(&["update-index", "--no-split-index", form]).run().unwrap();
        assert!(worktree.index().is_none(), "{form}");
    }
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SDD_SEEDS").map_or(6, |seeds| seeds.parse().unwrap())
}

fn checked_out(rng: &mut Rng) -> (tempfile::TempDir, Worktree) {
    let (folder, repo) = repository();
    let start = grow(&repo, rng, None, 8);
    let worktree = Worktree::add(&Arc::new(repo), &folder.path().join("work"), start).unwrap();
    worktree.check_out(start).unwrap();
    (folder, worktree)
}

/// Does one thing that an agent might. Many fail, for what is in the way, and then do nothing.
fn meddle(worktree: &Worktree, rng: &mut Rng) -> String {
    let paths = [&PATHS[..], &["g", "g/h", "g/new", "e/*", ":x", "a/b/.gitignore"]].concat();
    let [one, other] = [(); 2].map(|()| *rng.choice(&paths).unwrap());
    let (path, second) = (worktree.path.join(one), worktree.path.join(other));
    let git = |args: &[&str]| _ = worktree.git(args).run();
    let what = rng.u8(..34);
    if rng.u8(..8) == 0 {
        let doomed = rng.choose_multiple(path.ancestors().take_while(|above| *above != worktree.path), 1)[0];
        _ = fs::remove_dir_all(doomed).or_else(|_| fs::remove_file(doomed));
    }
    match what {
        // As long as what was there, and in the same second.
        0..7 => _ = fs::write(&path, format!("{}\n", rng.u8(..4))),
        8..11 => _ = fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, "new\n")),
        11..13 => _ = fs::remove_file(&path),
        13 => _ = fs::remove_dir_all(&path),
        14..16 => _ = fs::create_dir_all(&path),
        16 => _ = fs::rename(&path, &second),
        7 | 17 => _ = symlink(other, &path),
        18 => _ = fs::hard_link(&path, &second),
        19 => _ = fs::set_permissions(&path, fs::Permissions::from_mode(0o755)),
        20 => _ = fs::File::open(&path).and_then(|file| file.set_modified(std::time::UNIX_EPOCH)),
        21..23 => {
            _ = fs::write(
                worktree.path.join(".gitignore"),
                rng.choice(["", "a\n", "b\ni\n", "e/\n:x\n", "*\n!*/\n!c\n"]).unwrap(),
            )
        }
        23 if path.is_dir() => _ = git2::Repository::init(&path),
        24 => git(&["rm", "-r", "--cached", "--", one]),
        25 => git(&["add", "--force", "--", one]),
        26 => git(&["reset", rng.choice(["--mixed", "--soft", "--hard"]).unwrap(), "HEAD~"]),
        27 => git(&["status"]),
        28..32 => {
            [&["rm", "-r", "--cached", "--", one][..], &["commit", "--message", "Untrack"]].into_iter().for_each(git)
        }
        _ => git(&["commit", "--all", "--message", "Work"]),
    }
    format!("{what} {one} {other}")
}

/// The tree that `git add --all` would stage, having read every file.
fn snapshot_by_git(worktree: &Worktree) -> Sha {
    let copy = worktree.git_dir.join("copy");
    fs::copy(worktree.git_dir.join("index"), &copy).unwrap();
    // An index that seems older than its entries has git read each file.
    fs::File::open(&copy).unwrap().set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1)).unwrap();
    let git = |args: &[&str]| worktree.git(args).env("GIT_INDEX_FILE", &copy);
    git(&["add", "--all"]).run().unwrap();
    git(&["write-tree"]).text().unwrap().parse().unwrap()
}

/// Takes the worktree on to other work, as the runner does after a snapshot of `tree`.
fn move_on(worktree: &Worktree, repo: &Repo, rng: &mut Rng, head: Sha, tree: Sha) {
    let done = repo.commit_aside(tree, &[head], "Done").unwrap();
    worktree.set_head(done).unwrap();
    let next = grow(repo, rng, Some(done), 2);
    let changes = repo.changes(done, next).unwrap();
    if !(Worktree::can_update(&changes) && worktree.update(done, next, &changes).is_ok()) {
        worktree.check_out(next).unwrap();
    }
    check_index(worktree, next);
}

#[test]
fn a_look_at_the_suspects_finds_what_a_look_at_every_file_does() {
    let (mut looks, mut quick) = (0, 0);
    for seed in seeds() {
        let rng = &mut Rng::with_seed(seed);
        let (_folder, ours) = checked_out(rng);
        let (repo, mut story) = (&ours.repo, Vec::new());
        let gits = Worktree::new(repo, ours.path.clone(), ours.git_dir.clone());
        for _ in 0..25 {
            ours.track(&[]);
            story.extend((0..rng.usize(..5)).map(|_| meddle(&ours, rng)).chain(["look".into()]));
            let (survey, expected) = (ours.survey_after_job(|_| false).unwrap(), gits.survey(false).unwrap());
            let found = |survey: &Survey| (survey.head, survey.paths().collect::<BTreeSet<_>>());
            assert_eq!(found(&survey), found(&expected), "seed {seed}: {story:?}");
            (looks, quick) = (looks + 1, quick + usize::from(survey.part.is_some()));
            survey.folders.iter().for_each(|folder| fs::remove_dir_all(ours.path.join(folder)).unwrap());
            let (head, wanted) = (survey.head.unwrap(), snapshot_by_git(&gits));
            let tree = ours.snapshot(survey).unwrap_or_else(|error| panic!("seed {seed}: {error} {story:?}"));
            let tree = tree.unwrap_or_else(|| repo.read_commit(head).unwrap().tree);
            assert_eq!(tree, wanted, "seed {seed}: {story:?}");
            check_index(&ours, tree);
            if rng.bool() {
                move_on(&ours, repo, rng, head, tree);
                story.push("move".into());
            }
        }
    }
    assert!(quick * 4 > looks || !cfg!(target_os = "linux"), "only {quick} of {looks} looks were quick");
}

#[test]
fn cleaning_the_suspects_leaves_nothing_for_a_checkout_and_a_clean_to_do() {
    let (mut jobs, mut quick) = (0, 0);
    for seed in seeds() {
        let rng = &mut Rng::with_seed(seed);
        let (_folder, worktree) = checked_out(rng);
        fs::write(worktree.repo.common_dir().join("info/exclude"), "h\n").unwrap();
        let (keep, mut story) = (["g/new".to_owned()], Vec::new());
        for _ in 0..25 {
            worktree.track(&[]);
            story.extend((0..rng.usize(..4)).map(|_| meddle(&worktree, rng)).chain(["clean".into()]));
            // A clean that removes a list of what to ignore leaves more for the next.
            ["", "a/b"].iter().for_each(|folder| _ = fs::remove_file(worktree.path.join(folder).join(".gitignore")));
            let (head, before) = (worktree.clean_suspects(&keep), on_disk(&worktree.path));
            let actual = worktree.git(&["rev-parse", "HEAD"]).text().unwrap().parse().unwrap();
            worktree.check_out(actual).and_then(|()| worktree.clean(&keep)).unwrap();
            if head.is_some() {
                assert_eq!((head, before), (Some(actual), on_disk(&worktree.path)), "seed {seed}: {story:?}");
            }
            (jobs, quick) = (jobs + 1, quick + usize::from(head.is_some()));
        }
    }
    assert!(quick * 4 > jobs || !cfg!(target_os = "linux"), "only {quick} of {jobs} cleans were quick");
}
