//! Tells which new files look like secrets, and so are committed only when named.

use std::{io::Read, path::Path};

use bstr::ByteSlice;
use cap_std::fs::Dir;

use crate::{environment::listed, folder::open_regular};

/// A `*` at the end matches the rest of a name.
const NAMES: &str = "
    .env .env.* .envrc.local .dev.vars id_rsa id_dsa id_ecdsa id_ecdsa_sk id_ed25519 id_ed25519_sk .pypirc .htpasswd
    credentials.json credentials.toml secrets.json secrets.toml secrets.yml secrets.yaml client_secret* kubeconfig
    terraform.tfstate*";

const EXTENSIONS: &str = "env key p12 pfx p8 ppk jks keystore kdbx tfstate";

/// A name with one of these parts stands for a file to be filled in.
const PATTERNS: &str = "example sample template dist defaults schema pub";

/// Near a file's start.
const CONTENTS: [&str; 3] = ["\"private_key\": \"-----BEGIN", "aws_secret_access_key = ", ":_authToken=npm_"];

pub(super) fn looks_secret_by_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    (listed(NAMES, &name) || listed(EXTENSIONS, &extension))
        && !name.split(['.', '-', '_']).any(|part| listed(PATTERNS, part))
}

/// This blocks briefly.
pub(super) fn looks_secret(folder: &Dir, path: &Path) -> bool {
    let start = || {
        let mut start = Vec::new();
        open_regular(folder, path.as_ref()).ok()?.0.take(2048).read_to_end(&mut start).ok().map(|_| start)
    };
    let is_key = |line: &[u8]| line.starts_with(b"-----BEGIN ") && line.contains_str("PRIVATE KEY");
    looks_secret_by_name(path)
        || start().is_some_and(|start| {
            start.lines().any(is_key) || CONTENTS.iter().any(|sign| start.contains_str(sign))
        })
}
