//! The items that others depend on and that depend on little: settings, types, comdats and attribute groups.

use phinery_ir::{Comdat, ComdatKind, Context, MAX_NESTING, Module, Symbol, Type, TypeKind};
use phinery_reader::set_data_layout;
use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Name};
use super::outline::{Item, ItemKind};
use super::{Parser, Reader, check_end};
use crate::Result;

/// `%name = type body`
struct TypeDefinition<'a> {
    start: usize,
    name: Name<'a>,
    body: Item,
    /// The struct that it defines, unless it is an abbreviation.
    named_struct: Option<Type>,
}

impl<'a> Reader<'a> {
    pub(super) fn read_preamble(&mut self) -> Result<()> {
        self.read_settings()?;
        self.read_types()?;
        self.read_comdats()?;
        self.read_attribute_groups()
    }

    fn read_comdats(&mut self) -> Result<()> {
        for item in self.items_of(ItemKind::Comdat) {
            let (name, kind) = self.read(&item, |parser| {
                let name = parser.comdat_name()?;
                parser.expect(b'=')?;
                parser.expect_word("comdat")?;
                let kind = parser.keyword(ComdatKind::from_name);
                Ok((name, kind.ok_or_else(|| parser.expected("a kind, such as `any`"))?))
            })?;
            let id = self.module.comdats.push(Comdat { name: self.module.cx.symbol(&name), kind });
            if self.symbols.comdats.insert(name, id).is_some() {
                return Err(self.redefined(item.start));
            }
        }
        Ok(())
    }

    /// A number that is defined twice has the attributes of both.
    fn read_attribute_groups(&mut self) -> Result<()> {
        for item in self.items_of(ItemKind::Attributes) {
            let (number, set) = self.read(&item, Parser::attribute_group)?;
            let group = self.symbols.attribute_groups.entry(number).or_default();
            let store = &self.module.cx.attributes;
            *group = store.edit_set(*group, |attrs| attrs.merge(store.get(set)));
        }
        Ok(())
    }

    fn read_settings(&mut self) -> Result<()> {
        let mut layout = (0, Vec::new());
        for item in self.items_of(ItemKind::Setting) {
            let mut cursor = Cursor::new(self.text, item.start);
            setting(&mut cursor, &mut self.module, &mut layout)?;
            check_end(&cursor, &item)?;
        }
        let (start, text) = layout;
        set_data_layout(&mut self.module, &text).map_err(|message| Cursor::new(self.text, start).error(message))
    }

    /// Names every struct first, so that bodies can refer forwards. Any other type is just an abbreviation.
    fn read_types(&mut self) -> Result<()> {
        let mut definitions = Vec::new();
        for item in self.items_of(ItemKind::Type) {
            let mut parser = self.parser_at(item.start);
            let name = parser.name(b'%')?;
            parser.expect(b'=')?;
            parser.expect_word("type")?;
            let body = parser.offset();
            let is_struct = parser.is_word("opaque") || parser.open_struct().is_some();
            let cx = &self.module.cx;
            let symbol = if let Name::Named(name) = &name { cx.symbol(name) } else { Symbol::EMPTY };
            let named_struct = is_struct.then(|| cx.new_named_struct(symbol));
            if named_struct.is_some_and(|ty| self.symbols.types.insert(name.clone(), ty).is_some()) {
                return Err(self.redefined(item.start));
            }
            definitions.push(TypeDefinition {
                start: item.start,
                name,
                body: Item { start: body, ..item },
                named_struct,
            });
        }
        for TypeDefinition { start, name, body, named_struct } in &definitions {
            if let &Some(ty) = named_struct {
                let fields = |parser: &mut Parser<'a, '_>| {
                    if parser.eat_word("opaque") { Ok(None) } else { parser.struct_body() }
                };
                if let Some((fields, packed)) = self.read(body, fields)? {
                    self.module.cx.set_struct_body(ty, &fields, packed);
                }
            } else if self.symbols.types.insert(name.clone(), self.read(body, Parser::ty)?).is_some() {
                return Err(self.redefined(*start));
            }
        }
        let mut depths = FxHashMap::default();
        for TypeDefinition { start, name, .. } in &definitions {
            depth(&self.module.cx, self.symbols.types[name], MAX_NESTING, &mut depths)
                .map_err(|message| Cursor::new(self.text, *start).error(message))?;
        }
        Ok(())
    }
}

fn setting(cursor: &mut Cursor, module: &mut Module, layout: &mut (usize, Vec<u8>)) -> Result<()> {
    let value =
        |cursor: &mut Cursor| cursor.expect(b'=').and_then(|()| Ok((cursor.offset(), cursor.string()?.into_owned())));
    if cursor.eat_word("module") {
        cursor.expect_word("asm")?;
        module.inline_asm.extend_from_slice(&cursor.string()?);
        if module.inline_asm.last().is_some_and(|&last| last != b'\n') {
            module.inline_asm.push(b'\n');
        }
    } else if cursor.eat_word("source_filename") {
        module.source_filename = Some(value(cursor)?.1);
    } else if cursor.eat_word("target") && cursor.eat_word("triple") {
        module.triple = value(cursor)?.1;
    } else {
        cursor.expect_word("datalayout")?;
        *layout = value(cursor)?;
    }
    Ok(())
}

/// How deeply `ty` nests, through named structs too, if that is at most `room`. `known` has `None` for the types that
/// are being measured.
fn depth(cx: &Context, ty: Type, room: u32, known: &mut FxHashMap<Type, Option<u32>>) -> Result<u32, String> {
    let too_deep = || format!("this type is nested more than {MAX_NESTING} deep, which is phinery's limit");
    if ty.is_scalar() || ty.is_void() || matches!(cx.type_kind(ty), TypeKind::Opaque) {
        return Ok(0);
    }
    match known.get(&ty) {
        Some(&Some(depth)) => return if depth <= room { Ok(depth) } else { Err(too_deep()) },
        Some(None) => return Err(format!("`{}` contains itself", cx.type_name(ty))),
        None => known.insert(ty, None),
    };
    let inner_room = room.checked_sub(1).ok_or_else(too_deep)?;
    let mut deepest = 0;
    for part in cx.type_parts(ty) {
        deepest = deepest.max(depth(cx, part, inner_room, known)?);
    }
    known.insert(ty, Some(deepest + 1));
    Ok(deepest + 1)
}
