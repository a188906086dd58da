//! When each task's calls and tests ran.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::engine::event::CallEnd;
use crate::engine::{Event, Key, Millis, Record, Run};
use crate::protocol::Role;
use crate::ui::story::describe;
use crate::ui::text::{duration, one_line};

/// A longer time in which nothing ran is left out, or a night's wait for an answer would squeeze all else.
const PAUSE: Millis = 120_000;

struct Span<'a> {
    start: Millis,
    millis: Millis,
    kind: &'static str,
    record: &'a Record,
}

fn span(record: &Record) -> Option<Span<'_>> {
    let (kind, millis) = match &record.event {
        Event::Called(called) if called.end != CallEnd::Responded => ("failure", called.millis),
        Event::Called(called) if called.role.writes() => ("implement", called.millis),
        Event::Called(called)
            if matches!(called.role, Role::Arbiter | Role::Preflight | Role::Explorer | Role::Planner) =>
        {
            ("decide", called.millis)
        }
        Event::Called(called) => ("review", called.millis),
        Event::Tested(test) => (if test.passed { "test" } else { "failure" }, test.millis),
        Event::Asked { .. } => ("question", 0),
        Event::Landed { .. } => ("landing", 0),
        _ => return None,
    };
    Some(Span { start: record.at.saturating_sub(millis), millis: millis.min(record.at), kind, record })
}

/// Positions are percentages of the whole. Null if nothing has run.
pub(super) fn of(run: &Run, records: &[Record]) -> Value {
    let mut spans: Vec<_> = records.iter().filter_map(span).collect();
    spans.sort_by_key(|span| span.start);
    let Some(first) = spans.first().filter(|_| spans.iter().any(|span| span.millis > 0)) else { return Value::Null };
    let (mut cut, mut reached, mut pauses) = (first.start, first.start, Vec::new());
    for span in &mut spans {
        let idle = span.start.saturating_sub(reached);
        if idle > PAUSE {
            pauses.push((reached - cut, idle));
            cut += idle;
        }
        reached = reached.max(span.start + span.millis);
        span.start -= cut;
    }
    let length = (reached - cut).max(1);
    let share = |millis: Millis| format!("{:.2}", 100.0 * millis as f64 / length as f64);
    let mut bars: BTreeMap<Key, Vec<Value>> = BTreeMap::new();
    for Span { start, millis, kind, record } in spans {
        let title = one_line(&describe(run, record));
        bars.entry(record.key)
            .or_default()
            .push(json!({"left": share(start), "width": share(millis), "kind": kind, "title": title}));
    }
    let lane = |(key, bars): (Key, Vec<Value>)| {
        let def = &run[key].def;
        let label = if key == Key::WHOLE { super::WHOLE.into() } else { format!("{}: {}", def.id, def.title) };
        json!({"label": one_line(&label), "bars": bars})
    };
    json!({
        "lanes": bars.into_iter().map(lane).collect::<Vec<_>>(),
        "ticks": (0..=4).map(|quarter| duration(length / 4 * quarter)).collect::<Vec<_>>(),
        "pauses": pauses.into_iter().map(|(at, idle)| json!({"left": share(at), "length": duration(idle)})).collect::<Vec<_>>(),
    })
}
