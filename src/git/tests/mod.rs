//! Our own work on objects, trees and worktrees, against git's, on random trees in which files and folders swap places.

mod worktrees;

use std::collections::BTreeSet;
use std::fs;

use fastrand::Rng;

use super::command::{fields, lossy};
use super::{Change, Entry, Merge, Repo, Sha};
use crate::guard::audit::audit;
use crate::plan::Scope;

const PATHS: [&str; 9] = ["a", "a/b", "a/b/c", "a/d", "a.txt", "a-b", "e", "e/f", "g/h/i"];

fn repository() -> (tempfile::TempDir, Repo) {
    let folder = tempfile::tempdir().unwrap();
    let mut config = git2::Repository::init(folder.path()).unwrap().config().unwrap();
    for (key, value) in [("user.name", "Tester"), ("user.email", "tester@example.com"), ("commit.gpgSign", "false")] {
        config.set_str(key, value).unwrap();
    }
    let repo = Repo::open(folder.path()).unwrap();
    (folder, repo)
}

/// A commit on `parent` with a few paths written or deleted.
fn grow(repo: &Repo, rng: &mut Rng, parent: Option<Sha>, edits: usize) -> Sha {
    let tree = (0..edits).fold(repo.edit_tree(parent, &[]).unwrap(), |tree, _| {
        let entry = (rng.u8(..4) > 0).then(|| Entry::file(repo.write_blob(&[b'0' + rng.u8(..4), b'\n']).unwrap()));
        repo.edit_tree(Some(tree), &[Change::new(PATHS[rng.usize(..PATHS.len())], entry)]).unwrap()
    });
    repo.commit_aside(tree, parent.as_slice(), &format!("Commit {}", rng.u32(..))).unwrap()
}

fn changed_by_git(repo: &Repo, from: Sha, to: Sha) -> BTreeSet<String> {
    let listed = repo.git(&["diff-tree", "-r", "--name-only", "--no-renames", "-z"]).sha(from).sha(to).bytes();
    fields(&listed.unwrap()).map(lossy).collect()
}

#[test]
fn the_commits_beyond_another_are_those_that_git_lists() {
    let (_folder, repo) = repository();
    let rng = &mut Rng::with_seed(0);
    let mut commits = vec![grow(&repo, rng, None, 1)];
    let tree = repo.read_commit(commits[0]).unwrap().tree;
    for n in 0..60 {
        let recent = commits.iter().copied().rev().take(3);
        let count = rng.usize(1..=2);
        let parents = rng.choose_multiple(recent, count);
        commits.push(repo.commit_aside(tree, &parents, &format!("Commit {n}")).unwrap());
    }
    for _ in 0..60 {
        let [tip, other] = [(); 2].map(|()| commits[rng.usize(..commits.len())]);
        let ours: Vec<_> = repo.first_parents_beyond(tip, other).unwrap().iter().map(|it| it.sha.to_string()).collect();
        let gits = repo.git(&["rev-list", "--first-parent", &format!("{other}..{tip}")]).text().unwrap();
        assert_eq!(ours.join("\n"), gits);
    }
}

#[test]
fn changes_edits_and_merges_agree_with_git() {
    let (_folder, repo) = repository();
    let mut disjoint = 0;
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let base = grow(&repo, rng, None, 5);
        let (ours, theirs) = (grow(&repo, rng, Some(base), 2), grow(&repo, rng, Some(base), 2));
        let changes = repo.changes(base, ours).unwrap();
        assert_eq!(changes.iter().map(Change::path).collect::<BTreeSet<_>>(), changed_by_git(&repo, base, ours));
        assert_eq!(repo.edit_tree(Some(base), &changes).unwrap(), repo.read_commit(ours).unwrap().tree, "seed {seed}");
        // Given trees, it can know nothing but what it is told.
        let [our_tree, their_tree] = [ours, theirs].map(|side| repo.read_commit(side).unwrap().tree);
        let (quick, gits) =
            (repo.merge_from(Some(base), our_tree, their_tree).unwrap(), repo.merge(ours, theirs).unwrap());
        // Markers, and the names of files that a folder has displaced, tell the sides by their ids.
        let outcome =
            |merge: Merge| if merge.conflicts.is_empty() { Ok(merge.tree) } else { Err(merge.conflicts.len()) };
        assert_eq!(outcome(quick), outcome(gits), "seed {seed}");
        disjoint += usize::from(repo.disjoint_changes(base, ours, theirs).unwrap().is_some());
    }
    assert!((10..30).contains(&disjoint), "{disjoint} merges were disjoint");
    repo.git(&["fsck", "--strict", "--no-dangling"]).run().unwrap();
}

