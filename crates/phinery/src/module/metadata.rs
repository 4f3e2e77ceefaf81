//! Making metadata, and taking it apart.

use num_bigint::BigInt;
use phinery_ir::{self as ir, FieldType, MdData, NodeKind};

use crate::owner::Scope;
use crate::{Constant, Error, Metadata, Module, Result};

/// What a piece of metadata is made of.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields' names say it all")]
pub enum MetadataKind {
    /// `!{…}`. A distinct node equals no other.
    Tuple {
        operands: Vec<Option<Metadata>>,
        is_distinct: bool,
    },
    /// A node of debug info, such as a `DISubprogram`, with its fields by LLVM's names. One that is left out has its default.
    Node {
        kind: String,
        fields: Vec<(String, Metadata)>,
        is_distinct: bool,
    },
    /// A `DILocation`.
    Location(Location),
    /// A `DIExpression`, as the numbers of its operations and their arguments.
    Expression(Vec<u64>),
    String(Vec<u8>),
    Constant(Constant),
    /// A number or a truth value in a field of a node.
    Number(i128),
    /// One that needs more bits, in two's complement and little-endian.
    WideNumber(Vec<u8>),
}

/// A place in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// From 1, or 0 for none.
    pub line: u32,
    /// Likewise.
    pub column: u16,
    /// The subprogram or the block.
    pub scope: Metadata,
    /// The location of the call that this code was inlined into.
    pub inlined_at: Option<Metadata>,
    /// The compiler has added this code.
    pub is_implicit: bool,
    /// It equals no other location.
    pub is_distinct: bool,
    /// The group of instructions that a debugger steps over as one, and the rank within that.
    pub atom: (u64, u8),
}

impl Location {
    /// A place with nothing else said of it.
    pub fn new(line: u32, column: u16, scope: Metadata) -> Self {
        Self { line, column, scope, inlined_at: None, is_implicit: false, is_distinct: false, atom: (0, 0) }
    }
}

pub(crate) fn attachments_of(scope: Scope<'_>, list: &[(ir::MdKind, ir::Md)]) -> Vec<(String, Metadata)> {
    let store = &scope.cx().metadata;
    let named = |(kind, node)| (String::from_utf8_lossy(store.kind_name(kind)).into_owned(), scope.wrap(node));
    store.in_written_order(list).into_iter().map(named).collect()
}

impl Module {
    /// Any metadata. [`SourceFile`](crate::SourceFile) and its kin make the usual debug info with less work.
    pub fn metadata(&self, kind: MetadataKind) -> Result<Metadata> {
        let scope = self.scope();
        let store = &scope.cx().metadata;
        Ok(scope.wrap(match kind {
            MetadataKind::Location(place) => {
                let inlined_at = place.inlined_at.map(|call| scope.open(call)).transpose()?;
                let location = ir::Location {
                    is_implicit_code: place.is_implicit,
                    atom_group: place.atom.0,
                    atom_rank: place.atom.1,
                    ..ir::Location::new(place.line, place.column, scope.open(place.scope)?, inlined_at)
                };
                if place.is_distinct { store.distinct_location(location) } else { store.location(location) }
            }
            MetadataKind::Expression(words) => store.expression(&words),
            MetadataKind::String(text) => store.string(&text),
            MetadataKind::Constant(constant) => store.constant(scope.open(constant)?),
            MetadataKind::Number(number) => store.int(number),
            MetadataKind::WideNumber(bytes) => store.big_int(BigInt::from_signed_bytes_le(&bytes)),
            node => store.add(self.node(node)?),
        }))
    }

    /// Names a tuple or a node that is part of a cycle. Until [`define_metadata`](Self::define_metadata) has supplied it, no
    /// global can be changed and no metadata used.
    pub fn reserve_metadata(&mut self) -> Metadata {
        let reserved = self.inner.cx.metadata.reserve();
        self.undefined.insert(reserved);
        self.scope().wrap(reserved)
    }

