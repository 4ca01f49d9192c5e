//! Carries conversations and memory that are kept as files.
//!
//! What goes out is tamed, so the two copies of a conversation differ. Each is compared with its own
//! last state, and only what it gained since is added to the other.

use std::{io, path::Path};

use serde::{Deserialize, Serialize};

use super::{
    Homes, Way,
    book::{Book, digest},
    home::{Home, SMALL, Stamp},
    layout::{Claims, Item, Kind, Layout, has_speech},
    report,
};

const MAX_CONVERSATION: u64 = 512 << 20;
/// For one call, so that sparse files in a sandbox cannot fill the disk.
const MAX_TAKEN_OUT: u64 = 1 << 30;
const STALE_INDEX: &str = "stale index";

pub(super) struct Files {
    layout: Layout,
    claims: Claims,
    /// By the path in the owner's home.
    pairs: Book<Pair>,
    flags: Book<bool>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Pair {
    private_path: String,
    owner: Seen,
    private: Seen,
    /// The private file as it was when it clashed with the owner's, and was saved beside that.
    set_aside: Option<Stamp>,
    /// Something was said on both sides.
    #[serde(default)]
    is_forked: bool,
}

/// A file as it was when the two were last in step.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Seen {
    stamp: Option<Stamp>,
    length: usize,
    digest: String,
}

impl Seen {
    fn new(content: &[u8], stamp: Stamp) -> Self {
        Self { stamp: Some(stamp), length: content.len(), digest: digest(content) }
    }

    /// What `content` has gained, if it has lost nothing.
    fn gain<'a>(&self, content: &'a [u8]) -> Option<&'a [u8]> {
        let (start, rest) = content.split_at_checked(self.length)?;
        (digest(start) == self.digest).then_some(rest)
    }
}

impl Files {
    pub fn new(layout: Layout, ledger: &Path) -> Self {
        let (pairs, flags) = (Book::open(ledger, "files.json"), Book::open(ledger, "flags.json"));
        Self { layout, claims: Claims::new(ledger), pairs, flags }
    }

    /// `alone` says that no agent is running on the private home.
    pub fn bring_in(&mut self, homes: &Homes, alone: bool) -> io::Result<()> {
        for item in self.layout.find(homes, Way::In, &mut self.claims) {
            report(&item.owner, self.bring(&item, homes));
        }
        // What the owner deleted goes from the private home too.
        self.pairs.retain(|path, pair| {
            homes.owner.stamp(path).is_some()
                || !pair.is_saved(homes.private.stamp(&pair.private_path))
                || homes.private.remove(&pair.private_path).is_err()
        });
        if alone && self.flags.get(STALE_INDEX) == Some(&true) {
            report("its index", self.layout.drop_private_index(&homes.private));
            self.flags.set(STALE_INDEX, false);
        }
        self.save()
    }

    pub fn take_out(&mut self, homes: &Homes) -> io::Result<()> {
        let (mut room, mut new) = (MAX_TAKEN_OUT, Vec::new());
        for item in self.layout.find(homes, Way::Out, &mut self.claims) {
            let (pair, stamp) = (self.pair(&item), homes.private.stamp(&item.private));
            let size = stamp.map_or(0, |stamp| stamp.size);
            if item.kind == Kind::Given || pair.is_saved(stamp) || size > room {
                continue;
            }
            room -= size;
            if homes.owner.stamp(&item.owner).is_none() {
                if self.layout.is_taken(&homes.owner, &item.owner) {
                    continue;
                }
                new.push(item.owner.clone());
            }
            report(&item.private, self.take(&item, pair, homes));
        }
        if let Some(first) = new.iter().min() {
            report("its index", self.layout.index_from(&homes.owner, first));
        }
        self.save()
    }

    pub fn is_forked(&self, path: &str) -> bool {
        self.pairs.get(path).is_some_and(|pair| pair.is_forked && pair.set_aside.is_some())
    }