#[test]
fn changes_and_edits_in_a_wide_folder_agree_with_git() {
    let ((_folder, repo), rng) = (repository(), &mut Rng::with_seed(0));
    let files = ["one", "other"].map(|text| Entry::file(repo.write_blob(text.as_bytes()).unwrap()));
    let mut from = repo.edit_tree(None, &[]).unwrap();
    for step in 0..40 {
        // In git's order these lie on both sides of the folder, and their lengths differ.
        let mut edit = |name: usize| {
            let path = format!("{name}{}", rng.choice(["", "/in", ".txt", "-a-longer-name", "z"]).unwrap());
            Change::new(&path, rng.choice(files).filter(|_| step == 0 || rng.bool()))
        };
        let names = (0..300).filter(|name| step == 0 || (name + step) % (step * 7) == 0);
        let edits: Vec<_> = names.map(&mut edit).collect();
        let line = |edit: &Change| {
            let mode = edit.new.map_or(0, |new| new.mode);
            format!("{mode:o} {}\t{}\n", edit.new.unwrap_or(files[0]).sha, edit.path())
        };
        let git = |args: &[&str]| repo.git(args).env("GIT_INDEX_FILE", repo.git_dir.join("wide"));
        git(&["update-index", "--index-info"]).input(edits.iter().map(line).collect::<String>()).run().unwrap();
        let to = repo.edit_tree(Some(from), &edits).unwrap();
        assert_eq!(to.to_string(), git(&["write-tree"]).text().unwrap(), "step {step}");
        let changed: BTreeSet<_> = repo.changes(from, to).unwrap().iter().map(Change::path).collect();
        assert_eq!(changed, changed_by_git(&repo, from, to), "step {step}");
        from = to;
    }
}

#[test]
fn no_commit_of_an_audited_range_changes_a_path_out_of_scope() {
    let (_folder, repo) = repository();
    for seed in 0..25 {
        let rng = &mut Rng::with_seed(seed);
        let start = grow(&repo, rng, None, 5);
        let head = (0..3).fold(start, |parent, _| grow(&repo, rng, Some(parent), 2));
        let paths = rng.choose_multiple(PATHS.map(String::from), 3);
        let matcher = Scope { paths, ..Scope::default() }.matcher();
        let audited = audit(&repo, start, head, &matcher).unwrap();
        for commit in repo.first_parents(audited.head).take_while(|commit| commit.sha != start) {
            let changed = changed_by_git(&repo, commit.parents[0], commit.sha);
            assert!(changed.iter().all(|path| matcher.allows(path)), "seed {seed}: {changed:?}");
        }
        let taken_out = changed_by_git(&repo, audited.head, head);
        assert!(taken_out.is_subset(&audited.strays), "seed {seed}: {taken_out:?} is not all reported");
    }
}

#[test]
fn objects_are_those_that_git_would_write() {
    let (_folder, repo) = repository();
    let rng = &mut Rng::with_seed(0);
    // More than are open at once, on both sides of the size at which they are compressed.
    let mut texts: Vec<String> = (0..70).map(|n| (0..n * n * 20).map(|_| rng.alphabetic()).collect()).collect();
    // A long one changes a little at a time, as a plan does, and its length passes the end of a piece.
    let mut long = texts[69][..65_520].to_owned();
    for step in 0..30 {
        let at = rng.usize(..long.len());
        long.replace_range(at..=at, if step % 2 == 0 { "x" } else { "xy" });
        texts.push(long.clone());
    }
    let blobs =
        repo.store(|batch| Ok(texts.iter().map(|text| batch.blob(text.as_bytes())).collect::<Vec<_>>())).unwrap();
    let listed: String = blobs.iter().map(|blob| format!("{blob}\n")).collect();
    let read = repo.git(&["cat-file", "--batch="]).input(listed).text().unwrap();
    assert_eq!(read.lines().skip(1).step_by(2).collect::<Vec<_>>(), texts);

    let first = grow(&repo, rng, None, 5);
    let tree = repo.read_commit(first).unwrap().tree;
    for zone in ["+0000", "+0545", "-0330", "-0030", "+1400"] {
        let git = repo.git(&["commit-tree", "-m", "Text", "-p"]).sha(first).sha(tree).env("GIT_AUTHOR_NAME", "Åsa Ö");
        let gits = git.env("GIT_AUTHOR_DATE", format!("@1700000000 {zone}")).text().unwrap().parse().unwrap();
        let ours = repo.commit_as(&repo.read_commit(gits).unwrap(), tree, first, "Text").unwrap();
        let format = "--format=%T %P %an <%ae> %ai %cn <%ce> %B";
        let shown = [ours, gits].map(|commit| repo.git(&["log", "-1", format]).sha(commit).text().unwrap());
        assert_eq!(shown[0], shown[1]);
    }
    repo.git(&["fsck", "--strict", "--no-dangling"]).run().unwrap();
}

