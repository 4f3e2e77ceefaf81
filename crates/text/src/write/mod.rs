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
mod preamble;
mod printer;
mod snippets;
mod stream;

use std::io::{self, Write};

use phinery_ir::spelling::Output;
use phinery_ir::{AttrSet, Body, GlobalId, Inst, Module, NamedMetadata};

pub use labels::Labels;
use plan::Plan;
pub use printer::Printer;
use stream::Stream;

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
    write_as(module, &|id| module.body(id), out, true, &|printer, id, body| {
        body.prefetch();
        printer.function(id, &body.with_separate_twin_edges())
    })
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

/// Writes a module, and leaves its definitions of functions to `function`. If `names_file`, it starts with the
/// module's identifier, as LLVM does.
pub fn write_as<'m>(
    module: &'m Module,
    bodies: &Bodies<'m>,
    out: &mut dyn Write,
    names_file: bool,
    function: &FunctionPrinter,
) -> io::Result<()> {
    /// How many ordinary lines a global, a heading or a group counts as.
    const LONG_LINE: usize = 4;
    let plan = Plan::of_module(module, bodies);
    let [variables, aliases, ifuncs, functions] = &plan.globals;
    let mut stream = Stream::new(&plan, out);
    stream.next_printer().preamble(if names_file { &module.identifier } else { &[] });
    for globals in [variables, aliases, ifuncs] {
        stream.section(globals, LONG_LINE, |printer, &id| printer.global_definition(id))?;
    }
    let size = |&id: &GlobalId| bodies(id).map_or(0, Body::value_bound) + LONG_LINE;
    stream.write_all(functions, size, |printer, &id| match bodies(id) {
        Some(body) => module.while_busy("writing", id, || function(printer.put("\n"), id, body)),
        None => _ = printer.put("\n").function_heading(id, None).put("\n"),
    })?;
    stream.section(&plan.groups, LONG_LINE, |printer, &set| printer.group_definition(set))?;
    stream.section(&module.named_metadata, 1, |printer, list| printer.named_metadata(list))?;
    stream.section(&plan.nodes, 1, |printer, &node| printer.node_definition(node))?;
    stream.flush()
}

impl Printer<'_> {
    fn function(&mut self, id: GlobalId, body: &Body) {
        self.labels.assign(body);
        self.function_heading(id, Some(body)).put(" {\n").blocks(body);
        self.put("}\n");
    }

    fn group_definition(&mut self, set: AttrSet) {
        let cx = self.cx;
        self.put("attributes").group(set).put(" = {");
        attributes::spell(&mut self.out, cx, cx.attributes.get(set), true).put(" }\n");
    }

    fn named_metadata(&mut self, list: &NamedMetadata) {
        let name = self.cx.text(list.name);
        self.metadata_name(name).put(" = !{").list(&list.operands, |out, &node| out.metadata(Some(node))).put("}\n");
    }
}
