use super::*;
use crate::error::Exit;

const SAMPLE: &str = r#"agent = "mine"
review = "two-stage"
test = """
make \
  check"""
timeout = "1h 30m"
budget_usd = 20

[scope]
requests = "user"

[roles.re-reviewer]
tier = "best"

[agents.mine]
command = ["./agent"]
models = { fast = "a" }
"#;

fn layered(files: &[&str]) -> Result<Config> {
    let mut config = Config::default();
    files.iter().try_for_each(|text| config.merge(Path::new(FILE_NAME), text))?;
    Ok(config)
}

#[test]
fn values_are_read() {
    let config = layered(&[SAMPLE, "[env]\nPort = 80\nPORT = 'x'"]).unwrap();
    assert_eq!(config.review, ReviewMode::TwoStage);
    assert_eq!(config.test.as_deref(), Some("make check"));
    assert_eq!(config.timeout, Duration::from_secs(5400));
    assert_eq!(config.budget_usd, Some(20.0));
    assert_eq!(config.scope.requests, Requests::User);
    assert_eq!(config.roles[&Role::ReReviewer].tier, Some(Tier::Best));
    assert_eq!(config.env, [("Port".into(), "80".into()), ("PORT".into(), "x".into())].into());
}

#[test]
fn the_way_that_a_file_was_saved_does_not_matter() {
    let shouted = ["agent =", "agents", "mine", "review", "two-stage", "1h 30m", "scope", "user", "best", "fast"]
        .iter()
        .fold(SAMPLE.to_owned(), |text, word| text.replace(word, &word.to_uppercase()));
    for variant in [SAMPLE.replace('\n', "\r\n"), SAMPLE.replace('\n', " \t\n\n"), format!("\u{feff}{SAMPLE}"), shouted]
    {
        assert_eq!(layered(&[&variant]).unwrap(), layered(&[SAMPLE]).unwrap(), "{variant:?}");
    }
}

#[test]
fn tables_merge_key_by_key_and_flags_win() {
    let project = "jobs = 2\nnotify = ''\nagents.mine.models.best = 'c'\nkinds.figma.max_running = 1\nenv.A = 'file'";
    let mut config = layered(&[SAMPLE, "notify = 'beep'", project]).unwrap();
    config.apply(&Overrides { jobs: Some(0), env: vec![("A".into(), "flag".into())], ..Overrides::default() });
    assert_eq!((config.jobs, config.agent.as_deref(), config.notify), (0, Some("mine"), None));
    assert_eq!(config.env["A"], "flag");
    assert_eq!(config.agents["mine"].models, [(Tier::Fast, "a".into()), (Tier::Best, "c".into())].into());
    assert_eq!(config.kinds["figma"], KindConfig { max_running: Some(1), ..Config::default().kinds["figma"].clone() });
}

#[test]
fn a_fault_names_the_file_the_line_and_the_cause() {
    for (text, expected) in [
        ("\njbos = 2", "2: unknown key `jbos`; the nearest known one is `jobs`"),
        ("final-review = true", "1: unknown key `final-review`; the nearest known one is `final_review`"),
        ("[scope]\nalwyas = []", "2: unknown key `scope.alwyas`; the nearest known one is `always`"),
        ("[roles.reveiwer]", "1: unknown key `roles.reveiwer`; the nearest known one is `reviewer`"),
        ("[agents.claude]\nmodels = { bset = 'x' }", "2: unknown key `agents.claude.models.bset`; the nearest known"),
        ("[agents.cluade]", "1: `agents.cluade` needs a `command`; the nearest built-in agent is `claude`"),
        ("[agents.mine]\ncommand = []", "2: `agents.mine.command` must name a program"),
        ("[agents.mine]\ncommand = 'a b'", "2: `agents.mine.command` must be a list"),
        ("[kinds.db]\nmax_running = 1", "1: `kinds.db` needs a `marker`"),
        ("jobs = 1\nJobs = 2", "2: `Jobs` repeats `jobs`"),
        ("[env]\nTEST = 1\nbudget_usd = 2", "3: `env.budget_usd` has the name of a setting; move it above"),
        ("jobs = -1", "1: `jobs` must be a whole number"),
        ("test_jobs = 0", "1: `test_jobs` must be a whole number, at least 1"),
        ("budget_usd = -1.0", "1: `budget_usd` must be a number of dollars"),
        ("budget_usd = nan", "1: `budget_usd` must be a number of dollars"),
        ("timeout = 45", "1: `timeout` must be a time"),
        ("timeout = '0s'", "1: `timeout` must be a time"),
        ("review = 'all'", r#"1: `review` must be one of "task", "two-stage", "none""#),
        ("scope.always = ['{a']", r#"1: `scope.always` has a bad glob "{a""#),
        ("scope.always = ['../a']", r#"1: `scope.always` has "../a", which is not relative"#),
        ("\n\ntest = cargo test", "3: not valid TOML"),
    ] {
        let error = layered(&[text]).unwrap_err();
        assert!(error.to_string().starts_with(&format!(".sdd.toml:{expected}")), "{text:?} gave: {error}");
        assert_eq!(Exit::of(&error), Exit::Usage);
    }
}
