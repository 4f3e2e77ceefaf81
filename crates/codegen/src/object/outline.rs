//! An object with a module's symbols and none of its code, for trying a link before the module is compiled.

use phinery_ir::{Linkage, Module, ThreadLocal};

use super::symbols::{bare_symbol, is_defined_here};
use super::{Binding, Object, Place, Section, SectionKind, Symbol, SymbolKind};
use crate::assembly::is_in_name;

/// The size of every symbol that an outline defines, by which it is known in the linker's result.
pub const OUTLINE_SIZE: u64 = 0x7068_696e;

/// What code may come to call without its module's declaring it, and a program without a C library defines itself.
const MEMORY_FUNCTIONS: [&str; 4] = ["memcpy", "memmove", "memset", "memcmp"];

/// May optimized code call the function of this name, though the source does not?
pub fn may_call(name: &[u8]) -> bool {
    #[rustfmt::skip]
    const LIBRARY: [&str; 25] = [
        "bcmp", "memchr", "memrchr", "mempcpy", "stpcpy", "stpncpy", "strcat", "strchr", "strcmp", "strcpy", "strlen",
        "strncat", "strncmp", "strncpy", "strnlen", "strrchr", "calloc", "malloc", "free", "puts", "putchar", "fputs",
        "fputc", "fwrite", "sincos",
    ];
    const RUNTIME_STARTS: [&str; 8] =
        ["_Unwind_", "__atomic_", "__fentry__", "__fix", "__float", "__stack_chk_", "__tls_get_addr", "__x86_"];
    let Ok(name) = std::str::from_utf8(name) else { return false };
    // The names of the compiler's routines for arithmetic end with the number of their operands, as `__udivti3` does.
    let is_routine = name.starts_with("__") && (name.ends_with(['2', '3', '4']) || name.ends_with("_chk"));
    is_routine
        || RUNTIME_STARTS.iter().any(|start| name.starts_with(start))
        || MEMORY_FUNCTIONS.contains(&name)
        || LIBRARY.contains(&name)
        || crate::prepare::is_maths_function(name)
}

/// The symbol of a line of assembly that does nothing but declare it. An outline has these too.
pub fn declared_symbol(line: &str) -> Option<&str> {
    let name = line.trim().strip_prefix(".globl ")?.trim();
    name.chars().all(is_in_name).then_some(name)
}

/// It also defines a symbol named `mark`, which shows whether the linker has taken it from its archive.
pub fn outline(module: &Module, mark: &str) -> Object {
    let mut object = Object::default();
    let homes = [(".text", SectionKind::TEXT), (".data", SectionKind::DATA), (".tbss", SectionKind::THREAD_ZEROS)];
    let [text, data, thread_data] = homes.map(|(name, kind)| {
        let mut section = Section::new(name, kind);
        section.reserve(16, 16);
        object.sections.push(section)
    });
    object.sections.push(Section::new(".note.GNU-stack", SectionKind::UNLOADED));
    let mut marker = Symbol::new(mark, Binding::Weak, Place::At(data, 0));
    marker.size = OUTLINE_SIZE;
    object.symbols.push(marker);

    let mut wanted = Vec::new();
    for &id in module.globals() {
        let global = module.global(id);
        if global.linkage.is_local() || module.name(id).starts_with(b"llvm.") {
            continue;
        }
        let mut symbol = bare_symbol(module, id);
        if !is_defined_here(module, id) {
            // A linker insists on a definition of a hidden symbol, though the code that names it may yet go.
            symbol.visibility = object::elf::STV_DEFAULT;
            wanted.push(object.symbols.push(symbol));
            continue;
        }
        (symbol.place, symbol.kind) = match global.thread_local {
            ThreadLocal::None if global.value_type.is_function() => (Place::At(text, 0), SymbolKind::Function),
            ThreadLocal::None => (Place::At(data, 0), SymbolKind::Data),
            _ => (Place::At(thread_data, 0), SymbolKind::ThreadLocal),
        };
        symbol.size = OUTLINE_SIZE;
        if global.linkage == Linkage::Common {
            symbol.place = Place::Common(1);
            symbol.size = 1;
        } else if global.comdat.is_some() {
            // Of the members of comdats the first prevails too.
            symbol.binding = Binding::Weak;
        }
        object.symbols.push(symbol);
    }
    let assembly = String::from_utf8_lossy(&module.inline_asm);
    let declared = assembly.lines().filter_map(declared_symbol);
    for name in declared.chain(MEMORY_FUNCTIONS).filter(|name| module.find(name).is_none()) {
        wanted.push(object.symbols.push(Symbol::new(name, Binding::Global, Place::Undefined)));
    }
    object.wanted = wanted;
    object
}
