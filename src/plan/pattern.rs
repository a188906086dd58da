//! Path patterns: `*` within a name, `**` across folders, `{a,b}` for alternatives. All else is literal, so that
//! `app/[id]/page.tsx` means itself.
//!
//! The scheduler must know whether two *patterns* can match one path, which no glob library answers. Matching a
//! path is the special case in which one side has no wildcard, so one routine serves both and they cannot disagree.

/// The most alternatives that the braces of one pattern may stand for.
pub const MAX_ALTERNATIVES: usize = 256;

/// The alternatives that `pattern` stands for, or `None` if there are more than [`MAX_ALTERNATIVES`].
pub fn expand(pattern: &str) -> Option<Vec<String>> {
    let mut done = Vec::new();
    let mut pending = vec![pattern.to_owned()];
    while let Some(next) = pending.pop() {
        let Some(marks) = outer_group(&next) else {
            done.push(next);
            continue;
        };
        if done.len() + pending.len() + marks.len() - 1 > MAX_ALTERNATIVES {
            return None;
        }
        let (before, after) = (&next[..marks[0]], &next[marks[marks.len() - 1] + 1..]);
        pending.extend(marks.windows(2).rev().map(|pair| [before, &next[pair[0] + 1..pair[1]], after].concat()));
    }
    Some(done)
}

/// The offsets of the braces and commas of the leftmost group. Braces without a comma, as in `{id}`, are literal.
fn outer_group(pattern: &str) -> Option<Vec<usize>> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut leftmost: Option<Vec<usize>> = None;
    for (at, byte) in pattern.bytes().enumerate() {
        match (byte, open.last_mut()) {
            (b'{', _) => open.push(vec![at]),
            (b',', Some(marks)) => marks.push(at),
            (b'}', Some(_)) => {
                let mut marks = open.pop()?;
                marks.push(at);
                if marks.len() > 2 && leftmost.as_ref().is_none_or(|found| marks[0] < found[0]) {
                    leftmost = Some(marks);
                }
            }
            _ => {}
        }
    }
    leftmost
}

/// One alternative of a scope entry: a file, a folder with all that is under it, or a wildcard pattern.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern(String);

impl Pattern {
    /// The alternatives of an entry. One that explodes means only itself.
    pub fn all_of(entry: &str) -> Vec<Pattern> {
        expand(entry).unwrap_or_else(|| vec![entry.to_owned()]).into_iter().map(Pattern).collect()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_literal(&self) -> bool {
        !self.0.contains('*')
    }

    /// The leading folders that hold no wildcard, or the whole of a literal path. Every match is this or under it.
    fn base(&self) -> &str {
        match self.0.find('*') {
            Some(star) => &self.0[..self.0[..star].rfind('/').unwrap_or(0)],
            None => self.0.trim_end_matches('/'),
        }
    }

    /// What every match starts with, once a slash is put after it.
    pub fn prefix(&self) -> String {
        self.0.split_once('*').map_or_else(|| format!("{}/", self.base()), |(prefix, _)| prefix.to_owned())
    }

    pub fn matches(&self, path: &str) -> bool {
        if self.is_literal() {
            return is_within(path, self.base());
        }
        is_within(path, self.base()) && names_meet(&self.names(), &path.split('/').collect::<Vec<_>>(), false)
    }

    /// Whether some path matches both.
    pub fn meets(&self, other: &Pattern) -> bool {
        let holds = |outer: &Pattern, inner: &Pattern| outer.is_literal() && is_within(inner.base(), outer.base());
        holds(self, other) || holds(other, self) || names_meet(&self.names(), &other.names(), true)
    }

    /// Whether all that meets `other` surely meets this too.
    pub fn covers(&self, other: &Pattern) -> bool {
        let whole_folder = self.0.ends_with("**") && self.0[self.base().len()..].trim_start_matches('/') == "**";
        let is_folder = whole_folder || (self.is_literal() && self.names().last() == Some(&"**"));
        self == other || (is_folder && is_within(other.base(), self.base()))
    }

    fn names(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.0.trim_end_matches('/').split('/').collect();
        // Were `a.rs` taken for a possible folder, `**/*.md` would meet every file there is.
        let may_be_folder = self.is_literal() && !names.last().is_some_and(|name| has_extension(name));
        if may_be_folder || self.0.ends_with('/') {
            names.push("**");
        }
        names
    }
}

/// Whether `path` is `folder` or lies under it. The empty folder is the root.
fn is_within(path: &str, folder: &str) -> bool {
    folder.is_empty() || path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn has_extension(name: &str) -> bool {
    name.trim_start_matches('.').contains('.')
}

/// With `both` false, the right side is a plain path whose stars are characters.
fn names_meet(left: &[&str], right: &[&str], both: bool) -> bool {
    let bytes_meet = |a: &&str, b: &&str| meet(a.as_bytes(), b.as_bytes(), both, &b'*', &|a, b| a == b);
    meet(left, right, both, &"**", &bytes_meet)
}

/// Whether two sequences can be the same, where `any` stands for any run of items.
fn meet<T: PartialEq>(left: &[T], right: &[T], both: bool, any: &T, agree: &dyn Fn(&T, &T) -> bool) -> bool {
    let heads_agree = |a: &[T], b: &[T]| a.iter().zip(b).all(|(a, b)| agree(a, b));
    let tails_agree = |a: &[T], b: &[T]| a.iter().rev().zip(b.iter().rev()).all(|(a, b)| agree(a, b));
    let Some((head, middle, tail)) = around(left, any) else {
        if both && right.contains(any) {
            return meet(right, left, false, any, &|a, b| agree(b, a));
        }
        return left.len() == right.len() && heads_agree(left, right);
    };
    if let Some((other_head, _, other_tail)) = around(right, any).filter(|_| both) {
        // Each side's wildcard absorbs the other's middle, so only the ends can disagree.
        return heads_agree(head, other_head) && tails_agree(tail, other_tail);
    }
    if head.len() + tail.len() > right.len() || !heads_agree(head, right) || !tails_agree(tail, right) {
        return false;
    }
    let mut rest = &right[head.len()..right.len() - tail.len()];
    middle.split(|item| item == any).filter(|part| !part.is_empty()).all(|part| {
        let found = rest.windows(part.len()).position(|window| heads_agree(part, window));
        found.map(|at| rest = &rest[at + part.len()..]).is_some()
    })
}

/// What stands before the first `any`, from there to the last, and after the last.
fn around<'a, T: PartialEq>(items: &'a [T], any: &T) -> Option<(&'a [T], &'a [T], &'a [T])> {
    let first = items.iter().position(|item| item == any)?;
    let last = items.iter().rposition(|item| item == any)?;
    Some((&items[..first], &items[first..last], &items[last + 1..]))
}
