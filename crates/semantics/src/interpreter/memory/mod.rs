//! Objects, their lifetimes, and the checks on every access to them.
//!
//! The high half of an address is the tag of the object that lies there, and a pointer's provenance
//! is the tag of the object that it is based on. The two are nearly always equal, so memory holds
//! only addresses, and lists apart the stored pointers that have strayed from their objects.

mod contents;

use std::collections::VecDeque;

use phinery_ir::{GlobalId, Symbol};

pub use contents::{INT, is_scalar};

use super::FaultKind;
use super::outcome::Stop;
use super::slots::NOT_POISON;
use super::tags::Tag;
use crate::meaning::ADDRESS_WIDTH;

pub const POINTER_WIDTH: u32 = ADDRESS_WIDTH + 32;

/// A tag is an index into the table of objects, below a count of how often that entry was reused.
const INDEX_BITS: u32 = 24;
/// An entry stays unused until this many others are free, so that dangling pointers meet a dead object.
const QUARANTINE: usize = 1 << 10;
/// The bytes that all live objects together may take.
const MEMORY_LIMIT: u64 = 1 << 31;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Pointer {
    pub address: u64,
    provenance: u32,
}

impl Pointer {
    pub const NULL: Pointer = Pointer { address: 0, provenance: 0 };

    /// The pointer to whatever object lies at `address`.
    #[inline]
    pub fn at(address: u64) -> Self {
        Pointer { address, provenance: (address >> 32) as u32 }
    }

    #[inline]
    pub fn from_bits(bits: u128) -> Self {
        Pointer { address: bits as u64, provenance: (bits >> ADDRESS_WIDTH) as u32 }
    }

    #[inline]
    pub fn bits(self) -> u128 {
        u128::from(self.provenance) << ADDRESS_WIDTH | u128::from(self.address)
    }

    #[inline]
    pub fn plus(self, offset: u64) -> Self {
        Pointer { address: self.address.wrapping_add(offset), ..self }
    }

    pub fn is_null(self) -> bool {
        self.address == 0
    }

    /// Is it a bare number, based on no object that is or ever was?
    pub fn has_no_object(self) -> bool {
        self.provenance == 0
    }

    /// Its object's entry in the table.
    #[inline]
    fn index(self) -> usize {
        (self.provenance & ((1 << INDEX_BITS) - 1)) as usize
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Nothing,
    Global,
    Constant,
    Stack,
    Heap,
    Function(GlobalId),
    Label(Symbol),
    /// A variable that the module only declares.
    External(GlobalId),
}

#[derive(Default)]
struct Object {
    start: Pointer,
    size: u64,
    kind: Kind,
    is_live: bool,
    bytes: Vec<u8>,
    /// The origin of each byte's poison; empty while there is none.
    poison: Vec<u32>,
    /// The offsets of stored pointers whose addresses do not tell their provenance.
    strays: Vec<(usize, u32)>,
    /// The type tag that each byte was last written with; empty while there is none.
    tags: Vec<Option<Tag>>,
}

impl Object {
    /// Forgets the poison, the pointers and the tags in bytes that are about to be written.
    #[inline]
    fn overwrite(&mut self, offset: usize, size: usize, poison: u32) -> &mut [u8] {
        if poison != NOT_POISON || !self.poison.is_empty() {
            self.poison.resize(self.bytes.len(), NOT_POISON);
            self.poison[offset..][..size].fill(poison);
        }
        if !self.strays.is_empty() {
            self.strays.retain(|&(start, _)| start + 8 <= offset || offset + size <= start);
        }
        if !self.tags.is_empty() {
            self.tags[offset..][..size].fill(None);
        }
        &mut self.bytes[offset..][..size]
    }

