//! Records as events for scripts, for `--json` and `notify`. They name tasks by id, and hold no plan or spec.

use serde_json::{Value, json};

use super::status::{self, asked_of, question_json, task_id};
use super::story::describe;
use crate::engine::event::TaskDef;
use crate::engine::item::Open;
use crate::engine::{Event, Key, Record, Run, RunState};
use crate::error::Exit;
use crate::ledger::now;

pub fn of_record(run: &Run, record: &Record) -> Value {
    let ids = |keys: &[Key]| keys.iter().map(|&key| &run[key].def.id).collect::<Vec<_>>();
    let stamp = json!({"at": record.at, "plan": run.opening.plan, "task": task_id(run, record.key), "message": describe(run, record)});
    let replaced = match &record.event {
        Event::Copied(copy) => {
            return with(stamp, json!({"event": "copied", "spec": copy.spec.as_ref().map(|spec| &spec.path)}));
        }
        Event::Planned { tasks } => {
            let task =
                |def: &TaskDef| json!({"id": def.id, "title": def.title, "needs": ids(&def.needs), "scope": def.scope});
            json!({"tasks": tasks.iter().map(task).collect::<Vec<_>>()})
        }
        Event::Preflighted { design, .. } => json!({"design": ids(design)}),
        Event::Started { on, .. } => json!({"on": ids(on)}),
        Event::Feature { feature: Some(feature) } => {
            json!({"feature": {"title": feature.title, "reason": feature.reason, "approved": feature.approved}})
        }
        Event::Asked { question } => {
            let open = Open { key: record.key, question: question.clone(), declined: false };
            json!({"task": asked_of(run, &open), "question": question_json(run, &open)})
        }
        _ => json!({}),
    };
    let mut event = with(with(json!(record.event), stamp), replaced);
    // An agent's session is of no use outside the runner.
    event.as_object_mut().map(|fields| fields.remove("resume"));
    event
}

/// The last event: all of `status --json`, and how the command ends.
pub fn of_end(run: &Run, state: RunState, exit: Option<Exit>, error: Option<&str>) -> Value {
    let message = format!("{state}: {}", status::landed(run));
    let end = json!({"event": "status", "at": now(), "task": null, "message": message, "exit": exit.map(|exit| exit as u8), "error": error});
    with(status::to_json(run, state), end)
}

fn with(mut object: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) {
        fields.extend(more);
    }
    object
}
