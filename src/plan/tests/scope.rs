use super::*;

fn matcher(paths: &[&str]) -> Matcher {
    Scope { paths: strings(paths), always: strings(&["*.snap"]), protected: strings(&["deploy/**"]) }.matcher()
}

#[test]
fn an_entry_allows_what_it_covers() {
    for (entry, allowed, refused) in [
        ("src/a.rs", "src/a.rs", "src/a.rs.bak"),
        ("src", "src/deep/a.rs", "src2/a.rs"),
        ("src/", "src/a.rs", "lib/src/a.rs"),
        ("src/*.rs", "src/a.rs", "src/deep/a.rs"),
        ("src/**/*.rs", "src/a.rs", "src/a.md"),
        ("src/{a,b/{c,d}}.rs", "src/b/d.rs", "src/c.rs"),
        ("app/[id]/*.tsx", "app/[id]/a.tsx", "app/i/a.tsx"),
        ("app/{id}.tsx", "app/{id}.tsx", "app/id.tsx"),
        ("a.rs", "b.snap", "*"),
        ("**", "a/b", "a/.Git/config"),
        ("**", ".gitignore", "../a"),
    ] {
        assert!(matcher(&[entry]).allows(allowed), "{entry} should allow {allowed}");
        assert!(!matcher(&[entry]).allows(refused), "{entry} should refuse {refused}");
    }
    assert!(!matcher(&[".git/config"]).allows(".git/config") && !matcher(&[""]).allows("a"));
}

#[test]
fn a_protected_path_needs_an_entry_that_names_it() {
    for (path, naming, broad) in [
        (".github/workflows/ci.yml", ".github/workflows/*.yml", ".github/"),
        (".sdd.toml", ".sdd.toml", "*.toml"),
        (".SDD.toml", ".SDD.toml", "*"),
        (".claude/settings.json", ".claude", "**/*.json"),
        ("web/AGENTS.md", "**/AGENTS.md", "web/"),
        (".husky/pre-commit", ".husky/**", "{.h*,a}/**"),
        ("deploy/prod.tf", "deploy/", "**/*.tf"),
    ] {
        assert!(matcher(&[path]).allows(path) && matcher(&[naming]).allows(path), "{path}");
        assert!(!matcher(&[broad, "**"]).allows(path), "{path}");
        assert!(matcher(&[]).is_protected(path) && matcher(&[]).is_protected(naming), "{path}");
    }
}

#[test]
fn a_pattern_that_could_cover_a_protected_path_is_protected() {
    for pattern in ["**", "*.toml", ".github", "{src,.codex}/", "deploy"] {
        assert!(matcher(&[]).is_protected(pattern), "{pattern}");
    }
    for pattern in ["src/", "src/**/*.rs", "Makefile", ".github/CODEOWNERS"] {
        assert!(!matcher(&[]).is_protected(pattern), "{pattern}");
    }
}

#[test]
fn overlap_respects_patterns_and_spares_lockfiles() {
    for (a, b, expected) in [
        ("src/a.rs", "src", true),
        ("src/*.rs", "src/a*", true),
        ("**/*.md", "docs/", true),
        ("conf.d", "conf.d/*.ini", true),
        ("src/{a,b}.rs", "src/{b,c}.rs", true),
        ("src/*.rs", "src/*.md", false),
        ("src/*.rs", "src/deep/a.rs", false),
        ("**/*.md", "src/a.rs", false),
        ("Cargo.lock", "Cargo.lock", false),
    ] {
        let (a, b) = (strings(&[a]), strings(&[b]));
        assert_eq!((overlap(&a, &b), overlap(&b, &a)), (expected, expected), "{a:?} {b:?}");
    }
}

#[test]
fn paths_are_cleaned_or_refused() {
    for (raw, clean) in
        [("./a//b/", "a/b/"), ("a\\b", "a/b"), ("a/../b", "b"), ("/repo/a", "a"), ("$slug.tsx", "$slug.tsx")]
    {
        assert_eq!(clean_path(raw, Some("/repo")).as_deref(), Some(clean));
    }
    for raw in
        ["", ".", "/repo", "/repo2/a", "/repo/../a", "*/../..", "{.git,a}/x", ".git./x", "GIT~1/x", "a\nb", "./~/a"]
    {
        assert_eq!(clean_path(raw, Some("/repo")), None, "{raw}");
    }
}
