//! Builds, from the list of kinds, the enums that have a variant for each.

/// Takes what fitout only reads, then the kinds in AWS, then the kinds in the cluster.
macro_rules! kinds {
    (
        read_only: $($Read:ident in $read:ident,)*;
        in_aws: $($Kind:ident in $kind:ident,)*;
        in_cluster: $($(#[$doc:meta])+ $Object:ident in $object:ident,)*;
    ) => {
        /// One of the kinds of resource that fitout looks after. Its name begins addresses, and the record stores it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::IntoStaticStr)]
        pub enum KindId {
            $(#[doc = concat!("See [`", stringify!($kind), "`].")] $Kind,)*
            $($(#[$doc])+ $Object,)*
        }

        impl KindId {
            /// In the order of the list.
            pub const ALL: &[Self] = &[$(Self::$Kind,)* $(Self::$Object,)*];

            /// As addresses and the record have it.
            pub fn name(self) -> &'static str {
                self.into()
            }

            pub(crate) fn entry_points(self) -> &'static $crate::core::Kind {
                match self { $(Self::$Kind => &$kind::KIND,)* $(Self::$Object => &$object::KIND,)* }
            }
        }

        pub(crate) fn add_rights(rights: &mut $crate::core::Rights) {
            $($read::rights(rights);)*
            KindId::ALL.iter().for_each(|kind| (kind.entry_points().rights)(rights));
        }

        /// What AWS and the cluster hold, reduced to the fields that fitout reads. Enumerations stay text in AWS's
        /// own spelling, because AWS adds values to them.
        pub mod live {
            pub use $crate::core::{Sensitive, Tags};
            pub use $crate::kube::live::*;
            $(pub use super::$read::live::*;)*
            $(pub use super::$kind::live::*;)*
        }

        kinds!(@reads $($Read $read)* $($Kind $kind)*);
        kinds!(@writes $($Kind $kind)*);
    };

    (@reads $($Kind:ident $kind:ident)*) => {
        /// A read of AWS.
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum AwsQuery { $(#[doc = concat!("One of [`", stringify!($kind), "`]'s.")] $Kind($kind::Read)),* }

        /// What a read found.
        #[derive(Clone, Debug)]
        #[allow(clippy::large_enum_variant, reason = "answers are few, and held behind an Arc")]
        pub enum Answer {
            /// In the cluster.
            Kube($crate::KubeAnswer),
            /// From helm.
            Render(std::sync::Arc<$crate::Rendered>),
            $(#[doc = concat!("One of [`", stringify!($kind), "`]'s.")] $Kind($kind::Answer)),*
        }

        impl AwsQuery {
            /// What it is about.
            pub fn topic(&self) -> $crate::Topic {
                match self { $(Self::$Kind(read) => read.topic()),* }
            }

            /// Hands the read to the provider's code for its kind.
            pub async fn send_to<P>(&self, provider: &P) -> Result<Answer, $crate::Fault>
            where
                $(P: $crate::Reads<$kind::Read>),*
            {
                match self { $(Self::$Kind(read) => $crate::Reads::read(provider, read).await.map(Into::into)),* }
            }
        }

        kinds!(@answer Kube $crate::KubeAnswer);
        $(
            kinds!(@answer $Kind $kind::Answer);

            impl From<$kind::Read> for AwsQuery {
                fn from(read: $kind::Read) -> Self {
                    Self::$Kind(read)
                }
            }

            impl From<$kind::Read> for $crate::Query {
                fn from(read: $kind::Read) -> Self {
                    Self::Aws(read.into())
                }
            }
        )*
    };

    (@answer $Variant:ident $part:ty) => {
        impl From<$part> for Answer {
            fn from(answer: $part) -> Self {
                Self::$Variant(answer)
            }
        }

        impl $crate::core::Part<Answer> for $part {
            fn of(answer: &Answer) -> Option<&Self> {
                if let Answer::$Variant(part) = answer { Some(part) } else { None }
            }
        }
    };

    (@writes $($Kind:ident $kind:ident)*) => {
        /// A write to AWS.
        #[derive(Clone, Debug, PartialEq)]
        #[allow(clippy::large_enum_variant, reason = "operations are few and short-lived")]
        pub enum AwsOp { $(#[doc = concat!("One of [`", stringify!($kind), "`]'s.")] $Kind($kind::Write)),* }

        impl AwsOp {
            /// What it may change.
            pub fn touches(&self) -> Vec<$crate::Topic> {
                match self { $(Self::$Kind(write) => write.touches()),* }
            }

            pub(crate) fn goes_with(&self, next: &Self) -> bool {
                match (self, next) {
                    $((Self::$Kind(write), Self::$Kind(next)) => write.goes_with(next),)*
                    _ => false,
                }
            }

            /// Hands the write to the provider's code for its kind.
            pub async fn send_to<P>(&self, provider: &P) -> Result<$crate::Receipt, $crate::Fault>
            where
                $(P: $crate::Writes<$kind::Write>),*
            {
                match self { $(Self::$Kind(write) => $crate::Writes::write(provider, write).await),* }
            }
        }

        $(
            impl From<$kind::Write> for AwsOp {
                fn from(write: $kind::Write) -> Self {
                    Self::$Kind(write)
                }
            }

            impl From<$kind::Write> for $crate::Op {
                fn from(write: $kind::Write) -> Self {
                    Self::Aws(write.into())
                }
            }

            impl $crate::core::Part<$crate::Op> for $kind::Write {
                fn of(op: &$crate::Op) -> Option<&Self> {
                    if let $crate::Op::Aws(AwsOp::$Kind(write)) = op { Some(write) } else { None }
                }
            }
        )*
    };
}

pub(super) use kinds;
