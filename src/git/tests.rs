//! Our own work on trees, against git's, on random trees in which files and folders swap places.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::command::{fields, lossy};
use super::{Change, Entry, Repo, Sha};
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
        if let Some(changes) = repo.disjoint_merge(base, ours, theirs).unwrap() {
            let (quick, gits) = (repo.edit_tree(Some(ours), &changes).unwrap(), repo.merge(ours, theirs).unwrap());
            assert_eq!((quick, Vec::new()), (gits.tree, gits.conflicts), "seed {seed}");
            disjoint += 1;
        }
    }
    assert!(disjoint >= 10, "only {disjoint} merges were disjoint");
    repo.git(&["fsck", "--strict", "--no-dangling"]).run().unwrap();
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