    /// Supplies a tuple or a node that was reserved.
    pub fn define_metadata(&mut self, reserved: Metadata, kind: MetadataKind) -> Result<()> {
        let reserved = self.scope().open(reserved)?;
        let node = self.node(kind)?;
        if !self.undefined.remove(&reserved) {
            return Err(Error::invalid("this metadata was not reserved, or is defined already"));
        }
        self.inner.cx.metadata.define(reserved, node);
        Ok(())
    }

    fn node(&self, kind: MetadataKind) -> Result<ir::Node> {
        match kind {
            MetadataKind::Tuple { operands, is_distinct } => {
                let open = |operand: Option<Metadata>| {
                    operand.map(|operand| self.operand(operand, None)).transpose().map(Into::into)
                };
                let operands = operands.into_iter().map(open).collect::<Result<_>>()?;
                Ok(ir::Node { kind: NodeKind::Tuple, distinct: is_distinct, operands })
            }
            MetadataKind::Node { kind, fields, is_distinct } => {
                let is_it =
                    |known: &NodeKind| known.name() == kind && !matches!(known, NodeKind::Tuple | NodeKind::Location);
                let known = NodeKind::ALL.iter().copied().find(is_it);
                let known = known.ok_or_else(|| Error::invalid(format!("`{kind}` is no kind of node")))?;
                let mut node = ir::Node { distinct: is_distinct, ..ir::Node::new(known) };
                for (name, value) in fields {
                    let field = known.fields().iter().find(|field| field.field.name() == name);
                    let field = field.ok_or_else(|| Error::invalid(format!("a `{kind}` has no field `{name}`")))?;
                    let value = self.operand(value, Some(field))?;
                    // The readers leave a default out too, so that equal nodes are one.
                    let is_default =
                        !value.is_node() && self.inner.cx.metadata.as_int(value) == Some(field.default.into());
                    node.set(field.field, (!is_default || field.presence == ir::Presence::Explicit).then_some(value));
                }
                Ok(node)
            }
            _ => Err(Error::invalid("only a tuple or a node can be reserved")),
        }
    }

    /// Metadata as a field, or else as a member of a tuple. The verifier sees to the kinds of the nodes.
    fn operand(&self, value: Metadata, field: Option<&ir::FieldInfo>) -> Result<ir::Md> {
        let store = &self.inner.cx.metadata;
        let md = self.scope().open(value)?;
        let data = (!md.is_node()).then(|| store.get(md));
        let is_number = matches!(data, Some(MdData::Int(_) | MdData::BigInt(_)));
        let is_within =
            |most: u64| is_number && store.as_int(md).is_some_and(|number| (0..=most.into()).contains(&number));
        let fits = match field.map(|field| field.ty) {
            Some(FieldType::Unsigned(most)) => is_within(most),
            Some(FieldType::Bool) => is_within(1),
            Some(FieldType::Named(_) | FieldType::Flags(_)) => is_within(u32::MAX.into()),
            Some(FieldType::Signed) => {
                is_number && store.as_int(md).is_some_and(|number| i64::try_from(number).is_ok())
            }
            Some(FieldType::Big) => is_number,
            Some(FieldType::Text) => matches!(data, Some(MdData::String(_))),
            Some(FieldType::IntOrRef(_)) => true,
            Some(FieldType::Ref(_) | FieldType::Rest) | None => !is_number,
        };
        let place = || field.map_or("a tuple".into(), |field| format!("the field `{}`", field.field.name()));
        if fits { Ok(md) } else { Err(Error::invalid(format!("{} cannot hold this kind of metadata", place()))) }
    }

