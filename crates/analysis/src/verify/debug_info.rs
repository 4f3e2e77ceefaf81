//! Debug info: each node against its schema, and each location and record against the function that it is in.

use phinery_ir::dwarf::{op, tag};
use phinery_ir::{
    DebugKind, DebugOperand, DebugRecord, Field, FieldType, GlobalId, Inst, Location, Md, MdData, Node, NodeKind,
    Opcode, SP_FLAG_DEFINITION, Target, expression_ops,
};

use super::fault::{Blame, Check, OrFault, ensure, fault};
use super::function::Subject;
use super::{Checker, Place, Role};

/// `DIFlagArtificial`: the compiler has made the variable up.
const FLAG_ARTIFICIAL: u64 = 1 << 6;
/// The length of a file's checksum, by its kind: none, MD5, SHA-1 and SHA-256.
const CHECKSUM_DIGITS: [usize; 4] = [0, 32, 40, 64];

/// The tags that a kind of node may have, if it has a choice.
fn allowed_tags(kind: NodeKind) -> &'static [u64] {
    use tag::*;
    match kind {
        NodeKind::BasicType => &[BASE_TYPE, UNSPECIFIED_TYPE, STRING_TYPE],
        NodeKind::StringType => &[STRING_TYPE],
        NodeKind::FixedPointType => &[BASE_TYPE],
        NodeKind::ImportedEntity => &[IMPORTED_MODULE, IMPORTED_DECLARATION],
        NodeKind::TemplateValueParameter => {
            &[TEMPLATE_VALUE_PARAMETER, GNU_TEMPLATE_TEMPLATE_PARAM, GNU_TEMPLATE_PARAMETER_PACK]
        }
        NodeKind::CompositeType => {
            &[ARRAY_TYPE, STRUCTURE_TYPE, UNION_TYPE, ENUMERATION_TYPE, CLASS_TYPE, VARIANT_PART, VARIANT, NAMELIST]
        }
        NodeKind::DerivedType => &[
            MEMBER,
            POINTER_TYPE,
            TYPEDEF,
            CONST_TYPE,
            REFERENCE_TYPE,
            RVALUE_REFERENCE_TYPE,
            INHERITANCE,
            VOLATILE_TYPE,
            RESTRICT_TYPE,
            PTR_TO_MEMBER_TYPE,
            IMMUTABLE_TYPE,
            ATOMIC_TYPE,
            LLVM_PTRAUTH_TYPE,
            VARIABLE,
            FRIEND,
            SET_TYPE,
            TEMPLATE_ALIAS,
        ],
        _ => &[],
    }
}

/// What the list in a field may hold.
fn is_listed(owner: NodeKind, field: Field, member: Option<NodeKind>) -> bool {
    use NodeKind::*;
    match (field, member) {
        (Field::Types, _) => member.is_none_or(NodeKind::is_type),
        (Field::Elements, _) => member.is_some() || owner != CompositeType,
        (Field::TemplateParams, _) => matches!(member, Some(TemplateTypeParameter | TemplateValueParameter)),
        (Field::RetainedNodes, _) => {
            matches!(member, Some(LocalVariable | Label | ImportedEntity)) || member.is_some_and(NodeKind::is_type)
        }
        (Field::RetainedTypes | Field::ThrownTypes, _) => {
            member.is_some_and(|kind| kind.is_type() || kind == Subprogram)
        }
        (Field::Enums, _) => member == Some(CompositeType),
        (Field::Globals, _) => member == Some(GlobalVariableExpression),
        (Field::Imports, _) => member == Some(ImportedEntity),
        _ => matches!(member, Some(Macro | MacroFile)),
    }
}

