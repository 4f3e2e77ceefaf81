//! Constants. Those of initializers and metadata are the module's, and each function has a block for its own.

use phinery_ir::{
    AttrRange, Const, ConstExpr, ConstKind, Context, Flags, FloatFormat, Opcode, Type, data_element_size, sign_extend,
    wrap_to_width,
};

use super::attributes::{push_range, words};
use super::formats;
use super::numbering::Numbering;
use super::plan::Plan;
use crate::codes::constant::*;
use crate::codes::{flags_code, operation_code};
use crate::stream::{Writer, fold_sign};

/// Constants with their parts, apart from globals and from those that the plan has.
#[derive(Default)]
pub(super) struct ConstantPool {
    constants: Numbering<Const>,
    /// The number of the first as a value.
    first: u64,
}

impl ConstantPool {
    pub fn items(&self) -> &[Const] {
        self.constants.items()
    }

    pub fn clear(&mut self) {
        self.constants.clear();
    }

    pub fn add(&mut self, plan: &Plan, constant: Const) {
        let constant = plan.spelling(constant);
        let data = plan.cx.constant(constant);
        let is_known = |pool: &Self| pool.constants.get(constant).is_some();
        if matches!(data.kind, ConstKind::Global(_)) || is_known(self) || is_known(&plan.constants) {
            return;
        }
        self.constants.add(constant);
        if !is_all_numbers(plan.cx, constant) {
            data.kind.parts().iter().for_each(|&part| self.add(plan, part));
        }
    }

    /// Gives the constants their numbers. Those of one type stand together, since a record of its own sets the type.
    pub fn start_at(&mut self, plan: &Plan, first: u64) {
        self.constants.sort_by_key(|&constant| plan.types.number(plan.cx.constant(constant).ty));
        self.first = first;
    }

    /// The number of a global, of one of the module's constants, or of one of these.
    pub fn number(&self, plan: &Plan, constant: Const) -> u64 {
        let constant = plan.spelling(constant);
        let within = |pool: &Self| Some(pool.first + pool.constants.get(constant)?);
        match plan.cx.constant(constant).kind {
            ConstKind::Global(id) => plan.global_number(id).map(u64::from),
            _ => within(self).or_else(|| within(&plan.constants)),
        }
        .expect("every constant was numbered")
    }
}

/// Is this a vector whose record holds the numbers in its lanes itself?
fn is_all_numbers(cx: &Context, constant: Const) -> bool {
    let data = cx.constant(constant);
    let is_number = |&lane: &Const| matches!(cx.constant(lane).kind, ConstKind::Int(_) | ConstKind::Float(_));
    let has_record = match data.kind {
        ConstKind::Splat(_) => true,
        ConstKind::Aggregate(_) => data.ty.is_vector() && data_element_size(cx.lane_type(data.ty)).is_some(),
        _ => false,
    };
    has_record && data.kind.parts().iter().all(is_number)
}

impl Plan<'_> {
    /// What is written for a constant that bitcode has no record for, or else the constant itself.
    fn spelling(&self, constant: Const) -> Const {
        let cx = self.cx;
        let data = self.cx.constant(constant);
        let expression = |op, operands: &[Const]| {
            let expr = ConstExpr {
                op,
                flags: Flags::NONE,
                operands: operands.into(),
                source_type: Type::VOID,
                in_range: None,
            };
            cx.intern_const(data.ty, ConstKind::Expr(expr.into()))
        };
        match data.kind {
            ConstKind::BlockAddress { function, label } if !self.labels.contains_key(&(function, label)) => {
                expression(Opcode::IntToPtr, &[cx.int_const(Type::I32, 1)])
            }
            ConstKind::Splat(lane) if cx.member_count(data.ty).is_none() && !is_all_numbers(cx, constant) => {
                let poison = cx.intern_const(data.ty, ConstKind::Poison);
                let first = expression(Opcode::InsertElement, &[poison, lane, cx.zero_const(Type::I64)]);
                expression(
                    Opcode::ShuffleVector,
                    &[first, poison, cx.zero_const(cx.with_lane_type(data.ty, Type::I32))],
                )
            }
            _ => constant,
        }
    }

    /// Adds the types that a constant's record names. Those of its parts come with the parts.
    pub(super) fn add_types_of(&mut self, constant: Const) {
        let data = self.cx.constant(constant);
        self.add_type(data.ty);
        match &data.kind {
            ConstKind::Expr(expr) => self.add_type(expr.source_type),
            ConstKind::InlineAsm(asm) => self.add_type(asm.signature),
            _ => {}
        }
        // A debug record may name a global that is gone, and with it the only other use of its type.
        data.kind.parts().iter().for_each(|&part| self.add_type(self.cx.constant(part).ty));
    }

    pub(super) fn write_constants(&self, out: &mut Writer) {
        out.block(&formats::CONSTANTS, |out| ConstantWriter::new(self, out, &mut Vec::new()).pool(&self.constants));
    }
}

