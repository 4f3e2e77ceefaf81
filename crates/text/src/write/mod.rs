//! Prints a module as LLVM prints it.
//!
//! After one walk has numbered what the functions share, they are printed in parallel, a batch at a time, into buffers
//! that are reused. So the text never has to be in memory all at once.

mod attributes;
mod constants;
mod globals;
mod instructions;
mod labels;
mod metadata;
mod plan;
mod printer;
mod snippets;

use std::io::{self, Write};

use phinery_ir::spelling::Output;
use phinery_ir::{Body, GlobalId, Inst, Module, TypeKind};
use rayon::prelude::*;

pub use labels::Labels;
use plan::Plan;
pub use printer::Printer;

/// Prints one function that has a body, from its heading to its last line.
pub type FunctionPrinter<'a> = dyn Fn(&mut Printer, GlobalId, &Body) + Sync + 'a;

/// Gives the body to print for each function.
pub type Bodies<'m> = dyn Fn(GlobalId) -> Option<&'m Body> + Sync + 'm;

/// The module's text.
pub fn print(module: &Module) -> Vec<u8> {
    let mut text = Vec::new();
    write_to(module, &mut text).expect("a vector takes any write");
    text
}

/// Writes the module's text, in pieces large enough to need no buffering.
pub fn write_to(module: &Module, out: &mut dyn Write) -> io::Result<()> {
    write_as(module, &|id| module.body(id), out, true, &llvm_function)
}

/// One function, whose body may be out of the module and in the middle of a pass.
pub fn print_function(module: &Module, id: GlobalId, body: &Body) -> Vec<u8> {
    print_function_as(module, id, body, &|printer, id, body| printer.function(id, body))
}

/// The same, as `function` writes it.
pub fn print_function_as(module: &Module, id: GlobalId, body: &Body, function: &FunctionPrinter) -> Vec<u8> {
    let plan = Plan::of_function(module, id, body);
    let mut printer = Printer::new(&plan);
    function(&mut printer, id, body);
    printer.out
}

/// One instruction, for a message.
pub fn print_instruction(module: &Module, id: GlobalId, body: &Body, inst: Inst) -> String {
    let plan = Plan::of_function(module, id, body);
    let mut printer = Printer::new(&plan);
    printer.labels.assign(body);
    if !body.ty(inst).is_void() {
        printer.value(body, inst.value()).put(" = ");
    }
    String::from_utf8_lossy(&printer.instruction(body, inst).out).into_owned()
}

fn llvm_function(printer: &mut Printer, id: GlobalId, body: &Body) {
    if body.twin_edges_differ() {
        let mut body = body.clone();
        body.separate_twin_edges();
        printer.function(id, &body);
    } else {
        printer.function(id, body);
    }
}

/// Writes a module, and leaves its definitions of functions to `function`. If `names_file`, it starts with the
/// module's identifier, as LLVM does.
pub fn write_as<'m>(
    module: &'m Module,
    bodies: &Bodies<'m>,
    out: &mut dyn Write,
    names_file: bool,
    function: &FunctionPrinter,
) -> io::Result<()> {
    let plan = Plan::of_module(module, bodies);
    let [variables, aliases, ifuncs, functions] = &plan.globals;
    let threads = rayon::current_num_threads();
    let printers = (0..if threads == 1 { 1 } else { 4 * threads }).map(|_| Printer::new(&plan)).collect();
    let mut stream = Stream { out, printers, has_started: false };

    stream.printers[0].preamble(if names_file { &module.identifier } else { &[] });
    for globals in [variables, aliases, ifuncs] {
        stream.section(globals, |_| 4, |printer, &id| printer.global_definition(id))?;
    }
    let size = |&id: &GlobalId| bodies(id).map_or(0, Body::value_bound) + 4;
    stream.write_all(functions, size, |printer, &id| match bodies(id) {
        Some(body) => module.while_busy("writing", id, || function(printer.put("\n"), id, body)),
        None => _ = printer.put("\n").function_heading(id, None).put("\n"),
    })?;
    stream.section(
        &plan.groups,
        |_| 4,
        |printer, &set| {
            attributes::spell(
                &mut printer.put("attributes").group(set).put(" = {").out,
                &module.cx,
                module.cx.attributes.get(set),
                true,
            );
            printer.put(" }\n");
        },
    )?;
    stream.section(
        &module.named_metadata,
        |_| 1,
        |printer, list| {
            printer.metadata_name(module.cx.text(list.name)).put(" = !{");
            printer.list(&list.operands, |out, &node| out.metadata(Some(node))).put("}\n");
        },
    )?;
    stream.section(&plan.nodes, |_| 1, |printer, &node| printer.node_definition(node))?;
    stream.flush()
}

