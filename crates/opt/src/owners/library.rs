//! What the C standard promises about its library, for the functions that programs call most.

use phinery_analysis::Target;
use phinery_ir::{
    AllocKind, Attr, AttrList, AttrPlace, Captures, GlobalId, Intrinsic, MemoryEffects, MemoryKind, ModRef, Module,
    Type,
};

use super::refusal::{Refusal, require};

/// The functions whose calls `simplify` can replace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Known {
    Length,
    CompareStrings,
    CompareBytes,
    Transfer(Intrinsic),
    Magnitude,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Behaviour {
    /// It reads or writes nothing but what its arguments point to.
    Local,
    Allocates(AllocKind),
    Frees,
    /// It sets `errno` and touches nothing else.
    Mathematical,
    /// It touches only the floating-point environment.
    Environmental,
}

pub(crate) struct Entry {
    /// The result, then each parameter: `v`oid, `i`nteger, `f`loat, or a pointer that is `r`ead, `w`ritten or
    /// `u`pdated. A capital says that the result may be derived from that pointer.
    signature: &'static str,
    behaviour: Behaviour,
    pub known: Option<Known>,
}

fn entry(name: &[u8]) -> Option<Entry> {
    use Behaviour::*;
    let (signature, behaviour, known) = match name {
        b"strlen" => ("ir", Local, Some(Known::Length)),
        b"strcmp" => ("irr", Local, Some(Known::CompareStrings)),
        b"memcmp" | b"bcmp" => ("irri", Local, Some(Known::CompareBytes)),
        b"memcpy" => ("uWri", Local, Some(Known::Transfer(Intrinsic::Memcpy))),
        b"memmove" => ("uWri", Local, Some(Known::Transfer(Intrinsic::Memmove))),
        b"memset" => ("uWii", Local, Some(Known::Transfer(Intrinsic::Memset))),
        b"abs" | b"labs" | b"llabs" => ("ii", Local, Some(Known::Magnitude)),
        b"strnlen" => ("iri", Local, None),
        b"strncmp" => ("irri", Local, None),
        b"strspn" | b"strcspn" => ("irr", Local, None),
        b"strchr" | b"strrchr" => ("uRi", Local, None),
        b"memchr" | b"memrchr" => ("uRii", Local, None),
        b"strstr" | b"strpbrk" => ("uRr", Local, None),
        b"strcpy" | b"stpcpy" => ("uWr", Local, None),
        b"strncpy" => ("uWri", Local, None),
        b"strcat" => ("uUr", Local, None),
        b"malloc" => ("ui", Allocates(AllocKind::UNINITIALIZED), None),
        b"calloc" => ("uii", Allocates(AllocKind::ZEROED), None),
        b"free" => ("vu", Frees, None),
        b"sqrt" | b"sqrtf" | b"exp" | b"expf" | b"exp2" | b"exp2f" | b"log" | b"logf" | b"log2" | b"log2f"
        | b"log10" | b"sin" | b"sinf" | b"cos" | b"cosf" | b"tan" | b"acos" | b"acosf" | b"asin" => {
            ("ff", Mathematical, None)
        }
        b"pow" | b"powf" | b"fmod" | b"fmodf" | b"atan2" => ("fff", Mathematical, None),
        b"fesetround" | b"feclearexcept" | b"fetestexcept" => ("ii", Environmental, None),
        b"fegetround" => ("i", Environmental, None),
        _ => return None,
    };
    Some(Entry { signature, behaviour, known })
}

/// What the library says of a function that the module only declares, if its type is the library's.
pub(crate) fn recognize(module: &Module, id: GlobalId) -> Option<Entry> {
    let global = Some(module.global(id)).filter(|global| global.is_declaration() && global.as_function().is_some())?;
    let entry = entry(module.name(id))?;
    let signature = module.cx.signature(global.value_type);
    let fits = |(letter, ty): (char, &Type)| match letter {
        'v' => ty.is_void(),
        'i' => ty.int_width().is_some_and(|width| (16..=64).contains(&width)),
        'f' => ty.is_float(),
        _ => *ty == Type::PTR,
    };
    let types = std::iter::once(&signature.result).chain(&signature.params);
    let is_alike = entry.known != Some(Known::Magnitude) || signature.params.first() == Some(&signature.result);
    (!signature.variadic
        && is_alike
        && entry.signature.len() == 1 + signature.params.len()
        && entry.signature.chars().zip(types).all(fits))
    .then_some(entry)
}

