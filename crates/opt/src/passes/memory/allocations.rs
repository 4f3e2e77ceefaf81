//! Removes a stack slot or an allocation that is only ever written and freed.

use phinery_analysis::{Transfer, Users};
use phinery_ir::{Body, Inst, IntPredicate, Opcode, Row, Value};

use crate::owners::memory::{Allocation, Failure};
use crate::tools::edits;
use crate::unit::{Topic, Unit};

/// What uses an object that nothing reads.
#[derive(Default)]
struct Dependants {
    /// Writes, frees, lifetime markers and address arithmetic.
    going: Vec<Inst>,
    null_tests: Vec<Inst>,
}

pub(super) fn remove_unread(unit: &mut Unit<'_>) -> bool {
    let program = unit.program;
    let body = &mut *unit.body;
    let is_object = |&inst: &Inst| body.op(inst) == Opcode::Alloca || Allocation::of(program, body, inst).is_some();
    let objects: Vec<Inst> = body.all_insts().filter(is_object).collect();
    if objects.is_empty() {
        return false;
    }
    let users = Users::new(body);
    let mut changed = false;
    let mut has_new_branches = false;
    for object in objects {
        let allocation = Allocation::of(program, body, object);
        if allocation.is_some_and(|allocation| allocation.may_report_bad_length(body)) {
            continue;
        }
        let Some(dependants) = dependants(body, &users, object, allocation) else { continue };
        if let Some(allocation) = allocation.filter(|_| !dependants.null_tests.is_empty()) {
            let Some(failure) = unit.remarks.heed(Topic::Memory, object, allocation.may_predict(body)) else {
                continue;
            };
            dependants.null_tests.iter().for_each(|&test| answer(body, test, failure));
            has_new_branches = true;
        }
        if body.op(object) == Opcode::Invoke {
            edits::invoke_to_call(program.cx(), body, body.block_of(object));
            has_new_branches = true;
        }
        dependants.going.into_iter().chain([object]).for_each(|inst| body.remove(inst));
        changed = true;
    }
    if has_new_branches {
        unit.prune();
        unit.forget_walks();
    }
    unit.body.tidy();
    changed
}

/// `None` if a use may read the object or keep its address.
fn dependants(body: &Body, users: &Users, object: Inst, allocation: Option<Allocation<'_>>) -> Option<Dependants> {
    let mut found = Dependants::default();
    let mut pointers: Vec<Value> = vec![object.value()];
    while let Some(pointer) = pointers.pop() {
        for &user in users.of(pointer) {
            let row = &body[user];
            let is_null_test = || row.int_predicate().is_equality() && body.op(row.second()) == Opcode::Null;
            let is_harmless_call = || {
                row.intrinsic().is_lifetime()
                    || Transfer::of(body, user).is_some_and(|transfer| transfer.source != pointer)
                    || allocation.is_some_and(|allocation| allocation.is_freed_by(body, user, pointer))
            };
            match row.op {
                // It went with an earlier object.
                Opcode::Removed => {}
                Opcode::Gep if row.ty.is_pointer() => {
                    pointers.push(user.value());
                    found.going.push(user);
                }
                Opcode::Store if row.is_plain_access() && row.stored_value() != pointer => found.going.push(user),
                Opcode::ICmp if allocation.is_some() && pointer == object.value() && is_null_test() => {
                    found.null_tests.push(user);
                }
                Opcode::Call if is_harmless_call() => found.going.push(user),
                _ => return None,
            }
        }
    }
    Some(found)
}

fn answer(body: &mut Body, test: Inst, failure: Failure) {
    let asks_if_null = body[test].int_predicate() == IntPredicate::Eq;
    match failure {
        Failure::Never => {
            let truth = body.bool(!asks_if_null);
            body.replace(test, truth);
        }
        Failure::IfNegative(size) => {
            let zero = body.int(body.ty(size), 0);
            let predicate = if asks_if_null { IntPredicate::Slt } else { IntPredicate::Sge };
            body[test] = Row::icmp(predicate, body.ty(test), size, zero);
        }
    }
}
