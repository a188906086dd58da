//! From the paths that a task mentions to the scope that is enforced.

use std::cell::OnceCell;
use std::collections::HashSet;

use super::entry::{Mention, Verb};
use super::git_add::Staged;
use super::words::ROOT_NAMES;
use crate::plan::path::{MAX_PATH_BYTES, folders_above, split_name};
use crate::plan::{Layout, MAX_PATHS, Origin, PlanError, ScopeEntry, Warning, clean_path, lockfiles_of, pattern};

pub struct Resolver<'a> {
    root: Option<&'a str>,
    /// Tracked files, and their folders without a slash.
    tracked: HashSet<&'a str>,
    /// The same, ordered by their reversed bytes, so that paths which end alike are neighbours.
    by_ending: OnceCell<Vec<&'a str>>,
    /// What tasks create, and its folders.
    created: HashSet<String>,
    /// Alternatives of braces count one each.
    paths_so_far: usize,
    pub warnings: Vec<Warning>,
}

/// One task's paths, each once.
#[derive(Default)]
pub struct Resolved {
    pub files: Vec<String>,
    pub scope: Vec<ScopeEntry>,
    in_files: HashSet<String>,
    in_scope: HashSet<String>,
}

impl Resolved {
    fn allow(&mut self, path: String, origin: Origin) {
        if self.in_scope.insert(path.trim_end_matches('/').to_owned()) {
            self.scope.push(ScopeEntry { path, origin });
        }
    }
}