/// Does a function with these attributes ask that the library function be taken for an ordinary one?
pub(crate) fn is_disabled_in(module: &Module, caller: AttrList, function: GlobalId) -> bool {
    let mut keys = module.cx.attributes.function(caller).strings().map(|(key, _)| key);
    keys.any(|key| key == b"no-builtins" || key.strip_prefix(b"no-builtin-") == Some(module.name(function)))
}

/// May a function gain a call of `memcpy` or `memset` on these pointers, where it had only loads and stores?
pub(crate) fn may_add_transfer(
    module: &Module,
    target: &Target,
    caller: GlobalId,
    attrs: AttrList,
    pointers: impl IntoIterator<Item = Type>,
) -> Result<(), Refusal> {
    // The library's own `memset` must not call itself.
    let is_library = matches!(module.name(caller), b"memset" | b"memcpy" | b"memmove");
    let is_disabled = module.cx.attributes.function(attrs).strings().any(|(key, _)| key.starts_with(b"no-builtin"));
    require(target.has_c_library() && !is_library && !is_disabled, Refusal::NoLibrary)?;
    // The call would take the number for an ordinary address, and drop the segment or the bank.
    require(pointers.into_iter().all(|ty| ty == Type::PTR), Refusal::OtherAddressSpace)
}

impl Entry {
    pub fn attributes(&self, module: &Module, mut list: AttrList, is_strict: bool) -> AttrList {
        let store = &module.cx.attributes;
        let mut through_arguments = ModRef::empty();
        for (index, letter) in self.signature.chars().skip(1).enumerate().filter(|(_, letter)| !"if".contains(*letter))
        {
            let (access, limit) = match letter.to_ascii_lowercase() {
                'r' => (ModRef::READ, Some(Attr::ReadOnly)),
                'w' => (ModRef::WRITE, Some(Attr::WriteOnly)),
                _ => (ModRef::all(), None),
            };
            through_arguments |= access;
            list = store.edit(list, AttrPlace::Param(index), |attrs| {
                let is_open = ![Attr::ReadNone, Attr::ReadOnly, Attr::WriteOnly, Attr::Writable]
                    .into_iter()
                    .any(|attr| attrs.has(attr));
                limit.into_iter().filter(|_| is_open).for_each(|limit| attrs.add(limit));
                if letter.is_lowercase() {
                    attrs.set_captures(Captures::NONE);
                }
                if self.behaviour == Behaviour::Frees {
                    attrs.add(Attr::AllocPtr);
                }
            });
        }
        let heap = MemoryEffects::only(MemoryKind::Inaccessible, ModRef::all());
        let errno = MemoryEffects::only(MemoryKind::Errno, ModRef::WRITE);
        let (elsewhere, kind) = match self.behaviour {
            Behaviour::Local => (MemoryEffects::NONE, None),
            // The floating-point environment is as inaccessible as the allocator's state.
            Behaviour::Mathematical => (if is_strict { errno | heap } else { errno }, None),
            Behaviour::Environmental => (heap, None),
            Behaviour::Frees => (heap, Some(AllocKind::FREE)),
            Behaviour::Allocates(contents) => {
                list = store.edit(list, AttrPlace::Return, |attrs| attrs.add(Attr::NoAlias));
                (heap | errno, Some(AllocKind::ALLOC | contents))
            }
        };
        store.edit(list, AttrPlace::Function, |attrs| {
            attrs.add(Attr::NoUnwind);
            attrs.add(Attr::WillReturn);
            attrs.set_memory(
                attrs.memory() & (elsewhere | MemoryEffects::only(MemoryKind::Argument, through_arguments)),
            );
            if let Some(kind) = kind {
                attrs.set_int(Attr::AllocKind, kind.bits().into());
                attrs.set_string(b"alloc-family", b"malloc");
            }
        })
    }
}
