//! The runner's memory and CPU while 64 agents work. Linux only, since it reads `/proc`.

use std::fs;
use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::bed::{Bed, DONE, NO_REVIEWS, PLAN, WRITES, independent};
use crate::verdict;

const AGENTS: usize = 64;
const STARTED: &str = r#": >"$BED/started/$SDD_TASK""#;
const WATCH: Duration = Duration::from_secs(10);

pub fn run() -> Result<()> {
    let work = format!("sleep {}; {WRITES}", WATCH.as_secs() + 10);
    let commands = Bed::new(100)?;
    let config = format!("jobs = {AGENTS}\n{NO_REVIEWS}");
    commands.plan(independent(AGENTS), &config, &format!("{STARTED}; {work}; {DONE}"))?;
    measure(&commands, "scripted", "agents")?;

    // A stand-in for Claude Code that is in the middle of a long event while it works.
    let streams = Bed::new(100)?;
    streams.plan(independent(AGENTS), &config, "")?;
    streams.write("begun", &format!(r#"{{"type": "user", "tool_use_result": "{}"#, "x".repeat(1_000_000)))?;
    let result = r#"{"type": "result", "subtype": "success", "structured_output": {"status": "DONE"}}"#;
    streams.program("claude", &format!(r#"cat "$BED/begun"; {STARTED}; {work}; echo '"}}'; echo '{result}'"#))?;
    measure(&streams, "claude", "agents that each print a line of 1 MB")
}

fn measure(bed: &Bed, agent: &str, what: &str) -> Result<()> {
    fs::create_dir(bed.path("started"))?;
    let mut runner =
        bed.command("git-sdd", &["run", PLAN, "--agent", agent]).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let began = Instant::now();
    while fs::read_dir(bed.path("started"))?.count() < AGENTS {
        ensure!(runner.try_wait()?.is_none() && began.elapsed() < WATCH, "the agents did not all start");
        sleep(Duration::from_millis(50));
    }
    let before = cpu_seconds(runner.id())?;
    sleep(WATCH);
    let load = (cpu_seconds(runner.id())? - before) / WATCH.as_secs_f64() * 100.0;
    let mut peak = 0.0;
    while runner.try_wait()?.is_none() {
        peak = peak_megabytes(runner.id()).unwrap_or(peak);
        sleep(Duration::from_millis(10));
    }
    ensure!(runner.wait()?.success(), "the run failed");
    verdict(&format!("peak memory with {AGENTS} {what}: {peak:.1} MB"), "under 40 MB", peak < 40.0);
    verdict(&format!("CPU while they work: {load:.3}% of one core"), "under 0.05%", load < 0.05);
    Ok(())
}

/// The time that all of the process's threads have run.
fn cpu_seconds(pid: u32) -> Result<f64> {
    let mut nanos = 0.0;
    for thread in fs::read_dir(format!("/proc/{pid}/task"))? {
        let stat = fs::read_to_string(thread?.path().join("schedstat"))?;
        nanos += stat.split(' ').next().context("schedstat is empty")?.parse::<f64>()?;
    }
    Ok(nanos / 1e9)
}

fn peak_megabytes(pid: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kilobytes: f64 =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix(" kB")?.parse().ok()?;
    Some(kilobytes / 1000.0)
}
