//! Finding queues and rules. Each is read by its name, and the index of tags only suggests names to read.

use std::collections::BTreeSet;

use fitout_spec::{Arn, Stack};

use crate::KindId;
use crate::core::names::Names;
use crate::core::scope::Scope;
use crate::core::{Context, Known, Tags, all, fail, marks};

/// One search serves both kinds.
const TYPES: &str = "events:rule,sqs";
/// How much of a derived name is sure to come before its hash.
const READABLE_NAME: usize = 54;

/// What decides the name of a queue or a rule.
#[derive(Clone, Debug)]
pub struct Naming {
    /// Its name in its address and its marks.
    pub key: String,
    /// The name in AWS, if the file gives one.
    pub given: Option<String>,
    /// Its region, if that is not the cluster's.
    pub elsewhere: Option<&'static str>,
    /// Whether the file asks for it now.
    pub is_in_file: bool,
}

/// A kind of thing that AWS finds by a name that cannot change.
pub trait Named: Sized + 'static {
    const KIND: KindId;
    /// The most characters in a name.
    const LIMIT: usize;

    /// Those that a file would have, whether or not it asks for them now.
    fn namings(stack: &Stack) -> Vec<Naming>;
    /// `None` for the ARN of anything else.
    fn name_in(arn: Arn<'_>) -> Option<&str>;
    fn read<'a>(cx: &Context<'a>, name: &str) -> Known<Option<&'a Self>>;
    fn name(&self) -> &str;
    fn tags(&self) -> &Tags;
}

impl Naming {
    /// The name that a new one gets. Derived names are a stored format.
    fn name<T: Named>(&self, names: Names) -> String {
        let readable = stem(names.cluster, names.stack) + &self.key;
        self.given.clone().unwrap_or_else(|| names.derive(&readable, &self.key, T::LIMIT))
    }
}

fn stem(cluster: &str, stack: &str) -> String {
    format!("fitout-{cluster}-{stack}-")
}

/// Whether the file asks for any of this kind.
pub fn is_in_file<T: Named>(stack: &Stack) -> bool {
    T::namings(stack).iter().any(|naming| naming.is_in_file)
}

/// For an IAM policy: patterns that cover the ARNs of those in the file. `prefix` comes before the name.
pub fn arn_patterns<T: Named>(scope: Scope, service: &str, prefix: &str) -> Vec<String> {
    let stack = scope.stack;
    let in_file = T::namings(stack).into_iter().filter(|naming| naming.is_in_file);
    let mut regions: BTreeSet<_> = in_file.map(|naming| naming.elsewhere.unwrap_or(&stack.cluster.region)).collect();
    if scope.detail.compact && regions.len() > 1 {
        regions = ["*"].into();
    }
    let in_each = |name| regions.iter().map(move |region| scope.in_region(service, region, &format!("{prefix}{name}")));
    name_patterns::<T>(scope).into_iter().flat_map(in_each).collect()
}

/// Cover the derived names and those that the file gives.
fn name_patterns<T: Named>(scope: Scope) -> BTreeSet<String> {
    let stack = scope.stack;
    let pattern = |name: &String| {
        let stem = stem(&stack.cluster.name, name);
        let cut = stem.get(..READABLE_NAME).map(|start| start.trim_end_matches('-'));
        format!("{}*", cut.unwrap_or(&stem))
    };
    let derived: Vec<_> = stack.former_name.iter().chain([&stack.name]).map(pattern).collect();
    let given: Vec<_> = T::namings(stack).into_iter().filter_map(|it| it.given).collect();
    [derived, given].iter().flat_map(|names| scope.list(names.iter().map(String::as_str))).collect()
}

/// All in the region that may be the stack's.
fn candidates<'a, T: Named>(cx: &Context<'a>) -> Known<Vec<&'a T>> {
    let mut names = BTreeSet::new();
    // The index may not have heard of what the last run made, or of the marks that it set.
    let may_be_leaving = cx.record.kinds.contains(T::KIND.name()) && (cx.intent.is_destroy() || !cx.file_is_applied);
    let mut namings = T::namings(cx.stack);
    namings.retain(|it| (it.is_in_file || may_be_leaving) && cx.in_region(it.elsewhere).region == cx.region);
    for stack in cx.target.stack_names() {
        names.extend(namings.iter().map(|it| it.name::<T>(Names { stack, ..cx.target.names() })));
    }
    let indexed = cx.view.tagged_arns(marks::CLUSTER, &cx.target.cluster_arn, TYPES, cx.region)?;
    names.extend(indexed.iter().filter_map(|arn| T::name_in(Arn::parse(arn)?)).map(String::from));
    Ok(all(names.iter().map(|name| T::read(cx, name)))?.into_iter().flatten().collect())
}

/// All in the region that has the stack's marks.
pub fn owned<'a, T: Named>(cx: &Context<'a>) -> Known<Vec<&'a T>> {
    Ok(candidates::<T>(cx)?.into_iter().filter(|it| cx.target.owned_as(it.tags()).is_some()).collect())
}

/// The name that an entry's thing has or will have, and what has that name now, whoever owns it.
pub fn locate<'a, T: Named>(cx: &Context<'a>, naming: &Naming) -> Known<(String, Option<&'a T>)> {
    let (cx, name) = (&cx.in_region(naming.elsewhere), naming.name::<T>(cx.target.names()));
    let named = T::read(cx, &name)?;
    let entry_of = |live: &'a T| live.tags().get(marks::NAME).filter(|_| cx.owns(live.tags()));
    if naming.given.is_some() || named.and_then(entry_of) == Some(&naming.key) {
        return Ok((name, named));
    }
    // It keeps its name when the stack is renamed, and when the name leaves the file.
    if let Some(live) = candidates::<T>(cx)?.into_iter().find(|live| entry_of(live) == Some(&naming.key)) {
        return Ok((live.name().into(), Some(live)));
    }
    match named.and_then(entry_of) {
        Some(other) => fail(format!("the name {name} belongs to {}/{other}. Give this one a name", T::KIND)),
        None => Ok((name, named)),
    }
}
