//! The same interface on systems that have no sandbox, where no value of these types can exist.

use std::{
    convert::Infallible,
    io,
    path::{Path, PathBuf},
};

use super::{Confinement, Findings, Terms};
use crate::process::Launch;

#[derive(Clone)]
pub struct Sandbox(Infallible);

pub struct Session(Infallible);

pub struct Forwarding(Infallible);

pub struct SetAside(Infallible);

#[derive(Clone)]
pub struct Loopback(Infallible);

impl Sandbox {
    pub async fn probe(_state: &Path) -> Result<Self, String> {
        Err("only Linux has a sandbox".to_owned())
    }

    pub fn recover(&self) {
        match self.0 {}
    }

    pub fn home_of(&self, _: &Terms) -> io::Result<PathBuf> {
        match self.0 {}
    }

    pub async fn hand_to_owner(&self, _top: &Path) {
        match self.0 {}
    }

    pub async fn confine(&self, _: Launch, _: Confinement) -> io::Result<(Launch, Session)> {
        match self.0 {}
    }
}

impl Session {
    pub async fn resume(&self) -> io::Result<()> {
        match self.0 {}
    }

    pub async fn rest(&self) -> Findings {
        match self.0 {}
    }

    pub async fn end(&self) -> Findings {
        match self.0 {}
    }

    pub async fn forward(&self, _port: u16) -> io::Result<Forwarding> {
        match self.0 {}
    }

    pub fn loopback(&self) -> Loopback {
        match self.0 {}
    }

    pub fn take_set_aside(&self, _quiet_for: std::time::Duration) -> Vec<SetAside> {
        match self.0 {}
    }

    pub async fn put_back(&self, _: SetAside) -> io::Result<()> {
        match self.0 {}
    }

    pub fn terms(&self) -> &Terms {
        match self.0 {}
    }

    pub fn unmirrored(&self) -> Vec<(PathBuf, String)> {
        match self.0 {}
    }

    pub fn shows(&self, _: &Path) -> bool {
        match self.0 {}
    }
}

impl Loopback {
    pub async fn connect(&self, _: std::net::SocketAddr) -> io::Result<tokio::net::TcpStream> {
        match self.0 {}
    }
}

impl Forwarding {
    pub fn notice(&self) -> Option<String> {
        match self.0 {}
    }
}

impl SetAside {
    pub fn all(_state: &Path) -> Vec<Self> {
        Vec::new()
    }

    pub fn path(&self) -> &Path {
        match self.0 {}
    }

    pub fn time(&self) -> std::time::SystemTime {
        match self.0 {}
    }

    pub fn text(&self) -> String {
        match self.0 {}
    }

    pub fn put_back(self) -> io::Result<()> {
        match self.0 {}
    }
}

pub fn finish_cleaning_up() {}

pub fn has_made(_state: &Path, _git_folder: &Path) -> bool {
    false
}