#[test]
fn no_commit_names_an_object_that_is_missing() {
    let (_folder, repo) = repository();
    let (missing, tree) = (Sha::digest("never stored"), repo.edit_tree(None, &[]).unwrap());
    assert!(repo.commit(missing, &[], "Text").is_err());
    assert!(repo.commit(tree, &[missing], "Text").is_err());
    assert!(repo.commit(tree, &[tree], "Text").is_err());
    assert!(repo.commit(repo.write_blob(b"text").unwrap(), &[], "Text").is_err());
}

#[test]
fn no_move_of_a_ref_is_lost_while_git_packs_it() {
    let (_folder, repo) = repository();
    let (name, first) = ("refs/sdd/runs/x/tip", grow(&repo, &mut Rng::with_seed(0), None, 1));
    assert!(repo.swap_ref(name, None, first).unwrap());
    let add = |message: String| loop {
        let old = repo.read_commit(repo.find_ref(name).unwrap().unwrap()).unwrap();
        if repo.swap_ref(name, Some(old.sha), repo.commit(old.tree, &[old.sha], &message).unwrap()).unwrap() {
            break;
        }
    };
    std::thread::scope(|threads| {
        for writer in 0..3 {
            threads.spawn(move || (0..30).for_each(|n| add(format!("{writer} {n}"))));
        }
        (0..10).for_each(|_| repo.git(&["pack-refs", "--all"]).run().unwrap());
    });
    assert_eq!(repo.git(&["rev-list", "--count", name]).text().unwrap(), "91");
}

#[test]
fn a_packed_ref_moves_though_a_refused_branch_left_a_folder_in_its_place() {
    let ((_folder, repo), rng) = (repository(), &mut Rng::with_seed(0));
    let (name, first) = ("refs/heads/sdd/x", grow(&repo, rng, None, 1));
    assert!(repo.swap_ref(name, None, first).unwrap());
    repo.git(&["pack-refs", "--all"]).run().unwrap();
    fs::create_dir_all(repo.common_dir().join(name).join("a")).unwrap();
    let second = grow(&repo, rng, Some(first), 1);
    assert!(repo.swap_ref(name, Some(first), second).unwrap());
    assert_eq!(repo.find_ref(name).unwrap(), Some(second));
}

#[test]
fn a_ref_that_git_could_not_live_with_is_refused() {
    let (_folder, repo) = repository();
    let commit = grow(&repo, &mut Rng::with_seed(0), None, 1);
    repo.git(&["branch", "sdd"]).sha(commit).run().and_then(|()| repo.git(&["pack-refs", "--all"]).run()).unwrap();
    assert!(repo.swap_ref("refs/heads/sdd/x", None, commit).is_err());
    assert!(repo.set_ref("refs/sdd/../../config", commit).is_err());
    assert!(repo.set_ref("refs/sdd/missing", Sha::digest("never stored")).is_err());
    assert_eq!(repo.refs(&["refs"]).unwrap(), [("refs/heads/sdd".into(), commit)]);
}

#[test]
fn an_old_tool_s_tree_reads_as_git_reads_it_and_one_with_a_name_twice_is_refused() {
    let (_folder, repo) = repository();
    let file = Entry::file(repo.write_blob(b"text").unwrap());
    let tree_of = |paths: &[&str]| {
        repo.edit_tree(None, &paths.iter().map(|path| Change::new(path, Some(file))).collect::<Vec<_>>()).unwrap()
    };
    let literally = |items: &[(&str, Sha)]| -> Sha {
        let bytes = items.iter().flat_map(|(text, id)| [text.as_bytes(), b"\0", id.0.as_bytes()].concat());
        let git = repo.git(&["hash-object", "-w", "-t", "tree", "--literally", "--stdin"]);
        git.input(bytes.collect::<Vec<_>>()).text().unwrap().parse().unwrap()
    };
    for folder in ["40000 d", "040000 d", "40755 d"] {
        let old = literally(&[("100664 z", file.sha), (folder, tree_of(&["kept"]))]);
        assert_eq!(repo.changes(old, tree_of(&["d/kept", "z"])).unwrap(), [], "{folder}");
        let new = repo.edit_tree(Some(old), &["d/new", "d.y"].map(|path| Change::new(path, Some(file)))).unwrap();
        assert_eq!(repo.git(&["ls-tree", "-r", "--name-only"]).sha(new).text().unwrap(), "d.y\nd/kept\nd/new\nz");
    }
    for first in [("40000 d", tree_of(&["hidden"])), ("100644 d", file.sha), ("100644 d/kept", file.sha)] {
        let twice = literally(&[first, ("100644 d.y", file.sha), ("40000 d", tree_of(&["kept"]))]);
        assert!(repo.changes(tree_of(&["d.y", "d/kept"]), twice).is_err());
    }
}