struct Stream<'o, 'p> {
    out: &'o mut dyn Write,
    printers: Vec<Printer<'p>>,
    has_started: bool,
}

impl Stream<'_, '_> {
    /// The items after an empty line, if there are any.
    fn section<T: Sync>(
        &mut self,
        items: &[T],
        size: impl Fn(&T) -> usize,
        print: impl Fn(&mut Printer, &T) + Sync,
    ) -> io::Result<()> {
        self.printers[0].put_if(!items.is_empty(), "\n");
        self.write_all(items, size, print)
    }

    /// Prints the items, of which each takes about `size` lines.
    fn write_all<T: Sync>(
        &mut self,
        items: &[T],
        size: impl Fn(&T) -> usize,
        print: impl Fn(&mut Printer, &T) + Sync,
    ) -> io::Result<()> {
        /// Enough to make a write worth its cost, and few enough to stay in the cache.
        const LINES_PER_PIECE: usize = 4096;
        let mut lines = 0;
        let pieces = items.split_inclusive(|item| {
            lines = if lines >= LINES_PER_PIECE { 0 } else { lines } + size(item);
            lines >= LINES_PER_PIECE
        });
        for batch in pieces.collect::<Vec<_>>().chunks(self.printers.len()) {
            self.printers
                .par_iter_mut()
                .zip(batch)
                .for_each(|(printer, piece)| piece.iter().for_each(|item| print(printer, item)));
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        for printer in &mut self.printers {
            // Each part comes after an empty line, but the text does not start with one.
            let text = if self.has_started { &printer.out } else { printer.out.trim_ascii_start() };
            self.has_started |= !text.is_empty();
            self.out.write_all(text)?;
            printer.out.clear();
        }
        Ok(())
    }
}

impl Printer<'_> {
    fn function(&mut self, id: GlobalId, body: &Body) {
        self.labels.assign(body);
        self.function_heading(id, Some(body)).put(" {\n").blocks(body);
        self.put("}\n");
    }

    /// The settings, the types and the comdats.
    fn preamble(&mut self, identifier: &[u8]) {
        let module = self.module;
        let cx = self.cx;
        let plan = self.plan;
        if !identifier.is_empty() && !identifier.iter().any(|byte| matches!(byte, b'\n' | b'\r')) {
            self.put("; ModuleID = '").bytes(identifier).put("'\n");
        }
        let source = module.source_filename.as_deref().unwrap_or(identifier);
        let settings = [
            ("source_filename", source),
            ("target datalayout", module.data_layout.as_bytes()),
            ("target triple", &module.triple),
        ];
        for (name, value) in settings.into_iter().filter(|(_, value)| !value.is_empty()) {
            self.put(name).put(" = ").quoted(value).put("\n");
        }
        self.put_if(!module.inline_asm.is_empty(), "\n");
        for line in module.inline_asm.split_inclusive(|&byte| byte == b'\n') {
            self.put("module asm ").quoted(line.strip_suffix(b"\n").unwrap_or(line)).put("\n");
        }
        self.put_if(!plan.structs.is_empty(), "\n");
        for &ty in &plan.structs {
            match (self.spell_type(cx, ty).put(" = type "), cx.type_kind(ty)) {
                (out, TypeKind::Struct(body)) => out.struct_body(cx, body).put("\n"),
                (out, _) => out.put("opaque\n"),
            };
        }
        for comdat in plan.comdats.iter().map(|&id| module.comdats[id]) {
            self.put("\n$").name(cx.text(comdat.name)).put(" = comdat ").put(comdat.kind.name()).put("\n");
        }
    }
}