    fn bring(&mut self, item: &Item, homes: &Homes) -> io::Result<()> {
        let (pair, private) = (self.pair(item), homes.private.stamp(&item.private));
        let in_step = private.is_some() && pair.set_aside.is_none();
        if in_step && homes.owner.stamp(&item.owner) == pair.owner.stamp
            || item.kind != Kind::Given && !pair.is_saved(private)
        {
            return Ok(());
        }
        let (content, stamp) = read(&homes.owner, &item.owner, &item.kind)?;
        let private = match pair.owner.gain(&content) {
            Some(gain) if in_step && item.kind.is_log() => {
                append(&homes.private, &item.private, &item.kind, gain)?
            }
            // Agents sort conversations by this time.
            _ => Seen::new(&content, homes.private.write(&item.private, &*content, Some(stamp.modified))?),
        };
        let owner = Seen::new(&content, stamp);
        self.pairs.set(&item.owner, Pair { owner, private, set_aside: None, is_forked: false, ..pair });
        self.flags.set(STALE_INDEX, true);
        Ok(())
    }

    fn take(&mut self, item: &Item, mut pair: Pair, homes: &Homes) -> io::Result<()> {
        let (content, stamp) = read(&homes.private, &item.private, &item.kind)?;
        let tame = |part: &[u8], is_start| self.layout.tame(item, part, is_start);
        let replace = || {
            let tamed = tame(&content, true)?;
            homes.owner.write(&item.owner, &*tamed, None).map(|stamp| Seen::new(&tamed, stamp))
        };
        let owners = homes.owner.stamp(&item.owner);
        let untouched = pair.set_aside.is_none()
            && (owners == pair.owner.stamp
                || read(&homes.owner, &item.owner, &item.kind)
                    .is_ok_and(|(now, _)| pair.owner.gain(&now).is_some_and(<[u8]>::is_empty)));
        pair.owner = match pair.private.gain(&content) {
            Some([]) if pair.set_aside.is_none() => pair.owner,
            _ if owners.is_none() => replace()?,
            _ if untouched && !item.kind.is_log() => replace()?,
            Some(gain) if untouched => {
                append(&homes.owner, &item.owner, &item.kind, &tame(gain, pair.private.length == 0)?)?
            }
            // All that it has added is what an agent notes as it leaves.
            Some(gain) if item.kind.is_log() && !has_speech(gain) => {
                self.pairs.set(&item.owner, Pair { set_aside: Some(stamp), ..pair });
                return Ok(());
            }
            _ => {
                // One name for as long as the two stay apart, and one that no agent reads.
                let parted = digest(serde_json::to_vec(&pair.private)?);
                let aside = format!("{}.sandbox-{parted}", item.owner);
                homes.owner.write(&aside, &*tame(&content, true)?, None)?;
                self.pairs.set(&item.owner, Pair { set_aside: Some(stamp), is_forked: true, ..pair });
                return Ok(());
            }
        };
        self.pairs.set(&item.owner, Pair { private: Seen::new(&content, stamp), set_aside: None, ..pair });
        Ok(())
    }

    fn pair(&self, item: &Item) -> Pair {
        let known = self.pairs.get(&item.owner).filter(|pair| pair.private_path == item.private);
        known.cloned().unwrap_or_else(|| Pair { private_path: item.private.clone(), ..Pair::default() })
    }

    fn save(&mut self) -> io::Result<()> {
        self.pairs.save().and(self.flags.save()).and(self.claims.save())
    }
}

impl Pair {
    /// Whether the owner has all that the private file holds.
    fn is_saved(&self, private: Option<Stamp>) -> bool {
        private.is_none() || private == self.set_aside.or(self.private.stamp)
    }
}

/// A log is read up to its last whole line, since the agent may be writing the next.
fn read(home: &Home, path: &str, kind: &Kind) -> io::Result<(Vec<u8>, Stamp)> {
    let (mut content, stamp) = home.read(path, if *kind == Kind::Note { SMALL } else { MAX_CONVERSATION })?;
    if kind.is_log() {
        content.truncate(content.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
    }
    Ok((content, stamp))
}

/// What another writer adds meanwhile must count as a change, so the result describes our bytes alone.
fn append(home: &Home, path: &str, kind: &Kind, gain: &[u8]) -> io::Result<Seen> {
    let (mut content, before) = read(home, path, kind)?;
    // A line that a killed agent left unfinished must not swallow ours.
    if before.size != content.len() as u64 {
        home.append(path, b"\n")?;
        (content, _) = read(home, path, kind)?;
    }
    let stamp = home.append(path, gain)?;
    content.extend(gain);
    Ok(Seen::new(&content, Stamp { size: content.len() as u64, ..stamp }))
}
