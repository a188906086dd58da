//! What all agents have in common: finding the program, the protocol's variables, and the ways to fail.

use std::ffi::OsString;
use std::fmt::Display;
use std::path::PathBuf;

use super::{BUILT_IN, Call, Outcome, Spec};
use crate::error::bad_input;
use crate::process::{Ended, Job, Observer, Supervisor};

/// An agent whose program has been found.
pub struct Program {
    pub spec: Spec,
    /// Absolute, so that no file in a worktree can stand in for it.
    path: PathBuf,
}

/// What an adapter adds to a call.
pub struct Invocation {
    args: Vec<String>,
    pub env: Vec<(String, String)>,
    stdin: String,
}

impl Invocation {
    /// `delivery` tells the agent how to give its result.
    pub fn new(prompt: &str, delivery: &str) -> Invocation {
        Invocation { args: Vec::new(), env: Vec::new(), stdin: format!("{}\n\n{delivery}\n", prompt.trim_end()) }
    }

    pub fn args<T: Into<String>>(&mut self, args: impl IntoIterator<Item = T>) {
        self.args.extend(args.into_iter().map(Into::into));
    }

    /// Adds `--name=value` if there is a value. As one word, the value cannot be taken for a flag.
    pub fn option(&mut self, name: &str, value: Option<impl Display>) {
        self.args.extend(value.map(|value| format!("--{name}={value}")));
    }
}

impl Program {
    pub fn find(spec: &Spec) -> anyhow::Result<Program> {
        let name = &spec.name;
        let program = spec.command.first().unwrap_or(name);
        let path = which::which(program).map_err(|_| {
            let problem = if program.contains('/') { "is not an executable file" } else { "is not on PATH" };
            bad_input(if spec.command.is_empty() {
                format!("`{program}` {problem}: install it, or choose another of {} with --agent", BUILT_IN.join(", "))
            } else {
                format!("`{program}` {problem}: correct `command` under [agents.{name}]")
            })
        })?;
        Ok(Program { spec: spec.clone(), path: std::path::absolute(path)? })
    }

    /// The model that the task or the configuration asks for.
    pub fn model<'a>(&'a self, call: &Call<'a>) -> Option<&'a str> {
        call.model.or_else(|| self.spec.models.get(&call.tier).map(String::as_str))
    }

    pub fn run(
        &self,
        call: &Call,
        invocation: Invocation,
        supervisor: &Supervisor,
        observer: &mut dyn Observer,
    ) -> anyhow::Result<Ended> {
        let mut command = vec![OsString::from(&self.path)];
        command.extend(self.spec.command.iter().skip(1).chain(&invocation.args).map(OsString::from));
        let protocol = [
            ("SDD_ROLE", Some(call.role.to_string())),
            ("SDD_TIER", Some(call.tier.to_string())),
            ("SDD_MODEL", Some(self.model(call).unwrap_or_default().into())),
            ("SDD_FILES", Some(call.files.join("\n"))),
            ("SDD_RESUME", call.resume.map(|session| session.id.clone())),
        ];
        let mut env = call.env.to_vec();
        env.extend(protocol.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
        env.extend(invocation.env);
        let job = Job {
            command: &command,
            cwd: call.cwd,
            env: &env,
            stdin: &invocation.stdin,
            log: call.transcript,
            timeout: call.timeout,
            idle_timeout: call.idle_timeout,
        };
        supervisor.run(&job, call.cancel, Some(observer))
    }
}

/// The outcome of a call that ended without a result.
pub fn no_result(call: &Call, ended: Ended) -> Outcome {
    let after = |limit| format!("{:#}", jiff::SignedDuration::try_from(limit).unwrap_or(jiff::SignedDuration::MAX));
    Outcome::Failed(match ended {
        Ended::Cancelled => return Outcome::Cancelled,
        Ended::Exited(0) => "the agent ended without a result".into(),
        Ended::TimedOut => format!("the agent timed out after {} (`timeout`)", after(call.timeout)),
        Ended::Idle => format!("the agent was idle for {} (`idle_timeout`)", after(call.idle_timeout)),
        Ended::Exited(_) | Ended::Signalled(_) => format!("the agent {ended}"),
    })
}

/// The outcome of a call that gave `result`.
pub fn parsed(call: &Call, result: serde_json::Value) -> Outcome {
    call.role.parse(result).map_or_else(|why| Outcome::Failed(super::activity::brief(&why)), Outcome::Responded)
}
