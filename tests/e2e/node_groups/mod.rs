//! Node groups over their whole life.