/// Writes the records of one block.
pub(super) struct ConstantWriter<'w, 'm> {
    plan: &'w Plan<'m>,
    out: &'w mut Writer,
    fields: &'w mut Vec<u64>,
    ty: Type,
}

impl<'w, 'm> ConstantWriter<'w, 'm> {
    pub fn new(plan: &'w Plan<'m>, out: &'w mut Writer, fields: &'w mut Vec<u64>) -> Self {
        Self { plan, out, fields, ty: Type::I32 }
    }

    pub fn set_type(&mut self, ty: Type) {
        if std::mem::replace(&mut self.ty, ty) != ty {
            self.out.record(SET_TYPE, &[self.plan.types.number(ty)]);
        }
    }

    /// A constant that is just its code.
    pub fn bare(&mut self, code: u32) {
        self.out.record(code, &[]);
    }

    /// An integer or a float of the type `lane`.
    pub fn number(&mut self, lane: Type, bits: u128) {
        let low = bits as u64;
        let high = (bits >> 64) as u64;
        match (lane.int_width(), lane.float_format()) {
            _ if bits == 0 => self.bare(NULL),
            (Some(width @ ..=64), _) => self.out.record(INTEGER, &[fold_sign(sign_extend(bits, width) as i64)]),
            (Some(_), _) => self.out.record(WIDE_INTEGER, &[low, high].map(|word| fold_sign(word as i64))),
            (_, Some(FloatFormat::X87)) => self.out.record(FLOAT, &[(bits >> 16) as u64, low & 0xffff]),
            (_, Some(FloatFormat::Quad | FloatFormat::PpcDoubleDouble)) => self.out.record(FLOAT, &[low, high]),
            _ => self.out.record(FLOAT, &[low]),
        }
    }

    pub fn pool(&mut self, pool: &ConstantPool) {
        pool.items().iter().for_each(|&constant| self.constant(pool, constant));
    }

