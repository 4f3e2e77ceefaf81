//! Nothing is missing from the API: a module that is copied through it alone has the same text.

use std::collections::HashMap;

use phinery::{
    Attribute, Attributes, Block, Builder, Constant, ConstantKind, DebugOperand, DebugRecord, Function, Global, Inst,
    Level, Metadata, MetadataKind, Module, Opcode, Operation, Properties, Result, Type, TypeKind, Use, Value,
};

/// What each handle of the old module has become. The methods take the new one.
struct Copier<'o> {
    old: &'o Module,
    globals: HashMap<Global, Global>,
    types: HashMap<Type, Type>,
    metadata: HashMap<Metadata, Metadata>,
    /// The nodes that are reserved, and still to be defined.
    pending: Vec<Metadata>,
}

fn copy(old: &Module) -> Result<Module> {
    let mut new = Module::for_target(&old.triple(), old.data_layout())?;
    new.set_identifier(&old.identifier());
    old.source_name().inspect(|name| new.set_source_name(name));
    new.add_assembly(&old.assembly());
    let mut copier =
        Copier { old, globals: HashMap::new(), types: HashMap::new(), metadata: HashMap::new(), pending: Vec::new() };
    for global in old.globals() {
        let ty = copier.ty(&new, old.value_type(global)?)?;
        copier.globals.insert(global, new.add_global(&old.name(global), ty, old.address_space(global)?)?);
    }
    for (name, nodes) in old.named_metadata() {
        let nodes: Vec<Metadata> = nodes.into_iter().map(|node| copier.whole(&mut new, node)).collect::<Result<_>>()?;
        new.add_named_metadata(&name, &nodes)?;
    }
    // An alias, or a table of blocks' addresses, must wait for the bodies.
    let mut waiting: Vec<Global> = old.globals().filter(|&global| old.function(global).is_none()).collect();
    waiting.retain(|&global| copier.update(&mut new, global).is_err());
    for function in old.functions() {
        new.edit(copier.globals[&function.global()], |builder| copier.body(builder, function))?;
    }
    waiting.retain(|&global| copier.update(&mut new, global).is_err());
    waiting.into_iter().try_for_each(|global| copier.update(&mut new, global))?;
    Ok(new)
}

