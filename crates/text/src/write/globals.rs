//! Variables, aliases, ifuncs and the headers of functions.

use phinery_ir::spelling::Output;
use phinery_ir::{
    AttrPlace, Body, Const, ConstKind, Function, Global, GlobalId, GlobalKind, Linkage, Symbol, ThreadLocal, Variable,
    Visibility,
};

use super::{Printer, attributes};
use crate::keywords::SANITIZERS;

impl Printer<'_> {
    /// What the linker is told, each word followed by a space.
    fn linkage(&mut self, global: &Global) -> &mut Self {
        if global.linkage != Linkage::External {
            self.keyword(global.linkage.name());
        }
        self.put_if(global.dso_local && !global.is_implicitly_dso_local(), "dso_local ");
        if global.visibility != Visibility::Default {
            self.keyword(global.visibility.name());
        }
        self.keyword(global.dll_storage.name())
    }

    fn symbol_property(&mut self, separator: &str, word: &str, value: Option<Symbol>) -> &mut Self {
        let cx = self.cx;
        match value {
            Some(symbol) => self.put(separator).keyword(word).quoted(cx.text(symbol)),
            None => self,
        }
    }

    fn comdat_and_alignment(&mut self, separator: &str, global: &Global) -> &mut Self {
        if let Some(comdat) = global.comdat {
            let cx = self.cx;
            let name = self.module.comdats[comdat].name;
            self.put(separator).put("comdat");
            if name != global.name {
                self.put("($").name(cx.text(name)).put(")");
            }
        }
        match global.align {
            Some(align) => self.put(separator).put("align ").number(align.bytes()),
            None => self,
        }
    }

    /// A global that is not a function.
    pub(super) fn global_definition(&mut self, id: GlobalId) {
        let global = self.module.global(id);
        self.global_name(id)
            .put(" = ")
            .put_if(global.is_declaration() && global.linkage == Linkage::External, "external ");
        match (self.linkage(global), global.thread_local) {
            (out, ThreadLocal::None) => out,
            (out, ThreadLocal::GeneralDynamic) => out.put("thread_local "),
            (out, model) => out.put("thread_local(").put(model.name()).put(") "),
        };
        self.keyword(global.unnamed_addr.name());
        match &global.kind {
            GlobalKind::Variable(variable) => self.variable(global, variable),
            GlobalKind::Alias(target) => self.put("alias ").indirect_symbol(global, *target),
            GlobalKind::IFunc(resolver) => self.put("ifunc ").indirect_symbol(global, *resolver),
            GlobalKind::Function(_) => unreachable!("functions have their own heading"),
        };
        self.put("\n");
    }

    fn variable(&mut self, global: &Global, variable: &Variable) -> &mut Self {
        if global.address_space != 0 {
            self.put("addrspace(").number(global.address_space).put(") ");
        }
        self.put_if(variable.externally_initialized, "externally_initialized ");
        self.put(if variable.is_constant { "constant " } else { "global " }).ty(global.value_type);
        if let Some(initializer) = variable.initializer {
            self.put(" ").constant(initializer);
        }
        self.symbol_property(", ", "section", global.section).symbol_property(", ", "partition", global.partition);
        if let Some(model) = variable.code_model {
            self.put(", code_model ").quoted(model.name().as_bytes());
        }
        for &(name, _) in SANITIZERS.iter().filter(|(_, sanitizer)| variable.sanitizers.contains(*sanitizer)) {
            self.put(", ").put(name);
        }
        self.comdat_and_alignment(", ", global).attachments(", ", &global.attachments).group(variable.attrs)
    }

    fn indirect_symbol(&mut self, global: &Global, target: Const) -> &mut Self {
        self.ty(global.value_type).put(", ");
        if let ConstKind::Expr(_) = self.cx.constant(target).kind {
            self.constant(target)
        } else {
            self.typed_constant(target)
        };
        self.symbol_property(", ", "partition", global.partition).attachments(", ", &global.attachments)
    }

    /// A function up to its opening brace. A body must have its labels already.
    pub fn function_heading(&mut self, id: GlobalId, body: Option<&Body>) -> &mut Self {
        let cx = self.cx;
        let global = self.module.global(id);
        let Some(function) = global.as_function() else { return self };
        let store = &cx.attributes;
        let signature = cx.signature(global.value_type);
        if !store.function(function.attrs).known().is_empty() {
            attributes::spell_known(&mut self.put("; Function Attrs:").out, cx, store.function(function.attrs), false);
            self.put("\n");
        }
        match body {
            Some(_) => self.put("define "),
            None => self.put("declare").attachments(" ", &global.attachments).put(" "),
        };
        self.is_variadic = signature.variadic;
        // What follows comes with a space before it, not after.
        self.linkage(global).out.pop();
        attributes::convention(&mut self.out, function.convention);
        self.value_attrs(store.set_at(function.attrs, AttrPlace::Return)).put(" ").ty(signature.result);
        self.put(" ").global_name(id).put("(").list(signature.params.iter().enumerate(), |out, (index, &ty)| {
            out.ty(ty).value_attrs(store.set_at(function.attrs, AttrPlace::Param(index)));
            match body {
                Some(body) => out.put(" ").value(body, body.arg(index)),
                None => out,
            }
        });
        self.dots(signature.variadic, signature.params.len()).put(")").function_properties(global, function);
        if body.is_some() { self.attachments(" ", &global.attachments) } else { self }
    }

    fn function_properties(&mut self, global: &Global, function: &Function) {
        let unnamed_addr = global.unnamed_addr.name();
        self.put_if(!unnamed_addr.is_empty(), " ").put(unnamed_addr).code_address_space(global.address_space);
        self.group(self.cx.attributes.set_at(function.attrs, AttrPlace::Function));
        self.symbol_property(" ", "section", global.section).symbol_property(" ", "partition", global.partition);
        self.comdat_and_alignment(" ", global).symbol_property(" ", "gc", function.gc);
        for (word, constant) in
            [(" prefix ", function.prefix), (" prologue ", function.prologue), (" personality ", function.personality)]
        {
            if let Some(constant) = constant {
                self.put(word).typed_constant(constant);
            }
        }
    }
}
