//! `<stdlib.h>`, and C++'s allocation and start-up.

use super::ctype::is_space;
use super::string::text;
use super::{Arguments, Native, Reply};
use crate::interpreter::accesses::SIGSEGV;
use crate::interpreter::memory::{Kind, Pointer};
use crate::interpreter::outcome::Stop;
use crate::interpreter::{FaultKind, Machine};

/// What `malloc` aligns to.
const HEAP_ALIGN: u64 = 16;
const ENOMEM: i32 = 12;

pub fn find(name: &str) -> Option<Native> {
    Some(match name.strip_prefix("__isoc23_").unwrap_or(name) {
        "malloc" => |m, args| Ok(allocate(m, args.unsigned(0)?, HEAP_ALIGN).into()),
        "calloc" => |m, args| Ok(allocate(m, args.unsigned(0)?.saturating_mul(args.unsigned(1)?), HEAP_ALIGN).into()),
        "aligned_alloc" | "memalign" => |m, args| Ok(allocate(m, args.unsigned(1)?, args.unsigned(0)?).into()),
        "posix_memalign" => |m, args| {
            let pointer = allocate(m, args.unsigned(2)?, args.unsigned(1)?);
            m.memory.write_pointer(args.pointer(0)?, pointer)?;
            Ok(Reply::int(if pointer.is_null() { ENOMEM } else { 0 }))
        },
        "_Znwm" | "_Znam" => |m, args| Ok(m.memory.allocate(args.unsigned(0)?, HEAP_ALIGN, Kind::Heap)?.into()),
        "realloc" => realloc,
        "free" | "_ZdlPv" | "_ZdaPv" | "_ZdlPvm" | "_ZdaPvm" => {
            |m, args| free(m, args.pointer(0)?).map(|()| Reply::NOTHING)
        }
        "exit" => |_, args| Err(Stop::Exit(args.signed(0)? as i32)),
        "_exit" | "_Exit" => |_, args| Err(Stop::ExitAtOnce(args.signed(0)? as i32)),
        "abort" | "_ZSt9terminatev" => |_, _| Err(Stop::fault(FaultKind::Aborted, "the program has aborted")),
        "__assert_fail" => |m, args| {
            let assertion = String::from_utf8_lossy(text(m, args, 0)?);
            Err(Stop::fault(FaultKind::Aborted, format!("the assertion `{assertion}` has failed")))
        },
        // No other signal is ever raised.
        "signal" => |m, args| match args.bits(0)? {
            SIGSEGV => Ok(std::mem::replace(&mut m.library.fault_handler, args.pointer(1)?).into()),
            _ => Ok(Pointer::NULL.into()),
        },
        "atexit" | "__cxa_atexit" => |m, args| {
            m.library.exit_handlers.push((args.pointer(0)?, args.pointer(1).unwrap_or_default()));
            Ok(Reply::NOTHING)
        },
        "__cxa_guard_acquire" => |m, args| Ok(Reply::int(m.memory.bytes(args.pointer(0)?, 1)? == [0])),
        "__cxa_guard_release" => |m, args| m.memory.write_bytes(args.pointer(0)?, &[1]).map(|()| Reply::NOTHING),
        "__errno_location" => |m, _| {
            if m.library.errno.is_null() {
                m.library.errno = m.memory.allocate(4, 4, Kind::Global)?;
            }
            Ok(m.library.errno.into())
        },
        // The program has no environment, and its time stands still.
        "getenv" | "clock" | "time" | "__cxa_guard_abort" => |_, _| Ok(Reply::Value(0)),
        "abs" | "labs" | "llabs" => |_, args| Ok(Reply::int(args.signed(0)?.unsigned_abs())),
        "atoi" | "atol" | "atoll" => |m, args| Ok(Reply::int(parse_integer(text(m, args, 0)?, 10).0)),
        "strtol" | "strtoll" => {
            |m, args| convert_integer(m, args).map(|number| Reply::int(number.clamp(i64::MIN.into(), i64::MAX.into())))
        }
        "strtoul" | "strtoull" => |m, args| {
            convert_integer(m, args).map(|number| Reply::int(if number.abs() > u64::MAX.into() { -1 } else { number }))
        },
        "atof" => |m, args| Ok(Reply::int(parse_float(text(m, args, 0)?).0.to_bits())),
        "strtod" => |m, args| {
            let (number, length) = parse_float(text(m, args, 0)?);
            report_end(m, args, length).map(|()| Reply::int(number.to_bits()))
        },
        "qsort" => qsort,
        _ => return None,
    })
}

