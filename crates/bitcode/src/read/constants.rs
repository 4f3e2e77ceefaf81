//! A block of constants.
//!
//! A constant may name later ones, so those that have parts wait until the block has ended. LLVM 15 to 20 also had
//! constant expressions that LLVM 22 lacks, such as `icmp`. None of them can trap, so they become instructions at the
//! start of the function.

use std::ops::Range;

use num_bigint::BigInt;
use phinery_ir::{
    Body, Const, ConstExpr, ConstKind, Context, EntityRef, Flags, FloatFormat, GlobalId, InlineAsm, MAX_NESTING,
    Module, Opcode, Row, Symbol, Type, TypeKind, Value, data_element_size, low_bits, sign_extend, wrap_to_width,
};
use smallvec::SmallVec;

use super::Tables;
use super::instructions::comparison;
use crate::codes::constant::*;
use crate::codes::{CASTS, binary_of, flags_of};
use crate::error::{ensure, look_up, unknown};
use crate::stream::{Block, Fields};
use crate::{Error, Result};

#[derive(Clone)]
enum Entry {
    /// Most of a function's constants are such, and need no place in the module's table.
    Int(Type, i64),
    /// With how deeply it nests.
    Interned(Const, u32),
    /// An expression that has to be an instruction.
    Computed(Type),
    /// A record whose fields are in the stash.
    Waiting { ty: Type, code: u32, fields: Range<usize> },
}

/// The numbers of the values that a constant is made of.
type Parts = SmallVec<[u64; 4]>;

/// An operation on constants.
struct Operation {
    /// Without its operands.
    row: Row,
    operands: Parts,
    in_range: Option<(i128, i128)>,
}

/// A `blockaddress`, whose block can be labelled only once its function has been read.
pub(super) struct BlockAddress {
    pub function: GlobalId,
    index: u64,
    label: Symbol,
    offset: usize,
}

impl BlockAddress {
    pub fn label_block(&self, module: &mut Module) -> Result<()> {
        let missing = || Error::new("a `blockaddress` names no block").at(self.offset);
        let body = module.global_mut(self.function).body_mut().ok_or_else(missing)?;
        body.set_address_label(look_up(body.blocks(), self.index, "block").map_err(|_| missing())?, Some(self.label));
        Ok(())
    }
}

/// The constants of the block that was read last.
#[derive(Default)]
pub(super) struct Constants {
    entries: Vec<Entry>,
    buffer: Vec<u64>,
    stash: Vec<u64>,
    /// The entries that are `Computed`, each after those that it uses.
    computed: Vec<(usize, Operation)>,
    /// Of all blocks so far.
    pub block_addresses: Vec<BlockAddress>,
}

impl Constants {
    /// Reads a block, whose first constant has the number `first`.
    pub fn read(&mut self, module: &Module, tables: &Tables, block: Block, first: usize) -> Result<()> {
        self.entries.clear();
        self.stash.clear();
        self.computed.clear();
        let cx = &module.cx;
        let mut ty = Type::I32;
        tables.stream.records(block, &mut self.buffer, |code, mut fields, _| {
            let entry = match code {
                SET_TYPE => {
                    ty = tables.ty(&mut fields)?;
                    let is_special = [Type::VOID, Type::LABEL, Type::METADATA].contains(&ty) || ty.is_function();
                    ensure!(!is_special, "a constant cannot have this type");
                    return Ok(());
                }
                NULL if matches!(ty.int_width(), Some(..=128)) => Entry::Int(ty, 0),
                INTEGER if matches!(ty.int_width(), Some(..=128)) => Entry::Int(ty, fields.signed()?),
                _ => match simple(cx, tables, ty, code, fields)? {
                    Some(constant) => Entry::Interned(constant, 0),
                    None => {
                        self.stash.extend_from_slice(fields.0);
                        Entry::Waiting { ty, code, fields: self.stash.len() - fields.0.len()..self.stash.len() }
                    }
                },
            };
            self.entries.push(entry);
            Ok(())
        })?;
        let Self { entries, stash, computed, block_addresses, .. } = self;
        let mut resolver = Resolver { cx, tables, first, block, entries, stash, computed, block_addresses };
        for index in 0..resolver.entries.len() {
            if let Entry::Waiting { .. } = resolver.entries[index] {
                resolver.resolve(index, MAX_NESTING).map_err(|error| error.at(block.offset()))?;
            }
        }
        Ok(())
    }

