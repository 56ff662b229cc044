//! Every kind of filter, as one closed set. A new kind is a variant here, and the compiler then
//! asks for the rest.

use super::error::{Error, Result};
use super::foreign::java::Java;
use super::foreign::redisbloom::{RedisBloom, RedisCuckoo};
use super::kinds::bloom::{Bloom, SmallBloom};
use super::kinds::contract::Store;
use super::kinds::counting::Counting;
use super::kinds::cuckoo::Cuckoo;
use super::kinds::list::List;
use super::kinds::stages::Stages;
use super::kinds::window::{AgedHashes, Window};
use super::legacy;
use super::parts::budget::Budget;
use super::parts::hash_array::HashArray;
use super::parts::wire::Reader;
use super::spec::{Kind, Spec};
use crate::forms::Form;

/// The format version, which fixes how a filter hashes, sizes, grows and evicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    V1 = 1,
    V2 = 2,
    /// It has the rules of version 2, and adds forms, list filters and counts in parts.
    V3 = 3,
    /// It adds the form `keys`, a list's reinstated entries, and a window filter's longer small stage.
    V4 = 4,
}

impl Version {
    pub const NEWEST: Self = Self::V4;

    /// The oldest version that can describe the spec.
    pub fn needed_for(spec: &Spec) -> Self {
        match (spec.form, spec.kind) {
            (Form::Keys, _) => Self::V4,
            (Form::Domains | Form::Ips | Form::Hex, _) | (_, Kind::List) => Self::V3,
            (Form::Lines, _) => Self::V1,
        }
    }

    pub fn from_number(number: u8) -> Option<Self> {
        [Self::V1, Self::V2, Self::V3, Self::V4]
            .into_iter()
            .find(|&version| version as u8 == number)
    }
}

pub enum Body {
    /// Textbook filters too.
    Bloom(Stages<Bloom, SmallBloom>),
    Counting(Stages<Counting, HashArray>),
    Window(Stages<Window, AgedHashes>),
    Cuckoo(Stages<Cuckoo, HashArray>),
    List(Stages<List>),
    RedisBloom(Stages<RedisBloom>),
    RedisCuckoo(Stages<RedisCuckoo>),
    Java(Stages<Java>),
    LegacyBloom(Stages<legacy::bloom::Bloom, HashArray>),
    LegacyCounting(Stages<legacy::counting::Counting, HashArray>),
    LegacyWindow(Stages<legacy::window::Window, AgedHashes<false>>),
    /// Of versions 2 and 3.
    OlderWindow(Stages<Window, AgedHashes<false>>),
    LegacyCuckoo(Stages<legacy::cuckoo::Cuckoo, HashArray>),
}

/// Evaluates `$step` with `$kind` bound to the contents, whatever their type. With a second name,
/// that is bound to the variant, which turns such contents into a body again.
macro_rules! each_kind {
    ($body:expr, $kind:ident $(, $variant:ident)? => $step:expr) => {
        match $body {
            Body::Bloom($kind) => { $(let $variant = Body::Bloom;)? $step }
            Body::Counting($kind) => { $(let $variant = Body::Counting;)? $step }
            Body::Window($kind) => { $(let $variant = Body::Window;)? $step }
            Body::Cuckoo($kind) => { $(let $variant = Body::Cuckoo;)? $step }
            Body::List($kind) => { $(let $variant = Body::List;)? $step }
            Body::RedisBloom($kind) => { $(let $variant = Body::RedisBloom;)? $step }
            Body::RedisCuckoo($kind) => { $(let $variant = Body::RedisCuckoo;)? $step }
            Body::Java($kind) => { $(let $variant = Body::Java;)? $step }
            Body::LegacyBloom($kind) => { $(let $variant = Body::LegacyBloom;)? $step }
            Body::LegacyCounting($kind) => { $(let $variant = Body::LegacyCounting;)? $step }
            Body::LegacyWindow($kind) => { $(let $variant = Body::LegacyWindow;)? $step }
            Body::OlderWindow($kind) => { $(let $variant = Body::OlderWindow;)? $step }
            Body::LegacyCuckoo($kind) => { $(let $variant = Body::LegacyCuckoo;)? $step }
        }
    };
}

