//! Shows each of git's config files at its own path, so that git itself decides which of them hold where.

use std::{io, path::Path};

use bstr::ByteSlice;

use super::{registries::is_secret_name, toolchains::show_program};
use crate::{
    environment::{in_home, listed, without_logins},
    git::Layout,
    git_data::{Setting, Settings, Use, write_settings},
    protected::{Named, end_of},
    sandbox::linux::view::View,
};

/// Git reads these without being told to.
const USUAL: [&str; 2] = [".config/git/ignore", ".config/git/attributes"];

/// Logins, and the programs that fetch them.
const LEFT_OUT: [&str; 3] = ["credential", "sendemail", "imap"];

pub(in crate::sandbox) fn show(view: &mut View, repositories: &[Layout]) -> io::Result<()> {
    USUAL.into_iter().filter_map(in_home).for_each(|path| view.watch_and_show(&path));
    let users = Settings::in_force(None);
    for file in &users.files {
        view.show_edited(&file.path, |_| without_secrets(&file.settings))?;
    }
    show_named(view, &users, "/".as_ref());

    for layout in repositories {
        let settings = Settings::in_force(Some(layout));
        view.inputs.include(&settings.inputs);
        for file in settings.files.iter().filter(|file| !users.files.iter().any(|it| it.path == file.path)) {
            let real = end_of(&file.path);
            if !view.shows(&real) && !real.starts_with(&layout.common) {
                view.show_edited(&file.path, |_| without_secrets(&file.settings))?;
            }
        }
        show_named(view, &settings, &layout.top);
        // A hook that is missing is skipped in silence.
        let hooks = layout.common.join("hooks");
        let linked = hooks.read_dir().into_iter().flatten().flatten().map(|hook| hook.path()).chain([hooks]);
        view.inputs.include(&Named::of(&layout.top).git_inputs);
        linked.filter(|path| path.is_symlink()).for_each(|link| view.show(&end_of(&link)));
    }
    Ok(())
}

fn show_named(view: &mut View, settings: &Settings, top: &Path) {
    for (path, how) in settings.paths(top) {
        if view.is_writable(&end_of(&path)) {
            continue;
        }
        view.watch_and_show(&path);
        if how == Use::Run {
            let programs = path.read_dir().into_iter().flatten().flatten().map(|hook| hook.path());
            programs.chain([path]).for_each(|program| show_program(view, &program));
        }
    }
}

fn without_secrets(settings: &[Setting]) -> Vec<u8> {
    let is_shown = |setting: &&Setting| match setting.parts() {
        ("alias" | "user" | "author" | "color", ..) => true,
        ("http", _, name) if listed("extraheader cookiefile sslcert", name) => false,
        (section, _, name) => !LEFT_OUT.contains(&section) && !is_secret_name(name),
    };
    let plain = |text: &bstr::BString| text.to_str().map_or(text.clone(), |text| without_logins(text).into());
    let shown = settings.iter().filter(is_shown);
    write_settings(&Vec::from_iter(
        shown.map(|it| Setting { key: plain(&it.key), value: it.value.as_ref().map(plain) }),
    ))
}