    /// The constants, for the module's table.
    pub fn interned(&self, cx: &Context) -> Result<Vec<Const>> {
        let intern = |entry: &Entry| match *entry {
            Entry::Int(ty, value) => Ok(cx.int_const(ty, value as u128)),
            Entry::Interned(constant, _) => Ok(constant),
            _ => Err(Error::new("an initializer is an expression that LLVM 22 no longer has")),
        };
        self.entries.iter().map(intern).collect()
    }

    /// Appends the constants to a function's `values`. Returns the instructions that compute some, yet to be placed.
    pub fn add_to(&self, cx: &Context, tables: &Tables, body: &mut Body, values: &mut Vec<Value>) -> Vec<Value> {
        let first = values.len();
        values.extend(self.entries.iter().map(|entry| match *entry {
            Entry::Int(ty, value) => body.int(ty, value as u128),
            Entry::Interned(constant, _) => body.constant(cx, constant),
            Entry::Computed(ty) | Entry::Waiting { ty, .. } => body.reserve(ty).value(),
        }));
        let compute = |(index, operation): &(usize, Operation)| {
            let operand = |&number: &u64| match (number as usize).checked_sub(tables.values.len()) {
                Some(local) => values[local],
                None => body.constant(cx, tables.values[number as usize]),
            };
            let operands: Vec<Value> = operation.operands.iter().map(operand).collect();
            let inst = body.as_inst(values[first + index]).expect("it was reserved");
            body[inst] = body.with_operands(operation.row, &operands);
            inst.value()
        };
        self.computed.iter().map(compute).collect()
    }
}

/// The constant of a record that names no other, if this is one.
fn simple(cx: &Context, tables: &Tables, ty: Type, code: u32, mut fields: Fields) -> Result<Option<Const>> {
    let lane = cx.lane_type(ty);
    let in_each_lane = |constant| if ty.is_vector() { cx.splat_const(ty, constant) } else { constant };
    Ok(Some(match (code, lane.int_width(), lane.float_format()) {
        (NULL, ..) if ty != Type::X86_AMX => cx.zero_const(ty),
        (UNDEF, ..) => cx.intern_const(ty, ConstKind::Undef),
        (POISON, ..) => cx.intern_const(ty, ConstKind::Poison),
        (INTEGER, Some(width), _) => {
            in_each_lane(cx.big_int_const(lane, wrap_to_width(BigInt::from(fields.signed()?), width)))
        }
        (WIDE_INTEGER, Some(width), _) => in_each_lane(cx.big_int_const(lane, fields.wide(width))),
        (FLOAT, _, Some(format)) => {
            let first = u128::from(fields.next()?);
            let second = u128::from(fields.or_zero());
            // An `x86_fp80` has its high 64 bits first, and the formats of 128 bits their low half.
            let bits = if format == FloatFormat::X87 { first << 16 | second & 0xffff } else { first | second << 64 };
            in_each_lane(cx.intern_const(lane, ConstKind::Float(bits & low_bits(format.bits()))))
        }
        (STRING | C_STRING | DATA, ..) => data(cx, ty, fields, code == C_STRING)?,
        (INLINE_ASM, ..) if ty == Type::PTR => {
            let signature = tables.function_type(&mut fields)?;
            let bits = fields.next()?;
            let template = cx.symbol(fields.counted()?.text());
            let constraints = cx.symbol(fields.counted()?.text());
            let [side_effects, align_stack, intel_dialect, unwinds] = [0, 1, 2, 3].map(|bit| bits >> bit & 1 != 0);
            let asm = InlineAsm { signature, template, constraints, side_effects, align_stack, intel_dialect, unwinds };
            cx.intern_const(ty, ConstKind::InlineAsm(asm.into()))
        }
        (NULL | INTEGER | WIDE_INTEGER | FLOAT | INLINE_ASM, ..) => return Err(wrong_type()),
        _ => return Ok(None),
    }))
}

