//! Turns `instructions.txt` into the enum `Op` and its table of forms.

use std::fmt::Write;
use std::path::PathBuf;

fn main() {
    println!("cargo::rerun-if-changed=instructions.txt");
    let table = std::fs::read_to_string("instructions.txt").expect("the table is readable");
    let rows: Vec<Vec<&str>> = table
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| line.split_whitespace().collect())
        .collect();

    let mut variants = String::new();
    let mut all = String::new();
    let mut forms = String::new();
    for row in &rows {
        let variant: String = row[0].split('.').map(capitalized).collect();
        writeln!(variants, "{variant},").unwrap();
        writeln!(all, "Op::{variant},").unwrap();
        writeln!(forms, "{},", form(row)).unwrap();
    }
    let code = format!(
        "/// One form of one instruction.\n#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]\n#[repr(u16)]\n\
         pub enum Op {{ {variants} }}\n\
         impl Op {{ pub const ALL: &[Op] = &[{all}]; }}\n\
         static FORMS: [Form; {}] = [{forms}];\n",
        rows.len()
    );
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets it"));
    std::fs::write(out.join("forms.rs"), code).expect("the output folder is writable");
}

fn capitalized(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}

/// The expression that builds one row's `Form`.
fn form(row: &[&str]) -> String {
    let mnemonic = row[0].split('.').next().unwrap_or_default();
    let operands: Vec<String> = row[1].split(',').filter(|&word| word != "-").map(operand).collect();
    let mut form = format!("Form::new({mnemonic:?}, &[{}], {})", operands.join(", "), encoding(row[2]));
    for &word in &row[3..] {
        form += &match word.split_once('=') {
            Some(("wide", feature)) => format!(".needing_when_wide(Features::{})", feature.to_uppercase()),
            Some((list, registers)) => {
                let registers: Vec<_> =
                    registers.split(',').map(|name| format!("Reg::{}", name.to_uppercase())).collect();
                format!(".that_{list}(&[{}])", registers.join(", "))
            }
            None if word.chars().all(|letter| "bwdqxyY".contains(letter)) => format!(".in_sizes(b{word:?})"),
            None if TRAITS.contains(&word) => format!(".with(Traits::{})", word.to_uppercase()),
            None => format!(".needing(Features::{})", word.replace('.', "_").to_uppercase()),
        };
    }
    form
}

const TRAITS: &[&str] =
    &["sse", "vex", "legacy", "flags", "tests", "result", "logic", "commutes", "unaligned", "bitstring", "cc", "rexw"];

fn encoding(text: &str) -> String {
    let (bytes, digit) = text.split_once('/').map_or((text, None), |(bytes, digit)| (bytes, digit.parse::<u8>().ok()));
    let mut parts = bytes.split('.').peekable();
    let prefix = parts.next_if(|part| ["66", "f2", "f3"].contains(part)).unwrap_or("00");
    let map = match parts.next_if(|part| part.starts_with("0f")) {
        None => "Primary",
        Some("0f") => "Escape",
        Some("0f38") => "Escape38",
        Some(_) => "Escape3a",
    };
    let opcode = parts.next().expect("an opcode");
    let tail = parts.next().map(|byte| u8::from_str_radix(byte, 16).expect("a byte"));
    format!("Encoding {{ prefix: 0x{prefix}, map: Map::{map}, opcode: 0x{opcode}, tail: {tail:?}, digit: {digit:?} }}")
}

fn operand(word: &str) -> String {
    let kind = word.trim_start_matches(['=', '+', '~']);
    let access = match &word[..word.len() - kind.len()] {
        "=" => "Write",
        "+" => "Modify",
        "~" => "Exchange",
        _ => "Read",
    };
    let (stem, number) = kind.split_at(kind.find(|letter: char| !letter.is_ascii_alphabetic()).unwrap_or(kind.len()));
    let extent = match number.strip_prefix('/') {
        Some(divisor) => format!("Fraction({divisor})"),
        None => number.parse::<u32>().map_or("Fraction(1)".into(), |bits| format!("Bytes({})", bits / 8)),
    };
    // A vector register is never narrower than 128 bits, whatever part of it is read.
    let vector_extent = if number.is_empty() { "Fraction(1)" } else { "Bytes(16)" };
    let (field, bank, register, memory) = match (kind, stem) {
        ("cl", _) => ("Fixed(Reg::RCX)", "General", "Bytes(1)", "Absent"),
        ("ax", _) => ("Fixed(Reg::RAX)", "General", "Bytes(2)", "Absent"),
        ("xmm0", _) => ("Fixed(Reg::XMM0)", "Vector", "Bytes(16)", "Absent"),
        ("st0", _) => ("Fixed(Reg::ST0)", "X87", "Bytes(10)", "Absent"),
        ("st", _) => ("Rm", "X87", "Bytes(10)", "Absent"),
        ("r32m8", _) => ("Rm", "General", "Bytes(4)", "Bytes(1)"),
        ("r32m16", _) => ("Rm", "General", "Bytes(4)", "Bytes(2)"),
        ("m", _) => ("Rm", "General", "Absent", "Bytes(0)"),
        ("ib", _) => ("Immediate(Immediate::Byte)", "General", "Absent", "Absent"),
        ("iw", _) => ("Immediate(Immediate::Word)", "General", "Absent", "Absent"),
        ("id", _) => ("Immediate(Immediate::Dword)", "General", "Absent", "Absent"),
        ("i", _) => ("Immediate(Immediate::Sized)", "General", "Absent", "Absent"),
        ("iq", _) => ("Immediate(Immediate::Full)", "General", "Absent", "Absent"),
        (_, "r") => ("Reg", "General", &*extent, "Absent"),
        (_, "v") => ("Vvvv", "General", &*extent, "Absent"),
        (_, "o") => ("Opcode", "General", &*extent, "Absent"),
        (_, "rm") => ("Rm", "General", &*extent, &*extent),
        (_, "rr") => ("Rm", "General", &*extent, "Absent"),
        (_, "m" | "ms" | "mx") => ("Rm", "General", "Absent", &*extent),
        (_, "x") => ("Reg", "Vector", vector_extent, "Absent"),
        (_, "xv") => ("Vvvv", "Vector", vector_extent, "Absent"),
        (_, "xi") => ("InImmediate", "Vector", vector_extent, "Absent"),
        (_, "xm") => ("Rm", "Vector", vector_extent, &*extent),
        (_, "xr") => ("Rm", "Vector", vector_extent, "Absent"),
        _ => panic!("unknown operand `{word}`"),
    };
    format!(
        "OperandForm {{ access: Access::{access}, field: Field::{field}, bank: Bank::{bank}, \
         register: Extent::{register}, memory: Extent::{memory} }}"
    )
}
