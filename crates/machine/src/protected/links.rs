//! Follows links by their text, also where they lead to nothing yet.

use std::path::{Component, Path, PathBuf};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// The place of each link on the way along an absolute path, and then the place where it ends.
pub(crate) fn way_to(path: &Path) -> Vec<PathBuf> {
    let (mut way, mut here, mut ahead) = (Vec::new(), PathBuf::new(), path.to_owned());
    'link: loop {
        let mut names = ahead.components();
        while let Some(name) = names.next() {
            if name == Component::ParentDir {
                here.pop();
                continue;
            }
            here.extend(Some(name).filter(|name| *name != Component::CurDir));
            if let Some(target) = here.read_link().ok().filter(|_| way.len() < MOST_LINKS) {
                way.push(here.clone());
                here.pop();
                ahead = target.join(names.as_path());
                continue 'link;
            }
        }
        way.push(here);
        return way;
    }
}

/// Where an absolute path ends.
pub fn end_of(path: &Path) -> PathBuf {
    way_to(path).pop().unwrap_or_default()
}