    fn constant(&mut self, pool: &ConstantPool, constant: Const) {
        let plan = self.plan;
        let cx = self.plan.cx;
        let data = cx.constant(constant);
        let is_all_numbers = is_all_numbers(cx, constant);
        let number = |&part: &Const| pool.number(plan, part);
        let bits = |&lane: &Const| match cx.constant(lane).kind {
            ConstKind::Int(bits) | ConstKind::Float(bits) => bits,
            _ => unreachable!("the lanes are numbers"),
        };
        let global = |id| [plan.types.number(plan.module.global(id).pointer_type()), number(&plan.module.address(id))];
        self.set_type(data.ty);
        self.fields.clear();
        match &data.kind {
            ConstKind::Int(bits) | ConstKind::Float(bits) => self.number(data.ty, *bits),
            ConstKind::Null => self.bare(NULL),
            ConstKind::Undef => self.bare(UNDEF),
            ConstKind::Poison => self.bare(POISON),
            ConstKind::WideInt(value) => self.record(WIDE_INTEGER, words(value)),
            ConstKind::Data(bytes) => self.data(data.ty, bytes),
            ConstKind::Splat(lane) if is_all_numbers => self.number(cx.lane_type(data.ty), bits(lane)),
            ConstKind::Splat(lane) => {
                let lane = number(lane);
                let count = cx.member_count(data.ty).unwrap_or(0);
                self.record(AGGREGATE, (0..count).map(|_| lane));
            }
            ConstKind::Aggregate(lanes) if is_all_numbers => {
                self.record(DATA, lanes.iter().map(|lane| bits(lane) as u64))
            }
            ConstKind::Aggregate(members) => self.record(AGGREGATE, members.iter().map(number)),
            ConstKind::PtrAuth(operands) => self.record(PTR_AUTH, operands.iter().map(number)),
            ConstKind::Expr(expr) => self.expression(pool, data.ty, expr),
            &ConstKind::BlockAddress { function, label } => {
                self.record(BLOCK_ADDRESS, global(function).into_iter().chain([plan.labels[&(function, label)]]));
            }
            &ConstKind::DsoLocalEquivalent(id) => self.record(DSO_LOCAL_EQUIVALENT, global(id)),
            &ConstKind::NoCfi(id) => self.record(NO_CFI, global(id)),
            ConstKind::InlineAsm(asm) => {
                let flags = [asm.side_effects, asm.align_stack, asm.intel_dialect, asm.unwinds].into_iter().zip(0..);
                self.fields
                    .extend([plan.types.number(asm.signature), flags.map(|(flag, bit)| u64::from(flag) << bit).sum()]);
                let counted =
                    |text: &'m [u8]| [text.len() as u64].into_iter().chain(text.iter().map(|&byte| byte.into()));
                self.record(INLINE_ASM, counted(cx.text(asm.template)).chain(counted(cx.text(asm.constraints))));
            }
            ConstKind::Global(_) => unreachable!("globals are in no pool"),
        }
    }

    /// Writes the fields so far and these.
    fn record(&mut self, code: u32, fields: impl IntoIterator<Item = u64>) {
        self.fields.extend(fields);
        self.out.record(code, self.fields);
    }

    fn data(&mut self, ty: Type, bytes: &[u8]) {
        let size = self.plan.cx.member_type(ty, 0).and_then(data_element_size).expect("an array of numbers");
        let element = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        match (size, bytes) {
            (1, [text @ .., 0]) => self.out.text(C_STRING, &[], text),
            (1, _) => self.out.text(STRING, &[], bytes),
            _ => self.record(DATA, bytes.chunks(size).map(element)),
        }
    }

    fn expression(&mut self, pool: &ConstantPool, ty: Type, expr: &ConstExpr) {
        let plan = self.plan;
        let typed = |&part: &Const| [plan.types.number(plan.cx.constant(part).ty), pool.number(plan, part)];
        let flags = flags_code(expr.op, expr.flags);
        if expr.op == Opcode::Gep {
            self.fields.extend([plan.types.number(expr.source_type), flags]);
            if let Some((start, end)) = expr.in_range {
                let bits = plan.cx.layout.index_width(plan.cx.lane_type(ty).address_space().unwrap_or(0));
                push_range(
                    self.fields,
                    &AttrRange { bits, start: wrap_to_width(start.into(), bits), end: wrap_to_width(end.into(), bits) },
                );
            }
            return self
                .record(if expr.in_range.is_some() { RANGED_GEP } else { GEP }, expr.operands.iter().flat_map(typed));
        }
        match (expr.op, &expr.operands.iter().map(typed).collect::<Vec<_>>()[..]) {
            (Opcode::ExtractElement, operands) => self.record(EXTRACT_ELEMENT, operands.concat()),
            (Opcode::InsertElement, &[[_, vector], [_, lane], [index_type, index]]) => {
                self.record(INSERT_ELEMENT, [vector, lane, index_type, index]);
            }
            (Opcode::ShuffleVector, &[[ty, first], [_, second], [_, mask]]) => {
                self.record(RESIZING_SHUFFLE, [ty, first, second, mask]);
            }
            (op, &[[_, left], [_, right]]) => self.record(BINARY, [operation_code(op), left, right, flags]),
            (op, operands) => self.record(CAST, [operation_code(op)].into_iter().chain(operands.concat())),
        }
    }
}
