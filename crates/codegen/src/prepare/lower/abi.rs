//! The calling conventions: where each piece of an argument or a result travels.
//!
//! Front ends have classified C's types by the psABI already. What is left is LLVM's own rule: a value is cut into pieces
//! that fit registers, and each takes the next register of its class, or else the next eight bytes of the stack.

use phinery_ir::{CallingConvention, FloatFormat, Type};
use phinery_x86::{Features, Reg, RegSet, Size};
use smallvec::SmallVec;

use super::calls::Passing;
use super::format::is_short;
use super::types::{float_ty, scalar_kind};
use super::vector::{Lane, Vector};
use super::{Lowered, Lowering, Typed, Values};
use crate::low::{Ty, Value};

pub const C_SAVED: RegSet = RegSet::of(&[Reg::RBX, Reg::RBP, Reg::R12, Reg::R13, Reg::R14, Reg::R15, Reg::RSP]);
pub const INTEGER_ARGUMENTS: [Reg; 6] = [Reg::RDI, Reg::RSI, Reg::RDX, Reg::RCX, Reg::R8, Reg::R9];
pub const VECTOR_ARGUMENTS: u8 = 8;

const PRESERVE_NONE_ARGUMENTS: [Reg; 12] = [
    Reg::R12,
    Reg::R13,
    Reg::R14,
    Reg::R15,
    Reg::RDI,
    Reg::RSI,
    Reg::RDX,
    Reg::RCX,
    Reg::R8,
    Reg::R9,
    Reg::R11,
    Reg::RAX,
];
const INTEGER_RESULTS: [Reg; 3] = [Reg::RAX, Reg::RDX, Reg::RCX];

/// The registers that a function of this convention keeps, apart from those of its result.
pub fn callee_saved(convention: CallingConvention) -> Lowered<RegSet> {
    let all_but_scratch = RegSet::GENERAL.without(RegSet::of(&[Reg::R11]));
    Ok(match convention {
        CallingConvention::C | CallingConvention::FAST | CallingConvention::X86_64_SYSV => C_SAVED,
        CallingConvention::COLD => RegSet::ALL.without(RegSet::of(&[Reg::RAX])),
        CallingConvention::PRESERVE_MOST => all_but_scratch,
        CallingConvention::PRESERVE_ALL => all_but_scratch.union(RegSet::VECTOR),
        CallingConvention::PRESERVE_NONE => RegSet::of(&[Reg::RBP, Reg::RSP]),
        CallingConvention(number) => return Err(format!("the calling convention `cc {number}`")),
    })
}

/// LLVM gives such an argument a register, which no specification describes.
pub fn check_copy(convention: CallingConvention, passing: Passing) -> Lowered<()> {
    if convention == CallingConvention::PRESERVE_NONE && passing.copy.is_some() {
        Err("a `byval` argument under `preserve_none`".into())
    } else {
        Ok(())
    }
}

