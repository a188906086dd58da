//! Beyond Linux nothing is watched: FSEvents reports late, and kqueue needs each file open.

use std::path::Path;

pub enum Watch {}

impl Watch {
    pub fn new(_root: &Path) -> Option<Watch> {
        None
    }

    pub fn covers(&self, _folder: &[u8]) -> bool {
        match *self {}
    }

    pub fn add(&mut self, _folder: &[u8]) -> Option<()> {
        match *self {}
    }

    pub fn take(&self) -> Option<Vec<Vec<u8>>> {
        match *self {}
    }
}
