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
const CELL: (usize, usize) = (204, 84);
/// Room for the arrows that go round a row.
const MARGIN: usize = 12;
/// The straight end of an arrow.
const TIP: usize = 7;
const LABEL_COLUMNS: usize = 25;

pub(super) fn of(run: &Run) -> Value {
    let mut waves: BTreeMap<u32, Vec<&Task>> = BTreeMap::new();
    run.planned().for_each(|task| waves.entry(task.def.wave).or_default().push(task));
    let rows: Vec<_> = waves.values().flat_map(|wave| wave.chunks(MOST_IN_A_ROW)).collect();
    let widest = rows.iter().map(|row| row.len()).max().unwrap_or(0);
    let mut places: BTreeMap<Key, (usize, usize)> = BTreeMap::new();
    for (down, row) in rows.iter().enumerate() {
        let left = MARGIN + (widest - row.len()) / 2 * CELL.0;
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
    let (start, end) = ((from.0 + BOX.0 / 2, from.1 + BOX.1), (to.0 + BOX.0 / 2, to.1.saturating_sub(TIP)));
    let curve = |(x1, y1): (usize, usize), (x2, y2): (usize, usize)| {
        let middle = y1.midpoint(y2);
        format!("C{x1} {middle} {x2} {middle} {x2} {y2}")
    };
    let way = if to.1 > from.1 + CELL.1 {
        // Past other rows it runs between two columns, or it would seem to end at a box that it only goes behind.
        let gap = (CELL.0 - BOX.0) / 2;
        let lane = if to.0 < from.0 { from.0 - gap } else { from.0 + BOX.0 + gap };
        let (top, bottom) = ((lane, from.1 + CELL.1), (lane, to.1 + BOX.1 - CELL.1));
        format!("{} V{} {}", curve(start, top), bottom.1, curve(bottom, end))
    } else {
        curve(start, end)
    };
    format!("M{} {} {way} V{}", start.0, start.1, to.1)
}
