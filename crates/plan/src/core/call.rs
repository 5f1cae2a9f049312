//! Reads and writes as values. The planner only names them, and a provider carries them out.
//!
//! A kind lists its own with the macros `aws_reads!` and `writes!`.

use async_trait::async_trait;

use super::Fault;
use crate::kube::{KubeOp, KubeQuery};
use crate::{AwsOp, AwsQuery, RenderRequest};

/// A read. It is answered whole, every page of it, or it fails: `None` and an empty list always mean "absent".
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Query {
    /// Of AWS.
    Aws(AwsQuery),
    /// Of the cluster.
    Kube(KubeQuery),
    /// Of helm: a chart's objects.
    Render(RenderRequest),
}

/// A write, with concrete values only. Removing what is already gone succeeds.
#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "operations are few and short-lived")]
pub enum Op {
    /// To AWS.
    Aws(AwsOp),
    /// To the cluster.
    Kube(KubeOp),
}

/// The id of the update that a write started in EKS, if it started one.
pub type Receipt = Option<String>;

impl Op {
    /// Whether the answer to `query` may be out of date once this has run.
    pub fn outdates(&self, query: &Query) -> bool {
        match (self, query) {
            (Self::Aws(op), Query::Aws(query)) => op.touches().iter().any(|topic| topic.covers(&query.topic())),
            (Self::Kube(op), Query::Kube(query)) => op.outdates(query),
            _ => false,
        }
    }

    /// Whether this and the next operation of a step may be sent together.
    pub fn goes_with(&self, next: &Self) -> bool {
        match (self, next) {
            (Self::Aws(op), Self::Aws(next)) => op.goes_with(next),
            (Self::Kube(op), Self::Kube(next)) => op.goes_with(next),
            _ => false,
        }
    }

    /// Whether this does the same job as `earlier`.
    pub fn repeats(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Kube(op), Self::Kube(earlier)) => op.repeats(earlier),
            _ => self == earlier,
        }
    }
}

/// What a read of AWS is about. A write lists the topics that it touches, and their reads are then made again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topic {
    /// The path of the read's name, which is unique among all kinds.
    pub(crate) read: &'static str,
    /// The read's first argument. `None` stands for any.
    pub(crate) key: Option<String>,
}

impl Topic {
    fn covers(&self, asked: &Self) -> bool {
        self.read == asked.read && (self.key.is_none() || self.key == asked.key)
    }
}

/// Makes the reads `R` of one kind. The AWS provider has to implement this for every kind, or it does not compile.
#[async_trait]
pub trait Reads<R> {
    /// The kind's own answers.
    type Answer: Into<crate::Answer>;
    /// The answer that has the read's name.
    async fn read(&self, read: &R) -> Result<Self::Answer, Fault>;
}

/// The same for the writes `W` of one kind.
#[async_trait]
pub trait Writes<W> {
    /// Returns once the write is accepted.
    async fn write(&self, write: &W) -> Result<Receipt, Fault>;
}

/// One kind's share of an enum that has a variant for each kind.
pub(crate) trait Part<Whole> {
    /// `None` if it is another kind's.
    fn of(whole: &Whole) -> Option<&Self>;
}

/// Makes an enum of reads, an enum of their answers, and a method of the view for each.
macro_rules! reads {
    ($read:ident -> $answer:ident: $(
        $(#[$doc:meta])+ $name:ident $method:ident($($arg:ident: $arg_type:ty),*) -> $found:ty;
    )*) => {
        /// What can be read. The planner asks through the view's method for each.
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[allow(missing_docs, reason = "each read has to have a comment, which covers its arguments")]
        pub enum $read { $($(#[$doc])+ $name { $($arg: $arg_type),* }),* }

        /// The answer to the read of the same name.
        #[derive(Clone, Debug)]
        #[allow(clippy::large_enum_variant, reason = "answers are few, and held behind an Arc")]
        pub enum $answer { $($(#[$doc])+ $name($found)),* }

        impl<'a> $crate::View<'a> {$(
            $(#[$doc])+
            pub fn $method(&self, $($arg: impl Into<$arg_type>),*) -> $crate::Known<&'a $found> {
                let answer = self.answer($read::$name { $($arg: $arg.into()),* }.into())?;
                match $crate::core::Part::of(answer) {
                    Some($answer::$name(found)) => Ok(found),
                    _ => $crate::core::fail(concat!("wrong answer to ", stringify!($method))),
                }
            }
        )*}
    };
}

/// A kind's reads of AWS: the enums `Read` and `Answer`, and `Topics` for writes to name them by.
macro_rules! aws_reads {
    ($($(#[$doc:meta])+ $name:ident $method:ident($($arg:ident),*) -> $found:ty;)*) => {
        $crate::core::reads! { Read -> Answer: $($(#[$doc])+ $name $method($($arg: String),*) -> $found;)* }

        /// The reads by name.
        #[derive(Clone, Copy, Debug)]
        pub enum Topics { $($(#[$doc])+ $name),* }

        impl Topics {
            /// This read, whatever its arguments.
            pub fn all(self) -> $crate::Topic {
                let read = match self { $(Self::$name => concat!(module_path!(), "::", stringify!($name))),* };
                $crate::Topic { read, key: None }
            }

            /// This read, where its first argument is `key`.
            pub fn of(self, key: &str) -> $crate::Topic {
                $crate::Topic { key: Some(key.into()), ..self.all() }
            }
        }

        impl Read {
            pub(crate) fn topic(&self) -> $crate::Topic {
                let (name, arguments): (_, &[&String]) = match self {
                    $(Self::$name { $($arg),* } => (Topics::$name, &[$($arg),*])),*
                };
                arguments.first().map_or_else(|| name.all(), |key| name.of(key))
            }
        }
    };
}

/// A kind's writes to AWS: the enum `Write`. Each has to name at least one topic that it touches. One that is marked
/// `together` is sent along with its like.
macro_rules! writes {
    ($(
        $(#[$doc:meta])+ $name:ident { $($field:ident: $type:ty),* $(,)? } touches [$($topic:expr),+ $(,)?] $($together:ident)?;
    )*) => {
        /// What can be written.
        #[derive(Clone, Debug, PartialEq)]
        #[allow(missing_docs, reason = "each write has to have a comment, which covers its fields")]
        #[allow(clippy::large_enum_variant, reason = "operations are few and short-lived")]
        pub enum Write { $($(#[$doc])+ $name { $($field: $type),* }),* }

        impl Write {
            #[allow(unused_variables, reason = "a topic takes few of a write's fields")]
            pub(crate) fn touches(&self) -> Vec<$crate::Topic> {
                match self { $(Self::$name { $($field),* } => vec![$($topic),+]),* }
            }

            pub(crate) fn goes_with(&self, next: &Self) -> bool {
                let is_batched = match self { $(Self::$name { .. } => $crate::core::writes!(@ $($together)?)),* };
                is_batched && std::mem::discriminant(self) == std::mem::discriminant(next)
            }
        }
    };
    (@) => { false };
    (@ together) => { true };
}

pub(crate) use aws_reads;
pub(crate) use reads;
pub(crate) use writes;
