//! What the built-in adapters share: each CLI prints JSON events, and only their words differ.

use std::marker::PhantomData;

use jiff::Timestamp;
use serde_json::Value;

use super::activity::{Activity, brief};
use super::launch::{Invocation, Program, no_result, parsed};
use super::lines::Lines;
use super::rights::Denial;
use super::trouble::Trouble;
use super::{Agent, Call, Outcome, Reply, Session};
use crate::process::{Ended, Observer, Phase, Stream, Supervisor};
use crate::protocol::Usage;

const MOST_DENIALS: usize = 20;

/// One CLI. A value holds what it needs to remember while it reads one call's events.
pub trait Cli: Default + 'static {
    /// How the user logs in.
    const LOGIN: &str;
    const REPORTS_COST: bool;

    /// Why the CLI cannot be given its rules for this call, with the remedy.
    fn obstacle(_call: &Call) -> Option<String> {
        None
    }

    fn invocation(program: &Program, call: &Call) -> anyhow::Result<Invocation>;

    fn event(&mut self, event: &Value, seen: &mut Seen);

    fn stderr(&mut self, line: &str, seen: &mut Seen);

    /// Adds what only the exit, or the CLI's own record of the session, can tell.
    fn finish(self, _call: &Call, _ended: Ended, _seen: &mut Seen) {}
}

/// What a call's output has told so far.
pub struct Seen {
    pub started: Timestamp,
    pub phase: Phase,
    pub session: Option<String>,
    pub usage: Usage,
    /// See [`Session::total`].
    pub total: Usage,
    pub model: Option<String>,
    /// Set by the final event alone.
    pub result: Option<Value>,
    pub trouble: Option<Trouble>,
    pub doing: Option<String>,
    denials: Vec<Denial>,
}

impl Seen {
    pub fn deny(&mut self, denial: Denial) {
        if self.denials.len() < MOST_DENIALS && !self.denials.contains(&denial) {
            self.denials.push(denial);
        }
    }

    /// Shows a tool by its name and its most telling argument.
    pub fn uses(&mut self, tool: &str, input: &Value) {
        self.doing = Some(format!("{tool} {}", subject(input)));
    }
}

/// What a tool call is about, under any CLI's name for it.
pub fn subject(input: &Value) -> &str {
    let names = ["command", "file_path", "filePath", "notebook_path", "pattern", "url", "query", "path", "dir_path"];
    names.iter().find_map(|name| input[name].as_str()).unwrap_or_default()
}

/// A string of an event, or nothing.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A list of an event, or nothing.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Tokens without a cost: the sums of the counters at these JSON pointers.
pub fn tokens(counters: &Value, input: &[&str], output: &[&str]) -> Usage {
    let sum =
        |names: &[&str]| names.iter().filter_map(|name| counters.pointer(name)?.as_u64()).fold(0, u64::saturating_add);
    Usage { input_tokens: sum(input), output_tokens: sum(output), cost_usd: None }
}

/// For a CLI that has no structured output.
pub fn in_last_message(call: &Call) -> String {
    let schema = call.role.schema();
    format!("End your last message with the result, as one JSON object with nothing after it. Its schema is {schema}")
}

/// The JSON object that ends a message. One that is only quoted on the way is no result.
pub fn closing_object(message: &str) -> Option<Value> {
    let message = message.trim_end().trim_end_matches('`');
    message.match_indices('{').find_map(|(start, _)| serde_json::from_str(&message[start..]).ok())
}

pub fn adapter<C: Cli>(program: Program) -> Box<dyn Agent> {
    Box::new(Adapter::<C> { program, cli: PhantomData })
}

struct Adapter<C> {
    program: Program,
    cli: PhantomData<fn() -> C>,
}