impl<'a> Resolver<'a> {
    pub fn new(layout: &'a Layout) -> Resolver<'a> {
        let mut tracked = HashSet::with_capacity(layout.tracked.len());
        for path in &layout.tracked {
            // The folders above a known folder are known too.
            with_folders(path).take_while(|&path| tracked.insert(path)).for_each(drop);
        }
        let (by_ending, created, warnings) = Default::default();
        Resolver { root: layout.root.as_deref(), tracked, by_ending, created, paths_so_far: 0, warnings }
    }

    /// Takes note of what a task creates. All tasks come here before any is resolved.
    pub fn expect(&mut self, mentions: &[Mention]) -> Result<(), PlanError> {
        for mention in mentions {
            self.count(&mention.path, mention.line)?;
            if let Some(path) = clean_path(&mention.path, self.root).filter(|_| mention.verb == Verb::Create) {
                let path = self.sibling(mention, &path).unwrap_or(path);
                with_folders(path.trim_end_matches('/'))
                    .take_while(|&path| self.created.insert(path.to_owned()))
                    .for_each(drop);
            }
        }
        Ok(())
    }

    /// In prose, what looks like a path outside the repository is mostly an address or a command, and needs no warning.
    pub fn resolve(&mut self, mentions: &[Mention], in_prose: bool, staged: &[Staged]) -> Result<Resolved, PlanError> {
        let mut resolved = Resolved::default();
        for mention in mentions {
            let Some(written) = clean_path(&mention.path, self.root) else {
                if !in_prose {
                    let text = format!(
                        "`{}` is outside the repository or inside .git, and is left out of the scope",
                        mention.path
                    );
                    self.warnings.push(Warning::at(mention.line, text, "write the path from the repository's root"));
                }
                continue;
            };
            let (path, origin) = self.locate(mention, &written, in_prose);
            resolved.allow(path, if in_prose && origin == Origin::Declared { Origin::Mentioned } else { origin });
            if resolved.in_files.insert(written.clone()) {
                resolved.files.push(written);
            }
        }
        // `git add src/` after `Modify: src/a.rs` is short for that file. It should not keep every other task out of
        // `src/`. A folder that is known to be new is the task's own.
        let above = resolved.scope.iter().flat_map(|entry| with_folders(&entry.path).skip(1));
        let shorthands: HashSet<String> = above
            .filter(|folder| self.tracked.is_empty() || self.tracked.contains(folder))
            .map(str::to_owned)
            .collect();
        for staged in staged.iter().filter(|staged| staged.path.len() <= MAX_PATH_BYTES) {
            self.count(&staged.path, staged.line)?;
            if let Some(path) = self.locate_staged(staged, &resolved)
                && !shorthands.contains(path.trim_end_matches('/'))
            {
                resolved.allow(path, Origin::GitAdd);
            }
        }
        let manifests: Vec<String> =
            resolved.scope.iter().flat_map(|entry| pattern::expand(&entry.path)).flatten().collect();
        for manifest in manifests {
            for lockfile in self.lockfiles(&manifest) {
                self.count(&lockfile, mentions.first().map_or(0, |mention| mention.line))?;
                resolved.allow(lockfile, Origin::Lockfile);
            }
        }
        Ok(resolved)
    }

    /// The one tracked path that ends with this one.
    pub fn complete(&self, path: &str) -> Option<String> {
        match self.ending_with(path)[..] {
            [only] => clean_path(only, None),
            _ => None,
        }
    }

    fn count(&mut self, path: &str, line: usize) -> Result<(), PlanError> {
        let line = line + 1;
        self.paths_so_far += pattern::expand(path).ok_or(PlanError::BracesExplode { line })?.len();
        if self.paths_so_far > MAX_PATHS { Err(PlanError::TooManyPaths { line }) } else { Ok(()) }
    }

    fn exists(&self, path: &str) -> bool {
        let path = path.trim_end_matches('/');
        self.tracked.contains(path) || self.created.contains(path)
    }

    fn sibling(&self, mention: &Mention, name: &str) -> Option<String> {
        let at_root = self.exists(name)
            || (self.tracked.is_empty()
                && ROOT_NAMES.strip(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')));
        clean_path(&format!("{}{name}", mention.beside.as_ref().filter(|_| !at_root)?), self.root)
    }

    fn locate(&mut self, mention: &Mention, written: &str, in_prose: bool) -> (String, Origin) {
        let sibling = self.sibling(mention, written);
        let origin = if sibling.is_some() { Origin::Sibling } else { Origin::Declared };
        let path = sibling.unwrap_or_else(|| written.to_owned());
        if self.tracked.contains(path.trim_end_matches('/')) {
            return (path, origin);
        }
        if let Some(pattern) = with_wildcards(&path) {
            let text = format!("`{path}` has a placeholder, and was read as `{pattern}`");
            self.warnings.push(Warning::at(mention.line, text, "write the real path if you know it"));
            return (pattern, origin);
        }
        // A pattern is relative to a sub-project if its folder is.
        let folder = path
            .find(['*', '{'])
            .map_or(path.trim_end_matches('/'), |at| split_name(&path[..at]).0.trim_end_matches('/'));
        if self.tracked.is_empty() || folder.is_empty() || self.exists(folder) {
            return (path, origin);
        }
        let (text, hint) = match self.ending_with(folder)[..] {
            [only] => {
                return clean_path(&format!("{only}{}", &path[folder.len()..]), None)
                    .map_or((path, origin), |found| (found, Origin::Resolved));
            }
            [first, second, ..] if !in_prose => (
                format!("`{path}` is not at the root and could be `{first}` or `{second}`; it was read as written"),
                "write the path from the repository's root",
            ),
            [] if mention.verb == Verb::Change => (
                format!("`{path}` is not tracked, and no task creates it"),
                "check its spelling, or write `Create:` if it is new",
            ),
            _ => return (path, origin),
        };
        self.warnings.push(Warning::at(mention.line, text, hint));
        (path, origin)
    }

    fn locate_staged(&self, staged: &Staged, declared: &Resolved) -> Option<String> {
        let written = clean_path(&staged.path, self.root);
        let entered = clean_path(&format!("{}{}", staged.folder, staged.path), self.root)
            .filter(|_| !staged.path.starts_with(['/', '~']));
        let is_known = |path: &String| self.exists(path) || declared.in_scope.contains(path.trim_end_matches('/'));
        // Authors forget that an earlier line changed folder.
        let from_root = written.filter(|path| {
            entered.is_none()
                || (!entered.as_ref().is_some_and(is_known) && (is_known(path) || path.starts_with(&*staged.folder)))
        });
        let path = from_root.or(entered)?;
        if is_known(&path) || path.contains("...") {
            return Some(path).filter(is_known);
        }
        self.complete(path.trim_end_matches('/')).or(Some(path))
    }

    /// At most two.
    fn ending_with(&self, path: &str) -> Vec<&'a str> {
        let sorted = self.by_ending.get_or_init(|| {
            let mut sorted: Vec<&str> = self.tracked.iter().copied().collect();
            sorted.sort_unstable_by(|a, b| a.bytes().rev().cmp(b.bytes().rev()));
            sorted
        });
        let ending = format!("/{path}");
        let first = sorted.partition_point(|other| other.bytes().rev().lt(ending.bytes().rev()));
        sorted[first..].iter().copied().take_while(|other| other.ends_with(&ending)).take(2).collect()
    }

    /// Where the repository has a lockfile for this manifest, that package manager's; otherwise any might appear.
    fn lockfiles(&self, manifest: &str) -> Vec<String> {
        let mut lockfiles = lockfiles_of(manifest);
        if let Some(nearest) = lockfiles.iter().find(|lockfile| self.tracked.contains(lockfile.as_str())) {
            let beside = format!("{}{}", split_name(manifest).0, split_name(nearest).1);
            let is_new = !self.tracked.contains(manifest);
            lockfiles.retain(|lockfile| self.tracked.contains(lockfile.as_str()) || (is_new && *lockfile == beside));
        }
        lockfiles
    }
}

fn with_folders(path: &str) -> impl Iterator<Item = &str> {
    [path].into_iter().chain(folders_above(path).filter_map(|folder| folder.strip_suffix('/')))
}

/// `docs/<date>-notes.md` and `src/.../Main.kt` leave a part open.
fn with_wildcards(path: &str) -> Option<String> {
    let mut parts = path.split('<');
    let mut pattern = parts.next()?.to_owned();
    for part in parts {
        pattern = pattern + "*" + part.split_once('>')?.1;
    }
    let pattern = pattern.replace("/.../", "/**/").replace("/…/", "/**/");
    // A placeholder alone would open the whole folder or repository.
    clean_path(&pattern, None).filter(|pattern| pattern != path && pattern.contains(char::is_alphanumeric))
}
