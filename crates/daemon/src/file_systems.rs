//! EFS lists all the file systems of an account and region, and every stack there keeps that answer between passes.
//! They keep one copy, or a fleet's memory would grow with the square of its size.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use fitout_plan::kinds::file_system;
use fitout_plan::live::FileSystem;
use fitout_plan::{Answer, Inventory};

/// The latest list of each account and region, for as long as a stack has it.
#[derive(Default)]
pub struct FileSystemLists(RefCell<BTreeMap<(String, String), Weak<Answer>>>);

fn listed(answer: &Answer) -> Option<&Vec<FileSystem>> {
    if let Answer::FileSystem(file_system::Answer::All(all)) = answer { Some(all) } else { None }
}

impl FileSystemLists {
    /// Swaps the list among these answers for an equal one that another stack has.
    pub fn share(&self, account: &str, region: &str, answers: &mut Inventory) {
        let Some(Ok(own)) = answers.get_mut(&file_system::Read::All {}.into()) else { return };
        let mut lists = self.0.borrow_mut();
        let latest = lists.entry((account.into(), region.into())).or_default();
        match latest.upgrade() {
            Some(equal) if listed(&equal) == listed(own) => *own = equal,
            _ => *latest = Arc::downgrade(own),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_equal_lists_are_shared() {
        let lists = FileSystemLists::default();
        let kept = |state: &str| {
            let list = file_system::Answer::All(vec![FileSystem { state: state.into(), ..FileSystem::default() }]);
            let mut answers = Inventory::from([(file_system::Read::All {}.into(), Ok(Arc::new(list.into())))]);
            lists.share("123456789012", "us-east-1", &mut answers);
            answers.into_values().next().unwrap().unwrap()
        };
        let [first, second, third, fourth] = ["creating", "creating", "available", "available"].map(kept);
        assert!(Arc::ptr_eq(&first, &second) && Arc::ptr_eq(&third, &fourth));
        assert_eq!([&second, &third].map(|it| &*listed(it).unwrap()[0].state), ["creating", "available"]);
    }
}