fn is_valid_expression(words: &[u64]) -> bool {
    let mut operations = expression_ops(words).enumerate().peekable();
    while let Some((position, operation)) = operations.next() {
        let next = operations.peek().map(|(_, next)| next.code);
        let is_valid = match operation.code {
            code if operation.args.len() != phinery_ir::ExprOp::arity(code) => false,
            op::REG0..=op::REG31 | op::BREG0..=op::BREG31 => return true,
            op::LLVM_FRAGMENT => next.is_none(),
            op::STACK_VALUE => matches!(next, None | Some(op::LLVM_FRAGMENT)),
            op::SWAP => words.len() > 1,
            op::LLVM_ENTRY_VALUE => {
                operation.args == [1] && (position == 0 || position == 1 && words.starts_with(&[op::LLVM_ARG, 0]))
            }
            op::LLVM_CONVERT..=op::LLVM_EXTRACT_BITS_ZEXT | op::CONSTU..=op::XOR | op::EQ..=op::NE | op::LIT0 => true,
            op::DEREF | op::DEREF_SIZE | op::REGX | op::BREGX | op::PUSH_OBJECT_ADDRESS => true,
            _ => false,
        };
        if !is_valid {
            return false;
        }
    }
    true
}

impl Checker<'_> {
    fn is_a(&self, md: Md, target: Target) -> bool {
        let data = self.cx.metadata.get(md);
        let kind = self.cx.metadata.node_kind(md);
        match target {
            Target::Any => true,
            Target::Kind(expected) => kind == Some(expected),
            Target::Tuple => kind == Some(NodeKind::Tuple),
            Target::Location => kind == Some(NodeKind::Location),
            Target::Type => kind.is_some_and(NodeKind::is_type),
            Target::Scope => kind.is_some_and(NodeKind::is_scope),
            Target::LocalScope => kind.is_some_and(NodeKind::is_local_scope),
            Target::Entity => kind.is_some_and(|kind| !matches!(kind, NodeKind::Tuple | NodeKind::Location)),
            Target::Expression => md.is_expression(),
            Target::Bound => {
                matches!(kind, Some(NodeKind::LocalVariable | NodeKind::GlobalVariable))
                    || !matches!(data, MdData::Node(_) | MdData::Location(_) | MdData::String(_))
            }
        }
    }

    pub(super) fn expression_node(&mut self, expression: Md) -> Check {
        let words = self.cx.metadata.as_expression(expression).or_fault("a `!DIExpression` is expected here")?;
        if !words.is_empty() && self.nodes.insert((expression, Role::Expression)) {
            ensure!(is_valid_expression(words), "this `!DIExpression` is not a valid sequence of operations");
        }
        Ok(())
    }

    pub(super) fn location_node(&self, location: &Location) -> Check {
        ensure!(self.is_a(location.scope, Target::LocalScope), "a location's scope must be a subprogram or a block");
        ensure!(
            location.inlined_at.expand().is_none_or(|call| self.is_a(call, Target::Location)),
            "`inlinedAt` must be a location"
        );
        Ok(())
    }

    /// Each field refers to the kind of metadata that the schema gives it.
    #[inline]
    fn field_targets(&self, node: &Node) -> Check {
        let store = &self.cx.metadata;
        let kind = node.kind;
        for (info, operand) in kind.fields().iter().zip(&node.operands) {
            let (FieldType::Ref(target) | FieldType::IntOrRef(target), Some(operand)) = (info.ty, operand.expand())
            else {
                continue;
            };
            ensure!(
                self.is_a(operand, target),
                "the `{}` of this `!{}` is the wrong kind of metadata",
                info.field.name(),
                kind.name()
            );
            if target == Target::Tuple {
                let mut kinds = self
                    .tuple(operand)?
                    .iter()
                    .map(|member| member.expand().map(|md| store.node_kind(md).unwrap_or(NodeKind::Tuple)));
                ensure!(
                    kinds.all(|member| is_listed(kind, info.field, member)),
                    "`{}` lists the wrong kind of metadata",
                    info.field.name()
                );
            }
        }
        Ok(())
    }

    pub(super) fn debug_node(&mut self, md: Md, node: &Node) -> Check {
        self.field_targets(node)?;
        let store = &self.cx.metadata;
        let kind = node.kind;
        let has = |field| node.get(field).is_some();
        let tag = store.int_field(node, Field::Tag).unwrap_or(0);
        ensure!(
            allowed_tags(kind).is_empty() || allowed_tags(kind).contains(&tag),
            "a `!{}` cannot have this tag",
            kind.name()
        );
        match kind {
            NodeKind::Subrange | NodeKind::GenericSubrange => {
                ensure!(
                    !has(Field::Count) || !has(Field::UpperBound),
                    "a subrange has a `count` or an `upperBound`, not both"
                );
                ensure!(
                    node.get(Field::Count).and_then(|count| store.as_int(count)).is_none_or(|count| count >= -1),
                    "a count cannot be below -1"
                );
                let is_complete = has(Field::LowerBound) && has(Field::Stride);
                ensure!(
                    kind == NodeKind::Subrange || is_complete,
                    "a generic subrange needs a `lowerBound` and a `stride`"
                );
            }
            NodeKind::DerivedType => {
                let is_pointer = [tag::POINTER_TYPE, tag::REFERENCE_TYPE, tag::RVALUE_REFERENCE_TYPE].contains(&tag);
                ensure!(
                    is_pointer || !has(Field::DwarfAddressSpace),
                    "only a pointer or a reference has a `dwarfAddressSpace`"
                );
            }
            NodeKind::CompositeType => {
                let for_arrays = [Field::DataLocation, Field::Associated, Field::Allocated, Field::Rank]
                    .into_iter()
                    .find(|&field| has(field));
                ensure!(
                    tag == tag::ARRAY_TYPE || for_arrays.is_none(),
                    "only an array has `{}`",
                    for_arrays.map_or("", Field::name)
                );
                ensure!(tag != tag::ARRAY_TYPE || has(Field::BaseType), "an array needs a `baseType`");
                ensure!(
                    tag == tag::VARIANT_PART || !has(Field::Discriminator),
                    "only a variant part has a `discriminator`"
                );
            }
            NodeKind::Subprogram => {
                let is_definition =
                    store.int_field(node, Field::SpFlags).is_some_and(|flags| flags & SP_FLAG_DEFINITION != 0);
                ensure!(is_definition == has(Field::Unit), "a subprogram has a `unit` just if it is a definition");
                ensure!(has(Field::File) || !has(Field::Line), "a subprogram with a `line` needs a `file`");
            }
            NodeKind::LexicalBlock | NodeKind::LexicalBlockFile => {
                self.owner(md, Place::Node(md))?;
            }
            NodeKind::File => {
                let digits = store.int_field(node, Field::ChecksumKind).map(|kind| CHECKSUM_DIGITS[kind as usize & 3]);
                let is_sum = |sum: &[u8]| Some(sum.len()) == digits && sum.iter().all(u8::is_ascii_hexdigit);
                ensure!(
                    node.get(Field::Checksum).and_then(|sum| store.as_string(sum)).is_none_or(is_sum),
                    "this is not a checksum of its kind"
                );
            }
            NodeKind::GlobalVariableExpression => {
                let (variable, expression) = node
                    .get(Field::Var)
                    .zip(node.get(Field::Expr))
                    .or_fault("this node needs a variable and an expression")?;
                self.fragment(variable, expression)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn fragment(&self, variable: Md, expression: Md) -> Check {
        let store = &self.cx.metadata;
        if let Some((part, size)) =
            store.fragment(expression).and_then(|part| Some((part, store.variable_size(variable)?)))
        {
            ensure!(part.offset.saturating_add(part.size) <= size, "this fragment lies outside its variable");
            ensure!(part.size != size, "a fragment cannot be all of its variable");
        }
        Ok(())
    }

    /// The subprogram that encloses a scope, or whose function a location's code was inlined into.
    fn owner(&mut self, start: Md, user: Place) -> Check<Md> {
        let store = &self.cx.metadata;
        let mut at = start;
        let mut path = smallvec::SmallVec::<[Md; 16]>::new();
        let owner = loop {
            ensure!(at.is_node(), "this is not a location or a scope");
            if let Some(known) = self.subprograms.get(at).expand() {
                break known;
            }
            path.push(at);
            at = match store.get(at) {
                MdData::Location(location) => {
                    self.location_node(location)?;
                    self.uses(location.scope, user);
                    location.inlined_at.expand().unwrap_or(location.scope)
                }
                MdData::Node(node) if node.kind == NodeKind::Subprogram => break at,
                // Looking for a circle only at powers of two keeps the walk linear.
                MdData::Node(node)
                    if node.kind.is_local_scope()
                        && !(path.len().is_power_of_two() && path[..path.len() - 1].contains(&at)) =>
                {
                    node.get(Field::Scope).or_fault("this scope lies in no subprogram")?
                }
                _ => return Err(fault("this scope lies in no subprogram")),
            };
        };
        path.into_iter().for_each(|md| *self.subprograms.entry(md) = owner.into());
        Ok(owner)
    }

    #[inline]
    pub(super) fn location(&mut self, subject: &Subject, inst: Inst, location: Md) -> Check {
        ensure!(location.is_location(), "an instruction's `!dbg` must be a `!DILocation`");
        let owner =
            self.subprograms.get(location).expand().map_or_else(|| self.owner(location, subject.place(inst)), Ok)?;
        ensure!(subject.subprogram.is_none_or(|own| own == owner), "this location belongs to another function");
        Ok(())
    }

    /// A call that has no location, in a function that has debug info.
    pub(super) fn call_without_location(&self, callee: Option<GlobalId>) -> Check {
        let can_be_inlined = |id| {
            let global = self.module.global(id);
            !global.is_declaration()
                && !self.module.is_interposable(id)
                && global.attachment(phinery_ir::MdKind::DBG).is_some()
        };
        if callee.is_some_and(can_be_inlined) {
            return Err(fault("a call that can be inlined needs a location")).in_debug_info();
        }
        Ok(())
    }

    pub(super) fn record(&mut self, subject: &Subject, inst: Inst, record: &DebugRecord) -> Check {
        let body = subject.body;
        ensure!(body.op(inst) != Opcode::Phi, "a debug record cannot stand before a phi");
        let is_present = |value| body.op(value).is_leaf() || body.home(value).is_some() && !body.op(value).is_gone();
        ensure!(record.values().all(is_present), "a debug record names a value that is not in this function");
        record
            .values()
            .filter_map(|value| body[value].as_const())
            .try_for_each(|each| self.mentioned_constant(each))?;
        self.record_metadata(subject, inst, record).in_debug_info()
    }

    fn record_metadata(&mut self, subject: &Subject, inst: Inst, record: &DebugRecord) -> Check {
        let store = &self.cx.metadata;
        let place = subject.place(inst);
        let kind = if record.kind == DebugKind::Label { NodeKind::Label } else { NodeKind::LocalVariable };
        ensure!(
            store.node_kind(record.variable) == Some(kind),
            "a `#{}` record needs a `!{}`",
            record.kind.name(),
            kind.name()
        );
        self.uses(record.variable, place);
        self.location(subject, inst, record.location)?;
        let scopes = store
            .field(record.variable, Field::Scope)
            .zip(store.as_location(record.location).map(|location| location.scope));
        let (declared, current) = scopes.or_fault("a record's variable needs a scope")?;
        ensure!(
            self.owner(declared, place)? == self.owner(current, place)?,
            "a record's variable and its location must be in one subprogram"
        );
        if let DebugOperand::Node(node) = record.operand {
            ensure!(
                store.as_tuple(node).is_some_and(<[_]>::is_empty),
                "a record's operand must be a value, a list of values or `!{{}}`"
            );
        }
        if let Some(expression) = record.expression {
            self.expression_node(expression)?;
            let flags = store.as_node(record.variable).and_then(|variable| store.int_field(variable, Field::Flags));
            if flags.is_none_or(|flags| flags & FLAG_ARTIFICIAL == 0) {
                self.fragment(record.variable, expression)?;
            }
        }
        if let Some(link) = &record.link {
            ensure!(
                store.node_kind(link.id) == Some(NodeKind::AssignId),
                "a `#dbg_assign` record needs a `!DIAssignID`"
            );
            self.expression_node(link.address_expression)?;
        }
        Ok(())
    }
}
