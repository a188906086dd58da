//! The engine on thousands of random plans, with a model in place of git, agents and the user.

mod oracle;
mod world;

use world::{Temper, World};

use super::RunState;

/// `SDD_SEEDS=100000 cargo test engine` looks further.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("SDD_SEEDS").map_or(usual, |count| count.parse().expect("SDD_SEEDS is a number"))
}

#[test]
fn a_clean_plan_lands_every_task_with_the_expected_calls() {
    for seed in seeds(150) {
        let mut world = World::new(seed);
        let expected = world.engine.settings().expected_calls(world.engine.run());
        world.play(Temper::Kind, usize::MAX);
        let run = world.engine.run();
        assert!(run.is_complete() && run.planned().all(|task| task.is_landed()), "{world}");
        assert_eq!(run.all().iter().map(|task| task.calls as usize).sum::<usize>(), expected, "{world}");
    }
}

#[test]
fn a_run_whose_agents_never_get_better_ends_complete_or_with_a_question() {
    for seed in seeds(200) {
        let mut world = World::new(seed);
        world.play(Temper::Contrary, usize::MAX);
        let run = world.engine.run();
        assert!(run.state(false) == RunState::Complete || !run.questions.is_empty(), "{world}");
    }
}

#[test]
fn after_any_verdicts_answers_and_crashes_a_run_completes_with_nothing_open() {
    for seed in seeds(300) {
        let mut world = World::new(seed);
        world.play(Temper::Chaotic, 40 + seed as usize % 300);
        world.play(Temper::Kind, usize::MAX);
        let run = world.engine.run();
        assert!(run.is_complete() && run.questions.is_empty(), "{world}");
        assert!(run.all().iter().all(|task| task.open_items().next().is_none()), "{world}");
    }
}
