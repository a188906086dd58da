//! Where the task graph's boxes and arrows go: a wave to a row, from the top down.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::engine::task::Task;
use crate::engine::{Key, Run};
use crate::ui::status::task_word;
use crate::ui::text::{clip, one_line};

/// A wider wave takes several rows, so that the page never scrolls sideways.
const MOST_IN_A_ROW: usize = 5;
const BOX: (usize, usize) = (184, 44);
const CELL: (usize, usize) = (200, 72);
/// Room for the arrows that go round a row.
const MARGIN: usize = 24;
const LABEL_COLUMNS: usize = 25;

pub(super) fn of(run: &Run) -> Value {
    let mut waves: BTreeMap<u32, Vec<&Task>> = BTreeMap::new();
    run.planned().for_each(|task| waves.entry(task.def.wave).or_default().push(task));
    let rows: Vec<_> = waves.values().flat_map(|wave| wave.chunks(MOST_IN_A_ROW)).collect();
    let widest = rows.iter().map(|row| row.len()).max().unwrap_or(0);
    let mut places: BTreeMap<Key, (usize, usize)> = BTreeMap::new();
    for (down, row) in rows.iter().enumerate() {
        let left = MARGIN + (widest - row.len()) * CELL.0 / 2;
        places.extend(
            row.iter().enumerate().map(|(along, task)| (task.key(), (left + along * CELL.0, 2 + down * CELL.1))),
        );
    }
    let node = |task: &Task| {
        let ((x, y), title) = (places[&task.key()], one_line(&task.def.title));
        let label = clip(&title, LABEL_COLUMNS);
        json!({"key": task.key(), "x": x, "y": y, "id": clip(&one_line(&task.def.id), 10), "label": label, "title": title, "state": task_word(run, task)})
    };
    let mut edges = Vec::new();
    for def in run.planned().map(|task| &task.def) {
        let shared = def.after.iter().filter(|key| !def.needs.contains(key)).map(|key| (key, true));
        for (earlier, shares) in def.needs.iter().map(|key| (key, false)).chain(shared) {
            edges.extend(
                places.get(earlier).map(|&from| json!({"path": arrow(from, places[&def.key]), "shares": shares})),
            );
        }
    }
    json!({
        "width": widest * CELL.0 + 2 * MARGIN,
        "height": (rows.len() * CELL.1).saturating_sub(CELL.1 - BOX.1 - 4),
        "box": BOX,
        "nodes": run.planned().map(node).collect::<Vec<_>>(),
        "edges": edges,
    })
}

/// An SVG path between two boxes, given by their top left corners.
fn arrow(from: (usize, usize), to: (usize, usize)) -> String {
    if from.0 == to.0 && to.1 > from.1 + CELL.1 {
        // A straight line would hide behind the boxes in between.
        let (side, out, start, end) =
            (from.0 + BOX.0, from.0 + BOX.0 + MARGIN * 3 / 2, from.1 + BOX.1 / 2, to.1 + BOX.1 / 2);
        return format!("M{side} {start} C{out} {start} {out} {end} {side} {end}");
    }
    let (x1, y1, x2, y2) = (from.0 + BOX.0 / 2, from.1 + BOX.1, to.0 + BOX.0 / 2, to.1);
    let turn = y2.saturating_sub(6);
    let middle = y1.midpoint(turn);
    format!("M{x1} {y1} C{x1} {middle} {x2} {middle} {x2} {turn} V{y2}")
}