/// The same for the kinds that can delete, and `None` for the others.
macro_rules! if_it_deletes {
    ($body:expr, $kind:ident => $step:expr) => {
        match $body {
            Body::Counting($kind) => Some($step),
            Body::Cuckoo($kind) => Some($step),
            Body::RedisCuckoo($kind) => Some($step),
            Body::LegacyCounting($kind) => Some($step),
            Body::LegacyCuckoo($kind) => Some($step),
            Body::Bloom(_) | Body::Window(_) | Body::RedisBloom(_) | Body::Java(_) => None,
            Body::List(_) | Body::LegacyBloom(_) | Body::LegacyWindow(_) | Body::OlderWindow(_) => {
                None
            }
        }
    };
}

/// The same for the kinds that forget.
macro_rules! if_it_is_timed {
    ($body:expr, $kind:ident => $step:expr) => {
        if let Body::Window($kind) = $body {
            Some($step)
        } else if let Body::OlderWindow($kind) = $body {
            Some($step)
        } else if let Body::LegacyWindow($kind) = $body {
            Some($step)
        } else {
            None
        }
    };
}

pub(super) use {each_kind, if_it_deletes, if_it_is_timed};

/// Evaluates `$make` as the contents that a spec of this version has.
macro_rules! body_for {
    ($spec:expr, $version:expr, $make:expr) => {
        match ($spec.kind, $version) {
            _ if $version < Version::needed_for($spec) => {
                Err(Error::Unsuitable("its kind or its form needs a later format version"))
            }
            (Kind::Bloom | Kind::Textbook { .. }, Version::V1) => $make.map(Body::LegacyBloom),
            (Kind::Counting, Version::V1) => $make.map(Body::LegacyCounting),
            (Kind::Window { .. }, Version::V1) => $make.map(Body::LegacyWindow),
            (Kind::Cuckoo(_), Version::V1) => $make.map(Body::LegacyCuckoo),
            (Kind::Java { .. }, Version::V1) => {
                Err(Error::Damaged("a filter from Java is impossible"))
            }
            (Kind::Bloom | Kind::Textbook { .. }, _) => $make.map(Body::Bloom),
            (Kind::Counting, _) => $make.map(Body::Counting),
            (Kind::Window { .. }, Version::V2 | Version::V3) => $make.map(Body::OlderWindow),
            (Kind::Window { .. }, _) => $make.map(Body::Window),
            (Kind::Cuckoo(_), _) => $make.map(Body::Cuckoo),
            (Kind::List, _) => $make.map(Body::List),
            (Kind::RedisBloom { .. }, _) => $make.map(Body::RedisBloom),
            (Kind::RedisCuckoo(_), _) => $make.map(Body::RedisCuckoo),
            (Kind::Java { .. }, _) => $make.map(Body::Java),
        }
    };
}

impl Body {
    pub fn empty(spec: &Spec, version: Version, budget: &dyn Budget) -> Result<Self> {
        body_for!(spec, version, Stages::empty(spec, budget))
    }

    /// The dense stage of a new filter, not allocated. It can only tell its sizes.
    pub fn planned(spec: &Spec) -> Result<Self> {
        body_for!(spec, Version::NEWEST, Stages::planned(spec))
    }

    pub fn decode(spec: &Spec, version: Version, stage: u8, reader: &mut Reader) -> Result<Self> {
        body_for!(spec, version, Stages::decode(stage, spec, reader))
    }

    /// Moves the body out, leaving one that holds no memory.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::Counting(Stages::Small(HashArray::default())))
    }

    /// The oldest version that can store it, so that as many modules as possible can open it.
    pub fn version(&self, spec: &Spec) -> Version {
        let of_rules = match self {
            Self::List(list) if list.dense().is_some_and(List::has_reinstated) => Version::V4,
            Self::Window(_) => Version::V4,
            Self::Bloom(_)
            | Self::Counting(_)
            | Self::OlderWindow(_)
            | Self::Cuckoo(_)
            | Self::List(_)
            | Self::Java(_) => Version::V2,
            Self::LegacyBloom(_)
            | Self::LegacyCounting(_)
            | Self::LegacyWindow(_)
            | Self::LegacyCuckoo(_) => Version::V1,
            // Their formats have not changed, so older modules open them.
            Self::RedisBloom(_) | Self::RedisCuckoo(_) => Version::V1,
        };
        of_rules.max(Version::needed_for(spec))
    }

    pub fn dense(&self) -> Option<&dyn Store> {
        each_kind!(self, kind => kind.dense().map(|dense| dense as _))
    }

    pub fn dense_mut(&mut self) -> Option<&mut dyn Store> {
        each_kind!(self, kind => kind.dense_mut().map(|dense| dense as _))
    }
}
