use proptest::prelude::*;

use super::console::Ask;
use super::frame::{Mood, Picture, Prompt, Row, Size, layout};
use crate::ui::text::{one_line, plain};

fn picture(tasks: usize, text: &str) -> Picture {
    let row = |number| Row {
        task: format!("{number} {text}"),
        mood: if number + 1 == tasks { Mood::Busy } else { Mood::Waiting },
        step: "implementing",
        round: "fix 1".into(),
        model: text.into(),
        time: "12m03s".into(),
        cost: "$12.50+".into(),
        detail: text.repeat(3),
    };
    let (branch, time, cost, rows) = (text.into(), "1h02m".into(), "$1.00".into(), (0..tasks).map(row).collect());
    Picture { branch, landed: 0, ended: 0, tasks, time, cost, notice: None, rows }
}

proptest! {
    #[test]
    fn a_frame_fits_any_window(wide in 1..200usize, rows in 1..60usize, tasks in 0..400usize, text in "[a 漢é\u{301}❤\u{fe0f}]{0,70}") {
        let ask = |id: &str| Ask { id: id.into(), title: text.clone(), text: text.repeat(9), options: vec![("yes", "go")], in_full: String::new(), declined: false };
        let open = [ask("q1"), ask("q2")];
        let prompt = Prompt { ask: &open[0], draft: &text, complaint: Some(&text) };
        for prompt in [None, Some(&prompt)] {
            let frame = layout(Some(&picture(tasks, &text)), &open, prompt, Size { columns: wide, rows });
            prop_assert!(frame.len() <= rows && frame.iter().all(|line| line.columns() < wide));
        }
    }
}

#[test]
fn a_short_window_shows_the_tasks_that_work_and_counts_the_rest() {
    let frame = layout(Some(&picture(400, "Part")), &[], None, Size { columns: 60, rows: 7 });
    let lines: Vec<_> = frame.iter().map(|line| one_line(&plain(&line.to_string()))).collect();
    assert_eq!(lines[2..5], ["0 Part implementing 12m03s", "399 Part implementing 12m03s", "and 398 more in hand"]);
}
