//! Splits a module in two, so that each part can have its own code generator, and joins their objects again.

use std::fs;
use std::process::Command;

use phinery_ir::{Const, Definition, Function, GlobalId, GlobalKind, Linkage, Module, Variable, Visibility};

use crate::failure::{Failure, Outcome};
use crate::{process, temporary};

pub struct Parts {
    pub chosen: Module,
    pub rest: Module,
    /// The symbols that were local, and are now shared by the parts.
    pub locals: Vec<Vec<u8>>,
}

/// An alias must be in one object with what it names, and so must a table of a function's labels.
pub fn movable_functions(module: &Module) -> Vec<GlobalId> {
    let mut pending: Vec<Const> = Vec::new();
    for &id in module.globals() {
        if let GlobalKind::Alias(target) | GlobalKind::IFunc(target) = module.global(id).kind {
            pending.push(target);
        }
    }
    let mut tied = Vec::new();
    while let Some(constant) = pending.pop() {
        let kind = &module.cx.constant(constant).kind;
        tied.extend(kind.global());
        pending.extend(kind.parts());
    }
    let has_labels = |body: &phinery_ir::Body| body.blocks().iter().any(|&block| body.address_label(block).is_some());
    let free = module.bodies().filter(|&(id, body)| !tied.contains(&id) && !has_labels(body));
    free.map(|(id, _)| id).filter(|&id| !module.name(id).is_empty()).collect()
}

pub fn split(module: &Module, chosen: &[GlobalId]) -> Parts {
    let names: Vec<&[u8]> = chosen.iter().map(|&id| module.name(id)).collect();
    let bitcode = phinery_bitcode::encode(module);
    let mut locals = Vec::new();
    let [chosen, rest] = [true, false].map(|is_chosen| {
        let mut part = phinery_bitcode::parse(&bitcode).expect("it was just written");
        part.strip_debug_info();
        locals = share_locals(&mut part);
        for id in part.globals().to_vec() {
            if names.contains(&part.name(id)) != is_chosen {
                make_declaration(&mut part, id);
            }
        }
        if is_chosen {
            part.inline_asm.clear();
            part.retain_globals(|_, global| global.linkage != Linkage::Appending);
        }
        part
    });
    Parts { chosen, rest, locals }
}

/// Nothing may be dropped either, for the other part may use it. A comdat would lie in both.
fn share_locals(module: &mut Module) -> Vec<Vec<u8>> {
    let mut locals = Vec::new();
    for id in module.globals().to_vec() {
        let mut global = module.global(id).clone();
        if global.linkage.is_local() {
            if module.name(id).is_empty() {
                global.name = module.cx.symbol(format!("phinery.unnamed.{}", locals.len()));
            }
            locals.push(module.cx.text(global.name).to_vec());
            global.linkage = Linkage::External;
            global.visibility = Visibility::Hidden;
        }
        global.linkage = match global.linkage {
            Linkage::LinkOnce => Linkage::Weak,
            Linkage::LinkOnceOdr => Linkage::WeakOdr,
            other => other,
        };
        global.comdat = None;
        module.set_global(id, global);
    }
    locals
}

fn make_declaration(module: &mut Module, id: GlobalId) {
    let global = module.global_mut(id);
    if global.is_declaration() || global.linkage == Linkage::Appending {
        return;
    }
    global.linkage = Linkage::External;
    global.attachments.clear();
    global.kind = match &global.kind {
        GlobalKind::Function(Function { attrs, convention, .. }) => GlobalKind::Function(Function {
            attrs: *attrs,
            convention: *convention,
            definition: Definition::Declared,
            ..Function::default()
        }),
        _ if global.value_type.is_function() => GlobalKind::Function(Function::default()),
        _ => GlobalKind::Variable(Variable::default()),
    };
}

pub fn join(objects: [Vec<u8>; 2], locals: &[Vec<u8>]) -> Outcome<Vec<u8>> {
    let directory = temporary::directory().map_err(temporary::cannot_use)?;
    let [first, second] = objects;
    // A list must not be empty.
    let list = [&b"phinery.none\n"[..], &bstr::join("\n", locals)].concat();
    for (name, bytes) in [("first.o", first), ("second.o", second), ("locals", list)] {
        fs::write(directory.path().join(name), bytes).map_err(temporary::cannot_use)?;
    }
    for (program, arguments) in [
        ("ld", &["-r", "first.o", "second.o", "-o", "both.o"][..]),
        ("objcopy", &["--localize-symbols=locals", "both.o"]),
    ] {
        if !process::status_of(Command::new(program).args(arguments).current_dir(&directory))?.success() {
            return Err(Failure::new(format!("{program} cannot join the parts of a module")));
        }
    }
    fs::read(directory.path().join("both.o")).map_err(temporary::cannot_use)
}
