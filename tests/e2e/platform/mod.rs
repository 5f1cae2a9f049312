//! Service accounts, access entries, add-ons and access points.
