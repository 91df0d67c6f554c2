//! Denying system calls to this process and its descendants.

use std::{collections::BTreeMap, env::consts::ARCH};

use anyhow::Result;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// Set in the numbers of x32 ABI system calls.
const X32_SYSCALL_BIT: i64 = 0x4000_0000;

/// When a call is denied, by an argument's index and value.
pub enum Denial {
    Always,
    Is(u8, i32),
    IsNot(u8, i32),
}

pub fn deny_syscalls(calls: &[(i64, Denial)]) -> Result<()> {
    let mut rules = BTreeMap::<_, Vec<_>>::new();
    for (call, denial) in calls {
        let rule = |index, comparison, value: i32| {
            let value = value.unsigned_abs().into();
            SeccompRule::new(vec![SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, value)?])
        };
        let rule = match *denial {
            Denial::Always => None,
            Denial::Is(index, value) => Some(rule(index, SeccompCmpOp::Eq, value)?),
            Denial::IsNot(index, value) => Some(rule(index, SeccompCmpOp::Ne, value)?),
        };
        [*call, call | X32_SYSCALL_BIT]
            .into_iter()
            .for_each(|call| rules.entry(call).or_default().extend(rule.clone()));
    }
    let deny_action = SeccompAction::Errno(libc::EACCES.unsigned_abs());
    let filter: BpfProgram =
        SeccompFilter::new(rules, SeccompAction::Allow, deny_action, ARCH.try_into()?)?.try_into()?;
    Ok(seccompiler::apply_filter(&filter)?)
}
