//! Reads and writes the bytes of objects, with their poison and the provenance of stored pointers.

use phinery_ir::Type;

use super::{Memory, Pointer};
use crate::domain::{Domain, Wide};
use crate::interpreter::outcome::Stop;
use crate::interpreter::slots::{NOT_POISON, Slot, first_poison, from_lanes, lane_width, to_lanes};
use crate::meaning::{Lane, Piece, Shape, regroup};

const BYTE: Piece = Piece { offset: 0, size: 1, ty: Type::I8, lane_count: 1 };
pub const INT: Piece = Piece { offset: 0, size: 4, ty: Type::I32, lane_count: 1 };
const POINTER: Piece = Piece { offset: 0, size: 8, ty: Type::PTR, lane_count: 1 };

/// Does the piece fill exactly one slot?
pub fn is_scalar(piece: &Piece) -> bool {
    piece.lane_count == 1 && piece.size <= 16
}

impl Memory {
    /// Reads a lane of at most 128 bits.
    #[inline]
    pub fn load_scalar(&self, pointer: Pointer, piece: &Piece, align: u64) -> Result<Slot, Stop> {
        let offset = self.locate(pointer, piece.size.into(), align, false)?;
        let size = piece.size as usize;
        let object = &self.objects[pointer.index()];
        // The usual sizes are spelled out, so that each is one load.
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
        let offset = self.locate(pointer, piece.size.into(), align, true)?;
        let size = piece.size as usize;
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
            let pointer = pointer.plus(piece.offset);
            let width = lane_width(piece.ty);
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
        let offset = self.locate(pointer, size, 1, false)?;
        let object = &self.objects[pointer.index()];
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
        let start = self.locate(from, size, 1, false)?;
        let offset = self.locate(to, size, 1, true)?;
        let source = &self.objects[from.index()];
        let range = start..start + size as usize;
        let bytes = source.bytes[range.clone()].to_vec();
        let poison = source.poison.get(range.clone()).map(<[_]>::to_vec);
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
