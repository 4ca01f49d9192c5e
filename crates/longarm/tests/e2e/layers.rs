//! Modules import only downwards. Cargo sees to that between crates, and this inside each.
//!
//! A crate's `lib.rs` lists its modules in groups, from the bottom up, with an empty line between groups.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use regex::Regex;

const LAYERED: [&str; 7] = ["store", "identity", "ledger", "calls", "gateway", "device", "checkpoints"];

/// For each name at the crate's root, the module that it comes from and that module's layer.
fn layers_of(lib: &str) -> HashMap<String, (String, usize)> {
    let (module, export) = (
        Regex::new(r"(?m)^(?:pub )?mod (\w+);").unwrap(),
        Regex::new(r"pub use (\w+)::\{?([^;}]+)").unwrap(),
    );
    let mut layers = HashMap::new();
    for (layer, group) in lib.split("\n\n").enumerate() {
        layers.extend(module.captures_iter(group).map(|it| (it[1].to_owned(), (it[1].to_owned(), layer))));
    }
    for export in export.captures_iter(lib) {
        let Some(home) = layers.get(&export[1]).cloned() else { continue };
        layers.extend(
            export[2].split(',').map(|name| (name.rsplit(' ').next().unwrap().to_owned(), home.clone())),
        );
    }
    layers
}

/// The names at the crate's root that are reached from code which is `depth` modules below it.
fn names_reached(code: TokenStream, depth: usize) -> Vec<String> {
    let tokens: Vec<_> = code.into_iter().collect();
    let word =
        |back: usize, at: usize| at.checked_sub(back).map_or(String::new(), |at| tokens[at].to_string());
    let follows = |name: &str, steps: usize, at: usize| word(3 * steps, at) == name && word(1, at) == ":";
    let mut names = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let is_at_root = follows("crate", 1, at) || (1..=depth).all(|steps| follows("super", steps, at));
        match token {
            TokenTree::Group(list) if is_at_root => {
                let list: Vec<_> = list.stream().into_iter().map(|token| token.to_string()).collect();
                names.extend(list.split(|token| token == ",").filter_map(|path| path.first().cloned()));
            }
            TokenTree::Group(group) => {
                let is_module = group.delimiter() == Delimiter::Brace && word(2, at) == "mod";
                names.extend(names_reached(group.stream(), depth + usize::from(is_module)));
            }
            _ if is_at_root => names.push(token.to_string()),
            _ => {}
        }
    }
    names
}

/// What `code`, which is the file `path` under `src`, imports from its own layer or a higher one.
fn upward_imports(lib: &str, path: &Path, code: &str) -> Vec<String> {
    let mut modules: Vec<_> = path.with_extension("").iter().map(|part| part.display().to_string()).collect();
    modules.pop_if(|last| last == "mod");
    let layers = layers_of(lib);
    let (own, own_layer) = &layers[&modules[0]];
    let mut names = names_reached(code.parse().unwrap(), modules.len());
    names.retain(|name| layers.get(name).is_none_or(|(home, layer)| home != own && layer >= own_layer));
    names
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
fn no_module_imports_from_its_own_layer_or_a_higher_one() {
    for name in LAYERED {
        let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name).join("src");
        let lib = fs::read_to_string(src.join("lib.rs")).unwrap();
        for file in files_under(&src) {
            let path = file.strip_prefix(&src).unwrap();
            if path.extension() == Some("rs".as_ref()) && path != "lib.rs" {
                let upward = upward_imports(&lib, path, &fs::read_to_string(&file).unwrap());
                assert!(upward.is_empty(), "{name}/src/{} imports {upward:?}", path.display());
            }
        }
    }
}

#[test]
fn an_upward_import_is_found_however_it_is_spelt() {
    let lib = "mod low;\n\nmod beside;\nmod middle;\n\npub mod high;\n\npub use high::{One, Two};";
    let found = |path: &str, code: &str| upward_imports(lib, Path::new(path), code);
    assert_eq!(
        found("middle.rs", "use crate::{low::high, middle::A, high::{B, C}, beside};"),
        ["high", "beside"]
    );
    assert_eq!(found("middle.rs", "fn f() { format!(\"{}\", crate::Two) } use crate::*;"), ["Two", "*"]);
    assert_eq!(found("middle/mod.rs", "use super::high; mod tests { use super::beside; }"), ["high"]);
    assert_eq!(found("middle/part.rs", "use super::beside; use super::super::high;"), ["high"]);
}
