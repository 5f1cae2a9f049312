//! The searches by tag.

use super::live::*;
use crate::core::{Tags, aws_reads};

aws_reads! {
    /// The ARNs that AWS's index of tags has under this tag, for the types between commas. The index lags: it may
    /// lack what is new, and still have what is gone.
    Arns tagged_arns(key, value, types, region) -> Vec<String>;
    /// Those with this tag, but for any that have ended, are ending, or that an AWS service operates.
    Instances tagged_instances(key, value) -> Vec<Tagged>;
    /// The launch templates with this tag.
    Templates tagged_templates(key, value) -> Vec<Tagged>;
    /// Those with this tag.
    SecurityGroups tagged_security_groups(key, value) -> Vec<Tagged>;
    /// All of the account's.
    Profiles all_instance_profiles() -> Vec<InstanceProfile>;
    /// The tags of an instance profile. Empty when it is gone.
    ProfileTags instance_profile_tags(name) -> Tags;
}
