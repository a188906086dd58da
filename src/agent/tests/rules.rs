use std::os::unix::fs::symlink;

use super::*;
use crate::plan::Scope;

const FILES: [&str; 8] =
    ["a.txt", "(app)/[id]/x y,z.ts", "src/*.{c,h}", "*.md", "docs/", "lib/**/mod.rs", "pkg/*/index.js", "notes"];

const PATHS: [&str; 20] = [
    "a.txt",
    "aXtxt",
    "sub/a.txt",
    "(app)/[id]/x y,z.ts",
    "(app)/i/x y,z.ts",
    "src/a.c",
    "src/a.h",
    "src/a.o",
    "src/deep/a.c",
    "README.md",
    "src/README.md",
    "docs/a/b",
    "docsx/a",
    "lib/mod.rs",
    "lib/a/b/mod.rs",
    "lib/a/xmod.rs",
    "pkg/a/index.js",
    "pkg/a/b/index.js",
    "notes/a",
    "../a.md",
];

fn fixture() -> Fixture {
    Fixture { files: FILES.map(String::from).into(), ..Fixture::new() }
}

#[track_caller]
fn assert_agrees_with_the_matcher(allows: impl Fn(&str) -> bool) {
    let matcher = Scope { paths: FILES.map(String::from).into(), ..Scope::default() }.matcher();
    for path in PATHS {
        assert_eq!(allows(path), matcher.allows(path), "{path}");
    }
}

#[test]
fn the_write_hook_judges_where_a_write_would_land() {
    let fixture = fixture();
    fixture.call("claude", "");
    let allows = |path: &str| {
        let request = json!({"tool_input": {"file_path": fixture.path(path)}}).to_string();
        let answer = write_hook::answer(&fixture.path("scratch/files.json"), &request).unwrap();
        answer["hookSpecificOutput"]["permissionDecision"] == "allow"
    };
    assert_agrees_with_the_matcher(allows);
    symlink(fixture.path("scratch"), fixture.path("docs")).unwrap();
    assert!(!allows("docs/a") && !allows("notes/../b.txt") && !allows("notes/AGENTS.md"));
}

#[test]
fn opencodes_rules_agree_with_the_matcher() {
    /// As in opencode: a star is any run of characters.
    fn matches(pattern: &str, path: &str) -> bool {
        let Some((start, rest)) = pattern.split_once('*') else { return pattern == path };
        path.strip_prefix(start).is_some_and(|path| (0..=path.len()).any(|skip| matches(rest, &path[skip..])))
    }
    let rules = opencode::edit_rules(&fixture().files);
    assert_agrees_with_the_matcher(|path| rules.iter().rfind(|(key, _)| matches(key, path)).unwrap().1 == "\"allow\"");
    let keys: std::collections::BTreeSet<_> = rules.iter().map(|(key, _)| key).collect();
    assert_eq!(keys.len(), rules.len(), "JSON would keep one rule for each key");
}

#[test]
fn opencode_keeps_the_users_configuration() {
    let fixture = Fixture { role: Role::Critic, ..fixture() };
    fixture.call("opencode", "printf %s \"$OPENCODE_CONFIG_CONTENT\"");
    let config: Value = serde_json::from_str(&fixture.read("transcript")).unwrap();
    let permission = &config["agent"]["git-sdd"]["permission"];
    assert_eq!(
        [&config["model"], &permission["*"], &permission["edit"]],
        [&json!("a/b"), &json!("deny"), &Value::Null]
    );
}

#[test]
fn codex_gets_a_strict_schema_for_every_role() {
    fn check(schema: &Value) {
        assert!(schema.get("type").is_some() && schema.get("default").is_none(), "{schema}");
        schema.get("items").into_iter().for_each(check);
        if let Some(properties) = schema["properties"].as_object() {
            assert_eq!(schema["required"], properties.keys().cloned().collect::<Value>());
            assert_eq!(schema["additionalProperties"], false);
            properties.values().for_each(check);
        }
    }
    for role in Role::ALL {
        let fixture = Fixture { role, ..Fixture::new() };
        fixture.call("codex", "");
        check(&serde_json::from_str(&fixture.read("scratch/schema.json")).unwrap());
    }
}

#[test]
fn gemini_is_kept_from_taking_an_at_sign_for_a_file() {
    let fixture = Fixture::new();
    fixture.call("gemini", "cat");
    assert!(fixture.read("transcript").starts_with("Mail a\\@b.\n\nAbove, a backslash"));
}
