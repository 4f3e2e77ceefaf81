//! The usual debug info in a few calls: files, functions, positions, scopes and variables.

use std::path::Path;

use phinery_ir::{self as ir, dwarf};

use crate::{
    Builder, CSignature, CType, ConstantKind, DebugOperand, DebugRecord, Error, Location, Metadata, MetadataKind,
    Module, RecordKind, Result, Type, Value, Variable,
};

/// A file of the source, which is a compile unit in the debug info.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceFile {
    file: Metadata,
    unit: Metadata,
}

/// What goes in a field of a node.
enum Content<'a> {
    Text(&'a str),
    Number(u64),
    Node(Metadata),
    List(Vec<Option<Metadata>>),
    Nothing,
}

use Content::{List, Node, Nothing, Number, Text};

fn named(names: &dwarf::Names, name: &str) -> Content<'static> {
    Number(names.value(name.as_bytes()).expect("DWARF has the name").into())
}

impl Module {
    /// Adds a file to the debug info. A debugger shows its values as it would C's. A relative path counts from the current
    /// directory.
    pub fn add_source_file(&mut self, path: impl AsRef<Path>) -> Result<SourceFile> {
        self.add_flag_if_absent(ir::flag_behaviour::MAX, "Dwarf Version", 5)?;
        self.add_flag_if_absent(ir::flag_behaviour::WARNING, "Debug Info Version", 3)?;
        let directory = std::env::current_dir().unwrap_or_default();
        let [name, directory] = [path.as_ref(), &directory].map(Path::to_string_lossy);
        let file = self.debug_node("DIFile", false, [("filename", Text(&name)), ("directory", Text(&directory))])?;
        let fields = [
            ("language", named(&dwarf::LANGUAGES, "DW_LANG_C11")),
            ("file", Node(file)),
            ("producer", Text(concat!("phinery ", env!("CARGO_PKG_VERSION")))),
            ("emissionKind", named(&dwarf::EMISSION_KINDS, "FullDebug")),
        ];
        let unit = self.debug_node("DICompileUnit", true, fields)?;
        self.add_named_metadata("llvm.dbg.cu", &[unit])?;
        Ok(SourceFile { file, unit })
    }

    fn add_flag_if_absent(&mut self, behaviour: u128, key: &str, value: u128) -> Result<()> {
        if self.inner.flag(key.as_bytes()).is_some() {
            return Ok(());
        }
        let number = |bits| self.metadata(MetadataKind::Constant(self.constant(Type::I32, ConstantKind::Int(bits))?));
        let operands = [number(behaviour)?, self.metadata(MetadataKind::String(key.into()))?, number(value)?];
        let flag = self.metadata(MetadataKind::Tuple { operands: operands.map(Some).into(), is_distinct: false })?;
        self.add_named_metadata("llvm.module.flags", &[flag])
    }

