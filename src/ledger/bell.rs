//! Wakes a run's runner when another process has written to its ledger. It carries no word; the ledger says what is new.

use std::io;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::thread::{self, JoinHandle};

use crate::git::{Repo, Sha};

pub struct Bell {
    address: SocketAddr,
    listener: Option<JoinHandle<()>>,
}

impl Bell {
    pub(super) fn hang(repo: &Repo, run: &str, heard: impl Fn() + Send + 'static) -> io::Result<Bell> {
        let address = address(repo, run)?;
        address.as_pathname().into_iter().for_each(|left| _ = std::fs::remove_file(left));
        let socket = UnixDatagram::bind_addr(&address)?;
        let listen = move || {
            while socket.recv(&mut [0]).is_ok_and(|bytes| bytes > 0) {
                heard();
            }
        };
        Ok(Bell { address, listener: Some(thread::Builder::new().spawn(listen)?) })
    }
}

impl Drop for Bell {
    fn drop(&mut self) {
        if send(&self.address, &[]).is_ok() {
            self.listener.take().map(JoinHandle::join);
        }
        self.address.as_pathname().into_iter().for_each(|file| _ = std::fs::remove_file(file));
    }
}

/// Usually nobody listens. A runner that is out of earshot, on another host for one, finds the news a little later.
pub(super) fn ring(repo: &Repo, run: &str) {
    _ = address(repo, run).and_then(|address| send(&address, &[0]));
}

fn send(address: &SocketAddr, bytes: &[u8]) -> io::Result<usize> {
    let socket = UnixDatagram::unbound()?;
    socket.set_nonblocking(true)?;
    socket.send_to_addr(bytes, address)
}

/// Not in the git directory, whose path may be too long for a socket, and which people copy.
fn address(repo: &Repo, run: &str) -> io::Result<SocketAddr> {
    let name = format!("git-sdd-{}", Sha::of_place(&repo.sdd_dir().join(run)));
    #[cfg(target_os = "linux")]
    return <SocketAddr as std::os::linux::net::SocketAddrExt>::from_abstract_name(name);
    #[cfg(not(target_os = "linux"))]
    SocketAddr::from_pathname(std::env::temp_dir().join(name))
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{RecvTimeoutError, channel};
    use std::time::Duration;

    use super::*;

    #[test]
    fn each_runner_in_turn_hears_its_own_run_alone() {
        let folder = tempfile::tempdir().unwrap();
        git2::Repository::init(folder.path()).unwrap();
        let repo = Repo::open(folder.path()).unwrap();
        for _ in 0..3 {
            let (sender, heard) = channel();
            let bell = Bell::hang(&repo, "one", move || sender.send(()).unwrap()).unwrap();
            ["other", "one"].iter().for_each(|run| ring(&repo, run));
            drop(bell);
            let next = || heard.recv_timeout(Duration::from_secs(60));
            assert_eq!([next(), next()], [Ok(()), Err(RecvTimeoutError::Disconnected)]);
        }
    }
}
