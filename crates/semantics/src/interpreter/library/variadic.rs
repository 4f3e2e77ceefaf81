//! Variadic calls.
//!
//! Front ends expand `va_arg` themselves, into code that follows the target's ABI. So `va_start` builds
//! a real `va_list`, which says that the argument registers are used up and all is on the stack.

use crate::interpreter::Machine;
use crate::interpreter::code::Argument;
use crate::interpreter::memory::{INT, Pointer};
use crate::interpreter::outcome::Stop;
use crate::interpreter::slots::{NOT_POISON, Slot};

/// Every argument takes a multiple of this many bytes.
const WORD: u64 = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum ListLayout {
    /// The offsets of the next integer and float registers, then the pointer to the next argument.
    X86_64,
    /// The pointer to the next argument, two more pointers, then the offsets of the registers.
    AArch64,
    /// Only the pointer to the next argument.
    Pointer,
}

impl ListLayout {
    pub fn size(self) -> u64 {
        match self {
            Self::X86_64 => 24,
            Self::AArch64 => 32,
            Self::Pointer => 8,
        }
    }

    fn cursor(self, list: Pointer) -> Pointer {
        list.plus(if self == Self::X86_64 { 8 } else { 0 })
    }
}

fn argument_align(align: u64) -> u64 {
    align.max(WORD)
}

impl Machine<'_> {
    /// A module without a target gets x86-64's layout if the list has room for it.
    pub(super) fn list_layout(&self, list: Pointer) -> ListLayout {
        let triple = String::from_utf8_lossy(&self.module.triple);
        match triple.split('-').next() {
            _ if triple.contains("windows") => ListLayout::Pointer,
            Some("x86_64") => ListLayout::X86_64,
            Some("aarch64") if !triple.contains("apple") => ListLayout::AArch64,
            Some("") if self.memory.is_dereferenceable(list, ListLayout::X86_64.size()) => ListLayout::X86_64,
            _ => ListLayout::Pointer,
        }
    }

    pub(in crate::interpreter) fn lay_out_variadic(&mut self, arguments: &[Argument]) -> Result<Pointer, Stop> {
        let cx = &self.module.cx;
        let mut end = 0u64;
        let mut offsets = Vec::with_capacity(arguments.len());
        for argument in arguments {
            let own = (cx.alloc_size(argument.ty).unwrap_or(0), cx.abi_align(argument.ty).bytes());
            let (size, align) = argument.by_value.unwrap_or(own);
            let start = end.next_multiple_of(argument_align(align));
            offsets.push(start);
            end = start + size.min(u32::MAX.into()).next_multiple_of(WORD);
        }
        let area = self.allocate_on_stack(end, 64)?;
        for (argument, offset) in arguments.iter().zip(offsets) {
            let at = area.plus(offset);
            let slots = self.read(argument.place).to_vec();
            match argument.by_value {
                Some((size, _)) => self.memory.copy(at, slots[0].pointer()?, size)?,
                None => self.memory.store(at, &self.shape(argument.ty)?, 1, &slots)?,
            }
        }
        Ok(area)
    }

    pub(super) fn start_variadic(&mut self, list: Pointer) -> Result<(), Stop> {
        const ALL_INTEGER_REGISTERS: u128 = 6 * 8;
        const ALL_FLOAT_REGISTERS: u128 = ALL_INTEGER_REGISTERS + 8 * 16;
        let layout = self.list_layout(list);
        let area = self.frames.last().map_or(Pointer::NULL, |frame| frame.variadic);
        self.memory.bytes_mut(list, layout.size(), NOT_POISON)?.fill(0);
        if layout == ListLayout::X86_64 {
            self.memory.store_scalar(list, &INT, 1, Slot::new(32, ALL_INTEGER_REGISTERS))?;
            self.memory.store_scalar(list.plus(4), &INT, 1, Slot::new(32, ALL_FLOAT_REGISTERS))?;
        }
        self.memory.write_pointer(layout.cursor(list), area)
    }

    /// Where the list's next argument is. The list moves past it.
    pub(in crate::interpreter) fn next_variadic(
        &mut self,
        list: Pointer,
        size: u64,
        align: u64,
    ) -> Result<Pointer, Stop> {
        let cursor = self.list_layout(list).cursor(list);
        let next = self.memory.read_pointer(cursor)?;
        let argument = next.plus(next.address.wrapping_neg() % argument_align(align));
        self.memory.write_pointer(cursor, argument.plus(size.next_multiple_of(WORD))).map(|()| argument)
    }
}
