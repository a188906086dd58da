//! The repository's own configuration file.

use std::fs::{self, File};
use std::io::Write;

use anyhow::{Context, Result};

use super::Repo;
use super::command::lossy;

impl Repo {
    pub fn local_config(&self, key: &str) -> Result<Option<String>> {
        let path = self.common_dir.join("config");
        let read = git2::Config::open(&path).and_then(|mut config| Ok(lossy(config.snapshot()?.get_bytes(key)?)));
        match read {
            Err(error) if error.code() == git2::ErrorCode::NotFound => Ok(None),
            read => read.map(Some).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    /// `None` removes the key.
    pub fn set_local_config(&self, key: &str, value: Option<&str>) -> Result<()> {
        match value {
            Some(value) => self.git(&["config", "--local", "--replace-all", "--", key, value]).run(),
            None => self.git(&["config", "--local", "--unset-all", key]).run(),
        }
    }

    /// This also takes the comments that follow the section, which `cut_from_config` does not.
    pub fn remove_local_config(&self, section: &str) -> Result<()> {
        self.git(&["config", "--local", "--remove-section", section]).run()
    }

    /// `text` begins and ends with a newline, since the file may end without one.
    pub fn append_to_config(&self, text: &str) -> Result<()> {
        self.edit_config(|config| config.extend(text.bytes()))
    }

    /// Takes out what `append_to_config` added, if it is still there in those words.
    pub fn cut_from_config(&self, text: &str) -> Result<()> {
        self.edit_config(|config| {
            let Some(at) = config.windows(text.len()).position(|found| found == text.as_bytes()) else { return };
            let (end, unended) = (at + text.len(), at > 0 && config[at - 1] != b'\n');
            config.drain(at + usize::from(unended && end < config.len())..end);
        })
    }

    /// Follows git's own protocol: the new text goes into `config.lock`, which then takes the file's place.
    fn edit_config(&self, edit: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        let path = self.common_dir.join("config").canonicalize()?;
        let lock = path.with_added_extension("lock");
        let mut file = File::create_new(&lock)
            .with_context(|| format!("cannot create {}; remove it if no git command is running", lock.display()))?;
        let lock = tempfile::TempPath::try_from_path(lock)?;
        file.set_permissions(fs::metadata(&path)?.permissions())?;
        let mut config = fs::read(&path)?;
        edit(&mut config);
        file.write_all(&config)?;
        file.sync_all()?;
        lock.persist(&path).with_context(|| format!("cannot write {}", path.display()))
    }
}