#[cold]
fn wrong_type() -> Error {
    Error::new("a constant does not fit its type")
}

/// An array or a vector of numbers.
fn data(cx: &Context, ty: Type, fields: Fields, ends_with_zero: bool) -> Result<Const> {
    let count = fields.0.len() + usize::from(ends_with_zero);
    let fits = !ty.is_struct() && cx.member_count(ty) == Some(count as u64);
    let element = cx.member_type(ty, 0).filter(|_| fits).ok_or_else(wrong_type)?;
    let size = data_element_size(element).ok_or_else(wrong_type)?;
    let mut bytes = Vec::with_capacity(count * size);
    if size == 1 {
        bytes.extend(fields.bytes());
    } else {
        fields.0.iter().for_each(|field| bytes.extend_from_slice(&field.to_le_bytes()[..size]));
    }
    bytes.resize(count * size, 0);
    if ty.is_array() {
        return Ok(cx.data_const(ty, bytes.into()));
    }
    let array = cx.data_const(cx.array_type(element, count as u64), bytes.into());
    let lanes: Vec<Const> = (0..count as u64).filter_map(|index| cx.const_member(array, index)).collect();
    Ok(cx.aggregate_const(ty, &lanes))
}

/// Builds the constants that have parts.
struct Resolver<'r, 'a> {
    cx: &'r Context,
    tables: &'r Tables<'a>,
    first: usize,
    block: Block,
    entries: &'r mut [Entry],
    stash: &'r [u64],
    computed: &'r mut Vec<(usize, Operation)>,
    block_addresses: &'r mut Vec<BlockAddress>,
}

impl Resolver<'_, '_> {
    /// Finishes an entry that may nest `room` deep. One that contains itself runs out of room.
    fn resolve(&mut self, index: usize, room: u32) -> Result<()> {
        let Entry::Waiting { ty, code, fields } = self.entries[index].clone() else { return Ok(()) };
        let cx = self.cx;
        let mut fields = Fields(&self.stash[fields]);
        let mut depth = 0;
        let mut parts = |resolver: &mut Self, numbers: &[u64]| -> Result<Option<Vec<Const>>> {
            let parts = numbers.iter().map(|&number| resolver.part(number, room, &mut depth));
            Ok(parts.collect::<Result<Vec<_>>>()?.into_iter().collect())
        };
        let constant = match code {
            AGGREGATE => parts(self, fields.0)?.map(|members| aggregate(cx, ty, &members)).transpose()?,
            PTR_AUTH | OLD_PTR_AUTH => {
                parts(self, fields.0)?.map(|operands| signed_pointer(cx, operands)).transpose()?
            }
            BLOCK_ADDRESS | DSO_LOCAL_EQUIVALENT | NO_CFI => Some(self.of_global(code, &mut fields)?),
            _ => {
                let operation = self.operation(ty, code, fields)?;
                let Some(constant) =
                    parts(self, &operation.operands)?.and_then(|parts| expression(cx, &operation, parts))
                else {
                    self.entries[index] = Entry::Computed(ty);
                    self.computed.push((index, operation));
                    return Ok(());
                };
                Some(constant)
            }
        };
        let constant = constant.ok_or_else(|| Error::new("a member is an expression that LLVM 22 no longer has"))?;
        self.entries[index] = Entry::Interned(constant, depth);
        if cx.constant(constant).ty == ty { Ok(()) } else { Err(wrong_type()) }
    }

