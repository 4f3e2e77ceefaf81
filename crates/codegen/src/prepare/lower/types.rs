//! Which types can be compiled, and the registers that a value of each takes.

use phinery_ir::{FloatFormat, Type, TypeKind};
use smallvec::SmallVec;

use super::vector::Vector;
use super::{Kind, Lowered, Lowering, Typed, Values};
use crate::low::{Op, Segment, Ty, Value};

/// An aggregate or a vector that is a value has a register for each part, so a larger one is refused.
const MAX_PARTS: u64 = 1 << 20;

pub type Tys = SmallVec<[Ty; 4]>;

/// The segment that a pointer of this type is relative to.
pub fn segment_of(pointer: Type) -> Segment {
    match pointer.address_space() {
        Some(256) => Segment::Gs,
        Some(257) => Segment::Fs,
        _ => Segment::None,
    }
}

pub fn float_ty(format: FloatFormat) -> Ty {
    match format {
        FloatFormat::Half | FloatFormat::BFloat => Ty::I32,
        FloatFormat::Single => Ty::F32,
        FloatFormat::Double => Ty::F64,
        _ => Ty::V128,
    }
}

/// The kind of an integer, a pointer or a float.
#[inline]
pub fn scalar_kind(ty: Type) -> Kind {
    ty.float_format().map_or(Kind::Int(ty.int_width().unwrap_or(64)), Kind::Float)
}

/// The width of the register, or of the words, that hold an integer.
pub fn padded(width: u32) -> u32 {
    if width <= 32 { 32 } else { width.next_multiple_of(64) }
}

/// The register of a scalar that takes just one.
#[inline]
pub fn single_ty(ty: Type) -> Option<Ty> {
    match ty.int_width() {
        Some(width) => (width <= 64).then(|| Ty::of_width(width)),
        None if ty.is_pointer() => Some(Ty::I64),
        None => ty.float_format().map(float_ty),
    }
}

impl Lowering<'_> {
    pub fn check_type(&self, ty: Type) -> Lowered<()> {
        if self.count_parts(ty)? > MAX_PARTS {
            Err(format!("a value of more than {MAX_PARTS} members"))
        } else {
            Ok(())
        }
    }

    fn count_parts(&self, ty: Type) -> Lowered<u64> {
        Ok(match self.cx.type_kind(ty) {
            TypeKind::Float(FloatFormat::PpcDoubleDouble) => return Err("the type `ppc_fp128`".into()),
            TypeKind::Pointer(space @ 258..) => return Err(format!("a pointer in address space {space}")),
            TypeKind::Vector(vector) if vector.scalable => return Err("a scalable vector".into()),
            TypeKind::Int(width) => width.div_ceil(64).into(),
            TypeKind::X86Amx => return Err("the type `x86_amx`".into()),
            TypeKind::Token => return Err("a token".into()),
            TypeKind::Target(_) | TypeKind::Opaque => return Err("a value of an opaque type".into()),
            TypeKind::Vector(vector) => self.count_parts(vector.element)? * u64::from(vector.len),
            TypeKind::Array { element, len } => self.count_parts(element)?.max(1).saturating_mul(len),
            TypeKind::Struct(body) => {
                let add = |sum: u64, &field| {
                    Ok(if sum > MAX_PARTS { sum } else { sum.saturating_add(self.count_parts(field)?.max(1)) })
                };
                return body.fields.iter().try_fold(0, add);
            }
            _ => 1,
        })
    }

    /// The types of a struct's, an array's or a vector's members.
    pub fn member_types(&self, ty: Type) -> impl Iterator<Item = Type> + use<'_> {
        (0..self.cx.member_count(ty).unwrap_or(0)).filter_map(move |index| self.cx.member_type(ty, index))
    }

    /// Appends the registers of a value that crosses an edge.
    pub fn push_tys(&self, ty: Type, tys: &mut Tys) {
        if let Some(single) = single_ty(ty) {
            tys.push(single);
        } else if let Some(width) = ty.int_width() {
            tys.extend((0..width).step_by(64).map(|start| Ty::of_width(width - start)));
        } else if let Some(shape) = self.shape(ty) {
            tys.extend(std::iter::repeat_n(shape.ty(), shape.registers()));
        } else {
            self.member_types(ty).for_each(|member| self.push_tys(member, tys));
        }
    }

    /// Appends what goes in those registers.
    pub fn push_parts(&mut self, Typed { ty, value }: Typed, parts: &mut Values) {
        if ty.is_scalar() {
            if self.low[value].op == Op::Tuple { parts.extend(self.low.untuple(value)) } else { parts.push(value) }
        } else if let Some(shape) = self.shape(ty) {
            let vector = self.vector(Typed::new(ty, value));
            parts.extend(self.resize_mask(vector, shape.lane).registers);
        } else {
            for (index, member) in (0..).zip(self.low.untuple(value)) {
                self.push_parts(Typed::new(self.cx.member_type(ty, index).expect("a member"), member), parts);
            }
        }
    }

    /// The value whose registers `part` gives in turn.
    pub fn assemble(&mut self, ty: Type, part: &mut impl FnMut(&mut Self, Ty) -> Value) -> Value {
        if let Some(single) = single_ty(ty) {
            return part(self, single);
        }
        if ty.is_int() || self.shape(ty).is_some() {
            let mut tys = Tys::new();
            self.push_tys(ty, &mut tys);
            let registers: Values = tys.into_iter().map(|ty| part(self, ty)).collect();
            return match self.shape(ty) {
                Some(shape) => self.vector_value(ty, Vector { shape, registers }),
                None => self.low.tuple(&registers),
            };
        }
        let types: SmallVec<[Type; 4]> = self.member_types(ty).collect();
        let members: Values = types.into_iter().map(|member| self.assemble(member, part)).collect();
        self.low.tuple(&members)
    }

    pub fn undefined(&mut self, ty: Type) -> Value {
        self.assemble(ty, &mut |lowering, ty| lowering.low.undefined(ty))
    }

    pub fn zero(&mut self, ty: Type) -> Value {
        self.assemble(ty, &mut |lowering, ty| lowering.low.zero(ty))
    }
}
