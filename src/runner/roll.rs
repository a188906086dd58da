//! Lists of strays, short enough for the ledger and a prompt. The saved commit has every name.

use std::collections::BTreeSet;

/// Entries in a list, and in one top-level folder before its name stands for them all.
const MOST: usize = 100;
const MOST_IN_FOLDER: usize = 20;

/// A crowded folder becomes `folder/`. A list that is still too long ends with a count of the rest.
pub(super) fn abridge(paths: impl IntoIterator<Item = String>) -> Vec<String> {
    let paths = Vec::from_iter(BTreeSet::from_iter(paths));
    let mut list = Vec::new();
    for group in paths.chunk_by(|one, other| top(one) == top(other)) {
        if group.len() > MOST_IN_FOLDER {
            list.push(top(&group[0]).to_owned());
        } else {
            list.extend_from_slice(group);
        }
    }
    if list.len() > MOST {
        let rest = list.split_off(MOST).len();
        list.push(format!("({rest} more)"));
    }
    list
}

/// Whether this path can be one of those that the list was made from.
pub(super) fn may_hold(list: &[String], path: &str) -> bool {
    list.len() > MOST || list.iter().any(|entry| entry == path || entry == top(path))
}

/// The first folder with its slash, or the name of a file at the root.
fn top(path: &str) -> &str {
    path.split_inclusive('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowded_folder_does_not_hide_the_other_strays() {
        let list = abridge((0..500).map(|n| format!("modules/{n}/index.js")).chain(["src/a.rs".into()]));
        assert_eq!(list, ["modules/", "src/a.rs"]);
        assert!(may_hold(&list, "modules/7/index.js") && may_hold(&list, "src/a.rs") && !may_hold(&list, "src/b.rs"));
    }
}