    #[inline]
    fn poison_in(&self, offset: usize, size: usize) -> u32 {
        let origins = self.poison.get(offset..offset + size).unwrap_or_default();
        origins.iter().copied().find(|&origin| origin != NOT_POISON).unwrap_or(NOT_POISON)
    }
}

pub struct Memory {
    objects: Vec<Object>,
    free: VecDeque<usize>,
    used: u64,
    big_endian: bool,
}

impl Memory {
    pub fn new(big_endian: bool) -> Self {
        Memory { objects: vec![Object::default()], free: VecDeque::new(), used: 0, big_endian }
    }

    /// A new object of zeros. It is aligned as asked and no better, so that a wrong guess shows.
    pub fn allocate(&mut self, size: u64, align: u64, kind: Kind) -> Result<Pointer, Stop> {
        let reused = if self.free.len() > QUARANTINE { self.free.pop_front() } else { None };
        let index = reused.unwrap_or(self.objects.len());
        if size > MEMORY_LIMIT - self.used || index >> INDEX_BITS != 0 {
            return Err(Stop::fault(FaultKind::LimitReached, "the program needs more than 2 GB, or 2^24 objects"));
        }
        if reused.is_none() {
            self.objects.push(Object::default());
        }
        let object = &mut self.objects[index];
        let tag = (object.start.provenance + (1 << INDEX_BITS)) & i32::MAX as u32 | index as u32;
        // Objects differ in the low half of their addresses too, for the programs that hash it. The lowest bits are the
        // same for all, so that whether an access is aligned by luck does not depend on what was allocated before.
        let offset = (index as u64 * 2 * align.max(32) + align) & ((1 << 31) - 1);
        object.start = Pointer::at(u64::from(tag) << 32 | offset);
        object.size = size;
        object.kind = kind;
        object.is_live = true;
        object.bytes.resize(size as usize, 0);
        self.used += size;
        Ok(object.start)
    }

    /// Ends the object that `pointer` is based on. It keeps its bounds, which `inbounds` may still ask for.
    pub fn release(&mut self, pointer: Pointer) {
        let object = &mut self.objects[pointer.index()];
        self.used -= object.size;
        object.is_live = false;
        object.poison = Vec::new();
        object.strays = Vec::new();
        object.tags = Vec::new();
        object.bytes.clear();
        // A small buffer is kept for the next object in this entry.
        object.bytes.shrink_to(256);
        self.free.push_back(pointer.index());
    }

    #[inline]
    fn object(&self, pointer: Pointer) -> Option<&Object> {
        self.objects.get(pointer.index()).filter(|object| object.start.provenance == pointer.provenance)
    }

    /// What `pointer` points to the start of.
    pub fn kind_at(&self, pointer: Pointer) -> Kind {
        self.object(pointer).filter(|object| object.start == pointer).map_or(Kind::Nothing, |object| object.kind)
    }

    /// What `pointer` is based on.
    pub fn kind_of(&self, pointer: Pointer) -> Kind {
        self.object(pointer).map_or(Kind::Nothing, |object| object.kind)
    }

    pub fn make_constant(&mut self, pointer: Pointer) {
        self.objects[pointer.index()].kind = Kind::Constant;
    }

    /// Starts or ends the lifetime of a stack object. Nothing that it held lasts into the next.
    pub fn set_live(&mut self, pointer: Pointer, is_live: bool) {
        if self.kind_at(pointer) == Kind::Stack {
            let object = &mut self.objects[pointer.index()];
            object.is_live = is_live && object.bytes.len() as u64 == object.size;
            if is_live {
                object.overwrite(0, object.bytes.len(), NOT_POISON).fill(0);
            }
        }
    }

    /// The size of a live object from `malloc`, for `free` and `realloc`.
    pub fn heap_size(&self, pointer: Pointer) -> Result<u64, Stop> {
        match self.object(pointer).filter(|object| object.kind == Kind::Heap && object.start == pointer) {
            Some(object) if object.is_live => Ok(object.size),
            Some(_) => Err(Stop::undefined("freeing memory that was already freed")),
            None => Err(Stop::undefined("freeing a pointer that no allocation returned")),
        }
    }