    /// A part of a constant, unless it has to be computed. `depth` grows to that of the whole.
    fn part(&mut self, number: u64, room: u32, depth: &mut u32) -> Result<Option<Const>> {
        let Some(index) = (number as usize).checked_sub(self.first).filter(|&index| index < self.entries.len()) else {
            return look_up(&self.tables.values, number, "constant").map(Some);
        };
        let too_deep =
            || Error::new(format_args!("a constant contains itself, or is nested more than {MAX_NESTING} deep"));
        self.resolve(index, room.checked_sub(1).ok_or_else(too_deep)?)?;
        Ok(match self.entries[index] {
            Entry::Int(ty, value) => Some(self.cx.int_const(ty, value as u128)),
            Entry::Interned(_, inner) if inner >= room => return Err(too_deep()),
            Entry::Interned(constant, inner) => {
                *depth = (*depth).max(inner + 1);
                Some(constant)
            }
            _ => None,
        })
    }

    fn of_global(&mut self, code: u32, fields: &mut Fields) -> Result<Const> {
        let [_type, number] = fields.array()?;
        let address = self.cx.constant(look_up(&self.tables.values, number, "global")?);
        let ConstKind::Global(id) = address.kind else { return Err(unknown("global", number)) };
        let kind = match code {
            DSO_LOCAL_EQUIVALENT => ConstKind::DsoLocalEquivalent(id),
            NO_CFI => ConstKind::NoCfi(id),
            _ => {
                let index = fields.next()?;
                // No block's name contains a NUL, so only this block has the label.
                let label = self.cx.symbol(format!("\0{index}"));
                self.block_addresses.push(BlockAddress { function: id, index, label, offset: self.block.offset() });
                ConstKind::BlockAddress { function: id, label }
            }
        };
        Ok(self.cx.intern_const(address.ty, kind))
    }

    fn operation(&self, ty: Type, code: u32, mut fields: Fields) -> Result<Operation> {
        let plain = |op| Row::new(op, ty, &[]);
        let (row, operands): (Row, &[u64]) = match (code, fields.0) {
            (GEP | RANGED_GEP | OLD_GEP | OLD_INBOUNDS_GEP | OLD_RANGED_GEP, _) => {
                return self.gep(ty, code, &mut fields);
            }
            (BINARY, &[op, left, right, ref flags @ ..]) => {
                let op = binary_of(op, self.cx.lane_type(ty))?;
                (plain(op).with_flags(flags_of(op, Fields(flags).or_zero())), &[left, right])
            }
            (CAST, &[op, _type, source]) => (plain(look_up(&CASTS, op, "cast")?), &[source]),
            (NEGATE, &[_op, value]) => (plain(Opcode::FNeg), &[value]),
            (COMPARE, &[_type, left, right, predicate]) => {
                (comparison(predicate, ty, Value::new(0), Value::new(0))?, &[left, right])
            }
            (SELECT, operands @ [_, _, _]) => (plain(Opcode::Select), operands),
            (EXTRACT_ELEMENT, &[_, vector, _, index]) => (plain(Opcode::ExtractElement), &[vector, index]),
            (INSERT_ELEMENT, &[vector, lane, _, index]) => (plain(Opcode::InsertElement), &[vector, lane, index]),
            (SHUFFLE, operands @ [_, _, _]) | (RESIZING_SHUFFLE, [_, operands @ ..]) if operands.len() == 3 => {
                (plain(Opcode::ShuffleVector), operands)
            }
            _ => return Err(Error::new(format_args!("no constant has the code {code} and these fields"))),
        };
        Ok(Operation { row, operands: operands.into(), in_range: None })
    }

