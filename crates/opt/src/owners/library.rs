//! What the C standard promises about its library, for the functions that programs call most, and what C++ and Rust
//! promise about their allocators.

use phinery_analysis::Target;
use phinery_ir::{
    AllocKind, Attr, AttrList, AttrPlace, Body, CallSite, CallSiteData, CaptureParts, Captures, GlobalId, Inst,
    Intrinsic, MemoryEffects, MemoryKind, ModRef, Module, Opcode, Type,
};
use phinery_semantics::MathsFunction;

use super::refusal::{Refusal, require};

/// The functions whose calls `simplify` can replace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Known {
    /// `strlen`, and with a bound `strnlen`.
    Length,
    /// `strcmp`, and with a bound `strncmp`.
    CompareStrings,
    CompareBytes,
    /// In a string, or with a length in bytes.
    FindByte {
        is_backwards: bool,
    },
    FindString,
    /// The length of the start whose bytes are all in a set, or all not in it.
    Span {
        is_of_members: bool,
    },
    FindAnyOf,
    Transfer(Intrinsic),
    /// `mempcpy`.
    CopyToEnd,
    /// `strcpy` or `stpcpy`, and with a bound `strncpy`.
    CopyString {
        returns_end: bool,
    },
    /// `atoi`, and with an end and a base `strtol`.
    Parse,
    Magnitude,
    Maths(MathsFunction),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Behaviour {
    /// It reads or writes nothing but what its arguments point to.
    Local,
    Allocates(AllocKind),
    /// It returns new memory, with contents that come from its argument.
    Duplicates,
    Frees,
    /// It may do anything, as far as attributes can say.
    Opaque,
    /// A `_chk` form: its last argument is the room that there is, and it ends the program if that is too little.
    Checked,
    /// It sets `errno` and touches nothing else.
    Mathematical,
    /// It touches only state that no pointer reaches, such as the floating-point environment.
    Environmental,
}

pub(crate) struct Entry {
    /// The result, then each parameter: `v`oid, `i`nteger, `a`lignment, `f`loat, or a pointer that is `r`ead, `w`ritten or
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
        b"mempcpy" => ("uWri", Local, Some(Known::CopyToEnd)),
        b"strnlen" => ("iri", Local, Some(Known::Length)),
        b"strncmp" => ("irri", Local, Some(Known::CompareStrings)),
        b"strspn" | b"strcspn" => ("irr", Local, Some(Known::Span { is_of_members: name == b"strspn" })),
        b"strchr" | b"strrchr" => ("uRi", Local, Some(Known::FindByte { is_backwards: name == b"strrchr" })),
        b"memchr" | b"memrchr" => ("uRii", Local, Some(Known::FindByte { is_backwards: name == b"memrchr" })),
        b"strstr" => ("uRr", Local, Some(Known::FindString)),
        b"strpbrk" => ("uRr", Local, Some(Known::FindAnyOf)),
        b"strcpy" | b"stpcpy" => ("uWr", Local, Some(Known::CopyString { returns_end: name == b"stpcpy" })),
        b"strncpy" => ("uWri", Local, Some(Known::CopyString { returns_end: false })),
        b"atoi" | b"atol" | b"atoll" => ("ir", Opaque, Some(Known::Parse)),
        b"strtol" | b"strtoll" | b"strtoul" | b"strtoull" => ("iRwi", Opaque, Some(Known::Parse)),
        b"__isoc23_strtol" | b"__isoc23_strtoll" | b"__isoc23_strtoul" => ("iRwi", Opaque, Some(Known::Parse)),
        b"__memcpy_chk" => ("uWrii", Checked, Some(Known::Transfer(Intrinsic::Memcpy))),
        b"__memmove_chk" => ("uWrii", Checked, Some(Known::Transfer(Intrinsic::Memmove))),
        b"__memset_chk" => ("uWiii", Checked, Some(Known::Transfer(Intrinsic::Memset))),
        b"__mempcpy_chk" => ("uWrii", Checked, Some(Known::CopyToEnd)),
        b"__strcpy_chk" => ("uWri", Checked, Some(Known::CopyString { returns_end: false })),
        b"__stpcpy_chk" => ("uWri", Checked, Some(Known::CopyString { returns_end: true })),
        b"__strncpy_chk" => ("uWrii", Checked, Some(Known::CopyString { returns_end: false })),
        b"strcat" => ("uUr", Local, None),
        b"malloc" => ("ui", Allocates(AllocKind::UNINITIALIZED), None),
        b"calloc" => ("uii", Allocates(AllocKind::ZEROED), None),
        b"aligned_alloc" => ("uai", Allocates(AllocKind::UNINITIALIZED | AllocKind::ALIGNED), None),
        b"realloc" => ("uui", Duplicates, None),
        b"strdup" => ("ur", Duplicates, None),
        b"strndup" => ("uri", Duplicates, None),
        b"free" => ("vu", Frees, None),
        b"fesetround" | b"feclearexcept" | b"fetestexcept" => ("ii", Environmental, None),
        b"fegetround" => ("i", Environmental, None),
        // Rust's allocators describe themselves. This empty function, which is called before each, only has to link.
        [b'_', b'R', ..] if name.ends_with(b"___rust_no_alloc_shim_is_unstable_v2") => ("v", Environmental, None),
        _ => {
            let function = MathsFunction::named(name)?;
            let signature = match function {
                MathsFunction::Ldexp => "ffi",
                _ if function.arity() == 2 => "fff",
                _ => "ff",
            };
            (signature, Mathematical, Some(Known::Maths(function)))
        }
    };
    Some(Entry { signature, behaviour, known })
}

