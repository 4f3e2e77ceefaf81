//! `<ctype.h>`.

use super::{Arguments, Native, Reply};
use crate::interpreter::Machine;
use crate::interpreter::memory::{Kind, Pointer};
use crate::interpreter::outcome::Stop;

#[derive(Clone, Copy)]
enum Case {
    Upper,
    Lower,
}

pub fn find(name: &str) -> Option<Native> {
    Some(match name {
        "toupper" => |_, args| change_case(args, u8::to_ascii_uppercase),
        "tolower" => |_, args| change_case(args, u8::to_ascii_lowercase),
        "isalnum" => |_, args| classify(args, u8::is_ascii_alphanumeric),
        "isalpha" => |_, args| classify(args, u8::is_ascii_alphabetic),
        "isblank" => |_, args| classify(args, is_blank),
        "iscntrl" => |_, args| classify(args, u8::is_ascii_control),
        "isdigit" => |_, args| classify(args, u8::is_ascii_digit),
        "isgraph" => |_, args| classify(args, u8::is_ascii_graphic),
        "islower" => |_, args| classify(args, u8::is_ascii_lowercase),
        "isprint" => |_, args| classify(args, is_printable),
        "ispunct" => |_, args| classify(args, u8::is_ascii_punctuation),
        "isspace" => |_, args| classify(args, is_space),
        "isupper" => |_, args| classify(args, u8::is_ascii_uppercase),
        "isxdigit" => |_, args| classify(args, u8::is_ascii_hexdigit),
        "__ctype_b_loc" => |m, _| Ok(m.class_table()?.into()),
        "__ctype_toupper_loc" => |m, _| Ok(m.case_table(Case::Upper)?.into()),
        "__ctype_tolower_loc" => |m, _| Ok(m.case_table(Case::Lower)?.into()),
        _ => return None,
    })
}

fn change_case(args: &Arguments, change: fn(&u8) -> u8) -> Result<Reply, Stop> {
    let code = args.signed(0)?;
    Ok(Reply::int(u8::try_from(code).map_or(code, |byte| change(&byte).into())))
}

fn classify(args: &Arguments, is_in_class: fn(&u8) -> bool) -> Result<Reply, Stop> {
    Ok(Reply::int(u8::try_from(args.signed(0)?).is_ok_and(|byte| is_in_class(&byte))))
}

pub fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

fn is_printable(byte: &u8) -> bool {
    matches!(byte, b' '..=b'~')
}

impl Machine<'_> {
    /// What glibc's `<ctype.h>` macros read: a pointer into a table of big-endian bit sets, which has
    /// room before it for negative characters.
    fn class_table(&mut self) -> Result<Pointer, Stop> {
        /// The pointer itself, and an entry for each of the 128 negative characters.
        const LEAD: u64 = 8 + 2 * 128;
        const CLASSES: [fn(&u8) -> bool; 12] = [
            u8::is_ascii_uppercase,
            u8::is_ascii_lowercase,
            u8::is_ascii_alphabetic,
            u8::is_ascii_digit,
            u8::is_ascii_hexdigit,
            is_space,
            is_printable,
            u8::is_ascii_graphic,
            is_blank,
            u8::is_ascii_control,
            u8::is_ascii_punctuation,
            u8::is_ascii_alphanumeric,
        ];
        if self.library.class_table.is_null() {
            let classes = |byte| (0..).zip(CLASSES).map(|(bit, is_in)| u16::from(is_in(&byte)) << bit).sum::<u16>();
            let bytes: Vec<u8> = (0..=u8::MAX).map(classes).flat_map(u16::to_be_bytes).collect();
            self.library.class_table = self.memory.allocate(LEAD + bytes.len() as u64, 8, Kind::Global)?;
            let table = self.library.class_table.plus(LEAD);
            self.memory.write_bytes(table, &bytes)?;
            self.memory.write_pointer(self.library.class_table, table)?;
        }
        Ok(self.library.class_table)
    }

    /// What glibc's `toupper` or `tolower` reads in optimized code: a pointer into a table of `int`s, which has the negative
    /// characters before it.
    fn case_table(&mut self, case: Case) -> Result<Pointer, Stop> {
        const POINTER_SIZE: u64 = 8;
        const LEAD: u64 = POINTER_SIZE + 4 * 128;
        const EOF: i32 = -1;
        if self.library.case_tables[case as usize].is_null() {
            let entry = |code: i32| match case {
                _ if code == EOF => EOF,
                Case::Upper => i32::from((code as u8).to_ascii_uppercase()),
                Case::Lower => i32::from((code as u8).to_ascii_lowercase()),
            };
            let bytes: Vec<u8> = (-128..256).map(entry).flat_map(i32::to_le_bytes).collect();
            let holder = self.memory.allocate(POINTER_SIZE + bytes.len() as u64, 8, Kind::Global)?;
            self.memory.write_bytes(holder.plus(POINTER_SIZE), &bytes)?;
            self.memory.write_pointer(holder, holder.plus(LEAD))?;
            self.library.case_tables[case as usize] = holder;
        }
        Ok(self.library.case_tables[case as usize])
    }
}
