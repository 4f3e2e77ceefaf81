//! What each kind of attachment may be attached to, and what its node must hold.

use phinery_ir::{
    Align, ConstData, ConstKind, GlobalId, Inst, Md, MdKind, MdOperand, NodeKind, Opcode, Row, Type, low_bits,
    sign_extend,
};

use super::fault::{Blame, Check, OrFault, ensure};
use super::function::Subject;
use super::types::holds_floats;
use super::{Checker, Place, Role};

/// Do instructions with this opcode differ in their number of edges, so that weights which fit one may not fit the next?
#[inline]
pub(super) fn has_own_weight_count(op: Opcode) -> bool {
    matches!(op, Opcode::Switch | Opcode::IndirectBr | Opcode::CallBr)
}

impl<'m> Checker<'m> {
    pub(super) fn tuple(&self, node: Md) -> Check<&'m [MdOperand]> {
        self.cx.metadata.as_tuple(node).or_fault("this metadata must be a tuple")
    }

    pub(super) fn string(&self, operand: &MdOperand) -> Option<&'m [u8]> {
        self.cx.metadata.as_string(operand.expand()?)
    }

    /// The type and the value of an operand that is an integer constant. A very wide one counts as all ones.
    pub(super) fn integer(&self, operand: &MdOperand) -> Option<(Type, u128)> {
        let constant = self.cx.constant(self.cx.metadata.as_const(operand.expand()?)?);
        match constant.kind {
            ConstKind::Int(value) => Some((constant.ty, value)),
            ConstKind::WideInt(_) => Some((constant.ty, u128::MAX)),
            _ => None,
        }
    }

    /// The constant in a tuple that holds nothing else.
    fn only_constant(&self, node: Md) -> Check<Option<&'m ConstData>> {
        let [operand] = self.tuple(node)? else { return Ok(None) };
        let constant = operand.expand().and_then(|md| self.cx.metadata.as_const(md));
        Ok(constant.map(|constant| self.cx.constant(constant)))
    }

    pub(super) fn attached(&mut self, subject: &Subject, inst: Inst) -> Check {
        let body = subject.body;
        let store = &self.cx.metadata;
        let row = &body[inst];
        let attachments = body.attachments(inst);
        if !self.attachments.insert((attachments, row.op, row.ty)) && !has_own_weight_count(row.op) {
            return Ok(());
        }
        for &(kind, node) in store.attached(attachments) {
            self.uses(node, subject.place(inst));
            let edges = if row.op.is_terminator() { body.succs(body.block_of(inst)).len() } else { 0 };
            self.attachment(row, edges, kind, node).map_err(|mut fault| {
                fault.message = format!("invalid `!{}`: {}", store.kind_name(kind).escape_ascii(), fault.message);
                fault
            })?;
        }
        Ok(())
    }

    fn attachment(&mut self, row: &Row, edges: usize, kind: MdKind, node: Md) -> Check {
        use Opcode::*;
        let store = &self.cx.metadata;
        let lane = self.cx.lane_type(row.ty);
        let is_pointer_load = row.op == Load && row.ty.is_pointer();
        let bytes = || match self.tuple(node) {
            Ok([operand]) => self.integer(operand).filter(|&(ty, _)| ty == Type::I64).map(|(_, bytes)| bytes),
            _ => None,
        };
        let mut operands = store.as_tuple(node).unwrap_or_default().iter().filter_map(|operand| operand.expand());
        ensure!(kind == MdKind::LOOP || !operands.any(Md::is_location), "only a loop's metadata can hold a location");
        match kind {
            MdKind::TBAA => {
                ensure!(
                    matches!(row.op, Load | Store | Call | VaArg | AtomicRmw | CmpXchg),
                    "this instruction does not access memory"
                );
                self.access_tag(node)?;
            }
            MdKind::RANGE => {
                ensure!(matches!(row.op, Load | Call | Invoke), "only a load or a call can have it");
                self.ranges(node, lane, false)?;
            }
            MdKind::NOALIAS_ADDRSPACE => self.ranges(node, Type::I32, false)?,
            MdKind::NONNULL => ensure!(
                is_pointer_load && self.tuple(node)?.is_empty(),
                "it must be empty, and on the load of a pointer"
            ),
            MdKind::ALIGN => {
                ensure!(is_pointer_load, "only the load of a pointer can have it");
                ensure!(
                    bytes().is_some_and(|bytes| bytes.is_power_of_two() && bytes <= Align::MAX.bytes().into()),
                    "it must hold an `i64` that is a power of two"
                );
            }
            MdKind::DEREFERENCEABLE | MdKind::DEREFERENCEABLE_OR_NULL => {
                ensure!(
                    is_pointer_load || row.op == IntToPtr && row.ty.is_pointer(),
                    "only the load of a pointer or an `inttoptr` can have it"
                );
                ensure!(bytes().is_some(), "it must hold one `i64`");
            }
            MdKind::FPMATH => {
                const INFINITY: u128 = f32::INFINITY.to_bits() as u128;
                let accuracy = self.only_constant(node)?;
                let is_positive =
                    |data: &ConstData| data.ty == Type::FLOAT && matches!(data.kind, ConstKind::Float(1..INFINITY));
                ensure!(holds_floats(self.cx, row.ty), "only a floating-point result can have it");
                ensure!(accuracy.is_some_and(is_positive), "it must hold one positive `float`");
            }
            MdKind::INVARIANT_GROUP => ensure!(matches!(row.op, Load | Store), "only a load or a store can have it"),
            MdKind::ALIAS_SCOPE | MdKind::NOALIAS => self.scope_list(node)?,
            MdKind::ACCESS_GROUP => {
                let is_group =
                    |group: Md| store.is_distinct(group) && store.as_tuple(group).is_some_and(<[_]>::is_empty);
                let groups = self.tuple(node)?;
                ensure!(
                    is_group(node) || groups.iter().all(|group| group.expand().is_some_and(is_group)),
                    "each group must be `distinct !{{}}`"
                );
            }
            MdKind::ANNOTATION => {
                let is_text = |operand: &MdOperand| self.string(operand).is_some();
                let is_texts = |operand: &MdOperand| {
                    operand.expand().and_then(|md| store.as_tuple(md)).is_some_and(|texts| texts.iter().all(is_text))
                };
                let notes = self.tuple(node)?;
                ensure!(
                    !notes.is_empty() && notes.iter().all(|note| is_text(note) || is_texts(note)),
                    "it must hold strings, or tuples of them"
                );
            }
            MdKind::PROF => self.profile(row.op, edges, node)?,
            MdKind::MEMPROF | MdKind::CALLSITE | MdKind::CALLEE_TYPE => {
                ensure!(row.op.is_call(), "only a call can have it")
            }
            MdKind::DI_ASSIGN_ID => return self.assignment_id(row, node).in_debug_info(),
            _ => {}
        }
        Ok(())
    }

    fn assignment_id(&self, row: &Row, node: Md) -> Check {
        ensure!(
            matches!(row.op, Opcode::Alloca | Opcode::Store | Opcode::Call),
            "only an `alloca` or a write can have it"
        );
        ensure!(self.cx.metadata.node_kind(node) == Some(NodeKind::AssignId), "it must be a `!DIAssignID`");
        Ok(())
    }

    fn ranges(&self, node: Md, ty: Type, may_be_full: bool) -> Check {
        let bounds: Option<Vec<u128>> = self
            .tuple(node)?
            .iter()
            .map(|bound| self.integer(bound).filter(|&(own, _)| own == ty).map(|(_, number)| number))
            .collect();
        let bounds = bounds
            .filter(|bounds| !bounds.is_empty() && bounds.len() % 2 == 0)
            .or_fault("it must hold pairs of integers of the value's type")?;
        let Some(width @ ..=128) = ty.int_width() else { return Ok(()) };
        let ranges = bounds.as_chunks::<2>().0;
        let mask = low_bits(width);
        ensure!(
            ranges.iter().all(|&[start, end]| start != end || may_be_full && start == mask),
            "a range cannot be empty or full"
        );
        ensure!(
            ranges.is_sorted_by(|a, b| sign_extend(a[0], width) < sign_extend(b[0], width)),
            "the ranges must be in order"
        );
        // Going round the circle, each range must end strictly before the next begins.
        let ends_before = |&[start, end]: &[u128; 2], next: &[u128; 2]| {
            end.wrapping_sub(start) & mask < next[0].wrapping_sub(start) & mask
        };
        let are_apart = ranges.len() == 1
            || ranges.iter().zip(ranges.iter().cycle().skip(1)).all(|(range, next)| ends_before(range, next));
        ensure!(are_apart, "the ranges must not overlap or touch");
        Ok(())
    }

    pub(super) fn scope_list(&mut self, list: Md) -> Check {
        if !self.nodes.insert((list, Role::ScopeList)) {
            return Ok(());
        }
        // A scope or a domain is itself or a name, then its `others`, then perhaps a description.
        let parts = |operand: &MdOperand, others: usize| {
            let parts = self.cx.metadata.as_tuple(operand.expand()?)?;
            let is_identified = parts.first().is_some_and(|first| first == operand || self.string(first).is_some());
            let is_described = match parts.get(1 + others..)? {
                [] => true,
                [description] => self.string(description).is_some(),
                _ => false,
            };
            (is_identified && is_described).then_some(parts)
        };
        for scope in self.tuple(list)? {
            let scope = parts(scope, 1)
                .or_fault("a scope must hold itself or a name, its domain, and perhaps a description")?;
            parts(&scope[1], 0).or_fault("a domain must hold itself or a name, and perhaps a description")?;
        }
        Ok(())
    }

    fn profile(&self, op: Opcode, edges: usize, node: Md) -> Check {
        let (name, rest) = self.tuple(node)?.split_first().or_fault("it cannot be empty")?;
        let name = self.string(name).or_fault("it must start with a name")?;
        ensure!(!rest.is_empty(), "it needs more than a name");
        let counts = match op {
            Opcode::Invoke => 1..=2,
            Opcode::Call => 1..=1,
            Opcode::Select => 2..=2,
            Opcode::Jump | Opcode::Branch | Opcode::Switch | Opcode::IndirectBr | Opcode::CallBr => edges..=edges,
            _ => 0..=0,
        };
        match name {
            b"branch_weights" => {
                let weights = &rest[usize::from(self.string(&rest[0]) == Some(b"expected"))..];
                ensure!(counts.contains(&weights.len()), "this instruction takes {} weights", counts.end());
                ensure!(weights.iter().all(|weight| self.integer(weight).is_some()), "a weight must be an integer");
            }
            b"VP" => ensure!(
                op.is_call() && rest.len() % 2 == 0,
                "a value profile is for a call, and has a kind, a total and pairs"
            ),
            _ => ensure!(name == b"unknown", "it must be `branch_weights`, `VP` or `unknown`"),
        }
        Ok(())
    }

    pub(super) fn attached_to_global(&mut self, id: GlobalId, kind: MdKind, node: Md) -> Check {
        let cx = self.cx;
        let global = self.module.global(id);
        match kind {
            MdKind::DBG => self.global_debug_info(id, node).at(Place::Node(node)).in_debug_info()?,
            MdKind::ABSOLUTE_SYMBOL => {
                self.ranges(node, Type::int(cx.layout.pointer_width(global.address_space)), true)?
            }
            MdKind::ASSOCIATED => {
                let is_other = |data: &ConstData| data.ty.is_pointer() && data.kind != ConstKind::Global(id);
                ensure!(self.only_constant(node)?.is_some_and(is_other), "`!associated` must hold one other global");
            }
            MdKind::PROF if global.as_function().is_some() => {
                let is_count = match self.tuple(node)? {
                    [name, _] if self.string(name) == Some(b"unknown") => true,
                    [name, count, ..] => {
                        matches!(self.string(name), Some(b"function_entry_count" | b"synthetic_function_entry_count"))
                            && self.integer(count).is_some()
                    }
                    _ => false,
                };
                ensure!(is_count, "a function's `!prof` must give its entry count");
            }
            MdKind::KCFI_TYPE => {
                ensure!(
                    matches!(self.tuple(node)?, [id] if matches!(self.integer(id), Some((Type::I32, _)))),
                    "`!kcfi_type` must hold one `i32`"
                );
            }
            _ => {}
        }
        Ok(())
    }

    fn global_debug_info(&self, id: GlobalId, node: Md) -> Check {
        let store = &self.cx.metadata;
        let global = self.module.global(id);
        if global.as_function().is_none() {
            ensure!(
                store.node_kind(node) == Some(NodeKind::GlobalVariableExpression),
                "a variable's `!dbg` must be a `!DIGlobalVariableExpression`"
            );
            return Ok(());
        }
        ensure!(store.node_kind(node) == Some(NodeKind::Subprogram), "a function's `!dbg` must be a `!DISubprogram`");
        ensure!(
            store.is_distinct(node) != global.is_declaration(),
            "a subprogram is `distinct` just if its function is defined here"
        );
        Ok(())
    }
}
