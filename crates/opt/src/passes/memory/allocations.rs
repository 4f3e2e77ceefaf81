//! Removes a stack slot or an allocation that is only ever written and freed.

use phinery_analysis::{Program, Transfer};
use phinery_ir::{AllocKind, Attr, Body, Inst, Opcode, Value};

use crate::tools::Users;
use crate::unit::Unit;

/// The family of allocator that a call belongs to, if it is of this kind.
fn family<'a>(program: Program<'a>, body: &Body, inst: Inst, kind: AllocKind) -> Option<&'a [u8]> {
    let call = (body.op(inst) == Opcode::Call && body[inst].intrinsic() == phinery_ir::Intrinsic::None)
        .then(|| program.call(body, inst))?;
    let attrs = call
        .function_attrs()
        .into_iter()
        .find(|attrs| attrs.has(Attr::AllocKind) && attrs.alloc_kind().contains(kind))?;
    attrs.string(b"alloc-family").filter(|_| !call.has(Attr::NoBuiltin))
}

pub(super) fn remove_unread(unit: &mut Unit<'_>) -> bool {
    let (program, body) = (unit.program, &mut *unit.body);
    let is_object = |&inst: &Inst| {
        body.op(inst) == Opcode::Alloca
            || body.ty(inst).is_pointer() && family(program, body, inst, AllocKind::ALLOC).is_some()
    };
    let objects: Vec<Inst> = body.all_insts().filter(is_object).collect();
    if objects.is_empty() {
        return false;
    }
    let (users, mut changed) = (Users::new(body), false);
    for object in objects {
        for inst in dependants(program, body, &users, object).into_iter().flatten() {
            match body.op(inst) {
                Opcode::ICmp => {
                    let answer = body.bool(!body[inst].int_predicate().holds_when_equal());
                    body.replace(inst, answer);
                }
                Opcode::Forward => {}
                _ => body.remove(inst),
            }
            changed = true;
        }
    }
    body.tidy();
    changed
}

/// The object with all that uses it, unless one of those may read it or keep its address.
fn dependants(program: Program<'_>, body: &Body, users: &Users, object: Inst) -> Option<Vec<Inst>> {
    let (mut found, mut pointers): (_, Vec<Value>) = (Vec::new(), vec![object.value()]);
    let own_family = family(program, body, object, AllocKind::ALLOC);
    let is_aligned = own_family.is_some()
        && program
            .call(body, object)
            .function_attrs()
            .iter()
            .any(|attrs| attrs.alloc_kind().contains(AllocKind::ALIGNED));
    let has_valid_alignment = !is_aligned
        || body.operands(object)[1..].iter().enumerate().all(|(index, &arg)| {
            !program.call(body, object).param_has(index, Attr::AllocAlign)
                || body.as_int(arg).is_some_and(u128::is_power_of_two)
        });
    while let Some(pointer) = pointers.pop() {
        for &user in users.of(pointer) {
            let row = &body[user];
            let is_harmless = match row.op {
                Opcode::Removed => true,
                Opcode::Gep if row.ty.is_pointer() => {
                    pointers.push(user.value());
                    true
                }
                Opcode::Store => row.is_plain_access() && row.stored_value() != pointer,
                // An allocation that is never used may be taken to have succeeded.
                Opcode::ICmp => {
                    has_valid_alignment
                        && own_family.is_some()
                        && pointer == object.value()
                        && row.int_predicate().is_equality()
                        && body.op(row.second()) == Opcode::Null
                }
                Opcode::Call => {
                    row.intrinsic().is_lifetime()
                        || Transfer::of(body, user).is_some_and(|transfer| transfer.source != pointer)
                        || own_family.is_some()
                            && family(program, body, user, AllocKind::FREE) == own_family
                            && body.ty(user).is_void()
                            && program.call(body, user).param_has(0, Attr::AllocPtr)
                            && body.operands(user)[1] == pointer
                }
                _ => false,
            };
            is_harmless.then_some(())?;
            found.push(user);
        }
    }
    found.push(object);
    Some(found)
}
