//! Shows package managers' settings without their logins. With none at all, each would turn to its public registry.

use std::{
    env, fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use quick_xml::{Reader, Writer, events::Event};

use crate::{
    environment::{in_home, without_logins},
    folder::with_home,
    sandbox::linux::view::View,
};

type Edit<'a> = &'a dyn Fn(&str) -> String;

const PNPM: &str = ".config/pnpm/rc";

/// Each line of these has one key.
const BY_LINE: &str = "
    .npmrc .yarnrc .yarnrc.yml .config/pnpm/config.yaml .config/pip/pip.conf .pip/pip.conf .config/go/env
    .gradle/gradle.properties .gemrc .condarc";

const TOML: &str =
    ".cargo/config.toml .cargo/config .config/uv/uv.toml .config/pypoetry/config.toml .bunfig.toml";

const XML: &str = ".m2/settings.xml .m2/toolchains.xml";

/// A proxy is among them, since the sandbox has its own.
const SECRET_WORDS: [&str; 10] =
    ["token", "pass", "secret", "auth", "credential", "key", "login", "username", "proxy", "proxies"];

/// These only seem to be secrets.
const PLAIN_NAMES: [&str; 6] =
    ["goproxy", "gonoproxy", "always-auth", "npmalwaysauth", "keyring-provider", "init-author"];

pub(super) fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
        && !PLAIN_NAMES.iter().any(|plain| name.starts_with(plain))
}

/// `variables` are those that the owner lets in. A login that only refers to one of them stays.
pub(in crate::sandbox) fn show(view: &mut View, variables: &[String]) -> io::Result<()> {
    let by_line = |text: &str| lines_without_secrets(text, variables);
    let kinds: [(&str, Edit); 3] =
        [(BY_LINE, &by_line), (TOML, &toml_without_secrets), (XML, &xml_without_secrets)];
    for (names, edit) in kinds {
        for path in names.split_whitespace().filter_map(in_home) {
            let edit = |bytes: &[u8]| without_logins(&edit(&encoding_rs::UTF_8.decode(bytes).0)).into_bytes();
            view.show_edited(&path, edit)?;
        }
    }
    Ok(())
}

fn lines_without_secrets(text: &str, variables: &[String]) -> String {
    let is_shown = |line: &&str| {
        let line = line.trim();
        let (key, value) =
            line.split_once('=').or(line.split_once(": ")).or(line.split_once(' ')).unwrap_or_default();
        // npm and Yarn put a registry's address before the name.
        let name = key.trim_matches([' ', '"', ':']).rsplit(':').next().unwrap_or_default();
        let is_let_in = |name: &String| value.trim_matches([' ', '"', '\'']) == format!("${{{name}}}");
        !line.starts_with(['#', ';']) && (!is_secret_name(name) || variables.iter().any(is_let_in))
    };
    text.split_inclusive('\n').filter(is_shown).collect()
}

fn toml_without_secrets(text: &str) -> String {
    fn strip(value: &mut toml::Value) {
        match value {
            toml::Value::Table(table) => {
                table.retain(|name, value| value.is_table() || !is_secret_name(name));
                table.iter_mut().for_each(|(_, value)| strip(value));
            }
            toml::Value::Array(values) => values.iter_mut().for_each(strip),
            _ => {}
        }
    }
    let Ok(table) = text.parse::<toml::Table>() else { return BROKEN.into() };
    let mut settings = toml::Value::Table(table);
    strip(&mut settings);
    toml::to_string(&settings).unwrap_or(BROKEN.into())
}

/// It fails inside as the file that it stands for does outside.
const BROKEN: &str = "The owner's file cannot be parsed.\n";

fn xml_without_secrets(text: &str) -> String {
    let (mut reader, mut writer) = (Reader::from_str(text), Writer::new(Vec::new()));
    loop {
        let is_copied = match reader.read_event() {
            Ok(Event::Eof) => return String::from_utf8_lossy(&writer.into_inner()).into_owned(),
            Ok(Event::Start(tag))
                if &*tag == b"servers" || is_secret_name(&String::from_utf8_lossy(tag.name().0)) =>
            {
                reader.read_to_end(tag.name()).is_ok()
            }
            Ok(Event::Comment(_) | Event::Decl(_)) => true,
            Ok(event) => writer.write_event(event).is_ok(),
            Err(_) => false,
        };
        if !is_copied {
            return BROKEN.into();
        }
    }
}

/// Where pnpm keeps its store at the desk, without the version at the end. It records that in `node_modules`, and
/// would choose another inside, where it can make no hard link from the home folder.
pub(in crate::sandbox) fn pnpm_store(root: &Path) -> Option<PathBuf> {
    let stated =
        [PNPM, ".npmrc", ".config/pnpm/config.yaml"].into_iter().filter_map(in_home).find_map(|path| {
            let text = fs::read_to_string(path).ok()?;
            let value = text
                .lines()
                .find_map(|line| line.strip_prefix("store-dir").or(line.strip_prefix("storeDir")))?;
            Some(with_home(value.trim_matches([' ', '=', ':', '"']).as_ref()).into_owned())
        });
    let device = |path: &Path| path.metadata().ok().map(|found| found.dev());
    let usual = || match device(root) == device(&env::home_dir()?) {
        true => in_home(".local/share/pnpm/store"),
        false => {
            let is_ours = |folder: &&Path| rustix::fs::access(*folder, rustix::fs::Access::WRITE_OK).is_ok();
            let on_its_disk = root.ancestors().take_while(|folder| device(folder) == device(root));
            Some(on_its_disk.filter(is_ours).last()?.join(".pnpm-store"))
        }
    };
    stated.or_else(usual).filter(|path| path.is_absolute())
}

/// pnpm before version 11 takes its store only from a file, or from a variable at which npm complains.
pub(in crate::sandbox) fn name_pnpm_store(
    view: &mut View,
    store: &Path,
    variables: &[String],
) -> io::Result<()> {
    let Some(path) = in_home(PNPM) else { return Ok(()) };
    view.inputs.note(&path);
    let owners = lines_without_secrets(&fs::read_to_string(&path).unwrap_or_default(), variables);
    view.show_text(&path, format!("{}\nstore-dir={}\n", without_logins(&owners), store.display()).as_bytes())
}
