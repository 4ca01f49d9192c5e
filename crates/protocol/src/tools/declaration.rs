//! What is declared of a tool, and the macro that declares it.

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

use super::kind::Kind;
use crate::{Access, Scope};

/// A tool, by the type of its arguments.
pub trait Tool: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static {
    type Kind: Kind;
    type Output: Serialize + Send + 'static;

    const DECLARATION: Declaration;
    const NAME: &'static str = Self::DECLARATION.name;

    fn summary(&self) -> Option<Summary>;
}

#[derive(Clone, Copy, Debug)]
pub struct Declaration {
    pub name: &'static str,
    pub title: &'static str,
    pub effect: Effect,
    /// What a token needs to list it, call it and see its tasks. With `None`, any token may.
    pub scope: Option<Scope>,
    /// Also lets a token list it and call it, for calls that become tasks of a tool with this scope.
    pub or_scope: Option<Scope>,
    /// Further scopes that a call needs: always, or when it uses the named argument.
    pub also: &'static [(Scope, Option<&'static str>)],
    /// The least level that its workspace must have. `None` for a tool that has none.
    pub access: Option<Access>,
    /// Its tasks run long enough to be worth a card in the chat.
    pub card: bool,
    /// It takes `start_at`.
    pub can_wait: bool,
    /// Its output is Markdown, and not a program's.
    pub prose: bool,
}

/// What a call does to the world. Hosts decide from this whether to ask the person first, so it must be true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Changes nothing.
    Reads,
    /// Adds something, and destroys nothing.
    Adds,
    /// Ends or replaces something; doing so twice is the same as once.
    Ends,
    /// Replaces something; doing so twice may differ from once.
    Changes,
    /// Runs code that may do anything, on the computer and beyond.
    Acts,
}

/// The argument that tells one call of a tool from another in a list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Summary {
    /// A message or a command, which says by itself what was asked.
    Request(String),
    /// A path or a name, which needs the tool's title beside it.
    Object(String),
}

impl Summary {
    pub fn text(&self) -> &str {
        let (Self::Request(text) | Self::Object(text)) = self;
        text
    }
}

/// Something that deals with every tool. [`visit_all`](super::visit_all) compiles only for a visitor that does.
pub trait Visit<T: Tool> {
    fn visit(&mut self);
}

/// Declares the tools of one subject. Every key but `or_scope` and `can_wait` must be given. `summary` is `Title`, or a [`Summary`] variant around
/// the name of an argument.
macro_rules! tools {
    ($(
        $(#[doc = $description:literal])+
        #[tool(
            name = $name:literal, title = $title:literal, kind = $kind:ident$(<$reply:ty>)?, effect = $effect:ident,
            output = $output:ty, scope = $scope:expr, $(or_scope = $or_scope:ident,)? also = [$($also:ident $(if $used:ident)?),*], access = $access:expr,
            summary = $summary:ident$(($summarised:ident))?, card = $card:literal, $(can_wait = $can_wait:literal,)? prose = $prose:literal,
        )]
        pub struct $type:ident { $($fields:tt)* }
    )+) => {
        $(
            $(#[doc = $description])+
            #[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
            pub struct $type { $($fields)* }

            impl $crate::tools::Tool for $type {
                type Kind = $crate::tools::kind::$kind$(<$reply>)?;
                type Output = $output;

                #[allow(unused_imports, reason = "`None` names no variant")]
                const DECLARATION: $crate::tools::Declaration = $crate::tools::Declaration {
                    name: $name,
                    title: $title,
                    effect: $crate::tools::Effect::$effect,
                    scope: { use $crate::Scope::*; $scope },
                    or_scope: $crate::tools::tools!(@scope $($or_scope)?),
                    also: &[$(($crate::Scope::$also, $crate::tools::tools!(@argument $type $($used)?))),*],
                    access: { use $crate::Access::*; $access },
                    card: $card,
                    can_wait: false $(|| $can_wait)?,
                    prose: $prose,
                };

                fn summary(&self) -> Option<$crate::tools::Summary> {
                    $crate::tools::tools!(@summary self $summary $($summarised)?)
                }
            }
        )+

        pub(super) mod all {
            use $crate::tools::Visit;

            pub trait Visitor: Sized $(+ Visit<super::$type>)+ {}
            impl<V: Sized $(+ Visit<super::$type>)+> Visitor for V {}

            pub fn visit(visitor: &mut impl Visitor) {
                $(Visit::<super::$type>::visit(visitor);)+
            }
        }
    };
    (@scope) => { None };
    (@scope $scope:ident) => { Some($crate::Scope::$scope) };
    (@argument $type:ident) => { None };
    (@argument $type:ident $field:ident) => {{
        // Fails to compile if there is no such argument.
        let _ = std::mem::offset_of!($type, $field);
        Some(stringify!($field))
    }};
    (@summary $tool:ident Title) => { None };
    (@summary $tool:ident $variant:ident $field:ident) => {
        Option::<String>::from($tool.$field.clone()).map($crate::tools::Summary::$variant)
    };
}
pub(super) use tools;
