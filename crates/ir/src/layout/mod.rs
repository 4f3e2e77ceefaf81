//! The data layout: what a module states about its target's pointers, integers and alignments.

mod parse;
mod sizes;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;

pub use parse::LayoutError;
use sizes::StructLayout;

use crate::Align;

#[derive(Clone, Copy)]
struct Alignment {
    abi: Align,
    preferred: Align,
}

impl Alignment {
    const fn of_log2(abi: u32, preferred: u32) -> Self {
        Self { abi: Align::from_log2(abi), preferred: Align::from_log2(preferred) }
    }

    /// The size, rounded up to a power of two.
    fn natural(bits: u64) -> Self {
        let log2 = bits.div_ceil(8).next_power_of_two().ilog2();
        Self::of_log2(log2, log2)
    }
}

#[derive(Clone, Copy)]
struct PointerLayout {
    width: u32,
    index_width: u32,
    alignment: Alignment,
}

/// A module's `target datalayout`. The default is the layout of a module that states none.
pub struct DataLayout {
    big_endian: bool,
    program_address_space: u32,
    alloca_address_space: u32,
    global_address_space: u32,
    /// By address space. This and the next three are sorted, and this one starts with space 0.
    pointers: Vec<(u32, PointerLayout)>,
    ints: Vec<(u32, Alignment)>,
    floats: Vec<(u32, Alignment)>,
    vectors: Vec<(u32, Alignment)>,
    aggregates: Alignment,
    legal_int_widths: Vec<u32>,
    non_integral_spaces: Vec<u32>,
    space_names: Vec<(String, u32)>,
    /// For literal structs and for named ones, by their index.
    structs: [boxcar::Vec<OnceLock<StructLayout>>; 2],
}

impl Default for DataLayout {
    fn default() -> Self {
        let natural = |widths: &[u32]| widths.iter().map(|&width| (width, Alignment::natural(width.into()))).collect();
        Self {
            big_endian: false,
            program_address_space: 0,
            alloca_address_space: 0,
            global_address_space: 0,
            pointers: vec![(0, PointerLayout { width: 64, index_width: 64, alignment: Alignment::natural(64) })],
            ints: [natural(&[8, 16, 32]), vec![(64, Alignment::of_log2(2, 3))]].concat(),
            floats: natural(&[16, 32, 64, 128]),
            vectors: natural(&[64, 128]),
            aggregates: Alignment::of_log2(0, 3),
            legal_int_widths: Vec::new(),
            non_integral_spaces: Vec::new(),
            space_names: Vec::new(),
            structs: Default::default(),
        }
    }
}

impl DataLayout {
    /// The same layout, without what it remembers of this context's structs.
    pub fn for_another_context(&self) -> Self {
        Self {
            pointers: self.pointers.clone(),
            ints: self.ints.clone(),
            floats: self.floats.clone(),
            vectors: self.vectors.clone(),
            legal_int_widths: self.legal_int_widths.clone(),
            non_integral_spaces: self.non_integral_spaces.clone(),
            space_names: self.space_names.clone(),
            structs: Default::default(),
            ..*self
        }
    }

    pub fn is_big_endian(&self) -> bool {
        self.big_endian
    }

    pub fn program_address_space(&self) -> u32 {
        self.program_address_space
    }

    pub fn alloca_address_space(&self) -> u32 {
        self.alloca_address_space
    }

    pub fn global_address_space(&self) -> u32 {
        self.global_address_space
    }

    /// The address space that `addrspace("name")` means.
    pub fn named_address_space(&self, name: &[u8]) -> Option<u32> {
        match name {
            b"A" => Some(self.alloca_address_space),
            b"G" => Some(self.global_address_space),
            b"P" => Some(self.program_address_space),
            _ => self.space_names.iter().find(|(known, _)| known.as_bytes() == name).map(|&(_, space)| space),
        }
    }

    #[inline]
    fn pointer(&self, address_space: u32) -> &PointerLayout {
        match &self.pointers[0] {
            (_, usual) if address_space == 0 => usual,
            usual => &self.pointers.iter().find(|(space, _)| *space == address_space).unwrap_or(usual).1,
        }
    }

    /// The bits of a pointer.
    #[inline]
    pub fn pointer_width(&self, address_space: u32) -> u32 {
        self.pointer(address_space).width
    }

    /// The bits of an address, and of the offsets that `getelementptr` adds to it.
    #[inline]
    pub fn index_width(&self, address_space: u32) -> u32 {
        self.pointer(address_space).index_width
    }

    /// Is a pointer more than its address, or may its bits change while it points to one place?
    #[inline]
    pub fn is_non_integral(&self, address_space: u32) -> bool {
        let pointer = self.pointer(address_space);
        pointer.width != pointer.index_width || self.non_integral_spaces.contains(&address_space)
    }

    /// Does the target have registers for integers of this width?
    pub fn is_legal_int(&self, width: u32) -> bool {
        self.legal_int_widths.contains(&width)
    }
}
