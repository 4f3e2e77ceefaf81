//! Variables: the bytes of their constants, and the relocations among those.

use object::elf;
use phinery_analysis::global_offset;
use phinery_ir::{
    CodeModel, Const, ConstKind, GlobalId, Linkage, Opcode, ThreadLocal, Type, TypeKind, UnnamedAddr, Variable,
    sign_extend,
};

use super::{Linker, Place, RelocationKind, SectionId, SectionKind, SymbolId, SymbolKind};

/// The small code model reaches 2 GB, and bytes that are not zeros must fit in memory here.
const MAX_INITIALIZED_SIZE: u64 = 1 << 31;
/// Constructors without a priority have this one.
const DEFAULT_PRIORITY: u128 = 65535;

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
    pub fn add_variable(&mut self, id: GlobalId, variable: &Variable) -> Result<(), String> {
        let (cx, global) = (&self.module.cx, self.module.global(id));
        if variable.code_model.is_some_and(|model| model != CodeModel::Small) {
            return Err("a variable of a code model other than the small one".into());
        }
        let Some(initializer) = variable.initializer.filter(|_| global.linkage != Linkage::AvailableExternally) else {
            return Ok(());
        };
        match self.module.name(id) {
            b"llvm.global_ctors" => return self.add_initializers(".init_array", initializer),
            b"llvm.global_dtors" => return self.add_initializers(".fini_array", initializer),
            b"llvm.used" | b"llvm.compiler.used" => return Ok(()),
            _ if global.section.is_some_and(|name| cx.text(name) == b"llvm.metadata") => return Ok(()),
            _ if global.linkage == Linkage::Appending => return Err("a variable with `appending` linkage".into()),
            _ => {}
        }
        let size = cx.alloc_size(global.value_type).ok_or("a variable of no fixed size")?;
        // Large variables are aligned for vector instructions, as LLVM has them.
        let natural = cx.preferred_align(global.value_type).bytes().max(if size > 16 && global.section.is_none() {
            16
        } else {
            1
        });
        let align = global.align.map_or(natural, |align| align.bytes());
        if global.linkage == Linkage::Common && global.thread_local == ThreadLocal::None {
            return self.define(id, Place::Common(align), size.max(1), SymbolKind::Data).map(drop);
        }

        let is_zero = self.is_all_zeros(initializer);
        let (stem, kind, pragma) = match (global.thread_local != ThreadLocal::None, variable.is_constant) {
            (true, _) if is_zero => (".tbss".into(), SectionKind::THREAD_ZEROS, ""),
            (true, _) => (".tdata".into(), SectionKind::THREAD_DATA, ""),
            (_, false) if is_zero => (".bss".into(), SectionKind::ZEROS, "bss-section"),
            (_, false) => (".data".into(), SectionKind::DATA, "data-section"),
            _ if self.unit.is_position_independent && self.has_addresses(initializer) => {
                (".data.rel.ro".into(), SectionKind::DATA, "relro-section")
            }
            _ => {
                let may_merge =
                    global.unnamed_addr == UnnamedAddr::Global && global.linkage.is_local() && global.comdat.is_none();
                let (stem, kind) = may_merge
                    .then(|| self.mergeable(initializer, size, align))
                    .flatten()
                    .unwrap_or((".rodata".into(), SectionKind::READ_ONLY));
                (stem, kind, "rodata-section")
            }
        };
        let section = self.home_of(id, &stem, kind, cx.attributes.get(variable.attrs).string(pragma.as_bytes()))?;
        let holds_bytes = self.object.sections[section].kind.ty != elf::SHT_NOBITS;
        if holds_bytes && size > MAX_INITIALIZED_SIZE || !holds_bytes && !is_zero {
            return Err(if holds_bytes {
                "an initialized variable of more than 2 GB"
            } else {
                "an initialized variable in a section of zeros"
            }
            .into());
        }
        // Two variables have different addresses even if one is empty, unless the user lays them out.
        let offset = self.object.sections[section].reserve(size.max(global.section.is_none().into()), align);
        self.define(id, Place::At(section, offset), size, SymbolKind::Data)?;
        if is_zero { Ok(()) } else { self.write_constant(section, offset, initializer) }
    }

    fn is_all_zeros(&self, constant: Const) -> bool {
        match &self.module.cx.constant(constant).kind {
            ConstKind::Undef | ConstKind::Poison => true,
            ConstKind::Aggregate(members) => members.iter().all(|&member| self.is_all_zeros(member)),
            kind => kind.is_zero(),
        }
    }

    fn has_addresses(&self, constant: Const) -> bool {
        let kind = &self.module.cx.constant(constant).kind;
        let is_distance = matches!(kind, ConstKind::Expr(expr) if expr.op == Opcode::Sub && expr.operands.iter().all(|&operand| self.has_addresses(operand)));
        !is_distance && (kind.global().is_some() || kind.parts().iter().any(|&part| self.has_addresses(part)))
    }

    /// The section for a string or a short constant, in which the linker keeps one of each.
    fn mergeable(&self, constant: Const, size: u64, align: u64) -> Option<(String, SectionKind)> {
        let data = self.module.cx.constant(constant);
        let merged = SectionKind::READ_ONLY.with(elf::SHF_MERGE);
        if let (TypeKind::Array { element: element @ (Type::I8 | Type::I16 | Type::I32), .. }, ConstKind::Data(bytes)) =
            (self.module.cx.type_kind(data.ty), &data.kind)
        {
            let width = element.int_width()? as usize / 8;
            if bytes.chunks(width).position(|letter| letter.iter().all(|&byte| byte == 0))
                == Some(bytes.len() / width - 1)
                && align >= width as u64
            {
                return Some((
                    format!(".rodata.str{width}.{align}"),
                    SectionKind { entry_size: width as u64, ..merged.with(elf::SHF_STRINGS) },
                ));
            }
        }
        let is_plain = !matches!(data.kind, ConstKind::Aggregate(_) | ConstKind::Expr(_) | ConstKind::Splat(_))
            && data.kind.global().is_none();
        (matches!(size, 4 | 8 | 16 | 32) && align <= size && is_plain)
            .then(|| (format!(".rodata.cst{size}"), SectionKind { entry_size: size, ..merged }))
    }

    fn add_initializers(&mut self, stem: &str, list: Const) -> Result<(), String> {
        let cx = &self.module.cx;
        let priority_of = |entry: &Const| match cx.const_member(*entry, 0).map(|priority| &cx.constant(priority).kind) {
            Some(&ConstKind::Int(priority)) => priority.min(DEFAULT_PRIORITY),
            _ => DEFAULT_PRIORITY,
        };
        for &entry in cx.constant(list).kind.parts() {
            let Some(function) = cx.const_member(entry, 1).filter(|&function| !cx.constant(function).kind.is_zero())
            else {
                continue;
            };
            // It runs only if the linker keeps this object's copy of the variable that it initializes.
            let key = cx.const_member(entry, 2).and_then(|key| cx.constant(key).kind.global());
            if key.is_some_and(|key| {
                self.module.global(key).is_declaration()
                    || self.module.global(key).linkage == Linkage::AvailableExternally
            }) {
                continue;
            }
            let group = key.map(|key| self.group_of(key)).transpose()?.flatten();
            let name = Some(priority_of(&entry))
                .filter(|&priority| priority != DEFAULT_PRIORITY)
                .map_or(stem.into(), |priority| format!("{stem}.{priority}"));
            let section = self.section(name, SectionKind::by_name(stem.as_bytes()).expect("a known section"), group);
            let offset = self.object.sections[section].reserve(8, 8);
            self.write_constant(section, offset, function)?;
        }
        Ok(())
    }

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
            Opcode::IntToPtr if first.plus.is_none() => {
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
