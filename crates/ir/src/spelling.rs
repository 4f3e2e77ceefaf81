//! How LLVM spells numbers, names, strings and types: for its text format, and for any message that names a type.

use crate::{Context, StructType, Type, TypeKind};

/// Whether `byte` may stand in a name without quotes.
#[inline]
pub const fn is_name_byte(byte: u8) -> bool {
    const TABLE: &[bool; 256] = &{
        let mut table = [false; 256];
        let mut byte = 0;
        while byte < 256 {
            table[byte] = matches!(byte as u8, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'-' | b'$' | b'.');
            byte += 1;
        }
        table
    };
    TABLE[byte as usize]
}

impl Context {
    /// A type's text, for a message.
    pub fn type_name(&self, ty: Type) -> String {
        String::from_utf8_lossy(Vec::new().spell_type(self, ty)).into_owned()
    }
}

/// Ways to append to a buffer. They chain.
pub trait Output {
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self;

    #[inline(always)]
    fn put(&mut self, text: &str) -> &mut Self {
        self.bytes(text.as_bytes())
    }

    #[inline(always)]
    fn put_if(&mut self, condition: bool, text: &str) -> &mut Self {
        if condition { self.put(text) } else { self }
    }

    /// A keyword and a space, unless the keyword is empty.
    #[inline]
    fn keyword(&mut self, word: &str) -> &mut Self {
        if word.is_empty() { self } else { self.put(word).put(" ") }
    }

    #[inline]
    fn number(&mut self, number: impl itoa::Integer + TryInto<u8> + Copy) -> &mut Self {
        match number.try_into() {
            Ok(digit @ 0..=9) => self.bytes(&[b'0' + digit]),
            _ => self.put(itoa::Buffer::new().format(number)),
        }
    }

    #[inline]
    fn hex_escape(&mut self, byte: u8) -> &mut Self {
        const HEX: &[u8; 16] = b"0123456789ABCDEF";
        self.bytes(&[b'\\', HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]])
    }

    /// `bytes`, with an escape for each that `is_plain` refuses.
    #[inline]
    fn escaped_unless(&mut self, mut bytes: &[u8], is_plain: impl Fn(u8) -> bool) -> &mut Self {
        while let Some(at) = bytes.iter().position(|&byte| !is_plain(byte)) {
            if at > 0 {
                self.bytes(&bytes[..at]);
            }
            match bytes[at] {
                b'\\' => self.put("\\\\"),
                byte => self.hex_escape(byte),
            };
            bytes = &bytes[at + 1..];
        }
        self.bytes(bytes)
    }

    fn quoted(&mut self, bytes: &[u8]) -> &mut Self {
        self.put("\"")
            .escaped_unless(bytes, |byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\')
            .put("\"")
    }

    /// A name without its sigil, in quotes if it needs them.
    #[inline]
    fn name(&mut self, name: &[u8]) -> &mut Self {
        let is_bare = name.first().is_some_and(|first| !first.is_ascii_digit())
            && name.iter().all(|&byte| is_name_byte(byte) && byte != b'$');
        if is_bare { self.bytes(name) } else { self.quoted(name) }
    }

    /// Unlike in a string, a backslash is escaped by its number too.
    fn metadata_name(&mut self, name: &[u8]) -> &mut Self {
        self.put("!");
        if name.iter().all(|&byte| is_name_byte(byte)) && !name.first().is_some_and(u8::is_ascii_digit) {
            return self.bytes(name);
        }
        for (index, &byte) in name.iter().enumerate() {
            if is_name_byte(byte) && (index > 0 || !byte.is_ascii_digit()) {
                self.bytes(&[byte]);
            } else {
                self.hex_escape(byte);
            }
        }
        self
    }

    /// Each item, with commas between them.
    #[inline]
    fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        for (index, item) in items.into_iter().enumerate() {
            write(self.put_if(index > 0, ", "), item);
        }
        self
    }

    fn spell_type(&mut self, cx: &Context, ty: Type) -> &mut Self {
        if let Some(name) = cx.struct_name(ty) {
            return match cx.struct_number(ty) {
                Some(number) => self.put("%").number(number),
                None => self.put("%").name(cx.text(name)),
            };
        }
        match cx.type_kind(ty) {
            TypeKind::Void => self.put("void"),
            TypeKind::Label => self.put("label"),
            TypeKind::Metadata => self.put("metadata"),
            TypeKind::Token => self.put("token"),
            TypeKind::X86Amx => self.put("x86_amx"),
            TypeKind::Opaque => self.put("opaque"),
            TypeKind::Int(width) => self.put("i").number(width),
            TypeKind::Float(format) => self.put(format.name()),
            TypeKind::Pointer(0) => self.put("ptr"),
            TypeKind::Pointer(space) => self.put("ptr addrspace(").number(space).put(")"),
            TypeKind::Array { element, len } => self.put("[").number(len).put(" x ").spell_type(cx, element).put("]"),
            TypeKind::Struct(body) => self.struct_body(cx, body),
            TypeKind::Vector(vector) => {
                self.put("<").put_if(vector.scalable, "vscale x ").number(vector.len);
                self.put(" x ").spell_type(cx, vector.element).put(">")
            }
            TypeKind::Function(function) => {
                self.spell_type(cx, function.result)
                    .put(" (")
                    .list(&function.params, |out, &ty| out.spell_type(cx, ty));
                self.dots(function.variadic, function.params.len()).put(")")
            }
            TypeKind::Target(target) => {
                self.put("target(").quoted(cx.text(target.name));
                target.types.iter().for_each(|&ty| _ = self.put(", ").spell_type(cx, ty));
                target.ints.iter().for_each(|&int| _ = self.put(", ").number(int));
                self.put(")")
            }
        }
    }

    fn struct_body(&mut self, cx: &Context, body: &StructType) -> &mut Self {
        self.braced(body.packed, &body.fields, |out, &ty| out.spell_type(cx, ty))
    }

    /// The members of a struct, or of its type.
    fn braced<T>(
        &mut self,
        packed: bool,
        members: &[T],
        mut write: impl for<'o> FnMut(&'o mut Self, &T) -> &'o mut Self,
    ) -> &mut Self {
        self.put_if(packed, "<")
            .put("{")
            .put_if(!members.is_empty(), " ")
            .list(members, |out, member| write(out, member));
        self.put_if(!members.is_empty(), " ").put("}").put_if(packed, ">")
    }

    /// The `...` that ends a list of `count` items.
    fn dots(&mut self, variadic: bool, count: usize) -> &mut Self {
        self.put_if(variadic && count > 0, ", ").put_if(variadic, "...")
    }
}

impl Output for Vec<u8> {
    #[inline(always)]
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.extend_from_slice(bytes);
        self
    }
}
