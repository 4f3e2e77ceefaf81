//! Constants, addresses and metadata as operands.

use crate::{Block, Builder, Constant, ConstantKind, Error, Global, Metadata, Result, Type, Value};

impl Builder<'_> {
    /// Any constant of the module.
    pub fn constant(&mut self, constant: Constant) -> Result<Value> {
        self.require_own_module()?;
        let constant = self.scope().live_constant(constant)?;
        let (module, body) = self.parts();
        let value = body.constant(&module.cx, constant);
        Ok(self.locals.wrap(value))
    }

    /// An integer constant, cut to the width of `ty`; in every lane if that is a vector.
    pub fn int(&mut self, ty: Type, value: i128) -> Result<Value> {
        self.constant(self.module.const_int(ty, value)?)
    }

    /// A `double` constant, or a `float` one that is rounded to nearest; in every lane if `ty` is a vector.
    pub fn float(&mut self, ty: Type, value: f64) -> Result<Value> {
        self.constant(self.module.const_float(ty, value)?)
    }

    /// The value of any type whose bits are all zero, such as `null`.
    pub fn zero(&mut self, ty: Type) -> Result<Value> {
        self.constant(self.module.constant(ty, ConstantKind::Zero)?)
    }

    /// A value that must not matter, such as an aggregate whose members are all still to be inserted.
    pub fn poison(&mut self, ty: Type) -> Result<Value> {
        self.constant(self.module.constant(ty, ConstantKind::Poison)?)
    }

    /// The address of a new constant with this text and a `\0`.
    pub fn string(&mut self, text: impl AsRef<[u8]>) -> Result<Value> {
        let bytes = self.module.const_bytes(&[text.as_ref(), &[0]].concat());
        let global = self.module.add_constant(".str", bytes)?;
        Ok(self.address_of(global))
    }

    /// A global's address. That of a thread-local variable is this thread's, and is computed here.
    pub fn address_of(&mut self, global: Global) -> Value {
        let address = self.try_address_of(global);
        self.keep_error(address).unwrap_or(Value::stand_in())
    }

    pub(crate) fn try_address_of(&mut self, global: Global) -> Result<Value> {
        let address = self.constant(self.module.const_address(global)?)?;
        if self.module.inner.global(self.scope().global(global)?).thread_local == phinery_ir::ThreadLocal::None {
            return Ok(address);
        }
        self.intrinsic("threadlocal.address", &[address], self.type_of(address)?)
    }

    /// Gives a block the label by which [`ConstantKind::BlockAddress`] names it.
    pub fn set_label(&mut self, block: Block, label: &str) -> Result<()> {
        let block = self.open(block)?;
        let (module, body) = self.parts();
        let label = Some(module.cx.symbol(label));
        if body.address_label(block) != label {
            let is_taken = body.blocks().iter().any(|&other| body.address_label(other) == label);
            if is_taken || block == body.entry() || body.address_label(block).is_some() {
                return Err(Error::invalid(
                    "a block has at most one label, which no other has, and the entry has none",
                ));
            }
            body.set_address_label(block, label);
        }
        Ok(())
    }

    /// A block's address, for [`indirect_jump`](Self::indirect_jump).
    pub fn block_address(&mut self, block: Block) -> Result<Value> {
        let number = self.open(block)?.as_u32();
        let label = self.function().label(block).unwrap_or_else(|| format!("block.{number}"));
        self.set_label(block, &label)?;
        self.constant(self.module.constant(Type::PTR, ConstantKind::BlockAddress(self.function().global(), label))?)
    }

    /// Metadata as an intrinsic's argument.
    pub fn metadata(&mut self, metadata: Metadata) -> Result<Value> {
        self.require_own_module()?;
        let md = self.module.usable_metadata(metadata)?;
        let value = self.body_mut().metadata(md);
        Ok(self.locals.wrap(value))
    }

    /// A value as an intrinsic's argument of type `metadata`.
    pub fn wrap_as_metadata(&mut self, value: Value) -> Result<Value> {
        let value = self.open_value(value)?;
        let wrapped = self.body_mut().local_metadata(value);
        Ok(self.locals.wrap(wrapped))
    }
}
