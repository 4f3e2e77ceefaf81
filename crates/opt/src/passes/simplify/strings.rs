//! Folds the functions of the C library that only read strings and bytes.
//!
//! A fold reads no further than the function would, and gives up where a constant ends too soon.

use phinery_analysis::{Address, Base};
use phinery_ir::{Align, ConstKind, Flags, Opcode, Row, Type, Value};

use super::walk::Simplifier;
use crate::owners::library::Known;

/// What is seen of a constant that is all zeros.
static ZEROS: [u8; 256] = [0; 256];

impl<'a> Simplifier<'a> {
    pub(super) fn fold_search(&mut self, known: Known, ty: Type, args: &[Value]) -> Option<Value> {
        let number = match (known, args) {
            (Known::Length, &[text]) => return self.length(ty, text),
            (Known::Length, &[text, bound]) => self.bounded_string(text, bound)?.len() as i128,
            (Known::CompareStrings | Known::CompareBytes, &[a, b, ..]) if a == b => 0,
            (Known::CompareStrings | Known::CompareBytes, &[a, b, len])
                if let Some(len @ ..=1) = self.body.as_int(len) =>
            {
                return if len == 0 { Some(self.body.int(ty, 0)) } else { self.compare_first_bytes(ty, a, b) };
            }
            (Known::CompareStrings, &[a, b]) => match (self.c_string(a), self.c_string(b)) {
                (Some(a), Some(b)) => a.cmp(b) as i128,
                (Some([]), _) | (_, Some([])) => return self.compare_first_bytes(ty, a, b),
                _ => return None,
            },
            (Known::CompareStrings, &[a, b, bound]) => {
                self.bounded_string(a, bound)?.cmp(self.bounded_string(b, bound)?) as i128
            }
            // Longer comparisons of unknown bytes are left to the code generator, which expands them well.
            (Known::CompareBytes, &[a, b, len]) => {
                self.constant_prefix(a, len)?.cmp(self.constant_prefix(b, len)?) as i128
            }
            (Known::Span { is_of_members }, &[text, set]) => {
                let set = self.c_string(set)?;
                self.c_string(text)?.iter().take_while(|byte| set.contains(byte) == is_of_members).count() as i128
            }
            (Known::Parse, &[text]) => self.decimal(text, ty)?,
            (Known::Parse, &[text, end, base])
                if self.body.op(end) == Opcode::Null && self.body.as_int(base) == Some(10) =>
            {
                self.decimal(text, ty)?
            }
            _ => {
                let found = self.find(known, args)?;
                return Some(match found {
                    Some(offset) => self.address_within(args[0], offset),
                    None => self.body.zero(self.cx, ty),
                });
            }
        };
        Some(self.body.int(ty, number as u128))
    }

    /// Whether and where a search of the first argument finds something, if that is known.
    fn find(&self, known: Known, args: &[Value]) -> Option<Option<usize>> {
        Some(match (known, args) {
            (Known::FindByte { .. }, &[_, _, len]) if self.body.as_int(len) == Some(0) => None,
            (Known::FindByte { is_backwards }, &[text, byte, ref len @ ..]) => {
                let wanted = self.body.as_int(byte)? as u8;
                let bytes = match len.first() {
                    Some(&len) => self.constant_prefix(text, len)?,
                    // The zero is a part of the string.
                    None => &self.constant_bytes(text)?[..=self.c_string(text)?.len()],
                };
                let is_wanted = |&byte: &u8| byte == wanted;
                if is_backwards { bytes.iter().rposition(is_wanted) } else { bytes.iter().position(is_wanted) }
            }
            (Known::FindString, &[text, wanted]) => match self.c_string(wanted)? {
                [] => Some(0),
                wanted => self.c_string(text)?.windows(wanted.len()).position(|window| window == wanted),
            },
            (Known::FindAnyOf, &[text, set]) => {
                let set = self.c_string(set)?;
                self.c_string(text)?.iter().position(|byte| set.contains(byte))
            }
            _ => return None,
        })
    }

