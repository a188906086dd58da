//! Any program as an agent: the prompt on stdin, the result in the file `$SDD_RESULT`.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use serde::Deserialize;
use serde_json::Value;

use super::activity::{Activity, brief};
use super::launch::{Invocation, Program, no_result, parsed};
use super::{Agent, Call, Outcome, Reply, Session};
use crate::process::{Ended, Observer, Phase, Stream, Supervisor};
use crate::protocol::Usage;

const LARGEST_RESULT: u64 = 4 << 20;

pub struct AnyCommand(pub Program);

/// What a program writes in place of a result when its provider refuses.
#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
enum Refusal {
    RateLimit { message: Option<String>, retry_after: Option<f64> },
    Fatal { message: String },
    SessionLost,
}

impl Agent for AnyCommand {
    fn call(&self, call: &Call, supervisor: &Supervisor) -> anyhow::Result<Reply> {
        if call.resume.is_some_and(|session| !is_id(&session.id)) {
            return Ok(Outcome::SessionLost.into());
        }
        fs::create_dir_all(call.scratch).with_context(|| format!("cannot create {}", call.scratch.display()))?;
        let file = call.scratch.join("result.json");
        // An earlier call's result must never pass for this one's.
        if file.exists() {
            fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?;
        }
        let path = file.display().to_string();
        let delivery =
            format!("As your last step, write the result as one JSON object to the file $SDD_RESULT ({path}).");
        let mut invocation = Invocation::new(call.prompt, &delivery);
        invocation.env.push(("SDD_RESULT".into(), path));
        let mut follower =
            Follower { file: &file, seen: None, complete: false, activity: Activity::new(call.activity) };
        let ended = self.0.run(call, invocation, supervisor, &mut follower)?;
        let mut reply = reply(call, ended, read(&file));
        reply.model = reply.model.or_else(|| self.0.model(call).map(String::from));
        Ok(reply)
    }

    /// Only a result can tell, so the program is taken at the user's word.
    fn reports_cost(&self) -> bool {
        true
    }

    fn reports_tokens(&self) -> bool {
        true
    }
}

fn is_id(id: &str) -> bool {
    (1..=1024).contains(&id.len()) && !id.starts_with('-') && !id.contains(char::is_control)
}

/// The result, if there is one, or what is wrong with it.
fn read(file: &Path) -> Result<Option<Value>, String> {
    let unreadable = |error| format!("the result cannot be read: {error}");
    match fs::metadata(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(unreadable(error)),
        Ok(metadata) if !metadata.is_file() => Err("the result is not a regular file".into()),
        Ok(metadata) if metadata.len() > LARGEST_RESULT => Err("the result is larger than 4 MiB".into()),
        Ok(_) => serde_json::from_slice(&fs::read(file).map_err(unreadable)?)
            .map_err(|error| format!("the result is not JSON: {error}")),
    }
}

fn reply(call: &Call, ended: Ended, result: Result<Option<Value>, String>) -> Reply {
    let result = match result {
        Ok(Some(result)) => result,
        Err(why) if ended == Ended::Exited(0) => return Outcome::Failed(why).into(),
        Ok(None) | Err(_) => return no_result(call, ended).into(),
    };
    let mut usage = Usage::deserialize(&result["usage"]).unwrap_or_default();
    usage.cost_usd = usage.cost_usd.filter(|cost| *cost >= 0.0);
    let id = result["session"].as_str().filter(|id| is_id(id));
    Reply {
        session: id.map(|id| Session { id: id.into(), ..Session::default() }),
        usage,
        model: result["model"].as_str().map(brief),
        denials: result["denials"].as_array().into_iter().flatten().filter_map(Value::as_str).map(brief).collect(),
        outcome: match Refusal::deserialize(&result["error"]) {
            _ if ended == Ended::Cancelled => Outcome::Cancelled,
            Ok(Refusal::RateLimit { message, retry_after }) => Outcome::Limited {
                retry_after: retry_after.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
                reason: brief(message.as_deref().unwrap_or("rate limit")),
            },
            Ok(Refusal::Fatal { message }) => Outcome::Fatal(brief(&message)),
            Ok(Refusal::SessionLost) if call.resume.is_some() => Outcome::SessionLost,
            _ if ended == Ended::Exited(0) => parsed(call, result),
            _ => no_result(call, ended),
        },
    }
}

/// Shows the last line printed, and notices a result whose writer does not exit.
struct Follower<'a> {
    file: &'a Path,
    /// The size and time of the result when it was last read.
    seen: Option<(u64, SystemTime)>,
    complete: bool,
    activity: Activity<'a>,
}

impl Observer for Follower<'_> {
    fn output(&mut self, _: Stream, bytes: &[u8]) {
        let tail = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(1024)..]);
        self.activity.show(tail.trim_end().lines().next_back().unwrap_or_default());
    }

    fn phase(&mut self) -> Phase {
        let now = fs::metadata(self.file).and_then(|file| Ok((file.len(), file.modified()?))).ok();
        if now != self.seen {
            (self.seen, self.complete) = (now, matches!(read(self.file), Ok(Some(_))));
        }
        if self.complete { Phase::Finished } else { Phase::Unknown }
    }

    fn looks_elsewhere(&self) -> bool {
        true
    }
}
