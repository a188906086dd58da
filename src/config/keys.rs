//! Every key of a configuration file, and what its value may be.

use std::collections::BTreeMap;
use std::time::Duration;

use clap::ValueEnum;
use jiff::SignedDuration;
use toml::Value;

use super::reader::{Entry, Result, Table, nearest};
use super::{AgentConfig, Config, KindConfig, Requests, ReviewMode, RoleConfig, ScopeConfig};
use crate::protocol::{Role, Tier};

const TIERS: [Tier; 3] = [Tier::Fast, Tier::Standard, Tier::Best];
const BUILT_IN_AGENTS: [&str; 4] = ["claude", "codex", "gemini", "opencode"];

/// Lays one file over `config`.
pub fn read(table: &mut Table, config: &mut Config) -> Result<()> {
    table.set("agent", &mut config.agent, agent_name)?;
    table.set("jobs", &mut config.jobs, |entry| entry.get::<usize>("a whole number; 0 is no cap"))?;
    table.set("review", &mut config.review, |entry| entry.choice(ReviewMode::value_variants()))?;
    table.set("preflight", &mut config.preflight, switch)?;
    table.set("final_review", &mut config.final_review, switch)?;
    table.set("start_ahead", &mut config.start_ahead, switch)?;
    table.set("waves", &mut config.waves, switch)?;
    table.set("test", &mut config.test, shell)?;
    table.set("test_quick", &mut config.test_quick, optional_shell)?;
    table.set("test_jobs", &mut config.test_jobs, limit)?;
    table.set("setup", &mut config.setup, shell)?;
    table.set("timeout", &mut config.timeout, duration)?;
    table.set("test_timeout", &mut config.test_timeout, duration)?;
    table.set("idle_timeout", &mut config.idle_timeout, duration)?;
    table.set("budget_usd", &mut config.budget_usd, |entry| {
        entry.checked("a number of dollars that is not negative", |usd: &f64| usd.is_finite() && *usd >= 0.0)
    })?;
    table.set("budget_tokens", &mut config.budget_tokens, |entry| {
        entry.get::<u64>("a whole number that is not negative")
    })?;
    table.set("notify", &mut config.notify, optional_shell)?;
    table.set("launcher", &mut config.launcher, arguments)?;
    let settings = table.known().to_vec();
    table.with("env", |entry| env(entry, &settings, &mut config.env))?;
    table.with("scope", |entry| entry.table(|table| scope(table, &mut config.scope)))?;
    table.with("roles", |entry| entry.table(|table| roles(table, &mut config.roles)))?;
    table.with("agents", |entry| named(entry, &mut config.agents, agent))?;
    table.with("kinds", |entry| named(entry, &mut config.kinds, kind))
}

fn env(table: &Entry, settings: &[String], env: &mut BTreeMap<String, String>) -> Result<()> {
    for entry in table.entries()? {
        // A line that is added at the end of the file is in its last table.
        if settings.contains(&entry.key) {
            return Err(entry.fault("has the name of a setting; move it above the first `[table]` line"));
        }
        if entry.key.is_empty() || entry.key.contains(['=', '\0']) {
            return Err(entry.fault("cannot be the name of a variable"));
        }
        let value = match entry.get("a string")? {
            Value::String(text) if !text.contains('\0') => text,
            Value::Integer(number) => number.to_string(),
            Value::Boolean(switch) => switch.to_string(),
            _ => return Err(entry.fault("must be a string")),
        };
        env.insert(entry.key, value);
    }
    Ok(())
}

fn scope(table: &mut Table, scope: &mut ScopeConfig) -> Result<()> {
    table.set("requests", &mut scope.requests, |entry| {
        entry.choice(&[Requests::Arbiter, Requests::User, Requests::Never])
    })?;
    table.set("always", &mut scope.always, globs)?;
    table.set("protected", &mut scope.protected, globs)
}

fn roles(table: &mut Table, roles: &mut BTreeMap<Role, RoleConfig>) -> Result<()> {
    Role::ALL.into_iter().try_for_each(|role| {
        table.with(role, |entry| {
            let role = roles.entry(role).or_default();
            entry.table(|table| {
                table.set("agent", &mut role.agent, agent_name)?;
                table.set("tier", &mut role.tier, |entry| entry.choice(&TIERS))
            })
        })
    })
}

/// Reads tables that the user names, such as `[agents.mine]`.
fn named<T: Default>(
    table: &Entry,
    all: &mut BTreeMap<String, T>,
    read: fn(&Entry, &mut T) -> Result<()>,
) -> Result<()> {
    table.entries()?.iter().try_for_each(|entry| read(entry, all.entry(entry.key.to_lowercase()).or_default()))
}