    /// Also of a choice between two constant strings.
    fn length(&mut self, ty: Type, text: Value) -> Option<Value> {
        let row = self.body[text];
        if row.op != Opcode::Select {
            return self.c_string(text).map(|text| self.body.int(ty, text.len() as u128));
        }
        let lengths = [self.c_string(row.second())?.len(), self.c_string(row.third())?.len()];
        let [if_true, if_false] = lengths.map(|len| self.body.int(ty, len as u128));
        Some(self.emit_op(Opcode::Select, ty, &[row.first(), if_true, if_false]))
    }

    /// A string of only a sign and digits means the same in every locale, and sets no `errno` if it fits.
    fn decimal(&self, text: Value, ty: Type) -> Option<i128> {
        let number: i64 = str::from_utf8(self.c_string(text)?).ok()?.parse().ok()?;
        (number.unsigned_abs() < 1 << (ty.int_width()? - 1)).then_some(number.into())
    }

    pub(super) fn address_within(&mut self, pointer: Value, offset: usize) -> Value {
        let offset = self.body.int(self.index_type, offset as u128);
        self.emit(Row::gep(Type::PTR, Type::I8, &[pointer, offset]).with_flags(Flags::INBOUNDS | Flags::NSW))
    }

    /// The bytes from a constant pointer to the end of its constant array.
    fn constant_bytes(&self, pointer: Value) -> Option<&'a [u8]> {
        let cx = self.cx;
        let address = Address::of(cx, self.body, pointer);
        let (Base::Global(id), None) = (address.stem, address.index) else { return None };
        let initializer = self.program.module.definitive_initializer(id);
        let mut whole = initializer.filter(|_| self.memory.aliases.is_unchanging(self.body, address.stem))?;
        let mut offset = u64::try_from(address.offset).ok()?;
        loop {
            let constant = cx.constant(whole);
            match &constant.kind {
                ConstKind::Data(bytes) if cx.member_type(constant.ty, 0) == Some(Type::I8) => {
                    return bytes.get(usize::try_from(offset).ok()?..);
                }
                ConstKind::Null => {
                    let len = cx.store_size(constant.ty)?.checked_sub(offset)?;
                    return Some(&ZEROS[..len.min(ZEROS.len() as u64) as usize]);
                }
                ConstKind::Aggregate(members) if constant.ty.is_aggregate() => {
                    let (index, start) = cx.field_at(constant.ty, offset)?;
                    whole = *members.get(index as usize)?;
                    offset -= start;
                }
                _ => return None,
            }
        }
    }

    fn constant_prefix(&self, pointer: Value, len: Value) -> Option<&'a [u8]> {
        self.constant_bytes(pointer)?.get(..usize::try_from(self.body.as_int(len)?).ok()?)
    }

    pub(super) fn c_string(&self, pointer: Value) -> Option<&'a [u8]> {
        Some(std::ffi::CStr::from_bytes_until_nul(self.constant_bytes(pointer)?).ok()?.to_bytes())
    }

    /// A string, cut off after `bound` bytes. Then it need not have a zero.
    fn bounded_string(&self, pointer: Value, bound: Value) -> Option<&'a [u8]> {
        let bound = usize::try_from(self.body.as_int(bound)?).ok()?;
        let bytes = self.constant_bytes(pointer)?;
        bytes.get(..bytes.iter().take(bound).position(|&byte| byte == 0).unwrap_or(bound))
    }

    fn compare_first_bytes(&mut self, ty: Type, a: Value, b: Value) -> Option<Value> {
        if self.is_invalid_pointer(a) || self.is_invalid_pointer(b) {
            return None;
        }
        let [a, b] = [a, b].map(|pointer| {
            let load = self.place(Row::load(Type::I8, pointer, Align::ONE));
            self.visit_load(load);
            self.emit_op(Opcode::ZExt, ty, &[self.body.resolve(load.value())])
        });
        Some(self.emit(Row::new(Opcode::Sub, ty, &[a, b]).with_flags(Flags::NSW)))
    }
}
