//! Named queues that a member may leave from any position.

use std::{
    collections::{HashMap, VecDeque},
    hash::Hash,
};

use tokio_util::sync::CancellationToken;

/// A queue that is empty takes no memory.
pub struct Queues<Name> {
    members: HashMap<Name, VecDeque<Member>>,
    last_number: u64,
}

struct Member {
    number: u64,
    has_left: bool,
    /// Cancelled once it and all those ahead of it have left.
    cleared: CancellationToken,
}

impl<Name> Default for Queues<Name> {
    fn default() -> Self {
        Self { members: HashMap::new(), last_number: 0 }
    }
}

impl<Name: Eq + Hash> Queues<Name> {
    /// Cancelled once all who are in the queue now have left it. `None` if nobody is.
    pub fn cleared(&self, queue: &Name) -> Option<CancellationToken> {
        Some(self.members.get(queue)?.back()?.cleared.clone())
    }

    /// Of those that are not empty.
    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.members.keys()
    }

    /// Gives the number to leave with.
    pub fn join(&mut self, queue: Name) -> u64 {
        self.last_number += 1;
        let member = Member { number: self.last_number, has_left: false, cleared: CancellationToken::new() };
        self.members.entry(queue).or_default().push_back(member);
        self.last_number
    }

    pub fn leave(&mut self, queue: &Name, number: u64) {
        let Some(members) = self.members.get_mut(queue) else { return };
        if let Ok(position) = members.binary_search_by_key(&number, |member| member.number) {
            members[position].has_left = true;
        }
        while let Some(first) = members.pop_front_if(|first| first.has_left) {
            first.cleared.cancel();
        }
        if members.is_empty() {
            self.members.remove(queue);
        }
    }
}
