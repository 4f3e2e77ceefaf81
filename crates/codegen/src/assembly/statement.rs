//! A statement of inline assembly, and the text that it is once its operands have their places.

use phinery_ir::{GlobalId, Module};
use phinery_x86::{Address, Cond, Reg, Syntax};

use super::LABEL_PREFIX;
use crate::object::symbol_name;

/// What `$n` stands for. A register is given by its position among the statement's inputs and then its results.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    /// With the size of its type.
    Register(usize, u8),
    /// The memory at the address in a register.
    Indirect(usize),
    InFrame(Address),
    /// The memory at a global and an offset.
    Global(GlobalId, i64),
    Number(i64),
    /// The address of a global, plus an offset.
    Symbol(GlobalId, i64),
    /// One of the blocks that it may jump to.
    Label(usize),
    /// A condition that is a result.
    Flag,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub template: Box<[u8]>,
    pub syntax: Syntax,
    pub operands: Vec<Operand>,
    /// For each input, the result whose register it must share.
    pub ties: Vec<Option<usize>>,
    /// The conditions that are results, each with the position of its register.
    pub flags: Vec<(Cond, usize)>,
    /// Some result is written before all the inputs have been read.
    pub has_early_result: bool,
    /// It may push and call.
    pub uses_stack: bool,
}

/// Where the operands have ended up.
pub struct Places<'a> {
    pub module: &'a Module,
    pub registers: &'a [Reg],
    pub in_frame: &'a dyn Fn(Address) -> Address,
    /// A number that no other statement of the module has.
    pub unique: String,
}

impl Statement {
    pub fn names_slot(&self) -> bool {
        self.operands.iter().any(|operand| matches!(operand, Operand::InFrame(_)))
    }

    pub fn fill_in(&self, places: &Places<'_>) -> Result<Vec<u8>, String> {
        let mut text = Vec::from(if self.syntax == Syntax::Intel { ".intel_syntax noprefix\n" } else { "" });
        // `$(`, `$|` and `$)` enclose a variant for each syntax.
        let mut variant = None;
        let mut rest = &self.template[..];
        while let [first, tail @ ..] = rest {
            let is_written = variant.is_none_or(|variant| variant == self.syntax as u32);
            let (piece, length) = match (first, tail) {
                (b'$', [b'$', ..]) => (Vec::from(if self.syntax == Syntax::Att { "$" } else { "" }), 2),
                (b'$', [mark @ (b'(' | b'|' | b')'), ..]) => {
                    let stray = if variant.is_none() && *mark == b'|' { "|" } else { "" };
                    variant = match mark {
                        b'(' => Some(0),
                        b'|' => variant.map(|variant| variant + 1),
                        _ => None,
                    };
                    (stray.into(), 2)
                }
                (b'$', _) => {
                    let (reference, length) = match tail {
                        [b'{', inner @ ..] => inner
                            .iter()
                            .position(|&byte| byte == b'}')
                            .map_or((inner, rest.len()), |end| (&inner[..end], end + 3)),
                        _ => {
                            let digits = tail.iter().take_while(|byte| byte.is_ascii_digit()).count();
                            (&tail[..digits], digits + 1)
                        }
                    };
                    let reference = String::from_utf8_lossy(reference);
                    let piece = if is_written { self.reference(&reference, places) } else { Some(String::new()) };
                    (piece.ok_or_else(|| format!("the operand `${{{reference}}}` in assembly"))?.into(), length)
                }
                _ => (vec![*first], 1),
            };
            // `8$0` means eight bytes after a memory operand, so the digits must not join its own displacement.
            let has_displacement = piece.ends_with(b")") && !matches!(piece[0], b'(' | b')');
            if is_written && has_displacement && text.last().is_some_and(u8::is_ascii_digit) {
                text.push(b'+');
            }
            text.extend(piece.iter().filter(|_| is_written));
            rest = &rest[length..];
        }
        text.extend_from_slice(b"\n.att_syntax\n");
        for &(cond, register) in &self.flags {
            text.extend(format!("set{} %{}\n", cond.name(), places.registers[register].name(1)).bytes());
        }
        Ok(text)
    }

    fn reference(&self, reference: &str, places: &Places<'_>) -> Option<String> {
        let (number, modifier) = reference.split_once(':').unwrap_or((reference, ""));
        let is_att = self.syntax == Syntax::Att;
        let immediate_mark = if is_att && modifier != "c" && modifier != "P" && modifier != "p" { "$" } else { "" };
        let symbol = |id, offset: i64| {
            let name = String::from_utf8(symbol_name(places.module, id)).ok()?;
            let name = if name.chars().all(super::expression::is_in_name) {
                name
            } else {
                format!("\"{}\"", name.replace('\\', r"\\").replace('"', "\\\""))
            };
            Some(if offset == 0 { name } else { format!("{name}{offset:+}") })
        };
        let memory = |displacement: String, base: Reg| {
            let displacement = if modifier == "H" { format!("{displacement}+8") } else { displacement };
            if is_att {
                format!("{displacement}(%{})", base.name(8))
            } else {
                format!("[{} + {displacement}]", base.name(8))
            }
        };
        match (number, modifier) {
            ("", "uid") => return Some(places.unique.clone()),
            ("", "comment") => return Some("#".into()),
            ("", "private") => return Some(".L".into()),
            _ => {}
        }
        Some(match (*self.operands.get(number.parse::<usize>().ok()?)?, modifier) {
            // The template may put a displacement of its own before it.
            (Operand::Register(index, _), "a") if is_att => memory(String::new(), places.registers[index]),
            (Operand::Register(index, _), "a") | (Operand::Indirect(index), _) => {
                memory("0".into(), places.registers[index])
            }
            (Operand::Register(index, bytes), _) => register(places.registers[index], bytes, modifier, is_att)?,
            (Operand::InFrame(address), _) => {
                let address = (places.in_frame)(address);
                memory(address.displacement.to_string(), address.base)
            }
            (Operand::Global(id, offset), "P") => symbol(id, offset)?,
            (Operand::Global(id, offset), _) | (Operand::Symbol(id, offset), "a") => {
                memory(symbol(id, offset)?, Reg::RIP)
            }
            (Operand::Number(number), "n") => number.wrapping_neg().to_string(),
            (Operand::Number(number), "a") => number.to_string(),
            (Operand::Number(number), _) => format!("{immediate_mark}{number}"),
            (Operand::Symbol(id, offset), "") if !is_att => format!("offset {}", symbol(id, offset)?),
            (Operand::Symbol(id, offset), _) => format!("{immediate_mark}{}", symbol(id, offset)?),
            (Operand::Label(index), _) => {
                format!("{}{LABEL_PREFIX}{index}", if modifier == "l" { "" } else { immediate_mark })
            }
            (Operand::Flag, _) => return None,
        })
    }
}

fn register(register: Reg, bytes: u8, modifier: &str, is_att: bool) -> Option<String> {
    let name = match (modifier, register.is_general()) {
        ("" | "V", _) => register.name(bytes),
        ("b", true) => register.name(1),
        ("h", true) => register.high_byte()?.name(1),
        ("w", true) => register.name(2),
        ("k", true) => register.name(4),
        ("q" | "A", true) => register.name(8),
        ("x", false) => register.name(16),
        ("t", false) => register.name(32),
        _ => return None,
    };
    let mark = match modifier {
        _ if !is_att => "",
        "V" => "",
        "A" => "*%",
        _ => "%",
    };
    Some(format!("{mark}{name}"))
}