    /// What a piece of metadata is made of.
    pub fn metadata_kind(&self, metadata: Metadata) -> Result<MetadataKind> {
        let scope = self.scope();
        let store = &scope.cx().metadata;
        let md = scope.open(metadata)?;
        if self.undefined.contains(&md) {
            return Err(Error::invalid("this metadata is reserved, and not yet defined"));
        }
        // Metadata does not keep a global alive, and one that has gone leaves a gap.
        let is_live =
            |&md: &ir::Md| store.as_const(md).is_none_or(|constant| scope.live_constant(scope.wrap(constant)).is_ok());
        let wrap = |operand: ir::MdOperand| operand.expand().filter(is_live).map(|md| scope.wrap(md));
        Ok(match store.get(md) {
            MdData::Node(node) if node.kind == NodeKind::Tuple => MetadataKind::Tuple {
                operands: node.operands.iter().copied().map(wrap).collect(),
                is_distinct: node.distinct,
            },
            MdData::Node(node) => {
                let fields = node.kind.fields().iter().zip(&node.operands);
                let fields =
                    fields.filter_map(|(field, &operand)| Some((field.field.name().to_owned(), wrap(operand)?)));
                MetadataKind::Node {
                    kind: node.kind.name().into(),
                    fields: fields.collect(),
                    is_distinct: node.distinct,
                }
            }
            MdData::Location(place) => MetadataKind::Location(Location {
                inlined_at: wrap(place.inlined_at),
                is_implicit: place.is_implicit_code,
                is_distinct: store.is_distinct(md),
                atom: (place.atom_group, place.atom_rank),
                ..Location::new(place.line, place.column, scope.wrap(place.scope))
            }),
            MdData::Expression(words) => MetadataKind::Expression(words.into()),
            MdData::String(text) => MetadataKind::String(text.into()),
            MdData::Const(constant) => MetadataKind::Constant(scope.wrap(constant)),
            MdData::Int(number) => MetadataKind::Number(number.into()),
            MdData::BigInt(number) => number
                .try_into()
                .map_or_else(|_| MetadataKind::WideNumber(number.to_signed_bytes_le()), MetadataKind::Number),
        })
    }

    /// The module's lists of metadata, such as `llvm.module.flags`, with their names.
    pub fn named_metadata(&self) -> Vec<(String, Vec<Metadata>)> {
        let scope = self.scope();
        let nodes = |list: &ir::NamedMetadata| list.operands.iter().map(|&node| scope.wrap(node)).collect();
        self.inner.named_metadata.iter().map(|list| (scope.text(list.name), nodes(list))).collect()
    }

    /// Adds nodes to the list of this name, which it starts if there is none.
    pub fn add_named_metadata(&mut self, name: &str, nodes: &[Metadata]) -> Result<()> {
        let nodes: Vec<ir::Md> = nodes.iter().map(|&node| self.usable_node(node)).collect::<Result<_>>()?;
        if name.is_empty() {
            return Err(Error::invalid("a list of metadata needs a name"));
        }
        let name = self.inner.cx.symbol(name);
        let old = self.inner.named_metadata.clone();
        match self.inner.named_metadata.iter_mut().find(|list| list.name == name) {
            Some(list) => list.operands.extend(nodes),
            None => self.inner.named_metadata.push(ir::NamedMetadata { name, operands: nodes }),
        }
        if let Err(fault) = phinery_analysis::verify_named_metadata(&self.inner) {
            self.inner.named_metadata = old;
            return Err(Error::invalid(fault));
        }
        self.inner.read_flags();
        Ok(())
    }

    pub(crate) fn require_defined_metadata(&self) -> Result<()> {
        if self.undefined.is_empty() {
            Ok(())
        } else {
            Err(Error::invalid("some metadata is reserved, and not yet defined"))
        }
    }

    /// Metadata that is about to become part of the program, and so must be whole.
    pub(crate) fn usable_metadata(&self, metadata: Metadata) -> Result<ir::Md> {
        self.require_defined_metadata()?;
        self.operand(metadata, None)
    }

    pub(crate) fn usable_node(&self, metadata: Metadata) -> Result<ir::Md> {
        let md = self.usable_metadata(metadata)?;
        if md.is_node() || md.is_expression() {
            Ok(md)
        } else {
            Err(Error::invalid("a node is expected, and not a string or a constant"))
        }
    }

    pub(crate) fn open_attachments(&self, list: &[(String, Metadata)]) -> Result<Vec<(ir::MdKind, ir::Md)>> {
        let open = |(kind, node): &(String, Metadata)| {
            if kind.is_empty() {
                return Err(Error::invalid("an attachment needs a name"));
            }
            Ok((self.inner.cx.metadata.kind(kind.as_bytes(), usize::MAX), self.usable_node(*node)?))
        };
        list.iter().map(open).collect()
    }
}