/// What one of C++'s replaceable `operator new` and `operator delete` does, and the family that pairs them.
fn operator(name: &[u8]) -> Option<(AllocKind, &'static [u8])> {
    let (kind, family, parameters) = match name.split_at_checked(4)? {
        (b"_Znw", [b'm' | b'j', rest @ ..]) => (AllocKind::ALLOC | AllocKind::UNINITIALIZED, b"_Znwm", rest),
        (b"_Zna", [b'm' | b'j', rest @ ..]) => (AllocKind::ALLOC | AllocKind::UNINITIALIZED, b"_Znam", rest),
        (b"_Zdl", [b'P', b'v', b'm' | b'j', rest @ ..] | [b'P', b'v', rest @ ..]) => (AllocKind::FREE, b"_Znwm", rest),
        (b"_Zda", [b'P', b'v', b'm' | b'j', rest @ ..] | [b'P', b'v', rest @ ..]) => (AllocKind::FREE, b"_Znam", rest),
        _ => return None,
    };
    let parameters = parameters.strip_prefix(b"St11align_val_t").unwrap_or(parameters);
    matches!(parameters, b"" | b"RKSt9nothrow_t").then_some((kind, family))
}

/// The site of a call of `operator new` or `operator delete`, with the attributes of an allocator.
///
/// A program may replace these functions, and C++ lets only the calls that expressions make be left out. The front end
/// marks those `builtin`, so the promises go on the call and not on the declaration. They say nothing of other memory,
/// in which a replacement may keep counts.
#[inline]
pub(crate) fn describe_operator(module: &Module, body: &Body, call: Inst) -> Option<CallSite> {
    let cx = &module.cx;
    if !matches!(body.op(call), Opcode::Call | Opcode::Invoke) || body[call].intrinsic() != Intrinsic::None {
        return None;
    }
    let site = cx.call_site(body[call].call_site());
    let stated = cx.attributes.function(site.attrs);
    if !stated.has(Attr::Builtin) || stated.has(Attr::AllocKind) {
        return None;
    }
    let callee = body.direct_callee(call).filter(|&callee| module.global(callee).is_declaration())?;
    let (kind, family) = operator(module.name(callee))?;
    let mut attrs = cx.attributes.edit(site.attrs, AttrPlace::Function, |attrs| {
        attrs.set_int(Attr::AllocKind, kind.bits().into());
        attrs.set_string(b"alloc-family", family);
    });
    let params = &cx.signature(site.signature).params;
    if kind == AllocKind::FREE {
        params.first().filter(|pointer| pointer.is_pointer())?;
        attrs = cx.attributes.edit(attrs, AttrPlace::Param(0), |attrs| {
            attrs.add(Attr::AllocPtr);
            attrs.set_captures(Captures { ret: CaptureParts::ADDRESS, other: CaptureParts::ADDRESS });
        });
    } else if params.get(1).is_some_and(|alignment| alignment.is_int()) {
        attrs = cx.attributes.edit(attrs, AttrPlace::Param(1), |attrs| attrs.add(Attr::AllocAlign));
    }
    Some(cx.intern_call_site(CallSiteData { attrs, ..site.clone() }))
}

/// What the library says of a function that the module only declares, if its type is the library's.
pub(crate) fn recognize(module: &Module, id: GlobalId) -> Option<Entry> {
    let global = Some(module.global(id)).filter(|global| global.is_declaration() && global.as_function().is_some())?;
    let entry = entry(module.name(id))?;
    let signature = module.cx.signature(global.value_type);
    let fits = |(letter, ty): (char, &Type)| match letter {
        'v' => ty.is_void(),
        'i' | 'a' => ty.int_width().is_some_and(|width| (16..=64).contains(&width)),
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
    pub fn is_checked(&self) -> bool {
        self.behaviour == Behaviour::Checked
    }

    pub fn attributes(&self, module: &Module, mut list: AttrList, is_strict: bool) -> AttrList {
        let store = &module.cx.attributes;
        if matches!(self.behaviour, Behaviour::Opaque | Behaviour::Checked) {
            return list;
        }
        if let Some(position) = self.signature.find('a') {
            list = store.edit(list, AttrPlace::Param(position - 1), |attrs| attrs.add(Attr::AllocAlign));
        }
        let mut through_arguments = ModRef::empty();
        for (index, letter) in self.signature.chars().skip(1).enumerate().filter(|(_, letter)| !"iaf".contains(*letter))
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
            Behaviour::Local | Behaviour::Opaque | Behaviour::Checked => (MemoryEffects::NONE, None),
            // The floating-point environment is as inaccessible as the allocator's state.
            Behaviour::Mathematical => (if is_strict { errno | heap } else { errno }, None),
            Behaviour::Environmental => (heap, None),
            Behaviour::Frees => (heap, Some(AllocKind::FREE)),
            Behaviour::Duplicates => {
                list = store.edit(list, AttrPlace::Return, |attrs| attrs.add(Attr::NoAlias));
                (heap | errno, None)
            }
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
