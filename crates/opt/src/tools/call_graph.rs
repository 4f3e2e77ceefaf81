//! Orders the functions by their calls.

use phinery_ir::{EntityRef, GlobalId};

use super::usage::Usage;

/// The functions that `roots` lead to, each after those that it leads to, as far as cycles allow.
pub(crate) fn postorder<I: Iterator<Item = GlobalId>>(
    roots: &[GlobalId],
    bound: usize,
    successors: impl Fn(GlobalId) -> I,
) -> Vec<GlobalId> {
    let mut is_seen = vec![false; bound];
    let mut order = Vec::new();
    let mut path = Vec::new();
    for &root in roots {
        if !std::mem::replace(&mut is_seen[root.index()], true) {
            path.push((root, successors(root)));
        }
        while let Some((id, rest)) = path.last_mut() {
            match rest.find(|next| !std::mem::replace(&mut is_seen[next.index()], true)) {
                Some(next) => path.push((next, successors(next))),
                None => {
                    order.push(*id);
                    path.pop();
                }
            }
        }
    }
    order
}

/// For each function, the last in `postorder` of its strongly connected component, by Kosaraju's method.
pub(crate) fn cycles(usage: &Usage, functions: &[GlobalId], bound: usize) -> Vec<Option<GlobalId>> {
    let mut callers = vec![Vec::new(); bound];
    functions.iter().for_each(|&id| usage.callees(id).iter().for_each(|callee| callers[callee.index()].push(id)));
    let mut cycle_of = vec![None; bound];
    let mut pending = Vec::new();
    for root in postorder(functions, bound, |id| usage.callees(id).iter().copied()).into_iter().rev() {
        pending.push(root);
        while let Some(id) = pending.pop() {
            if cycle_of[id.index()].is_none() {
                cycle_of[id.index()] = Some(root);
                pending.extend_from_slice(&callers[id.index()]);
            }
        }
    }
    cycle_of
}