impl Copier<'_> {
    fn ty(&mut self, new: &Module, ty: Type) -> Result<Type> {
        if let Some(&known) = self.types.get(&ty) {
            return Ok(known);
        }
        let mut kind = self.old.type_kind(ty)?;
        let parts: Vec<&mut Type> = match &mut kind {
            TypeKind::Vector { lane: only, .. } | TypeKind::Array { element: only, .. } => vec![only],
            TypeKind::Struct { fields: list, .. } | TypeKind::Target { types: list, .. } => list.iter_mut().collect(),
            TypeKind::Function { params, result, .. } => params.iter_mut().chain([result]).collect(),
            _ => Vec::new(),
        };
        self.types(new, parts)?;
        let copy = new.make_type(kind)?;
        self.types.insert(ty, copy);
        Ok(copy)
    }

    fn types<'t>(&mut self, new: &Module, types: impl IntoIterator<Item = &'t mut Type>) -> Result<()> {
        types.into_iter().try_for_each(|ty| self.ty(new, *ty).map(|copy| *ty = copy))
    }

    fn constant(&mut self, new: &Module, constant: Constant) -> Result<Constant> {
        use ConstantKind::*;
        let mut kind = self.old.constant_kind(constant)?;
        match &mut kind {
            Global(global) | BlockAddress(global, _) | DsoLocalEquivalent(global) | NoCfi(global) => {
                *global = self.globals[global]
            }
            Aggregate(parts) => self.constants(new, parts)?,
            PtrAuth(parts) => self.constants(new, parts)?,
            Splat(lane) => self.constants(new, [lane])?,
            Expression { operands, element_type, .. } => {
                self.types(new, element_type)?;
                self.constants(new, operands)?;
            }
            InlineAsm(assembly) => self.types(new, [&mut assembly.signature])?,
            _ => {}
        }
        new.constant(self.ty(new, self.old.constant_type(constant)?)?, kind)
    }

    fn constants<'c>(&mut self, new: &Module, constants: impl IntoIterator<Item = &'c mut Constant>) -> Result<()> {
        constants.into_iter().try_for_each(|constant| self.constant(new, *constant).map(|copy| *constant = copy))
    }

    /// A node is only reserved, since it may be part of a cycle.
    fn begun(&mut self, new: &mut Module, metadata: Metadata) -> Result<Metadata> {
        if let Some(&known) = self.metadata.get(&metadata) {
            return Ok(known);
        }
        let copy = match self.old.metadata_kind(metadata)? {
            MetadataKind::Tuple { .. } | MetadataKind::Node { .. } => {
                self.pending.push(metadata);
                new.reserve_metadata()
            }
            kind => self.with_new_parts(new, kind).and_then(|kind| new.metadata(kind))?,
        };
        self.metadata.insert(metadata, copy);
        Ok(copy)
    }

    fn with_new_parts(&mut self, new: &mut Module, mut kind: MetadataKind) -> Result<MetadataKind> {
        let parts: Vec<&mut Metadata> = match &mut kind {
            MetadataKind::Tuple { operands, .. } => operands.iter_mut().flatten().collect(),
            MetadataKind::Node { fields, .. } => fields.iter_mut().map(|(_, value)| value).collect(),
            MetadataKind::Location(place) => place.inlined_at.iter_mut().chain([&mut place.scope]).collect(),
            MetadataKind::Constant(constant) => self.constants(new, [constant]).map(|()| Vec::new())?,
            _ => Vec::new(),
        };
        parts.into_iter().try_for_each(|part| self.begun(new, *part).map(|copy| *part = copy))?;
        Ok(kind)
    }

    fn whole(&mut self, new: &mut Module, metadata: Metadata) -> Result<Metadata> {
        let copy = self.begun(new, metadata)?;
        while let Some(node) = self.pending.pop() {
            let kind = self.with_new_parts(new, self.old.metadata_kind(node)?)?;
            new.define_metadata(self.metadata[&node], kind)?;
        }
        Ok(copy)
    }

    fn attributes(&mut self, new: &Module, attributes: &mut Attributes) -> Result<()> {
        for attribute in
            attributes.params.iter_mut().chain([&mut attributes.function, &mut attributes.result]).flatten()
        {
            if let Some(ty) = attribute.ty() {
                *attribute = Attribute::with_type(attribute.name(), self.ty(new, ty)?)?;
            }
        }
        Ok(())
    }

    fn properties(&mut self, new: &mut Module, global: Global) -> Result<Properties> {
        let mut all = self.old.properties(global)?;
        let constants = [
            &mut all.initializer,
            &mut all.personality,
            &mut all.prefix,
            &mut all.prologue,
            &mut all.aliasee,
            &mut all.resolver,
        ];
        self.constants(new, constants.into_iter().flatten())?;
        self.attributes(new, &mut all.attributes)?;
        for (_, node) in &mut all.attachments {
            *node = self.whole(new, *node)?;
        }
        Ok(all)
    }

    fn update(&mut self, new: &mut Module, global: Global) -> Result<()> {
        let properties = self.properties(new, global)?;
        new.update(self.globals[&global], |old| *old = properties)
    }

    fn body(&mut self, builder: &mut Builder, old: Function<'_>) -> Result<()> {
        let properties = self.properties(builder.module(), old.global())?;
        builder.update(|old| *old = properties)?;
        let values = old.arguments().zip(builder.function().arguments()).collect();
        let mut copier =
            BodyCopier { shared: self, builder, old, values, blocks: HashMap::new(), insts: HashMap::new() };
        copier.add_blocks()?;
        let mut early_uses = Vec::new();
        for inst in old.all_insts() {
            copier.add(inst, &mut early_uses)?;
        }
        for (at, operand) in early_uses {
            let value = copier.value(operand)?.expect("all are there");
            copier.builder.set_operand(at, value)?;
        }
        old.all_insts().try_for_each(|inst| copier.complete(inst))?;
        for (&value, &copy) in &copier.values {
            old.value_name(value).inspect(|name| copier.builder.set_name(copy, name));
        }
        Ok(())
    }
}

struct BodyCopier<'a, 'o, 'm> {
    shared: &'a mut Copier<'o>,
    builder: &'a mut Builder<'m>,
    old: Function<'a>,
    values: HashMap<Value, Value>,
    blocks: HashMap<Block, Block>,
    insts: HashMap<Inst, Inst>,
}