fn allocate(machine: &mut Machine, size: u64, align: u64) -> Pointer {
    let align = Some(align.max(HEAP_ALIGN)).filter(|align| align.is_power_of_two() && *align <= 1 << 30);
    align.and_then(|align| machine.memory.allocate(size, align, Kind::Heap).ok()).unwrap_or(Pointer::NULL)
}

pub fn free(machine: &mut Machine, pointer: Pointer) -> Result<(), Stop> {
    if !pointer.is_null() {
        machine.memory.heap_size(pointer)?;
        machine.memory.release(pointer);
    }
    Ok(())
}

fn realloc(machine: &mut Machine, args: &Arguments) -> Result<Reply, Stop> {
    let old = args.pointer(0)?;
    let size = args.unsigned(1)?;
    let kept = if old.is_null() { 0 } else { machine.memory.heap_size(old)?.min(size) };
    let new = allocate(machine, size, HEAP_ALIGN);
    if !new.is_null() {
        machine.memory.copy(new, old, kept)?;
        free(machine, old)?;
    }
    Ok(new.into())
}

fn convert_integer(machine: &mut Machine, args: &Arguments) -> Result<i128, Stop> {
    let (number, length) = parse_integer(text(machine, args, 0)?, args.unsigned(2)?.min(36) as u32);
    report_end(machine, args, length).map(|()| number)
}

fn report_end(machine: &mut Machine, args: &Arguments, length: usize) -> Result<(), Stop> {
    let start = args.pointer(0)?;
    let end = args.pointer(1)?;
    if end.is_null() { Ok(()) } else { machine.memory.write_pointer(end, start.plus(length as u64)) }
}

/// The number that `text` starts with, and how many bytes it takes.
pub(super) fn parse_integer(text: &[u8], radix: u32) -> (i128, usize) {
    let signed = &text[text.iter().take_while(|byte| is_space(byte)).count()..];
    let unsigned = signed.strip_prefix(b"-").or(signed.strip_prefix(b"+")).unwrap_or(signed);
    let (radix, digits) = match (radix, unsigned) {
        (0 | 16, [b'0', b'x' | b'X', digit, ..]) if digit.is_ascii_hexdigit() => (16, &unsigned[2..]),
        (0, [b'0', ..]) => (8, unsigned),
        (0 | 1, _) => (10, unsigned),
        _ => (radix, unsigned),
    };
    let values = digits.iter().map_while(|&byte| char::from(byte).to_digit(radix));
    let magnitude =
        values.clone().fold(0i128, |sum, digit| sum.saturating_mul(radix.into()).saturating_add(digit.into()));
    let length = Some(values.count()).filter(|&count| count > 0).map_or(0, |count| text.len() - digits.len() + count);
    (if signed.starts_with(b"-") { -magnitude } else { magnitude }, length)
}

/// The longest decimal number that `text` starts with, and how many bytes it takes.
fn parse_float(text: &[u8]) -> (f64, usize) {
    let start = text.iter().take_while(|byte| is_space(byte)).count();
    let longest = text[start..].iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
    let parse = |end: usize| Some((std::str::from_utf8(&text[start..end]).ok()?.parse().ok()?, end));
    (start..=start + longest).rev().find_map(parse).unwrap_or((0.0, 0))
}

/// A merge sort of the elements' indices, since the comparison may fail or be inconsistent.
fn qsort(machine: &mut Machine, args: &Arguments) -> Result<Reply, Stop> {
    let array = args.pointer(0)?;
    let count = args.unsigned(1)?;
    let size = args.unsigned(2)?;
    let compare = args.pointer(3)?;
    let bytes = count.saturating_mul(size);
    let unsorted = machine.memory.allocate(bytes, HEAP_ALIGN, Kind::Heap)?;
    machine.memory.copy(unsorted, array, bytes)?;
    let mut order: Vec<u64> = (0..count.min(bytes)).map(|index| index * size).collect();
    let mut run = 1;
    while run < order.len() {
        let mut merged = Vec::with_capacity(order.len());
        for pair in order.chunks(2 * run) {
            let (mut left, mut right) = pair.split_at(run.min(pair.len()));
            while let ([a, ..], [b, ..]) = (left, right) {
                let verdict = machine.call_back(compare, &[array.plus(*a).into(), array.plus(*b).into()])?;
                let verdict = verdict.first().map_or(Ok(0), |slot| slot.defined("a comparison returns poison"))?;
                merged.extend(if verdict as i32 > 0 { right.split_off_first() } else { left.split_off_first() });
            }
            merged.extend(left.iter().chain(right));
        }
        order = merged;
        run *= 2;
    }
    for (index, offset) in (0..).zip(order) {
        machine.memory.copy(array.plus(index * size), unsorted.plus(offset), size)?;
    }
    free(machine, unsorted).map(|()| Reply::NOTHING)
}
