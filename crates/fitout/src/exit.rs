//! Exit statuses.

/// In the order in which they win when several stacks end differently.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    #[default]
    Done,
    /// Differences remain, or something is unhealthy.
    Attention,
    /// Another writer kept the lock.
    Locked,
    Failure,
}

impl Exit {
    pub fn code(self) -> i32 {
        match self {
            Self::Done => 0,
            Self::Failure => 1,
            Self::Attention => 2,
            Self::Locked => 3,
        }
    }
}
