//! What others do around a stack, and input and output at their limits.

mod neighbours;
