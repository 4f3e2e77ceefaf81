//! Assembly names symbols in text, where neither an outline nor a change of name would reach them.

use bstr::ByteSlice;
use phinery_ir::{ConstKind, Module};

pub fn names_symbols(module: &Module) -> bool {
    // The C++ library's headers only declare a symbol at file scope.
    let only_declares = |line: &str| line.trim().is_empty() || phinery_codegen::declared_symbol(line).is_some();
    !String::from_utf8_lossy(&module.inline_asm).lines().all(only_declares) || names_local_symbols(module)
}

/// A local that assembly names is marked as used, or it might not exist.
fn names_local_symbols(module: &Module) -> bool {
    let cx = &module.cx;
    let lists = ["llvm.used", "llvm.compiler.used"].into_iter().filter_map(|name| module.find(name));
    let lists = lists.filter_map(|list| module.global(list).as_variable()?.initializer);
    let used =
        lists.flat_map(|list| cx.constant(list).kind.parts()).filter_map(|&member| cx.constant(member).kind.global());
    let names: Vec<&[u8]> = used.filter(|&id| module.global(id).linkage.is_local()).map(|id| module.name(id)).collect();
    !names.is_empty() && words_in_functions(module).any(|word| names.contains(&word))
}

/// The words of the assembly within functions. Any of them may name a symbol.
pub fn words_in_functions(module: &Module) -> impl Iterator<Item = &[u8]> {
    let cx = &module.cx;
    let constants = module.bodies().flat_map(|(_, body)| body.leaves().filter_map(move |leaf| body[leaf].as_const()));
    let templates = constants.filter_map(move |constant| match &cx.constant(constant).kind {
        ConstKind::InlineAsm(asm) => Some(cx.text(asm.template)),
        _ => None,
    });
    templates.flat_map(|template| template.fields_with(|each| !each.is_alphanumeric() && !"_.".contains(each)))
}