    fn gep(&self, ty: Type, code: u32, fields: &mut Fields) -> Result<Operation> {
        const INBOUNDS: u64 = 1;
        let element = self.tables.ty(fields)?;
        let flags = match code {
            OLD_GEP => 0,
            OLD_INBOUNDS_GEP => INBOUNDS,
            // The other bits mark an index as `inrange`. It is a hint, and LLVM drops that form too.
            OLD_RANGED_GEP => fields.next()? & INBOUNDS,
            _ => fields.next()?,
        };
        let range = (code == RANGED_GEP).then(|| super::attributes::range(fields)).transpose()?;
        let in_range = range.filter(|range| range.bits <= 64).and_then(|range| {
            let bound = |bits| u128::try_from(bits).ok().map(|bits| sign_extend(bits, range.bits));
            bound(&range.start).zip(bound(&range.end)).filter(|(start, end)| start < end)
        });
        // The rest is a type and a number for each operand.
        ensure!(!fields.is_empty() && fields.0.len().is_multiple_of(2), "an operand lacks its type");
        let row = Row::gep(ty, element, &[]).with_flags(flags_of(Opcode::Gep, flags));
        Ok(Operation { row, operands: fields.0.iter().copied().skip(1).step_by(2).collect(), in_range })
    }
}

fn aggregate(cx: &Context, ty: Type, members: &[Const]) -> Result<Const> {
    let has_its_type = |(index, &member): (u64, &Const)| cx.member_type(ty, index) == Some(cx.constant(member).ty);
    let fits = cx.member_count(ty) == Some(members.len() as u64) && (0..).zip(members).all(has_its_type);
    if fits { Ok(cx.aggregate_const(ty, members)) } else { Err(wrong_type()) }
}

fn signed_pointer(cx: &Context, mut operands: Vec<Const>) -> Result<Const> {
    // The older record has no deactivation symbol.
    if operands.len() == 4 {
        operands.push(cx.zero_const(Type::PTR));
    }
    let operands: [Const; 5] = operands.try_into().map_err(|_| Error::new("`ptrauth` takes five operands"))?;
    Ok(cx.intern_const(cx.constant(operands[0]).ty, ConstKind::PtrAuth(operands.into())))
}

/// The constant expression, if LLVM 22 has it. The verifier checks its operands' types.
fn expression(cx: &Context, operation: &Operation, operands: Vec<Const>) -> Option<Const> {
    use Opcode::*;
    let Operation { row, in_range, .. } = *operation;
    let source_type = match row.op {
        Gep => row.element_type(),
        ShuffleVector if let Some(lane) = splatted(cx, row.ty, &operands) => return Some(cx.splat_const(row.ty, lane)),
        Add | Sub | Xor | ExtractElement | InsertElement | ShuffleVector => Type::VOID,
        Trunc | PtrToInt | PtrToAddr | IntToPtr | BitCast | AddrSpaceCast => Type::VOID,
        _ => return None,
    };
    let flags = if row.op.is_cast() { Flags::NONE } else { row.flags };
    let expr = ConstExpr { op: row.op, flags, operands: operands.into(), source_type, in_range };
    Some(cx.intern_const(row.ty, ConstKind::Expr(expr.into())))
}

/// LLVM spells a scalable vector of equal lanes as a shuffle that repeats lane 0 of an `insertelement`.
fn splatted(cx: &Context, ty: Type, shuffled: &[Const]) -> Option<Const> {
    let is_zero = |constant| cx.constant(constant).kind.is_zero();
    let (&[first, _, mask], TypeKind::Vector(vector)) = (shuffled, cx.type_kind(ty)) else { return None };
    let ConstKind::Expr(insert) = &cx.constant(first).kind else { return None };
    let &[_, lane, index] = &*insert.operands else { return None };
    let is_splat = insert.op == Opcode::InsertElement && is_zero(index) && is_zero(mask);
    (is_splat && vector.scalable && cx.constant(lane).ty == vector.element).then_some(lane)
}
