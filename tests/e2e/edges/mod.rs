//! What others do around a stack, and input and output at their limits.

mod impacts;
mod neighbours;
mod recreation;
mod streams;