fn agent(entry: &Entry, agent: &mut AgentConfig) -> Result<()> {
    entry.table(|table| {
        table.set("command", &mut agent.command, |entry| {
            let command = arguments(entry)?;
            if command.is_empty() { Err(entry.fault("must name a program")) } else { Ok(command) }
        })?;
        table.with("models", |entry| entry.table(|table| models(table, &mut agent.models)))?;
        table.set("allow_commands", &mut agent.allow_commands, words)?;
        table.set("network", &mut agent.network, switch)?;
        table.set("unrestricted", &mut agent.unrestricted, switch)
    })?;
    match nearest(&entry.key, BUILT_IN_AGENTS) {
        Some(built_in) if agent.command.is_empty() && !entry.key.eq_ignore_ascii_case(built_in) => {
            Err(entry.fault(format!("needs a `command`; the nearest built-in agent is `{built_in}`")))
        }
        _ => Ok(()),
    }
}

fn models(table: &mut Table, models: &mut BTreeMap<Tier, String>) -> Result<()> {
    TIERS.into_iter().try_for_each(|tier| {
        table.with(tier, |entry| {
            models.insert(tier, word(entry)?);
            Ok(())
        })
    })
}

fn kind(entry: &Entry, kind: &mut KindConfig) -> Result<()> {
    entry.table(|table| {
        table.set("marker", &mut kind.marker, word)?;
        table.set("prompt", &mut kind.prompt, |entry| {
            entry
                .checked("the name of a file in .sdd/prompts/", |name: &String| !name.is_empty() && !name.contains('/'))
        })?;
        table.set("mcp_servers", &mut kind.mcp_servers, words)?;
        table.set("max_running", &mut kind.max_running, limit)?;
        table.set("max_starts_per_minute", &mut kind.max_starts_per_minute, limit)
    })?;
    if kind.marker.is_empty() {
        return Err(entry.fault("needs a `marker`, the text that makes a task one of this kind; only `figma` has one"));
    }
    Ok(())
}

fn switch(entry: &Entry) -> Result<bool> {
    entry.get("true or false, without quotes")
}

fn limit(entry: &Entry) -> Result<usize> {
    entry.checked("a whole number, at least 1", |&limit| limit > 0)
}

fn word(entry: &Entry) -> Result<String> {
    let word = entry.checked("a string that is not empty", |word: &String| !word.trim().is_empty())?;
    Ok(word.trim().to_owned())
}

fn words(entry: &Entry) -> Result<Vec<String>> {
    entry.checked("a list of strings, none of them empty", |words: &Vec<String>| {
        words.iter().all(|word| !word.trim().is_empty())
    })
}

fn agent_name(entry: &Entry) -> Result<String> {
    Ok(word(entry)?.to_lowercase())
}

fn shell(entry: &Entry) -> Result<String> {
    Ok(entry.get::<String>("a shell command in quotes; \"\" is none")?.trim().to_owned())
}

/// An empty command undoes one from the file below.
fn optional_shell(entry: &Entry) -> Result<Option<String>> {
    Ok(Some(shell(entry)?).filter(|command| !command.is_empty()))
}

fn arguments(entry: &Entry) -> Result<Vec<String>> {
    entry.checked("a list of a program and its arguments, such as [\"program\", \"--flag\"]", |list: &Vec<String>| {
        list.first().is_none_or(|program| !program.trim().is_empty())
    })
}

fn duration(entry: &Entry) -> Result<Duration> {
    const EXPECTED: &str = "a time above zero with a unit, such as \"90s\", \"45m\" or \"1h 30m\"";
    // As good as no limit, and safe to add to a clock.
    const LONGEST: SignedDuration = SignedDuration::from_hours(24 * 365);
    match entry.get::<String>(EXPECTED)?.trim().to_lowercase().parse::<SignedDuration>() {
        Ok(time) if time.is_positive() => Ok(time.min(LONGEST).unsigned_abs()),
        _ => Err(entry.fault(format!("must be {EXPECTED}"))),
    }
}

fn globs(entry: &Entry) -> Result<Vec<String>> {
    let globs = words(entry)?;
    for glob in &globs {
        if glob.starts_with(['/', '~']) || glob.split('/').any(|part| part == "..") {
            return Err(entry.fault(format!("has \"{glob}\", which is not relative to the repository's root")));
        }
        globset::Glob::new(glob)
            .map_err(|error| entry.fault(format!("has a bad glob \"{glob}\": {}", error.kind())))?;
    }
    Ok(globs)
}