impl BodyCopier<'_, '_, '_> {
    fn add_blocks(&mut self) -> Result<()> {
        for block in self.old.blocks() {
            let copy = if block == self.old.entry() { self.builder.current_block() } else { self.builder.block("") };
            self.old.block_name(block).inspect(|name| self.builder.set_block_name(copy, name));
            self.old.label(block).map(|label| self.builder.set_label(copy, &label)).transpose()?;
            self.blocks.insert(block, copy);
        }
        Ok(())
    }

    fn metadata(&mut self, metadata: Metadata) -> Result<Metadata> {
        self.shared.whole(self.builder.module(), metadata)
    }

    /// Nothing for the result of an instruction that comes later.
    fn value(&mut self, value: Value) -> Result<Option<Value>> {
        if let Some(constant) = self.old.as_constant(value) {
            let constant = self.shared.constant(self.builder.module(), constant)?;
            return self.builder.constant(constant).map(Some);
        }
        if let Some(metadata) = self.old.as_metadata(value) {
            return self.metadata(metadata).and_then(|metadata| self.builder.metadata(metadata)).map(Some);
        }
        match self.old.as_wrapped(value) {
            Some(inner) => self.value(inner)?.map(|inner| self.builder.wrap_as_metadata(inner)).transpose(),
            None => Ok(self.values.get(&value).copied()),
        }
    }

    fn operation(&mut self, inst: Inst) -> Result<Operation> {
        let new = self.builder.module();
        let mut operation = self.old.operation(inst);
        self.shared.types(new, operation.element_type.iter_mut().chain([&mut operation.ty]))?;
        if let Some(site) = &mut operation.call {
            self.shared.types(new, [&mut site.signature])?;
            self.shared.attributes(new, &mut site.attributes)?;
        }
        Ok(operation)
    }

    fn add(&mut self, inst: Inst, early_uses: &mut Vec<(Use, Value)>) -> Result<()> {
        let block = self.old.block_of(inst);
        self.builder.switch_to(self.blocks[&block]);
        let location = self.old.location(inst).map(|location| self.metadata(location)).transpose()?;
        self.builder.set_location(location)?;
        let operation = self.operation(inst)?;
        let copy = if operation.opcode == Opcode::Phi {
            let phi = self.builder.phi(operation.ty)?;
            self.builder.set_flags(phi, operation.flags)?;
            self.builder.function().as_inst(phi).expect("it is an instruction")
        } else {
            let mut operands = Vec::new();
            let mut missing = Vec::new();
            for operand in self.old.operands(inst) {
                let known = self.value(operand)?;
                missing.extend(known.is_none().then_some((operands.len(), operand)));
                let ty = self.shared.ty(self.builder.module(), self.old.type_of(operand))?;
                operands.push(known.map_or_else(|| self.builder.poison(ty), Ok)?);
            }
            let edges = self.old.successors(block).filter(|_| self.old.insts(block).next_back() == Some(inst));
            let jumps: Vec<_> = edges.map(|edge| (self.blocks[&self.old.target(edge)], &[][..])).collect();
            let copy = self.builder.instruction(&operation, &operands, &jumps)?;
            early_uses.extend(missing.into_iter().map(|(index, operand)| (Use::new(copy, index), operand)));
            copy
        };
        self.insts.insert(inst, copy);
        self.values.insert(inst.value(), copy.value());
        Ok(())
    }

    /// Adds what may name any value.
    fn complete(&mut self, inst: Inst) -> Result<()> {
        let copy = self.insts[&inst];
        for (edge, input) in self.old.incoming(inst) {
            let input = self.value(input)?.expect("all are there");
            self.builder.add_incoming(copy.value(), self.blocks[&edge.from()], input)?;
        }
        for (kind, node) in self.old.attachments(inst) {
            let node = self.metadata(node)?;
            self.builder.attach(copy, &kind, node)?;
        }
        for mut record in self.old.records(inst) {
            self.rewrite(&mut record)?;
            self.builder.add_record(copy, &record)?;
        }
        Ok(())
    }

    fn rewrite(&mut self, record: &mut DebugRecord) -> Result<()> {
        let mut nodes: Vec<_> =
            record.expression.iter_mut().chain([&mut record.variable, &mut record.location]).collect();
        let mut operands = vec![&mut record.operand];
        if let Some((id, address, expression)) = &mut record.assignment {
            nodes.extend([id, expression]);
            operands.push(address);
        }
        let mut values = Vec::new();
        for operand in operands {
            match operand {
                DebugOperand::Value(value) => values.push(value),
                DebugOperand::List(list) => values.extend(list),
                DebugOperand::Node(node) => nodes.push(node),
                DebugOperand::None => {}
            }
        }
        values
            .into_iter()
            .try_for_each(|value| self.value(*value).map(|copy| *value = copy.expect("all are there")))?;
        nodes.into_iter().try_for_each(|node| self.metadata(*node).map(|copy| *node = copy))
    }
}

#[track_caller]
fn assert_copies(module: &Module) {
    let [old, new] = [module, &copy(module).unwrap()].map(Module::to_string);
    let differences: Vec<_> = old.lines().zip(new.lines()).filter(|(old, new)| old != new).take(5).collect();
    assert_eq!(differences, []);
    assert_eq!(old.len(), new.len());
}

#[test]
fn every_construct_of_the_language_is_copied() {
    assert_copies(&Module::parse(crate::shell(&[], "cat $TESTS/../../text/tests/everything.ll")).unwrap());
}

#[test]
fn what_clang_and_rustc_emit_is_copied_before_and_after_optimizing() {
    let clang = "clang-22 -O2 -g -w -Xclang -disable-llvm-passes -emit-llvm -c -o -";
    for line in [
        format!("{clang} $TESTS/programs/machine.c -ffp-model=strict"),
        format!("{clang} $TESTS/llc/programs/corners.c"),
        format!("{clang} $TESTS/programs/shapes.cpp"),
        format!("{clang} $TESTS/programs/coroutines.cpp -std=c++20"),
        "rustc --edition=2021 -O -g -Cno-prepopulate-passes -Ccodegen-units=1 --emit=llvm-bc $TESTS/programs/tokens.rs && cat tokens.bc".into(),
    ] {
        let mut module = Module::parse(crate::shell(&[], &line)).unwrap();
        assert_copies(&module);
        module.optimize(Level::O2).unwrap();
        assert_copies(&module);
    }
}
