//! Which accesses may touch the same memory.

use phinery_analysis::{self as analysis, Extent, Program};
use phinery_ir as ir;

use crate::{Function, Inst, Value};

/// Tells accesses apart by object, offset, escape, `noalias` and type tags. A *no* is sure, and a *yes* is only possible.
///
/// ```
/// let module = phinery::Module::parse("define void @f(ptr noalias %a, ptr %b, ptr %c) { ret void }")?;
/// let function = module.functions().next().unwrap();
/// let [a, b, c] = [0, 1, 2].map(|index| (function.arguments().nth(index).unwrap(), Some(4)));
/// assert!(!function.aliases().may_overlap(a, b) && function.aliases().may_overlap(b, c));
/// # Ok::<(), phinery::Error>(())
/// ```
pub struct Aliases<'m> {
    function: Function<'m>,
    inner: analysis::Aliases<'m>,
}

impl<'m> Function<'m> {
    /// The alias analysis.
    pub fn aliases(self) -> Aliases<'m> {
        let program = Program::new(self.scope.module);
        Aliases { function: self, inner: analysis::Aliases::new(program, program.function_attrs(self.id)) }
    }
}

impl Aliases<'_> {
    /// May two places share a byte? Each is a pointer and a size, without which it is all that follows the pointer.
    #[track_caller]
    pub fn may_overlap(&self, first: (Value, Option<u64>), second: (Value, Option<u64>)) -> bool {
        self.inner.may_alias(self.function.body, &self.bytes(first), &self.bytes(second))
    }

    /// The same for what two instructions access, with their type tags. It holds of any that is no load, store or atomic
    /// operation.
    #[track_caller]
    pub fn may_alias(&self, first: Inst, second: Inst) -> bool {
        let body = self.function.body;
        let accessed = |inst| {
            let inst = self.function.locals.expect(inst);
            (body.op(inst).is_access() && body.op(inst) != ir::Opcode::Fence).then(|| self.inner.accessed(body, inst))
        };
        accessed(first).zip(accessed(second)).is_none_or(|(first, second)| self.inner.may_alias(body, &first, &second))
    }

    /// May an instruction, such as a call, read the place?
    #[track_caller]
    pub fn may_read(&self, inst: Inst, place: (Value, Option<u64>)) -> bool {
        self.inner
            .mod_ref(self.function.body, self.function.locals.expect(inst), &self.bytes(place))
            .contains(ir::ModRef::READ)
    }

    /// May it write the place?
    #[track_caller]
    pub fn may_write(&self, inst: Inst, place: (Value, Option<u64>)) -> bool {
        self.inner.may_write(self.function.body, self.function.locals.expect(inst), &self.bytes(place))
    }

    #[track_caller]
    fn bytes(&self, (pointer, size): (Value, Option<u64>)) -> analysis::Bytes {
        assert!(self.function.type_of(pointer).is_pointer(), "a place in memory starts at a pointer");
        self.inner.bytes(
            self.function.body,
            self.function.locals.expect(pointer),
            size.map_or(Extent::Onward, Extent::Exactly),
        )
    }
}
