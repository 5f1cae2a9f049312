//! `fitout run`.
