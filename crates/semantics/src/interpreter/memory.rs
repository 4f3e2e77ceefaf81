//! Objects, and the checks on every access to them.
//!
//! The high half of an address is the tag of the object that lies there, and a pointer's provenance
//! is the tag of the object that it is based on. The two are nearly always equal, so memory holds
//! only addresses, and lists apart the stored pointers that have strayed from their objects.

use std::collections::VecDeque;

use phinery_ir::{GlobalId, Symbol};

use super::FaultKind;
use super::outcome::Stop;
use super::slots::{NOT_POISON, Slot, first_poison, from_lanes, lane_width, to_lanes};
use super::tags::Tag;
use crate::domain::{Domain, Wide};
use crate::meaning::{ADDRESS_WIDTH, Lane, Piece, Shape, regroup};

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
        (object.start, object.size) = (Pointer::at(u64::from(tag) << 32 | offset), size);
        (object.kind, object.is_live) = (kind, true);
        object.bytes.resize(size as usize, 0);
        self.used += size;
        Ok(object.start)
    }

    /// Ends the object that `pointer` is based on. It keeps its bounds, which `inbounds` may still ask for.
    pub fn release(&mut self, pointer: Pointer) {
        let object = &mut self.objects[pointer.index()];
        self.used -= object.size;
        (object.is_live, object.poison, object.strays) = (false, Vec::new(), Vec::new());
        object.tags = Vec::new();
        object.bytes.clear();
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

    /// Reads a lane of at most 128 bits.
    #[inline]
    pub fn load_scalar(&self, pointer: Pointer, piece: &Piece, align: u64) -> Result<Slot, Stop> {
        let (offset, size) = (self.locate(pointer, piece.size.into(), align, false)?, piece.size as usize);
        let object = &self.objects[pointer.index()];
        let number = match object.bytes[offset..][..size] {
            [byte] => byte.into(),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]).into(),
            ref bytes => bytes.iter().rfold(0, |number, &byte| number << 8 | u128::from(byte)),
        };
        let number = if self.big_endian { number.swap_bytes() >> (128 - 8 * size) } else { number };
        let slot = if piece.ty.is_pointer() {
            let stray = object.strays.iter().find(|&&(start, _)| start == offset);
            let address = number as u64;
            stray.map_or(Pointer::at(address), |&(_, provenance)| Pointer { address, provenance }).into()
        } else {
            Slot::new(lane_width(piece.ty), number)
        };
        Ok(Slot { poison: object.poison_in(offset, size), ..slot })
    }

    #[inline]
    pub fn store_scalar(&mut self, pointer: Pointer, piece: &Piece, align: u64, slot: Slot) -> Result<(), Stop> {
        let (offset, size) = (self.locate(pointer, piece.size.into(), align, true)?, piece.size as usize);
        let object = &mut self.objects[pointer.index()];
        let bytes =
            if self.big_endian { (slot.bits << (128 - 8 * size)).swap_bytes() } else { slot.bits }.to_le_bytes();
        match object.overwrite(offset, size, slot.poison) {
            target if size == 4 => target.copy_from_slice(&bytes[..4]),
            target if size == 8 => target.copy_from_slice(&bytes[..8]),
            target => target.copy_from_slice(&bytes[..size]),
        }
        let stored = Pointer::from_bits(slot.bits);
        if piece.ty.is_pointer() && stored != Pointer::at(stored.address) {
            object.strays.push((offset, stored.provenance));
        }
        Ok(())
    }

    pub fn load(&self, pointer: Pointer, shape: &Shape, align: u64) -> Result<Vec<Slot>, Stop> {
        if shape.size > 0 {
            self.locate(pointer, shape.size, align, false)?;
        }
        let mut slots = Vec::new();
        for piece in &shape.pieces {
            let pointer = pointer.plus(piece.offset);
            if is_scalar(piece) {
                slots.push(self.load_scalar(pointer, piece, 1)?);
                continue;
            }
            let bytes = (0..piece.size.into()).map(|index| self.load_scalar(pointer.plus(index), &BYTE, 1));
            let (bytes, d) = (bytes.collect::<Result<Vec<_>, _>>()?, Wide::default());
            let whole = regroup(&d, &to_lanes(&d, &bytes), 8 * piece.size, self.big_endian)[0];
            let whole = Lane { bits: d.extract(whole.bits, 0, piece.lane_count * lane_width(piece.ty)), ..whole };
            let lanes = regroup(&d, &[whole], lane_width(piece.ty), self.big_endian);
            slots.extend(from_lanes(&d, &lanes, first_poison(&bytes).unwrap_or(NOT_POISON)));
        }
        Ok(slots)
    }

    pub fn store(&mut self, pointer: Pointer, shape: &Shape, align: u64, mut slots: &[Slot]) -> Result<(), Stop> {
        if shape.size > 0 {
            self.locate(pointer, shape.size, align, true)?;
        }
        for piece in &shape.pieces {
            let (pointer, width) = (pointer.plus(piece.offset), lane_width(piece.ty));
            let slots =
                slots.split_off(..(piece.lane_count * width.div_ceil(128)) as usize).expect("the types are equal");
            if is_scalar(piece) {
                self.store_scalar(pointer, piece, 1, slots[0])?;
                continue;
            }
            let d = Wide::default();
            let whole = regroup(&d, &to_lanes(&d, slots), piece.lane_count * width, self.big_endian)[0];
            let whole = Lane { bits: d.extend(whole.bits, 8 * piece.size, false), ..whole };
            let bytes = regroup(&d, &[whole], 8, self.big_endian);
            for (index, byte) in (0..).zip(from_lanes(&d, &bytes, first_poison(slots).unwrap_or(NOT_POISON))) {
                self.store_scalar(pointer.plus(index), &BYTE, 1, byte)?;
            }
        }
        Ok(())
    }

    pub fn read_pointer(&self, at: Pointer) -> Result<Pointer, Stop> {
        self.load_scalar(at, &POINTER, 1)?.pointer()
    }

    pub fn write_pointer(&mut self, at: Pointer, pointer: Pointer) -> Result<(), Stop> {
        self.store_scalar(at, &POINTER, 1, pointer.into())
    }

    /// Bytes that the library reads, none of which may be poison.
    pub fn bytes(&self, pointer: Pointer, size: u64) -> Result<&[u8], Stop> {
        if size == 0 {
            return Ok(&[]);
        }
        let (offset, object) = (self.locate(pointer, size, 1, false)?, &self.objects[pointer.index()]);
        match object.poison_in(offset, size as usize) {
            NOT_POISON => Ok(&object.bytes[offset..][..size as usize]),
            origin => Err(Stop::poisoned("a library function reads poison", origin)),
        }
    }

    /// The bytes before the first that is `end`, but at most `limit`.
    pub fn bytes_until(&self, pointer: Pointer, end: u8, limit: u64) -> Result<&[u8], Stop> {
        if limit == 0 {
            return Ok(&[]);
        }
        let offset = self.locate(pointer, 1, 1, false)?;
        let rest = &self.objects[pointer.index()].bytes[offset..];
        let found = rest.iter().take(limit.try_into().unwrap_or(usize::MAX)).position(|&byte| byte == end);
        let read = self.bytes(pointer, found.map_or(limit.min(rest.len() as u64 + 1), |length| length as u64 + 1))?;
        Ok(&read[..found.unwrap_or(read.len())])
    }

    pub fn string(&self, pointer: Pointer) -> Result<&[u8], Stop> {
        self.bytes_until(pointer, 0, u64::MAX)
    }

    /// The bytes that are about to be written, with this poison.
    pub fn bytes_mut(&mut self, pointer: Pointer, size: u64, poison: u32) -> Result<&mut [u8], Stop> {
        if size == 0 {
            return Ok(&mut []);
        }
        let offset = self.locate(pointer, size, 1, true)?;
        Ok(self.objects[pointer.index()].overwrite(offset, size as usize, poison))
    }

    pub fn write_bytes(&mut self, pointer: Pointer, bytes: &[u8]) -> Result<(), Stop> {
        self.bytes_mut(pointer, bytes.len() as u64, NOT_POISON).map(|target| target.copy_from_slice(bytes))
    }

    /// Copies bytes with their poison and provenance. The two ranges may overlap.
    pub fn copy(&mut self, to: Pointer, from: Pointer, size: u64) -> Result<(), Stop> {
        if size == 0 {
            return Ok(());
        }
        let (start, offset) = (self.locate(from, size, 1, false)?, self.locate(to, size, 1, true)?);
        let (source, range) = (&self.objects[from.index()], start..start + size as usize);
        let (bytes, poison) =
            (source.bytes[range.clone()].to_vec(), source.poison.get(range.clone()).map(<[_]>::to_vec));
        let strays = source.strays.iter().filter(|&&(at, _)| range.contains(&at) && at + 8 <= range.end);
        let strays: Vec<_> = strays.map(|&(at, provenance)| (at - start + offset, provenance)).collect();

        let target = &mut self.objects[to.index()];
        target.overwrite(offset, bytes.len(), NOT_POISON).copy_from_slice(&bytes);
        target.strays.extend(strays);
        if let Some(poison) = poison {
            target.poison.resize(target.bytes.len(), NOT_POISON);
            target.poison[offset..][..poison.len()].copy_from_slice(&poison);
        }
        Ok(())
    }
}

const BYTE: Piece = Piece { offset: 0, size: 1, ty: phinery_ir::Type::I8, lane_count: 1 };
pub const INT: Piece = Piece { offset: 0, size: 4, ty: phinery_ir::Type::I32, lane_count: 1 };
const POINTER: Piece = Piece { offset: 0, size: 8, ty: phinery_ir::Type::PTR, lane_count: 1 };

/// Does the piece fill exactly one slot?
pub fn is_scalar(piece: &Piece) -> bool {
    piece.lane_count == 1 && piece.size <= 16
}
