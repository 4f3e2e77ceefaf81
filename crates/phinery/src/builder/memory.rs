//! Stack slots, addresses, and accesses of every kind.

use phinery_ir as ir;

use crate::{Access, AtomicOp, Builder, Flags, Opcode, Operation, Ordering, Result, Type, Value};

impl Builder<'_> {
    /// A new stack slot for one value of type `ty`, each time that control comes here. In a loop, that adds up.
    pub fn alloca(&mut self, ty: Type) -> Result<Value> {
        let one = self.int(Type::I32, 1)?;
        self.alloca_array(ty, one)
    }

    /// The same for `count` values.
    pub fn alloca_array(&mut self, ty: Type, count: Value) -> Result<Value> {
        let pointer = Type::pointer(self.scope().cx().layout.alloca_address_space())?;
        self.add(Operation { element_type: Some(ty), ..Operation::new(Opcode::Alloca, pointer) }, &[count])
    }

    /// One stack slot for the whole call, wherever the builder stands. The optimizer can keep it in registers.
    pub fn stack_slot(&mut self, ty: Type) -> Result<Value> {
        self.require_own_module()?;
        let ty = self.scope().sized(ty)?;
        let (module, body) = self.parts();
        let cx = &module.cx;
        let one = body.int(ir::Type::I32, 1);
        let pointer = ir::Type::pointer(cx.layout.alloca_address_space());
        let slot = body.create(ir::Row::alloca(pointer, ty, one, ir::StackSlot::aligned(cx.preferred_align(ty))));
        body.place_at(body.entry(), 0, &[slot]);
        Ok(self.locals.wrap(slot.value()))
    }

    /// Reads a value from an address that has the alignment of its type.
    pub fn load(&mut self, ty: Type, address: Value) -> Result<Value> {
        self.load_with(ty, address, Access::default())
    }

    /// A load that is volatile, atomic or otherwise aligned.
    pub fn load_with(&mut self, ty: Type, address: Value, access: Access) -> Result<Value> {
        self.add(Operation { access, ..Operation::new(Opcode::Load, ty) }, &[address])
    }

    /// Writes a value to an address that has the alignment of its type.
    pub fn store(&mut self, address: Value, value: Value) -> Result<()> {
        self.store_with(address, value, Access::default())
    }

    /// A store that is volatile, atomic or otherwise aligned.
    pub fn store_with(&mut self, address: Value, value: Value, access: Access) -> Result<()> {
        self.add(Operation { access, ..Operation::new(Opcode::Store, Type::VOID) }, &[address, value]).map(drop)
    }

    /// An `atomicrmw`, which gives what was at the address before.
    pub fn atomic(&mut self, operation: AtomicOp, address: Value, value: Value, ordering: Ordering) -> Result<Value> {
        let access = Access { operation, ..Access::atomic(ordering) };
        self.add(Operation { access, ..Operation::new(Opcode::AtomicRmw, self.type_of(value)?) }, &[address, value])
    }

    /// A `cmpxchg`, with the orderings for success and for failure. It gives what was at the address, and whether that was
    /// `expected` and has been replaced.
    pub fn compare_exchange(
        &mut self,
        address: Value,
        expected: Value,
        new: Value,
        [ordering, failure_ordering]: [Ordering; 2],
    ) -> Result<(Value, Value)> {
        let ty = self.module.struct_type(&[self.type_of(new)?, Type::I1])?;
        let access = Access { failure_ordering, ..Access::atomic(ordering) };
        let both = self.add(Operation { access, ..Operation::new(Opcode::CmpXchg, ty) }, &[address, expected, new])?;
        Ok((self.extract(both, 0)?, self.extract(both, 1)?))
    }

    /// A `fence`.
    pub fn fence(&mut self, ordering: Ordering) -> Result<()> {
        self.add(Operation { access: Access::atomic(ordering), ..Operation::new(Opcode::Fence, Type::VOID) }, &[])
            .map(drop)
    }

    /// A `getelementptr`: the first index steps over whole values of type `ty`, and the others into one.
    pub fn element_address(&mut self, ty: Type, base: Value, indices: &[Value]) -> Result<Value> {
        self.address_with(Flags::NONE, ty, base, indices)
    }

    /// The address of a field of the struct at `base`.
    pub fn field_address(&mut self, ty: Type, base: Value, field: u32) -> Result<Value> {
        let indices = [self.int(Type::I32, 0)?, self.int(Type::I32, field.into())?];
        self.address_with(Flags::INBOUNDS | Flags::NUW, ty, base, &indices)
    }

    fn address_with(&mut self, flags: Flags, ty: Type, base: Value, indices: &[Value]) -> Result<Value> {
        let operation = Operation { flags, element_type: Some(ty), ..Operation::new(Opcode::Gep, self.type_of(base)?) };
        self.add(operation, &[&[base], indices].concat())
    }

    /// Copies `len` bytes between places that are the same or do not overlap.
    pub fn copy_memory(&mut self, to: Value, from: Value, len: Value) -> Result<()> {
        let is_volatile = self.int(Type::I1, 0)?;
        self.intrinsic("memcpy", &[to, from, len, is_volatile], Type::VOID).map(drop)
    }

    /// Sets `len` bytes to `byte`.
    pub fn fill_memory(&mut self, to: Value, byte: Value, len: Value) -> Result<()> {
        let is_volatile = self.int(Type::I1, 0)?;
        self.intrinsic("memset", &[to, byte, len, is_volatile], Type::VOID).map(drop)
    }
}