/// The epilogue comes between a `musttail` call's arguments and its jump, so it must not restore their registers, and one
/// more register must be free for the target.
pub fn check_forced_tail_call(convention: CallingConvention, has_nest: bool) -> Lowered<()> {
    match convention {
        CallingConvention::COLD => Err("`musttail` under `coldcc`".into()),
        CallingConvention::PRESERVE_MOST => Err("`musttail` under `preserve_most`".into()),
        CallingConvention::PRESERVE_ALL => Err("`musttail` under `preserve_all`".into()),
        CallingConvention::PRESERVE_NONE if has_nest => {
            Err("`musttail` with a `nest` argument under `preserve_none`".into())
        }
        _ => Ok(()),
    }
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Piece {
    /// With its width.
    Integer(u32),
    /// The low word of an `i128`, which is never parted from the high one.
    Pair,
    Vector(Ty),
    /// 16 bits that travel in a vector register.
    ShortFloat,
    X87,
}

impl Piece {
    pub fn ty(self) -> Ty {
        match self {
            Self::Integer(width) => Ty::of_width(width),
            Self::Pair => Ty::I64,
            Self::Vector(ty) => ty,
            Self::ShortFloat => Ty::F32,
            Self::X87 => Ty::V128,
        }
    }
}

pub type Pieces = SmallVec<[Piece; 4]>;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Spot {
    Register(Reg),
    /// With its offset from the first argument there.
    Stack(u64),
}

/// Hands out the spots of one call's arguments, in order.
#[derive(Clone)]
pub struct Spots {
    registers: &'static [Reg],
    taken: RegSet,
    is_variadic: bool,
    pub integers: usize,
    pub vectors: u8,
    pub stack_size: u64,
    pub stack_align: u64,
    /// The next piece is the high word of a pair that has gone to the stack.
    is_pair_on_stack: bool,
}

impl Spots {
    pub fn new(convention: CallingConvention, is_variadic: bool) -> Self {
        let registers: &[Reg] =
            if convention == CallingConvention::PRESERVE_NONE { &PRESERVE_NONE_ARGUMENTS } else { &INTEGER_ARGUMENTS };
        Self {
            registers,
            taken: RegSet::EMPTY,
            is_variadic,
            integers: 0,
            vectors: 0,
            stack_size: 0,
            stack_align: 16,
            is_pair_on_stack: false,
        }
    }

    /// A `va_list` has room only for the registers of C's convention.
    pub fn check_variable_arguments(&self) -> Lowered<()> {
        if self.registers == INTEGER_ARGUMENTS {
            Ok(())
        } else {
            Err("variable arguments under `preserve_none`".into())
        }
    }

    pub fn on_stack(&mut self, size: u64, align: u64) -> u64 {
        let offset = self.stack_size.next_multiple_of(align.max(8));
        self.stack_size = offset + size.next_multiple_of(8);
        self.stack_align = self.stack_align.max(align);
        offset
    }

    pub fn next(&mut self, piece: Piece) -> Spot {
        let free_integers = self.registers.len() - self.integers;
        let follows_low_word = std::mem::take(&mut self.is_pair_on_stack);
        // `preserve_none` has its own rule only for whole words and their halves, and leaves the rest to C's.
        let candidates = if matches!(piece, Piece::Integer(..=16)) { &INTEGER_ARGUMENTS } else { self.registers };
        let free = candidates.iter().copied().find(|&register| !self.taken.contains(register));
        // Unlike C's convention, `preserve_none` lets a pair start in its last register.
        let needed_by_pair = if self.registers == INTEGER_ARGUMENTS { 2 } else { 1 };
        match piece {
            Piece::Pair if free_integers < needed_by_pair => {
                self.is_pair_on_stack = true;
                Spot::Stack(self.on_stack(8, 16))
            }
            Piece::Integer(_) | Piece::Pair if !follows_low_word && let Some(register) = free => {
                self.integers += 1;
                self.taken = self.taken.with(register);
                Spot::Register(register)
            }
            // A variadic function saves only the low halves. LLVM applies this to its named arguments too.
            Piece::Vector(Ty::V256) if self.is_variadic => Spot::Stack(self.on_stack(32, 32)),
            Piece::Vector(_) | Piece::ShortFloat if self.vectors < VECTOR_ARGUMENTS => {
                self.vectors += 1;
                Spot::Register(Reg::xmm(self.vectors - 1))
            }
            _ => {
                let bytes = piece.ty().size().bytes().into();
                Spot::Stack(self.on_stack(bytes, bytes))
            }
        }
    }
}

/// The registers of a result, which may be x87's. `None` if it does not fit, and is returned through a hidden pointer.
pub fn result_registers(pieces: &[Piece]) -> Option<SmallVec<[Reg; 2]>> {
    let mut integers = INTEGER_RESULTS.into_iter();
    let mut vectors = (0..4).map(Reg::xmm).peekable();
    let mut stack = (0..2).map(Reg::st);
    let register = |piece: &Piece| match piece {
        Piece::Integer(_) | Piece::Pair => integers.next(),
        Piece::Vector(Ty::F32 | Ty::F64) => vectors.next_if(|register| register.number() < 2).or_else(|| stack.next()),
        Piece::Vector(_) | Piece::ShortFloat => vectors.next(),
        Piece::X87 => stack.next(),
    };
    pieces.iter().map(register).collect()
}

impl Lowering<'_> {
    /// Does a vector travel in vector registers? Any other travels lane by lane.
    fn travels_whole(&self, ty: Type) -> bool {
        let (Some(shape), Some(vector)) = (self.shape(ty), self.cx.as_vector(ty)) else { return false };
        let padded_bytes = shape.len.next_power_of_two() * shape.lane.bytes();
        let fills_register = padded_bytes == 16 || padded_bytes == 32 && self.low.has(Features::AVX);
        match vector.len {
            1 => false,
            len if vector.element == Type::I1 => len.is_power_of_two() && shape.registers() == 1,
            len => len.is_power_of_two() || fills_register || vector.element.is_float() && padded_bytes < 16,
        }
    }

    pub fn pieces(&self, ty: Type) -> Pieces {
        let mut pieces = Pieces::new();
        self.push_pieces(ty, &mut pieces);
        pieces
    }

    fn push_pieces(&self, ty: Type, pieces: &mut Pieces) {
        match ty.float_format() {
            Some(FloatFormat::Half | FloatFormat::BFloat) => pieces.push(Piece::ShortFloat),
            Some(FloatFormat::X87) => pieces.push(Piece::X87),
            Some(format) => pieces.push(Piece::Vector(float_ty(format))),
            None if ty == Type::I128 => pieces.extend([Piece::Pair, Piece::Integer(64)]),
            None if ty.is_scalar() => {
                let width = scalar_kind(ty).bits();
                pieces.extend((0..width).step_by(64).map(|start| Piece::Integer((width - start).min(64))));
            }
            None => match self.shape(ty).filter(|_| self.travels_whole(ty)) {
                Some(shape) => pieces.extend(std::iter::repeat_n(Piece::Vector(shape.ty()), shape.registers())),
                None => self.member_types(ty).for_each(|member| self.push_pieces(member, pieces)),
            },
        }
    }

    /// Appends the value of each piece.
    pub fn push_piece_values(&mut self, typed: Typed, values: &mut Values) {
        let Typed { ty, value } = typed;
        if ty.float_format().is_some_and(is_short) {
            values.push(self.float_of_bits(value, FloatFormat::Single));
        } else if ty.is_scalar() || self.travels_whole(ty) {
            self.push_parts(typed, values);
        } else {
            let members = if ty.is_vector() { self.lanes(typed) } else { self.low.untuple(value) };
            for (index, member) in (0..).zip(members) {
                self.push_piece_values(Typed::new(self.cx.member_type(ty, index).expect("a member"), member), values);
            }
        }
    }

    /// The value that these pieces make up.
    pub fn of_pieces(&mut self, ty: Type, values: &mut impl Iterator<Item = Value>) -> Value {
        let mut next = |_: &mut Self, _| values.next().expect("a value for each piece");
        if ty.float_format().is_some_and(is_short) {
            let register = next(self, Ty::F32);
            return self.extract_lane(register, Lane::I32, 0);
        }
        if let Some(shape) = self.shape(ty).filter(|_| self.travels_whole(ty) && self.cx.lane_type(ty) == Type::I1) {
            // Only the lowest bit of each lane counts.
            let registers = smallvec::smallvec![next(self, shape.ty())];
            let mask = self.mask_of_low_bits(Vector { shape, registers });
            return self.vector_value(ty, mask);
        }
        if ty.is_scalar() || self.travels_whole(ty) {
            return self.assemble(ty, &mut next);
        }
        let types: SmallVec<[Type; 4]> = self.member_types(ty).collect();
        let members: Values = types.into_iter().map(|member| self.of_pieces(member, values)).collect();
        if ty.is_vector() { self.vector_of(ty, &members) } else { self.low.tuple(&members) }
    }

    /// With AVX-512 a vector of 512 bits travels in one register, which matters to any code that is not compiled here.
    pub fn check_foreign_type(&self, ty: Type) -> Lowered<()> {
        let is_wide = |ty: Type| {
            self.shape(ty).is_some_and(|shape| shape.len * shape.lane.bytes() > u32::from(Size::Ymm.bytes()))
        };
        if self.low.has(Features::AVX512F) && (is_wide(ty) || ty.is_struct() && self.member_types(ty).any(is_wide)) {
            return Err("an AVX-512 vector as an argument or a result".into());
        }
        Ok(())
    }
}
