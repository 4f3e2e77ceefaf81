//! One object in memory: mapped, linked, and its tables made known.

use object::elf;
use phinery_codegen::model::{Binding, Object, Place, RelocationKind, Section, SectionId, SectionKind};

use crate::Error;
use crate::layout::Layout;
use crate::libraries::Libraries;
use crate::linker::{Exports, Linker, Symbols, Tables};
use crate::mapping::{Mapping, Writable};
use crate::per_thread::Template;
use crate::tools::{DebuggerEntry, Frames};

/// The fields are dropped in this order, so the mapping outlives all that points into it.
pub struct Image {
    constructors: Vec<usize>,
    destructors: Vec<usize>,
    /// The address by which the C library knows this image's exit handlers.
    handle: usize,
    /// It can have code run when a thread or the process ends, and the C library has no way to take that back.
    pub hooks_threads: bool,
    _frames: Vec<Frames>,
    _debugger: DebuggerEntry,
    _template: Box<Template>,
    _mapping: Mapping,
}

unsafe extern "C" {
    fn __cxa_atexit(handler: usize, argument: usize, handle: usize) -> i32;
    fn __cxa_finalize(handle: usize);
}

impl Image {
    /// Also returns what the object adds to `known`.
    pub fn load(object: &mut Object, known: &Symbols, libraries: &Libraries) -> Result<(Self, Exports), Error> {
        let handle = define_library_parts(object, libraries);
        let tables = Tables::add_to(object);
        // The unwinder reads on until it finds a length of zero.
        let is_frame_table = |section: &Section| section.name == b".eh_frame";
        object
            .sections
            .values_mut()
            .filter(|section| is_frame_table(section))
            .for_each(|section| _ = section.append(&[0; 4], 4));

        let layout = Layout::of(object)?;
        let no_memory = |error| Error::Unsupported(format!("the code ({error})"));
        let mut memory = Writable::new(layout.size + layout.align).map_err(no_memory)?;
        let start = memory.start().next_multiple_of(layout.align);
        let in_memory = |range: &std::ops::Range<usize>| start + range.start..start + range.end;
        for section in object.sections.values_mut().filter(|section| section.kind.has(elf::SHF_ALLOC)) {
            section.address += start as u64;
            memory.at(section.address as usize)[..section.data.len()].copy_from_slice(&section.data);
        }
        let alignments =
            object.sections.values().filter(|section| section.kind.has(elf::SHF_TLS)).map(|section| section.align);
        let template = Box::new(Template::new(in_memory(&layout.per_thread), alignments.max().unwrap_or(1) as usize));

        let mut linker = Linker::new(object, tables, &template);
        let exports = linker.resolve(known, libraries)?;
        linker.fill_tables(&mut memory)?;
        for section in object.sections.values().filter(|section| section.kind.has(elf::SHF_ALLOC)) {
            section.relocations.iter().try_for_each(|relocation| linker.apply(&mut memory, section, relocation))?;
        }
        let constructors = listed_functions(object, &mut memory, elf::SHT_INIT_ARRAY);
        let destructors = listed_functions(object, &mut memory, elf::SHT_FINI_ARRAY);
        let mapping = memory.seal(in_memory(&layout.code), in_memory(&layout.constants)).map_err(no_memory)?;

        let frame_tables = object.sections.values().filter(|section| is_frame_table(section));
        // SAFETY: Each is a relocated table that ends with a zero, and the image drops it before the mapping.
        let frames = frame_tables.map(|section| unsafe { Frames::register(section.address as usize) }).collect();
        let handle = object.sections[handle].address as usize;
        let is_hook = |name: &[u8]| {
            name.starts_with(b"__cxa_thread_atexit")
                || matches!(name, b"pthread_key_create" | b"tss_create" | b"on_exit")
        };
        let image = Self {
            constructors,
            destructors,
            handle,
            hooks_threads: object.symbols.values().any(|symbol| is_hook(&symbol.name)),
            _frames: frames,
            _debugger: DebuggerEntry::register(object.to_bytes()),
            _template: template,
            _mapping: mapping,
        };
        Ok((image, exports))
    }

