//! The type table. Without typed pointers, a type can only name those before it.

use phinery_ir::{Context, MAX_NESTING, Symbol, TargetType, Type};
use rustc_hash::FxHashSet;

use super::Tables;
use crate::Result;
use crate::codes::{PLAIN_TYPES, ty};
use crate::error::{ensure, look_up};
use crate::stream::{Block, Fields};

struct TypeReader<'c> {
    cx: &'c Context,
    /// Each with how deeply it nests.
    types: Vec<(Type, u32)>,
    /// The depth of the type that is being read.
    depth: u32,
    /// For the next named type.
    name: Symbol,
    struct_names: FxHashSet<Symbol>,
}

impl Tables<'_> {
    pub(super) fn read_types(&mut self, cx: &Context, block: Block) -> Result<()> {
        let mut reader =
            TypeReader { cx, types: Vec::new(), depth: 0, name: Symbol::EMPTY, struct_names: FxHashSet::default() };
        self.stream.records(block, &mut Vec::new(), |code, fields, _| reader.record(code, fields))?;
        self.types = reader.types.into_iter().map(|(ty, _)| ty).collect();
        Ok(())
    }
}

impl TypeReader<'_> {
    fn record(&mut self, code: u32, fields: Fields) -> Result<()> {
        match code {
            ty::COUNT => {}
            ty::NAME => self.name = self.cx.symbol(fields.text()),
            _ => {
                let ty = self.ty(code, fields)?;
                self.types.push((ty, std::mem::take(&mut self.depth)));
            }
        }
        Ok(())
    }

    fn ty(&mut self, code: u32, mut fields: Fields) -> Result<Type> {
        let cx = self.cx;
        ensure!(
            code != ty::TYPED_POINTER,
            "typed pointers are from LLVM 14 and earlier: upgrade the file with `opt old.bc -o new.bc`, from LLVM 17 or later"
        );
        Ok(match code {
            ty::INTEGER => {
                let width = fields.small()?;
                ensure!((1..=Type::MAX_INT_WIDTH).contains(&width), "an integer type has from 1 to 2^23 bits");
                Type::int(width)
            }
            ty::POINTER => pointer_type(fields.next()?)?,
            ty::X86_MMX => cx.vector_type(Type::I64, 1, false),
            ty::ARRAY => {
                let len = fields.next()?;
                cx.array_type(self.part(fields.next()?, Type::can_be_element)?, len)
            }
            ty::VECTOR => {
                let len = fields.small()?;
                ensure!(len > 0, "a vector needs at least one lane");
                let lane = self.part(fields.next()?, Type::can_be_lane)?;
                cx.vector_type(lane, len, fields.or_zero() != 0)
            }
            ty::STRUCT => {
                let packed = fields.next()? != 0;
                cx.struct_type(&self.parts(fields, Type::can_be_field)?, packed)
            }
            ty::NAMED_STRUCT => {
                let ty = self.named_struct()?;
                let packed = fields.next()? != 0;
                cx.set_struct_body(ty, &self.parts(fields, Type::can_be_field)?, packed);
                ty
            }
            ty::OPAQUE => self.named_struct()?,
            ty::FUNCTION => {
                let variadic = fields.next()? != 0;
                let result = self.part(fields.next()?, Type::can_be_result)?;
                let params = self.parts(fields, |ty| ty.can_be_result() && !ty.is_void() || ty == Type::METADATA)?;
                cx.function_type(result, &params, variadic)
            }
            ty::TARGET => self.target_type(fields)?,
            _ => PLAIN_TYPES.decode(code.into())?,
        })
    }

    /// A type that `is_allowed` to be part of the one that is being read.
    fn part(&mut self, number: u64, is_allowed: fn(Type) -> bool) -> Result<Type> {
        let (ty, depth) = look_up(&self.types, number, "earlier type")?;
        ensure!(is_allowed(ty), "`{}` cannot be part of this type", self.cx.type_name(ty));
        ensure!(depth <= MAX_NESTING, "a type is nested more than {MAX_NESTING} deep, which is phinery's limit");
        self.depth = self.depth.max(depth + 1);
        Ok(ty)
    }

    fn parts(&mut self, fields: Fields, is_allowed: fn(Type) -> bool) -> Result<Vec<Type>> {
        fields.0.iter().map(|&number| self.part(number, is_allowed)).collect()
    }

    fn named_struct(&mut self) -> Result<Type> {
        let name = std::mem::replace(&mut self.name, Symbol::EMPTY);
        ensure!(name == Symbol::EMPTY || self.struct_names.insert(name), "two structs have one name");
        super::globals::check_name(self.cx.text(name))?;
        Ok(self.cx.new_named_struct(name))
    }

    fn target_type(&mut self, mut fields: Fields) -> Result<Type> {
        let name = std::mem::replace(&mut self.name, Symbol::EMPTY);
        let types = self.parts(fields.counted()?, |_| true)?;
        let ints = (0..fields.0.len()).map(|_| fields.small()).collect::<Result<Box<[u32]>>>()?;
        let counts = TargetType::parameter_counts(self.cx.text(name));
        ensure!(
            counts.is_none_or(|counts| counts == (types.len(), ints.len())),
            "a target type has the wrong parameters"
        );
        Ok(self.cx.target_type(TargetType { name, types: types.into(), ints }))
    }
}

pub(super) fn pointer_type(address_space: u64) -> Result<Type> {
    ensure!(address_space <= Type::MAX_ADDRESS_SPACE.into(), "an address space must be below 2^24");
    Ok(Type::pointer(address_space as u32))
}