impl<C: Cli> Agent for Adapter<C> {
    fn call(&self, call: &Call, supervisor: &Supervisor) -> anyhow::Result<Reply> {
        if call.resume.is_some_and(|session| !is_id(&session.id)) {
            return Ok(Outcome::SessionLost.into());
        }
        if let Some(obstacle) = C::obstacle(call) {
            return Ok(Outcome::Fatal(obstacle).into());
        }
        let mut reader = Reader::<C>::new(call);
        let ended = self.program.run(call, C::invocation(&self.program, call)?, supervisor, &mut reader)?;
        let mut reply = reader.reply(&self.program.spec.name, ended);
        reply.model = reply.model.or_else(|| self.program.model(call).map(String::from));
        Ok(reply)
    }

    fn reports_cost(&self) -> bool {
        C::REPORTS_COST
    }

    fn reports_tokens(&self) -> bool {
        true
    }
}

/// The CLIs also take a path, a title, an index or `latest` for a session. None of those gets through here.
fn is_id(id: &str) -> bool {
    let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
    is_plain && (24..=64).contains(&id.len()) && !id.starts_with('-')
}

/// Turns one call's output into its reply.
struct Reader<'a, C> {
    call: &'a Call<'a>,
    cli: C,
    seen: Seen,
    stdout: Lines,
    stderr: Lines,
    activity: Activity<'a>,
}

impl<'a, C: Cli> Reader<'a, C> {
    fn new(call: &'a Call<'a>) -> Self {
        let seen = Seen {
            started: Timestamp::now(),
            phase: Phase::Thinking,
            session: None,
            usage: Usage::default(),
            total: call.resume.map(|session| session.total).unwrap_or_default(),
            model: None,
            result: None,
            trouble: None,
            doing: None,
            denials: Vec::new(),
        };
        let (stdout, stderr) = Default::default();
        Reader { call, cli: C::default(), seen, stdout, stderr, activity: Activity::new(call.activity) }
    }

    fn reply(mut self, name: &str, ended: Ended) -> Reply {
        // The last line may lack its newline.
        self.output(Stream::Stdout, b"\n");
        self.output(Stream::Stderr, b"\n");
        let Reader { call, cli, mut seen, .. } = self;
        seen.session = seen.session.filter(|id| is_id(id));
        cli.finish(call, ended, &mut seen);
        if matches!(ended, Ended::Idle | Ended::TimedOut) {
            seen.trouble.take_if(|trouble| !trouble.explains(call.idle_timeout.min(call.timeout)));
        }
        let outcome = match (seen.trouble, seen.result) {
            _ if ended == Ended::Cancelled => Outcome::Cancelled,
            (Some(Trouble::SessionLost), _) if call.resume.is_none() => no_result(call, ended),
            (Some(trouble), _) => trouble.outcome(call, name, C::LOGIN),
            (None, Some(result)) if ended == Ended::Exited(0) => parsed(call, result),
            (None, _) => no_result(call, ended),
        };
        let session = seen.session.filter(|_| outcome != Outcome::SessionLost);
        // No setting gives a read-only role more, so there is nothing to tell.
        let denials = seen.denials.iter().filter(|_| call.role.writes());
        Reply {
            outcome,
            session: session.map(|id| Session { id, total: seen.total }),
            usage: seen.usage,
            model: seen.model.as_deref().map(brief),
            denials: denials.map(|denial| denial.line(name, call)).collect(),
        }
    }
}

impl<C: Cli> Observer for Reader<'_, C> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        let Reader { call, cli, seen, activity, .. } = self;
        match stream {
            Stream::Stdout => self.stdout.push(bytes, |line| {
                if let Ok(event) = serde_json::from_slice(line) {
                    cli.event(&event, seen);
                }
                if let Some(doing) = seen.doing.take() {
                    activity.show(&doing.replace(&format!("{}/", call.cwd.display()), ""));
                }
            }),
            Stream::Stderr => self.stderr.push(bytes, |line| cli.stderr(&String::from_utf8_lossy(line), seen)),
        }
    }

    fn phase(&mut self) -> Phase {
        self.seen.phase
    }
}
