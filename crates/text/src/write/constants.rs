//! Constants.

use phinery_ir::spelling::Output;
use phinery_ir::{
    Const, ConstExpr, ConstKind, Flags, FloatFormat, InlineAsm, Opcode, Type, TypeKind, data_element_size,
    sign_extend_wide,
};

use super::Printer;
use crate::float;
use crate::keywords::{FLAGS, GEP_FLAGS};

impl Printer<'_> {
    pub(super) fn typed_constant(&mut self, constant: Const) -> &mut Self {
        self.ty(self.cx.constant(constant).ty).put(" ").constant(constant)
    }

    pub fn constant(&mut self, constant: Const) -> &mut Self {
        let cx = self.cx;
        let plan = self.plan;
        let ty = cx.constant(constant).ty;
        let kind = &cx.constant(constant).kind;
        match kind {
            ConstKind::Int(bits) => self.integer(ty, *bits),
            ConstKind::WideInt(bits) => {
                self.put(&sign_extend_wide(bits.clone(), ty.int_width().unwrap_or(0)).to_string())
            }
            ConstKind::Float(bits) => self.float(ty, *bits),
            ConstKind::Null => self.zero(ty),
            ConstKind::Undef => self.put("undef"),
            ConstKind::Poison => self.put("poison"),
            ConstKind::Global(id) => self.global_name(*id),
            ConstKind::DsoLocalEquivalent(id) => self.put("dso_local_equivalent ").global_name(*id),
            ConstKind::NoCfi(id) => self.put("no_cfi ").global_name(*id),
            ConstKind::Data(bytes) => self.data(cx.member_type(ty, 0).unwrap_or(Type::I8), bytes),
            ConstKind::Expr(expr) => self.expression(ty, expr),
            ConstKind::InlineAsm(asm) => self.inline_asm(asm),
            ConstKind::Aggregate(members) => match cx.type_kind(ty) {
                TypeKind::Struct(body) => self.braced(body.packed, members, |out, &member| out.typed_constant(member)),
                TypeKind::Vector(_) => self.put("<").list(members.iter().copied(), Self::typed_constant).put(">"),
                _ => self.put("[").list(members.iter().copied(), Self::typed_constant).put("]"),
            },
            ConstKind::Splat(lane) => match (&cx.constant(*lane).kind, cx.member_count(ty)) {
                (ConstKind::Int(_) | ConstKind::WideInt(_) | ConstKind::Float(_), _) | (_, None) => {
                    self.put("splat (").typed_constant(*lane).put(")")
                }
                (_, Some(count)) => self.put("<").list(0..count, |out, _| out.typed_constant(*lane)).put(">"),
            },
            ConstKind::BlockAddress { function, label } => match plan.block_labels.get(&(*function, *label)) {
                Some(&block) => {
                    self.put("blockaddress(").global_name(*function).put(", ").bytes(plan.labels.get(block)).put(")")
                }
                None => self.put("inttoptr (i32 1 to ").ty(ty).put(")"),
            },
            ConstKind::PtrAuth(operands) => {
                // Zeros at the end are left out, but never the pointer or the key.
                let last =
                    operands.iter().rposition(|&operand| !cx.constant(operand).kind.is_zero()).unwrap_or(0).max(1);
                self.put("ptrauth (").list(operands[..=last].iter().copied(), Self::typed_constant).put(")")
            }
        }
    }

    fn data(&mut self, element: Type, bytes: &[u8]) -> &mut Self {
        if element == Type::I8 {
            return self.put("c").quoted(bytes);
        }
        let elements = bytes.chunks(data_element_size(element).unwrap_or(1));
        self.put("[").list(elements, |out, bytes| {
            let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
            out.ty(element).put(" ");
            if element.is_int() { out.integer(element, bits) } else { out.float(element, bits) }
        });
        self.put("]")
    }

    pub(super) fn float(&mut self, ty: Type, bits: u128) -> &mut Self {
        let high = (bits >> 64) as u64;
        let low = bits as u64;
        self.put(&match ty.float_format().unwrap_or(FloatFormat::Double) {
            FloatFormat::Half => format!("0xH{low:04X}"),
            FloatFormat::BFloat => format!("0xR{low:04X}"),
            FloatFormat::Single => double(float::widen(low as u32)),
            FloatFormat::Double => double(low),
            FloatFormat::X87 => format!("0xK{high:04X}{low:016X}"),
            FloatFormat::Quad => format!("0xL{low:016X}{high:016X}"),
            FloatFormat::PpcDoubleDouble => format!("0xM{low:016X}{high:016X}"),
        })
    }

    /// An instruction's flags, each with a space before it.
    #[inline]
    pub fn flags(&mut self, op: Opcode, flags: Flags) -> &mut Self {
        if flags.is_empty() { self } else { self.some_flags(op, flags) }
    }

    fn some_flags(&mut self, op: Opcode, mut flags: Flags) -> &mut Self {
        for &(name, flag) in if op == Opcode::Gep { GEP_FLAGS } else { FLAGS } {
            if flags.contains(flag) {
                flags -= flag;
                self.put(" ").put(name);
            }
        }
        self
    }

    fn expression(&mut self, ty: Type, expr: &ConstExpr) -> &mut Self {
        self.put(expr.op.name()).flags(expr.op, expr.flags);
        if let Some((start, end)) = expr.in_range {
            self.put(" inrange(").number(start).put(", ").number(end).put(")");
        }
        self.put(" (");
        if expr.op == Opcode::Gep {
            self.ty(expr.source_type).put(", ");
        }
        self.list(expr.operands.iter().copied(), Self::typed_constant);
        if expr.op.is_cast() {
            self.put(" to ").ty(ty);
        }
        self.put(")")
    }

    fn inline_asm(&mut self, asm: &InlineAsm) -> &mut Self {
        let cx = self.cx;
        self.put("asm ").put_if(asm.side_effects, "sideeffect ").put_if(asm.align_stack, "alignstack ");
        self.put_if(asm.intel_dialect, "inteldialect ").put_if(asm.unwinds, "unwind ");
        self.quoted(cx.text(asm.template)).put(", ").quoted(cx.text(asm.constraints))
    }
}

/// In decimal if six digits are exact, and otherwise as bits.
fn double(bits: u64) -> String {
    let value = f64::from_bits(bits);
    let decimal = format!("{value:.5e}");
    match decimal.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) if decimal.parse() == Ok(value) => format!("{digits}0e{exponent:+03}"),
        _ => format!("0x{bits:X}"),
    }
}
