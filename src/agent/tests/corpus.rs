use super::*;

#[test]
#[ignore = "needs SDD_CORPUS"]
fn captured_streams_are_read_rightly() {
    let corpus = PathBuf::from(std::env::var_os("SDD_CORPUS").expect("SDD_CORPUS names the corpus"));
    for name in BUILT_IN {
        let mut checked = 0;
        for entry in fs::read_dir(corpus.join("agent-streams").join(name)).unwrap() {
            let meta = entry.unwrap().path();
            let Some(case) = meta.file_name().unwrap().to_str().unwrap().strip_suffix(".meta.json") else { continue };
            let expected = match case.split('-').next().unwrap() {
                _ if case == "resume-unknown" => "lost",
                "success" | "resume" => "responded",
                "400" | "401" | "no" => "fatal",
                "429" | "500" | "529" => "limited",
                "max" | "schema" | "sigterm" | "ask" => "failed",
                _ => continue,
            };
            let ending: Value = serde_json::from_slice(&fs::read(&meta).unwrap()).unwrap();
            let mut fixture = Fixture::new();
            fixture.resume = (expected == "lost").then(|| Session { id: ID.into(), ..Session::default() });
            fs::copy(meta.with_file_name(format!("{case}.jsonl")), fixture.path("stdout")).unwrap();
            fs::write(fixture.path("stderr"), cli::text(&ending["stderr"])).unwrap();
            let exit = ending["exit"].as_i64().unwrap().abs();
            let reply = fixture.call(name, &format!("cat stdout; cat stderr >&2; exit {exit}"));
            let found = if matches!(reply.outcome, Outcome::Failed(_)) { "failed" } else { kind(&reply) };
            assert_eq!(found, expected, "{name}/{case}: {reply:?}");
            checked += 1;
        }
        assert!(checked >= 5, "{name} has only {checked} streams");
    }
}
