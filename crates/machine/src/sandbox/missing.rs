//! The same interface on systems that have no sandbox, where no value of these types can exist.

use std::{convert::Infallible, io, path::Path};

use super::Confinement;
use crate::process::Launch;

#[derive(Clone)]
pub struct Sandbox(Infallible);

pub struct Guard(Infallible);

impl Sandbox {
    pub async fn probe(_state: &Path) -> Result<Self, String> {
        Err("only Linux has a sandbox".to_owned())
    }

    pub fn tidy(&self, _workspace: &Path) {
        match self.0 {}
    }

    pub async fn confine(&self, _launch: Launch, _confinement: Confinement) -> io::Result<(Launch, Guard)> {
        match self.0 {}
    }
}

impl Guard {
    pub fn forget_answers(&self) {
        match self.0 {}
    }
}

pub fn finish_cleaning_up() {}

pub fn is_stand_in(_path: &Path) -> bool {
    false
}
