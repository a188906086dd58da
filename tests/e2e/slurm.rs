//! `launcher`, with a Slurm cluster of one node that the test starts on loopback. It needs root.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::{env, fs};

use rustix::process::{Pid, Signal, test_kill_process};

use crate::support::{Live, PLAN, Sandbox, task};

/// The daemons are ended by their ids, in this order, before the sandbox goes.
struct Cluster {
    _daemons: [Live; 3],
    sandbox: Sandbox,
}

/// `srun` listens on every interface, whatever is configured, so the test runs itself again in a network that has
/// nothing but loopback. Returns whether this is that second run.
fn is_isolated() -> bool {
    const MARK: &str = "SDD_TEST_ISOLATED";
    if env::var_os(MARK).is_some() {
        return true;
    }
    let mut again = Command::new("unshare");
    // With 127.0.0.1 alone, glibc tells Slurm that there is no IPv4.
    let prepare = "ip link set lo up; ip address add 127.0.0.2/8 dev lo; hostname localhost; exec \"$@\"";
    again.args(["--net", "--uts", "sh", "-ec", prepare, "sh"]);
    again.arg(env::current_exe().unwrap()).args(["--ignored", "--exact", std::thread::current().name().unwrap()]);
    let output = again.env(MARK, "1").output().expect("this test needs `unshare`");
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
    false
}

impl Cluster {
    fn start() -> Cluster {
        let sandbox = ["srun", "squeue", "sinfo"].into_iter().fold(Sandbox::new(), Sandbox::with_tool);
        for daemon in ["munged", "slurmctld", "slurmd"] {
            let sbin = env::var("PATH").unwrap() + ":/usr/sbin";
            sandbox.link(daemon, which::which_in(daemon, Some(sbin), ".").unwrap_or(daemon.into()));
        }
        let dir = sandbox.dir.join("slurm");
        let at = dir.display();
        let conf = format!(
            "ClusterName=test\nSlurmctldHost=localhost(127.0.0.1)\nSlurmUser=root\n\
             AuthType=auth/munge\nAuthInfo=socket={at}/munge.socket\nCredType=cred/munge\n\
             ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\nJobAcctGatherType=jobacct_gather/none\nMpiDefault=none\n\
             SelectType=select/cons_tres\nSelectTypeParameters=CR_CPU\nSlurmdParameters=config_overrides\n\
             StateSaveLocation={at}/state\nSlurmdSpoolDir={at}/spool\nPlugStackConfig={at}/plugstack.conf\n\
             SlurmctldPidFile={at}/slurmctld.pid\nSlurmdPidFile={at}/slurmd.pid\nMailProg=/bin/true\n\
             NodeName=localhost NodeAddr=127.0.0.1 CPUs=2\nPartitionName=all Nodes=localhost Default=YES State=UP\n"
        );
        fs::create_dir_all(dir.join("spool")).unwrap();
        sandbox.write(dir.join("slurm.conf"), conf);
        sandbox.write(dir.join("munge.key"), format!("A key for the test in {at} alone"));
        fs::set_permissions(dir.join("munge.key"), fs::Permissions::from_mode(0o600)).unwrap();
        let sandbox = sandbox.with_env("SLURM_CONF", dir.join("slurm.conf"));

        let files = ["socket", "key-file", "pid-file", "seed-file", "log-file"];
        let files = files.map(|name| format!("--{name}={at}/munge.{}", name.trim_end_matches("-file")));
        // Without --force it wants its socket in a folder that everybody can enter.
        let munged = Live::start(sandbox.command("munged").args(["--foreground", "--force"]).args(files));
        sandbox.wait_until(|| dir.join("munge.socket").exists());
        let mut slurmctld = Live::start(sandbox.command("slurmctld").arg("-D"));
        let mut slurmd = Live::start(sandbox.command("slurmd").args(["-D", "-N", "localhost"]));
        sandbox.wait_until(|| {
            assert!(slurmctld.is_running() && slurmd.is_running(), "{}{}", slurmctld.stderr(), slurmd.stderr());
            sandbox.sh("sinfo -h -o %t").stdout == "idle\n"
        });
        Cluster { _daemons: [slurmd, slurmctld, munged], sandbox }
    }

    /// The states of the jobs that wait or run. One that is completing has been ended.
    fn jobs(&self) -> Vec<String> {
        let listed = self.sandbox.sh("squeue -h -t PENDING,RUNNING -o %T").expect(0).stdout;
        listed.lines().map(String::from).collect()
    }

    /// Starts a run, and returns once two implementers hold the node and the third waits for it.
    fn fill(&self, turn: &str) -> (Live, Vec<Pid>) {
        let sandbox = &self.sandbox;
        sandbox.agent(&format!("echo {turn} >>$SDD_TASK.txt; echo $$ >>\"$sandbox/{turn}\"; await never"));
        let live = sandbox.spawn(&["run", PLAN]);
        let pids = || fs::read_to_string(sandbox.dir.join(turn)).unwrap_or_default();
        sandbox.wait_until(|| pids().lines().count() == 2 && self.jobs().len() == 3);
        (live, pids().lines().map(|pid| Pid::from_raw(pid.parse().unwrap()).unwrap()).collect())
    }

    fn assert_nothing_is_left(&self, agents: &[Pid]) {
        assert_eq!(self.jobs(), [""; 0]);
        self.sandbox.wait_until(|| agents.iter().all(|&pid| test_kill_process(pid).is_err()));
        self.sandbox.wait_until(|| self.sandbox.sh("squeue -h").expect(0).stdout.is_empty());
    }
}

#[test]
#[ignore = "needs root, iproute2, slurmctld, slurmd and munge"]
fn agents_and_tests_run_as_jobs_and_a_stopped_run_leaves_none() {
    if !is_isolated() {
        return;
    }
    let cluster = Cluster::start();
    let sandbox = &cluster.sandbox;
    let log = |what: &str| format!("echo {what} ${{SLURM_JOB_ID:?}} >>$HOME/jobs");
    let (test, setup) = (log("test"), log("setup"));
    sandbox.config(&format!("launcher = ['srun', '-n1']\npreflight = false\ntest = '{test}'\nsetup = '{setup}'\n"));
    sandbox.plan(&[task("1"), task("2"), task("3")]);

    let (mut live, agents) = cluster.fill("stopped");
    live.signal(Signal::TERM);
    live.wait().expect(130);
    cluster.assert_nothing_is_left(&agents);

    let (live, agents) = cluster.fill("killed");
    live.kill();
    assert_eq!(cluster.jobs().len(), 3);
    sandbox.agent(&log("$SDD_ROLE"));
    sandbox.sdd(&["run"]).expect(0).says("that an earlier runner left");
    cluster.assert_nothing_is_left(&agents);

    let jobs = sandbox.read(sandbox.home.join("jobs"));
    for what in ["setup", "test", "implementer", "reviewer", "final-reviewer"] {
        assert!(jobs.lines().any(|line| line.starts_with(what)), "no {what} ran as a job:\n{jobs}");
    }
    assert!(sandbox.calls().last().unwrap().prompt.contains("Part 3"));
    let landed: String = ["1.txt", "2.txt", "3.txt"].iter().map(|path| sandbox.on_branch(path).unwrap()).collect();
    assert!(landed.matches("stopped").count() == 2 && landed.matches("killed").count() >= 2, "{landed}");
}
