//! The names that the debug info has for functions and values.

use phinery_ir::{Body, Context, DebugOperand, DebugRecord, Field, GlobalId, MdKind, Module, Opcode, Value};

/// A function's name in the source.
pub fn source_name(module: &Module, id: GlobalId) -> Option<&[u8]> {
    let store = &module.cx.metadata;
    store.as_string(store.field(module.global(id).attachment(MdKind::DBG)?, Field::Name)?)
}

/// Gives each value without a name that of the first variable which it holds, or which is stored at it.
pub fn name_after_variables(module: &mut Module) {
    let described: Vec<GlobalId> = module.bodies().filter(|(_, body)| body.has_records()).map(|(id, _)| id).collect();
    for id in described {
        let mut body = module.lend_body(id).expect("it has a body");
        let records = body.all_insts().flat_map(|inst| body.records(inst));
        let names: Vec<_> = records.filter_map(|record| name_from(&module.cx, &body, record)).collect();
        for (value, name) in names {
            if body.name(value).is_none() {
                body.set_name(value, name);
            }
        }
        module.set_body(id, body);
    }
}

fn name_from<'a>(cx: &'a Context, body: &Body, record: &DebugRecord) -> Option<(Value, &'a [u8])> {
    let DebugOperand::Value(value) = record.operand else { return None };
    let is_whole = cx.metadata.as_expression(record.expression?)?.is_empty();
    let is_nameable = body.op(value) == Opcode::Arg || !body.op(value).is_leaf();
    let name = cx.metadata.as_string(cx.metadata.field(record.variable, Field::Name)?)?;
    (is_whole && is_nameable && !name.contains(&0)).then_some((value, name))
}
