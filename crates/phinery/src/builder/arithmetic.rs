//! Operations on values: arithmetic, casts, comparisons, aggregates and vectors.

use phinery_ir as ir;

use crate::{Builder, ConstantKind, Error, Flags, Opcode, Operation, Predicate, Result, Type, Value};

impl Builder<'_> {
    /// Arithmetic, a shift or a bitwise operation, from [`Opcode::Add`] to [`Opcode::FRem`]. Integers wrap.
    pub fn binary(&mut self, op: Opcode, left: Value, right: Value) -> Result<Value> {
        self.binary_with(op, Flags::NONE, left, right)
    }

    /// The same with flags, such as [`Flags::NSW`] or [`Flags::FAST`].
    pub fn binary_with(&mut self, op: Opcode, flags: Flags, left: Value, right: Value) -> Result<Value> {
        if !op.inner().is_binary() {
            return Err(Error::invalid(format!("`{}` is not a binary operation", op.name())));
        }
        self.add(Operation { flags, ..Operation::new(op, self.type_of(left)?) }, &[left, right])
    }

    /// `fneg`, or for an integer its difference from zero.
    pub fn negate(&mut self, value: Value) -> Result<Value> {
        let ty = self.type_of(value)?;
        if self.lane_type(ty)?.is_float() {
            return self.add(Operation::new(Opcode::FNeg, ty), &[value]);
        }
        let zero = self.zero(ty)?;
        self.binary(Opcode::Sub, zero, value)
    }

    /// An integer with each bit flipped.
    pub fn not(&mut self, value: Value) -> Result<Value> {
        let ones = self.int(self.type_of(value)?, -1)?;
        self.binary(Opcode::Xor, value, ones)
    }

    /// The value itself, or if it is poison any one.
    pub fn freeze(&mut self, value: Value) -> Result<Value> {
        self.add(Operation::new(Opcode::Freeze, self.type_of(value)?), &[value])
    }

    /// A conversion, from [`Opcode::Trunc`] to [`Opcode::AddrSpaceCast`].
    pub fn cast(&mut self, op: Opcode, value: Value, to: Type) -> Result<Value> {
        if !op.inner().is_cast() {
            return Err(Error::invalid(format!("`{}` is not a cast", op.name())));
        }
        self.scope().sized(to)?;
        self.add(Operation::new(op, to), &[value])
    }

    /// An `icmp` or an `fcmp`, as the predicate says.
    pub fn compare(&mut self, predicate: Predicate, left: Value, right: Value) -> Result<Value> {
        let [first, second] = [self.open_value(left)?, self.open_value(right)?];
        let ty = self.scope().cx().with_lane_type(self.body().ty(first), ir::Type::I1);
        let compare = self.place(predicate.row(ty, first, second), &[first, second], &[])?;
        Ok(self.locals.wrap(compare.value()))
    }

    /// One of two values, without a branch.
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Result<Value> {
        self.add(Operation::new(Opcode::Select, self.type_of(if_true)?), &[condition, if_true, if_false])
    }

    /// A member of a struct or an array.
    pub fn extract(&mut self, aggregate: Value, index: u32) -> Result<Value> {
        let whole = self.body().ty(self.open(aggregate)?);
        let member = self.scope().cx().member_type(whole, index.into()).unwrap_or(whole);
        self.add(
            Operation { indices: vec![index], ..Operation::new(Opcode::ExtractValue, self.scope().wrap(member)) },
            &[aggregate],
        )
    }

    /// A struct or an array with one member replaced.
    pub fn insert(&mut self, aggregate: Value, index: u32, member: Value) -> Result<Value> {
        let operation =
            Operation { indices: vec![index], ..Operation::new(Opcode::InsertValue, self.type_of(aggregate)?) };
        self.add(operation, &[aggregate, member])
    }

    /// A struct or an array of these members.
    pub fn aggregate(&mut self, ty: Type, members: &[Value]) -> Result<Value> {
        if self.scope().cx().member_count(self.scope().open(ty)?) != Some(members.len() as u64) {
            return Err(Error::invalid(format!(
                "`{}` does not have {} members",
                self.module.type_name(ty),
                members.len()
            )));
        }
        let empty = self.poison(ty)?;
        members.iter().zip(0..).try_fold(empty, |whole, (&member, index)| self.insert(whole, index, member))
    }

    /// One lane of a vector.
    pub fn extract_lane(&mut self, vector: Value, index: Value) -> Result<Value> {
        self.add(Operation::new(Opcode::ExtractElement, self.lane_type(self.type_of(vector)?)?), &[vector, index])
    }

    /// A vector with one lane replaced.
    pub fn insert_lane(&mut self, vector: Value, index: Value, lane: Value) -> Result<Value> {
        self.add(Operation::new(Opcode::InsertElement, self.type_of(vector)?), &[vector, lane, index])
    }

    /// The lanes of two vectors that `mask` names, counting on from the first into the second.
    pub fn shuffle(&mut self, first: Value, second: Value, mask: &[u32]) -> Result<Value> {
        let len = u32::try_from(mask.len()).unwrap_or(0);
        let lanes = mask.iter().map(|&lane| self.module.const_int(Type::I32, lane.into())).collect::<Result<_>>()?;
        let mask = self.module.constant(self.module.vector_type(Type::I32, len)?, ConstantKind::Aggregate(lanes))?;
        let mask = self.constant(mask)?;
        let ty = self.module.vector_type(self.lane_type(self.type_of(first)?)?, len)?;
        self.add(Operation::new(Opcode::ShuffleVector, ty), &[first, second, mask])
    }

    /// A vector of `len` lanes that all hold `value`.
    pub fn splat(&mut self, value: Value, len: u32) -> Result<Value> {
        let empty = self.poison(self.module.vector_type(self.type_of(value)?, len)?)?;
        let zero = self.int(Type::I64, 0)?;
        let first = self.insert_lane(empty, zero, value)?;
        self.shuffle(first, empty, &vec![0; len as usize])
    }

    fn lane_type(&self, ty: Type) -> Result<Type> {
        let scope = self.scope();
        Ok(scope.wrap(scope.cx().lane_type(scope.open(ty)?)))
    }
}