    /// # Safety
    ///
    /// The image's code runs.
    pub unsafe fn construct(&self) {
        // SAFETY: The caller answers for it.
        self.constructors.iter().for_each(|&function| unsafe { call(function) });
    }

    /// # Safety
    ///
    /// The image's code runs.
    pub unsafe fn destruct(&self, was_constructed: bool) {
        // SAFETY: The caller answers for it. The C library forgets each handler as it runs it.
        unsafe {
            __cxa_finalize(self.handle);
            self.destructors.iter().rev().filter(|_| was_constructed).for_each(|&function| call(function));
        }
    }
}

/// # Safety
///
/// The address must be that of a constructor or a destructor that is safe to run.
unsafe fn call(function: usize) {
    // SAFETY: One that takes the program's arguments, as glibc allows, is told that there are none.
    unsafe { std::mem::transmute::<usize, unsafe extern "C-unwind" fn(i32, usize, usize)>(function)(0, 0, 0) }
}

/// Defines what a linker would take from the C library's own objects. Returns the section whose address is the image's handle.
fn define_library_parts(object: &mut Object, libraries: &Libraries) -> SectionId {
    // Each ends with a `lea` into the register of the handle's argument, before its distance.
    const NULL_AND_THIRD: &[u8] = &[0x31, 0xf6, 0x48, 0x8d, 0x15];
    const SECOND: &[u8] = &[0x48, 0x8d, 0x35];
    const FOURTH: &[u8] = &[0x48, 0x8d, 0x0d];
    /// The distance, and `jmp [rip]`. The address for that follows.
    const JUMP: &[u8] = &[0, 0, 0, 0, 0xff, 0x25, 0, 0, 0, 0];
    let handle = object.sections.push(Section::new(".bss.handle", SectionKind::ZEROS));
    object.sections[handle].reserve(8, 8);
    let handle_symbol = object.add_mark(handle, 0);
    for symbol in object.symbols.values_mut().filter(|symbol| symbol.place == Place::Undefined) {
        // These pass the handle on to a function that the shared library does have.
        let wrapper = match &symbol.name[..] {
            b"atexit" => Some((NULL_AND_THIRD, (__cxa_atexit as *const ()).expose_provenance())),
            b"at_quick_exit" => libraries.find(b"__cxa_at_quick_exit").map(|callee| (SECOND, callee)),
            b"pthread_atfork" => libraries.find(b"__register_atfork").map(|callee| (FOURTH, callee)),
            _ => None,
        };
        let home = match wrapper {
            Some((arguments, callee)) => {
                let mut code = Section::new(".text.wrapper", SectionKind::TEXT);
                code.append(&[arguments, JUMP, &callee.to_le_bytes()[..]].concat(), 16);
                code.relocate(arguments.len() as u64, RelocationKind::Relative32, handle_symbol, -4);
                object.sections.push(code)
            }
            None if symbol.name == b"__dso_handle" => handle,
            None => continue,
        };
        symbol.place = Place::At(home, 0);
        symbol.binding = Binding::Local;
    }
    handle
}

/// The functions of the sections of this type, by their priorities. A name ends with one, unless it has the last.
fn listed_functions(object: &Object, memory: &mut Writable, ty: elf::SectionType) -> Vec<usize> {
    let mut lists: Vec<&Section> = object.sections.values().filter(|section| section.kind.ty == ty).collect();
    let priority = |name: &[u8]| std::str::from_utf8(name).ok()?.rsplit('.').next()?.parse::<u32>().ok();
    lists.sort_by_key(|section| priority(&section.name).unwrap_or(u32::MAX));
    let words = |section: &Section| memory.at(section.address as usize)[..section.data.len()].as_chunks().0.to_vec();
    lists.into_iter().flat_map(words).map(usize::from_le_bytes).collect()
}