    fn debug_node<const N: usize>(
        &self,
        kind: &str,
        is_distinct: bool,
        contents: [(&str, Content<'_>); N],
    ) -> Result<Metadata> {
        let mut fields = Vec::new();
        for (name, content) in contents {
            let value = match content {
                Nothing | Text("") => continue,
                Text(text) => self.metadata(MetadataKind::String(text.into()))?,
                Number(number) => self.metadata(MetadataKind::Number(number.into()))?,
                Node(node) => node,
                List(operands) => self.metadata(MetadataKind::Tuple { operands, is_distinct: false })?,
            };
            fields.push((name.to_owned(), value));
        }
        self.metadata(MetadataKind::Node { kind: kind.into(), fields, is_distinct })
    }

    /// `void` has none.
    fn debug_type(&self, c_type: &CType) -> Result<Option<Metadata>> {
        let ty = self.type_of_c(c_type)?;
        let bits = |ty| Number(self.size_of(ty).unwrap_or(0).saturating_mul(8));
        let of = |inner: &CType| self.debug_type(inner).map(|node| node.map_or(Nothing, Node));
        let basic = |name, encoding| {
            self.debug_node(
                "DIBasicType",
                false,
                [("name", Text(name)), ("size", bits(ty)), ("encoding", named(&dwarf::ENCODINGS, encoding))],
            )
        };
        let node = match c_type {
            CType::Void => return Ok(None),
            CType::Bool => basic("bool", "DW_ATE_boolean"),
            CType::Char => basic("char", "DW_ATE_signed_char"),
            CType::I8 => basic("int8_t", "DW_ATE_signed"),
            CType::U8 => basic("uint8_t", "DW_ATE_unsigned"),
            CType::I16 => basic("short", "DW_ATE_signed"),
            CType::U16 => basic("unsigned short", "DW_ATE_unsigned"),
            CType::I32 => basic("int", "DW_ATE_signed"),
            CType::U32 => basic("unsigned int", "DW_ATE_unsigned"),
            CType::I64 => basic("long long", "DW_ATE_signed"),
            CType::U64 => basic("unsigned long long", "DW_ATE_unsigned"),
            CType::F32 => basic("float", "DW_ATE_float"),
            CType::F64 => basic("double", "DW_ATE_float"),
            CType::Pointer(target) => self.debug_node(
                "DIDerivedType",
                false,
                [("tag", Number(dwarf::tag::POINTER_TYPE)), ("baseType", of(target)?), ("size", bits(ty))],
            ),
            CType::Array(element, len) => {
                let range = self.debug_node("DISubrange", false, [("count", Number(*len))])?;
                let tag = ("tag", Number(dwarf::tag::ARRAY_TYPE));
                self.debug_node(
                    "DICompositeType",
                    false,
                    [tag, ("baseType", of(element)?), ("size", bits(ty)), ("elements", List(vec![Some(range)]))],
                )
            }
            CType::Struct(name, fields) => {
                let member = |((name, field), index): (&(String, CType), u32)| {
                    let offset = Number(self.offset_of(ty, index).unwrap_or(0).saturating_mul(8));
                    let tag = ("tag", Number(dwarf::tag::MEMBER));
                    let contents = [
                        tag,
                        ("name", Text(name)),
                        ("baseType", of(field)?),
                        ("size", bits(self.type_of_c(field)?)),
                        ("offset", offset),
                    ];
                    self.debug_node("DIDerivedType", false, contents).map(Some)
                };
                let members = List(fields.iter().zip(0..).map(member).collect::<Result<_>>()?);
                let tag = ("tag", Number(dwarf::tag::STRUCTURE_TYPE));
                self.debug_node(
                    "DICompositeType",
                    false,
                    [tag, ("name", Text(name)), ("size", bits(ty)), ("elements", members)],
                )
            }
        };
        node.map(Some)
    }
}

impl Builder<'_> {
    /// Gives the function debug info: its name in the source, and the line where it starts, which becomes the position. This
    /// comes before its first instruction.
    pub fn describe(&mut self, source: SourceFile, name: &str, line: u32) -> Result<()> {
        self.describe_typed(source, name, line, &CSignature::new([], CType::Void))
    }

    /// The same with its types, so that a debugger can call it and show what it returns.
    pub fn describe_typed(&mut self, source: SourceFile, name: &str, line: u32, signature: &CSignature) -> Result<()> {
        if self.function().all_insts().any(|inst| self.function().opcode(inst).is_call()) {
            return Err(Error::invalid("a function is described before its first call is built"));
        }
        let module = self.module();
        let types = [&signature.result].into_iter().chain(&signature.params).map(|ty| module.debug_type(ty));
        let signature =
            module.debug_node("DISubroutineType", false, [("types", List(types.collect::<Result<_>>()?))])?;
        let contents = [
            ("name", Text(name)),
            ("scope", Node(source.file)),
            ("file", Node(source.file)),
            ("line", Number(line.into())),
            ("scopeLine", Number(line.into())),
            ("type", Node(signature)),
            ("spFlags", Number(ir::SP_FLAG_DEFINITION)),
            ("unit", Node(source.unit)),
        ];
        let subprogram = module.debug_node("DISubprogram", true, contents)?;
        self.update(|properties| {
            properties.attachments.retain(|(kind, _)| kind != "dbg");
            properties.attachments.push(("dbg".into(), subprogram));
        })?;
        self.move_to(Location::new(line, 0, subprogram))
    }

    /// Says where in the source the instructions from now on come from. Both count from 1, and 0 is for unknown.
    pub fn set_position(&mut self, line: u32, column: u32) -> Result<()> {
        self.move_to(Location { line, column: column.try_into().unwrap_or(0), ..self.position()? })
    }

    /// Starts a block of the source at the position. The variables that are declared in it end with it.
    pub fn enter_scope(&mut self) -> Result<()> {
        let position = self.position()?;
        let contents = [
            ("scope", Node(position.scope)),
            ("file", self.field_of(position.scope, ir::Field::File)?.map_or(Nothing, Node)),
            ("line", Number(position.line.into())),
            ("column", Number(position.column.into())),
        ];
        let scope = self.module().debug_node("DILexicalBlock", true, contents)?;
        self.move_to(Location { scope, ..position })
    }

    /// Ends the innermost block of the source.
    pub fn leave_scope(&mut self) -> Result<()> {
        let position = self.position()?;
        let is_block =
            self.scope().cx().metadata.node_kind(self.scope().open(position.scope)?) != Some(ir::NodeKind::Subprogram);
        let outer = self.field_of(position.scope, ir::Field::Scope)?.filter(|_| is_block);
        self.move_to(Location { scope: outer.ok_or_else(|| Error::invalid("no scope has been entered"))?, ..position })
    }

    /// A [`variable`](Self::variable) that a debugger shows, declared at the position.
    pub fn source_variable(&mut self, name: &str, ty: &CType) -> Result<Variable> {
        self.described_variable(name, ty, 0)
    }

    /// The same for a parameter, which a backtrace shows too. It starts as `value`. The first has the index 0.
    /// They all come before any other instruction, which is where a breakpoint on the function stops.
    pub fn source_parameter(&mut self, index: u16, name: &str, ty: &CType, value: Value) -> Result<Variable> {
        let variable = self.described_variable(name, ty, u64::from(index) + 1)?;
        // A breakpoint on the function stops at its first line, and by then the parameter must be in its place.
        let position = self.location.take();
        let assigned = self.assign(variable, value);
        self.location = position;
        assigned.map(|()| variable)
    }

    /// Tells a debugger that from the next instruction on a variable of the source lives at `address`.
    pub fn describe_memory(&mut self, address: Value, name: &str, ty: &CType) -> Result<()> {
        self.declare_at(address, name, ty, 0)
    }

    fn described_variable(&mut self, name: &str, c_type: &CType, argument: u64) -> Result<Variable> {
        let ty = self.module().type_of_c(c_type)?;
        let slot = self.stack_slot(ty)?;
        self.set_name(slot, name);
        self.declare_at(slot, name, c_type, argument)?;
        Ok(self.locals.wrap(self.open_value(slot)?))
    }

    /// `argument` counts from 1, and is 0 for a variable that is no parameter.
    fn declare_at(&mut self, address: Value, name: &str, ty: &CType, argument: u64) -> Result<()> {
        let position = self.position()?;
        let file = self.field_of(position.scope, ir::Field::File)?;
        let module = self.module();
        let contents = [
            ("name", Text(name)),
            ("arg", Number(argument)),
            ("scope", Node(position.scope)),
            ("file", file.map_or(Nothing, Node)),
            ("line", Number(position.line.into())),
            ("type", module.debug_type(ty)?.map_or(Nothing, Node)),
        ];
        let record = DebugRecord {
            kind: RecordKind::Declare,
            operand: DebugOperand::Value(address),
            variable: module.debug_node("DILocalVariable", false, contents)?,
            expression: Some(module.metadata(MetadataKind::Expression(Vec::new()))?),
            location: module.metadata(MetadataKind::Location(position))?,
            assignment: None,
        };
        let record = self.open_record(&record)?;
        self.records.push(record);
        Ok(())
    }

    fn position(&self) -> Result<Location> {
        let scope = self.scope();
        let place = self.location.and_then(|location| scope.cx().metadata.as_location(location)).copied();
        let subprogram = scope.module.global(self.function().id).attachment(ir::MdKind::DBG);
        let place = place.or(subprogram.map(|subprogram| ir::Location::new(0, 0, subprogram, None)));
        let place = place.ok_or_else(|| Error::invalid("the function has no debug info, which `describe` gives it"))?;
        let inlined_at = place.inlined_at.map(|call| scope.wrap(call));
        Ok(Location { inlined_at, ..Location::new(place.line, place.column, scope.wrap(place.scope)) })
    }

    fn move_to(&mut self, position: Location) -> Result<()> {
        let location = self.module().metadata(MetadataKind::Location(position))?;
        self.set_location(Some(location))
    }

    fn field_of(&self, node: Metadata, field: ir::Field) -> Result<Option<Metadata>> {
        let scope = self.scope();
        Ok(scope.cx().metadata.field(scope.open(node)?, field).map(|value| scope.wrap(value)))
    }
}
