//! The real agent CLIs, driven by the real binary, against a scripted model on loopback.
//!
//! ```sh
//! SDD_AGENT_BIN=$(.ci/install-agents) cargo test --test real_agents -- --ignored
//! ```

mod clis;
mod model;
mod real_plan;
mod scenarios;
#[path = "../e2e/support/mod.rs"]
mod support;

macro_rules! for_each_cli {
    ($($scenario:ident),+ $(,)?) => {
        for_each_cli!(@cli claude: $($scenario)+);
        for_each_cli!(@cli codex: $($scenario)+);
        for_each_cli!(@cli gemini: $($scenario)+);
        for_each_cli!(@cli opencode: $($scenario)+);
    };
    (@cli $cli:ident: $($scenario:ident)+) => {
        mod $cli {$(
            #[test]
            #[ignore = "needs SDD_AGENT_BIN"]
            fn $scenario() {
                crate::scenarios::$scenario(stringify!($cli));
            }
        )+}
    };
}

for_each_cli!(
    implements_is_reviewed_and_resumes,
    is_held_to_its_rights,
    gets_wider_rights_by_a_setting,
    waits_out_a_rate_limit,
    stops_at_a_bad_login,
);
