//! `doctor` and `import`.