    /// The size of an object that is gone or only declared is not known, so all near it passes.
    #[inline]
    pub fn is_in_bounds(&self, pointer: Pointer, address: u64) -> bool {
        match self.object(pointer) {
            Some(object) if !matches!(object.kind, Kind::External(_) | Kind::Function(_)) => {
                address.wrapping_sub(object.start.address) <= object.size
            }
            _ => Pointer::at(address).provenance == pointer.provenance,
        }
    }

    /// The offset of `size` bytes in the live object that `pointer` is based on.
    #[inline]
    fn locate(&self, pointer: Pointer, size: u64, align: u64, writes: bool) -> Result<usize, Stop> {
        if let Some(object) = self.object(pointer) {
            let offset = pointer.address.wrapping_sub(object.start.address);
            let fits = object.size.checked_sub(offset).is_some_and(|room| size <= room);
            if fits
                && object.is_live
                && pointer.address & (align - 1) == 0
                && !(writes && object.kind == Kind::Constant)
            {
                return Ok(offset as usize);
            }
        }
        Err(self.refusal(pointer, size, align, writes))
    }

    #[cold]
    fn refusal(&self, pointer: Pointer, size: u64, align: u64, writes: bool) -> Stop {
        let access =
            format!("a {} of {size} byte{}", if writes { "write" } else { "read" }, if size == 1 { "" } else { "s" });
        let Some(object) = self.object(pointer) else {
            return Stop::undefined(format!("{access} through a pointer to no live object"));
        };
        let offset = pointer.address.wrapping_sub(object.start.address);
        Stop::undefined(match object.kind {
            Kind::External(_) => {
                return Stop::unsupported(format!("{access} in a variable that the module only declares"));
            }
            Kind::Nothing if pointer.is_null() => format!("{access} through a null pointer"),
            Kind::Nothing => format!("{access} at {:#x}, through a pointer based on no object", pointer.address),
            Kind::Function(_) | Kind::Label(_) => format!("{access} in a function's code"),
            Kind::Heap if !object.is_live => format!("{access} in memory that was freed"),
            _ if !object.is_live => format!("{access} in a stack object outside its lifetime"),
            _ if object.size.checked_sub(offset).is_none_or(|room| size > room) => {
                format!("{access} at offset {} of an object of size {}", offset as i64, object.size)
            }
            _ if !pointer.address.is_multiple_of(align) => {
                format!("{access} at an address not aligned to {align} bytes")
            }
            _ => format!("{access} in a constant"),
        })
    }

    /// Outside its marked lifetime, a stack object still has its room.
    pub fn is_dereferenceable(&self, pointer: Pointer, size: u64) -> bool {
        self.object(pointer).is_some_and(|object| {
            let room = (object.bytes.len() as u64).checked_sub(pointer.address.wrapping_sub(object.start.address));
            room.is_some_and(|room| size <= room) || matches!(object.kind, Kind::External(_))
        })
    }

    /// The tags of these bytes. There are none if the bytes are not there, which the access itself will report.
    #[inline]
    pub fn tags(&self, pointer: Pointer, size: u64) -> &[Option<Tag>] {
        let tags = self.object(pointer).and_then(|object| {
            let offset = usize::try_from(pointer.address.wrapping_sub(object.start.address)).ok()?;
            object.tags.get(offset..)?.get(..size as usize)
        });
        tags.unwrap_or_default()
    }

    /// Tags bytes that have just been written.
    #[inline]
    pub fn set_tags(&mut self, pointer: Pointer, size: u64, tag: Tag) {
        let object = &mut self.objects[pointer.index()];
        let offset = pointer.address.wrapping_sub(object.start.address) as usize;
        object.tags.resize(object.bytes.len(), None);
        object.tags[offset..][..size as usize].fill(Some(tag));
    }
}
