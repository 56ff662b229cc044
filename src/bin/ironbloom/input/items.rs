//! The items or entries that a batch of lines gave, kept end to end so that none is allocated.

use ironbloom::forms::{Entry, Scope};

/// Whether what an entry covers is to read present or absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Entry,
    Exception,
    /// An entry that is given once more, because it wins over a wider exception.
    Reinstated,
}

/// Of the rules of one file that cover a name, the highest in rank wins. Among those up to
/// `AlwaysTransparent`, as in a resolver, the narrowest does.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    #[default]
    Ordinary,
    /// Unbound's `local-data`.
    LocalData,
    /// Unbound's zone in which local data is ignored.
    AlwaysTransparent,
    AdblockException,
    Important,
    ImportantException,
    /// AdGuard's `dnsrewrite`.
    Rewrite,
    /// Anything in a file of `--except`. It wins in the other files too.
    Except,
}

impl Rank {
    pub const ALL: [Self; 8] = [
        Self::Ordinary,
        Self::LocalData,
        Self::AlwaysTransparent,
        Self::AdblockException,
        Self::Important,
        Self::ImportantException,
        Self::Rewrite,
        Self::Except,
    ];

    pub fn beats_wider(self, wider: Self) -> bool {
        (self, wider) != (Self::LocalData, Self::AlwaysTransparent)
            && self.max(Self::AlwaysTransparent) >= wider
    }
}

/// How a rule depends on the rest of its file.
#[derive(Clone, Copy, Default)]
pub struct Standing {
    pub rank: Rank,
    /// The hash by which another rule can cancel it, or 0.
    pub id: u64,
    /// Whether it only cancels the rule of this id, as `badfilter` does.
    pub cancels: bool,
}

#[derive(Clone)]
struct Item {
    end: usize,
    scope: Scope,
    role: Role,
    standing: Standing,
}

/// Spelt items, or a list's entries.
#[derive(Clone, Default)]
pub struct Items {
    bytes: Vec<u8>,
    items: Vec<Item>,
}

impl Items {
    #[inline]
    pub fn push(&mut self, entry: Entry) {
        self.push_as(Role::Entry, Standing::default(), entry);
    }

    #[inline]
    pub fn push_as(&mut self, role: Role, standing: Standing, Entry { scope, key }: Entry) {
        self.bytes.extend_from_slice(key);
        self.items.push(Item { end: self.bytes.len(), scope, role, standing });
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.entries(0).map(|(_, _, entry)| entry.key)
    }

    /// Those from the place `first` on.
    #[inline]
    pub fn entries(&self, first: usize) -> impl Iterator<Item = (Role, Standing, Entry<'_>)> {
        let mut start = self.start_of(first);
        self.items[first..].iter().map(move |&Item { end, scope, role, standing }| {
            let key = &self.bytes[std::mem::replace(&mut start, end)..end];
            (role, standing, Entry { scope, key })
        })
    }

    /// Keeps the first `len`.
    pub fn truncate(&mut self, len: usize) {
        self.bytes.truncate(self.start_of(len));
        self.items.truncate(len);
    }

    #[inline]
    fn start_of(&self, place: usize) -> usize {
        place.checked_sub(1).map_or(0, |before| self.items[before].end)
    }
}
