//! The bytes of constants, and the relocations among those.

use phinery_analysis::global_offset;
use phinery_ir::{Const, ConstKind, GlobalId, Opcode, Type, sign_extend};

use super::{Linker, Place, RelocationKind, SectionId, SymbolId};

/// A field that holds the distance between two symbols, which is known once both have their places.
pub struct Difference {
    section: SectionId,
    offset: u64,
    bytes: usize,
    value: Sum,
}

/// `plus - minus + addend`
#[derive(Clone, Copy, Default)]
struct Sum {
    plus: Option<SymbolId>,
    minus: Option<SymbolId>,
    addend: i64,
    /// `plus` may be an entry of the procedure linkage table.
    allows_stub: bool,
}

impl Linker<'_> {
    /// Writes a constant over zeros.
    pub fn write_constant(&mut self, section: SectionId, offset: u64, constant: Const) -> Result<(), String> {
        let cx = &self.module.cx;
        let data = cx.constant(constant);
        let size = cx.store_size(data.ty).ok_or("a constant of no fixed size")? as usize;
        let mut write = |bytes: &[u8]| {
            self.object.sections[section].data[offset as usize..][..bytes.len().min(size)]
                .copy_from_slice(&bytes[..bytes.len().min(size)])
        };
        match &data.kind {
            ConstKind::Null | ConstKind::Undef | ConstKind::Poison => {}
            ConstKind::Int(bits) | ConstKind::Float(bits) => write(&bits.to_le_bytes()),
            ConstKind::WideInt(number) => write(&number.to_bytes_le()),
            ConstKind::Data(bytes) => write(bytes),
            ConstKind::Aggregate(members) if !data.ty.is_vector() => {
                for (&member, index) in members.iter().zip(0..) {
                    self.write_constant(section, offset + cx.field_offset(data.ty, index).unwrap_or(0), member)?;
                }
            }
            ConstKind::Aggregate(_) | ConstKind::Splat(_) => return self.write_lanes(section, offset, constant),
            _ => {
                let value = self.evaluate(constant).ok_or("a constant expression that no relocation can compute")?;
                let kind = match (value.plus, size) {
                    _ if value.minus.is_some() => {
                        self.differences.push(Difference { section, offset, bytes: size, value });
                        return Ok(());
                    }
                    (None, _) => {
                        self.object.sections[section].data[offset as usize..][..size.min(8)]
                            .copy_from_slice(&value.addend.to_le_bytes()[..size.min(8)]);
                        return Ok(());
                    }
                    (_, 4) => RelocationKind::Unsigned32,
                    (_, 8..) => RelocationKind::Absolute64,
                    _ => return Err(format!("an address in {size} bytes")),
                };
                self.object.sections[section].relocate(offset, kind, value.plus.expect("a symbol"), value.addend);
            }
        }
        Ok(())
    }

    /// The lanes of a vector have no padding, even if they are no whole bytes.
    fn write_lanes(&mut self, section: SectionId, offset: u64, vector: Const) -> Result<(), String> {
        let cx = &self.module.cx;
        let ty = cx.constant(vector).ty;
        let width = cx.size_in_bits(cx.lane_type(ty)).unwrap_or(0);
        for (lane, start) in (0..cx.member_count(ty).unwrap_or(0))
            .filter_map(|index| Some((cx.const_member(vector, index)?, index * width)))
        {
            if width.is_multiple_of(8) {
                self.write_constant(section, offset + start / 8, lane)?;
                continue;
            }
            let is_set = |bit: u64| match &cx.constant(lane).kind {
                ConstKind::Int(bits) => bits >> bit & 1 != 0,
                ConstKind::WideInt(number) => number.bit(bit),
                _ => false,
            };
            for bit in (0..width).filter(|&bit| is_set(bit)).map(|bit| start + bit) {
                self.object.sections[section].data[(offset + bit / 8) as usize] |= 1 << (bit % 8);
            }
        }
        Ok(())
    }

    pub fn global_and_offset(&self, mut constant: Const) -> Option<(GlobalId, i64)> {
        while let ConstKind::Expr(cast) = &self.module.cx.constant(constant).kind
            && cast.op.is_cast()
        {
            constant = cast.operands[0];
        }
        global_offset(&self.module.cx, constant)
    }

    fn evaluate(&mut self, constant: Const) -> Option<Sum> {
        let cx = &self.module.cx;
        let data = cx.constant(constant);
        let at = |symbol| Sum { plus: Some(symbol), ..Sum::default() };
        let expr = match &data.kind {
            ConstKind::Null | ConstKind::Undef | ConstKind::Poison => return Some(Sum::default()),
            ConstKind::Int(bits) => {
                return Some(Sum { addend: sign_extend(*bits, data.ty.int_width()?) as i64, ..Sum::default() });
            }
            ConstKind::Global(id) | ConstKind::NoCfi(id) => return Some(at(self.symbol_of(*id))),
            ConstKind::DsoLocalEquivalent(id) => return Some(Sum { allows_stub: true, ..at(self.symbol_of(*id)) }),
            ConstKind::BlockAddress { function, label } => return Some(at(self.label(*function, *label))),
            ConstKind::Expr(expr) if data.ty.is_scalar() => expr,
            _ => return None,
        };
        let first = self.evaluate(expr.operands[0])?;
        let second = match expr.op {
            // A sum has 64 bits, and no relocation clears the high bits of an address.
            Opcode::Add | Opcode::Sub if data.ty.int_width()? > 64 => return None,
            Opcode::IntToPtr if first.plus.is_some() => {
                let is_whole = cx.size_in_bits(cx.constant(expr.operands[0]).ty)? >= cx.size_in_bits(data.ty)?;
                return is_whole.then_some(first);
            }
            Opcode::IntToPtr => {
                let width = cx.constant(expr.operands[0]).ty.int_width()?;
                return Some(Sum { addend: first.addend & !crate::low::above(width) as i64, ..first });
            }
            op if op.is_cast() => return Some(first),
            Opcode::Gep => {
                Sum { addend: self.offset_of_indices(expr.source_type, &expr.operands[1..])?, ..Sum::default() }
            }
            Opcode::Add => self.evaluate(expr.operands[1])?,
            Opcode::Sub => self.evaluate(expr.operands[1]).map(|sum| Sum {
                plus: sum.minus,
                minus: sum.plus,
                addend: sum.addend.wrapping_neg(),
                allows_stub: false,
            })?,
            _ => return None,
        };
        let one_of = |a: Option<SymbolId>, b: Option<SymbolId>| (a.is_none() || b.is_none()).then_some(a.or(b));
        let addend = first.addend.wrapping_add(second.addend);
        Some(Sum {
            plus: one_of(first.plus, second.plus)?,
            minus: one_of(first.minus, second.minus)?,
            addend,
            allows_stub: first.allows_stub,
        })
    }

    fn offset_of_indices(&mut self, mut ty: Type, indices: &[Const]) -> Option<i64> {
        let cx = &self.module.cx;
        let mut offset = 0_i64;
        for (depth, &index) in indices.iter().enumerate() {
            let index = self.evaluate(index).filter(|sum| sum.plus.is_none() && sum.minus.is_none())?.addend;
            let outer = ty;
            if depth > 0 {
                ty = cx.member_type(outer, index as u64)?;
            }
            let step = if depth > 0 && outer.is_struct() {
                cx.field_offset(outer, index as u64)? as i64
            } else {
                index.wrapping_mul(cx.alloc_size(ty)? as i64)
            };
            offset = offset.wrapping_add(step);
        }
        Some(offset)
    }

    /// A distance is a number if both ends are in one section, and a relocation if it starts in the field's own.
    pub fn settle_differences(&mut self) -> Result<(), String> {
        const REFUSAL: &str = "a distance between two symbols that no relocation can compute";
        for Difference { section, offset, bytes, value } in std::mem::take(&mut self.differences) {
            let symbols = &self.object.symbols;
            let (Some(plus), Some(Place::At(origin_section, origin))) =
                (value.plus, value.minus.map(|minus| symbols[minus].place))
            else {
                return Err(REFUSAL.into());
            };
            let section_data = &mut self.object.sections[section];
            match symbols[plus].local_place() {
                Some((own, target)) if own == origin_section && bytes <= 8 => {
                    let distance = (target.wrapping_sub(origin) as i64).wrapping_add(value.addend);
                    section_data.data[offset as usize..][..bytes].copy_from_slice(&distance.to_le_bytes()[..bytes]);
                }
                _ if origin_section == section && matches!(bytes, 4 | 8) => {
                    let kind = match bytes {
                        8 => RelocationKind::Relative64,
                        _ if value.allows_stub => RelocationKind::Plt32,
                        _ => RelocationKind::Relative32,
                    };
                    section_data.relocate(offset, kind, plus, value.addend + offset as i64 - origin as i64);
                }
                _ => return Err(REFUSAL.into()),
            }
        }
        Ok(())
    }
}
