//! What comes before a module's globals.

use phinery_ir::TypeKind;
use phinery_ir::spelling::Output;

use super::Printer;

impl Printer<'_> {
    /// The settings, the types and the comdats.
    pub(super) fn preamble(&mut self, identifier: &[u8]) {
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
