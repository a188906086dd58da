//! The kernel's word on which names in a folder were written, made, moved or removed.
//!
//! It queues an event before the call that causes it returns, so once a job's processes have ended none is on its way.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};
use rustix::io::Errno;

use super::join;

/// Those on which only this kernel can write: ext4, XFS, Btrfs, F2FS, ZFS, tmpfs and overlayfs. See statfs(2).
const LOCAL: [u32; 7] = [0xef53, 0x5846_5342, 0x9123_683e, 0xf2f5_2010, 0x2fc1_2fc1, 0x0102_1994, 0x794c_7630];

/// One queue serves all worktrees, since a user may have only a few.
struct Queue {
    fd: OwnedFd,
    /// How many folders we may watch. The user's editor and the project's tests draw on the same allowance.
    most: usize,
    /// For each watched folder, the names that nobody has asked for yet. An empty one is the folder itself.
    names: HashMap<i32, BTreeSet<Vec<u8>>>,
    /// How often events were lost.
    gaps: u64,
}

fn queue() -> Option<MutexGuard<'static, Queue>> {
    static QUEUE: LazyLock<Option<Mutex<Queue>>> = LazyLock::new(|| {
        let allowance = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?;
        let most = allowance.trim().parse::<usize>().ok()? / 8;
        let fd = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Mutex::new(Queue { fd, most, names: HashMap::new(), gaps: 0 }))
    });
    Some(QUEUE.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
}

impl Queue {
    fn read(&mut self) {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = Reader::new(&self.fd, &mut buffer);
        loop {
            match reader.next() {
                Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => self.gaps += 1,
                Ok(event) => {
                    let name = event.file_name().unwrap_or_default().to_bytes();
                    self.names.entry(event.wd()).and_modify(|names| _ = names.insert(name.into()));
                }
                Err(error) => return self.gaps += u64::from(error != Errno::AGAIN),
            }
        }
    }

    fn watch(&self, folder: &Path) -> Option<i32> {
        // A write through a memory map shows only as the file is closed.
        let writes = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        inotify::add_watch(&self.fd, folder, writes | names | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW).ok()
    }
}

/// The watched folders of one worktree. Paths are from its root, which is the empty one.
pub struct Watch {
    root: PathBuf,
    folders: HashMap<Vec<u8>, i32>,
    gaps: u64,
}

impl Watch {
    pub fn new(root: &Path) -> Option<Watch> {
        let is_local = LOCAL.contains(&(rustix::fs::statfs(root).ok()?.f_type as u32));
        // Where case is ignored, an event may name a file otherwise than the index does.
        let minds_case = !root.join(".GIT").exists();
        let mut queue = (is_local && minds_case).then(queue)??;
        queue.read();
        Some(Watch { root: root.into(), folders: HashMap::new(), gaps: queue.gaps })
    }

    pub fn covers(&self, folder: &[u8]) -> bool {
        self.folders.contains_key(folder)
    }

    pub fn add(&mut self, folder: &[u8]) -> Option<()> {
        let mut queue = queue().filter(|queue| queue.names.len() < queue.most)?;
        // Two that watched one folder would take each other's events.
        let number = queue.watch(&self.root.join(OsStr::from_bytes(folder)));
        let number = number.filter(|number| !queue.names.contains_key(number))?;
        queue.names.insert(number, BTreeSet::new());
        self.folders.insert(folder.into(), number);
        Some(())
    }

    /// The paths that were touched since the last call. `None` if events were lost, or if a watched folder itself was
    /// touched, and so may be elsewhere now.
    pub fn take(&self) -> Option<Vec<Vec<u8>>> {
        let mut queue = queue()?;
        queue.read();
        (queue.gaps == self.gaps && queue.watch(&self.root).as_ref() == self.folders.get(&[][..])).then_some(())?;
        let mut paths = Vec::new();
        for (folder, number) in &self.folders {
            for name in std::mem::take(queue.names.get_mut(number)?) {
                paths.push(Some(join(folder, &name)).filter(|path| !name.is_empty() && !self.covers(path))?);
            }
        }
        Some(paths)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let Some(mut queue) = queue() else { return };
        for number in self.folders.values() {
            queue.names.remove(number);
            inotify::remove_watch(&queue.fd, *number).ok();
        }
    }
}
