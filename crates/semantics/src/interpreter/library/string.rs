//! `<string.h>`.

use std::cmp::Ordering;

use super::{Arguments, Native, Reply};
use crate::interpreter::Machine;
use crate::interpreter::memory::{Kind, Pointer};
use crate::interpreter::outcome::Stop;
use crate::interpreter::slots::NOT_POISON;

pub fn find(name: &str) -> Option<Native> {
    Some(match name {
        "memcpy" => memcpy,
        "memmove" => memmove,
        "memset" => memset,
        "memcmp" | "bcmp" => |m, args| {
            let size = args.unsigned(2)?;
            Ok(order(m.memory.bytes(args.pointer(0)?, size)?.cmp(m.memory.bytes(args.pointer(1)?, size)?)))
        },
        "memchr" => |m, args| {
            let length = m.memory.bytes_until(args.pointer(0)?, args.bits(1)? as u8, args.unsigned(2)?)?.len();
            found(args, ((length as u64) < args.unsigned(2)?).then_some(length))
        },
        "memrchr" => |m, args| {
            let bytes = m.memory.bytes(args.pointer(0)?, args.unsigned(2)?)?;
            let wanted = args.bits(1)? as u8;
            found(args, bytes.iter().rposition(|&byte| byte == wanted))
        },
        "strlen" => |m, args| Ok(Reply::size(text(m, args, 0)?.len())),
        "strnlen" => |m, args| Ok(Reply::size(prefix(m, args, 0, 1)?.len())),
        "strcmp" | "strcoll" => |m, args| Ok(order(text(m, args, 0)?.cmp(text(m, args, 1)?))),
        "strncmp" => |m, args| Ok(order(prefix(m, args, 0, 2)?.cmp(prefix(m, args, 1, 2)?))),
        "strcpy" => |m, args| put(m, args, 0, text(m, args, 1)?.to_vec()),
        "stpcpy" => |m, args| {
            let source = text(m, args, 1)?.to_vec();
            let end = args.pointer(0)?.plus(source.len() as u64);
            put(m, args, 0, source).map(|_| end.into())
        },
        "strcat" => |m, args| put(m, args, text(m, args, 0)?.len(), text(m, args, 1)?.to_vec()),
        "strncat" => |m, args| put(m, args, text(m, args, 0)?.len(), prefix(m, args, 1, 2)?.to_vec()),
        "strncpy" => |m, args| {
            let source = prefix(m, args, 1, 2)?.to_vec();
            let (copied, padding) =
                m.memory.bytes_mut(args.pointer(0)?, args.unsigned(2)?, NOT_POISON)?.split_at_mut(source.len());
            copied.copy_from_slice(&source);
            padding.fill(0);
            Ok(args.pointer(0)?.into())
        },
        "strdup" => |m, args| {
            let string = text(m, args, 0)?.to_vec();
            Ok(m.new_string(&string)?.into())
        },
        "strchr" => |m, args| {
            let string = text(m, args, 0)?;
            let wanted = args.bits(1)? as u8;
            found(args, string.iter().chain(&[0]).position(|&byte| byte == wanted))
        },
        "strrchr" => |m, args| {
            let string = text(m, args, 0)?;
            let wanted = args.bits(1)? as u8;
            found(args, if wanted == 0 { Some(string.len()) } else { string.iter().rposition(|&byte| byte == wanted) })
        },
        "strstr" => |m, args| {
            let string = text(m, args, 0)?;
            let wanted = text(m, args, 1)?;
            found(args, (0..=string.len()).find(|&start| string[start..].starts_with(wanted)))
        },
        "strspn" => |m, args| Ok(Reply::size(span(m, args, true)?)),
        "strcspn" => |m, args| Ok(Reply::size(span(m, args, false)?)),
        "strpbrk" => |m, args| {
            let length = span(m, args, false)?;
            found(args, (length < text(m, args, 0)?.len()).then_some(length))
        },
        _ => return None,
    })
}

pub fn memcpy(machine: &mut Machine, args: &Arguments) -> Result<Reply, Stop> {
    let size = args.unsigned(2)?;
    if size > 0 && (1..size).contains(&args.pointer(0)?.address.abs_diff(args.pointer(1)?.address)) {
        return Err(Stop::undefined("`memcpy` between ranges that overlap"));
    }
    memmove(machine, args)
}

pub fn memmove(machine: &mut Machine, args: &Arguments) -> Result<Reply, Stop> {
    if args.unsigned(2)? > 0 {
        machine.memory.copy(args.pointer(0)?, args.pointer(1)?, args.unsigned(2)?)?;
    }
    Ok(Reply::Value(args.slot(0)?.bits))
}

pub fn memset(machine: &mut Machine, args: &Arguments) -> Result<Reply, Stop> {
    if args.unsigned(2)? > 0 {
        let byte = args.slot(1)?;
        machine.memory.bytes_mut(args.pointer(0)?, args.unsigned(2)?, byte.poison)?.fill(byte.bits as u8);
    }
    Ok(Reply::Value(args.slot(0)?.bits))
}

pub fn text<'a>(machine: &'a Machine, args: &Arguments, index: usize) -> Result<&'a [u8], Stop> {
    machine.memory.string(args.pointer(index)?)
}

/// A string, cut to the length that the argument `limit` gives.
fn prefix<'a>(machine: &'a Machine, args: &Arguments, index: usize, limit: usize) -> Result<&'a [u8], Stop> {
    machine.memory.bytes_until(args.pointer(index)?, 0, args.unsigned(limit)?)
}

fn order(ordering: Ordering) -> Reply {
    Reply::int(ordering as i8)
}

/// The pointer this far into the first argument, or null.
fn found(args: &Arguments, offset: Option<usize>) -> Result<Reply, Stop> {
    let start = args.pointer(0)?;
    Ok(offset.map_or(Pointer::NULL, |offset| start.plus(offset as u64)).into())
}

/// Writes a string this far into the first argument.
fn put(machine: &mut Machine, args: &Arguments, offset: usize, mut string: Vec<u8>) -> Result<Reply, Stop> {
    string.push(0);
    machine.memory.write_bytes(args.pointer(0)?.plus(offset as u64), &string)?;
    Ok(args.pointer(0)?.into())
}

fn span(machine: &Machine, args: &Arguments, listed: bool) -> Result<usize, Stop> {
    let list = text(machine, args, 1)?;
    Ok(text(machine, args, 0)?.iter().take_while(|byte| list.contains(byte) == listed).count())
}

impl Machine<'_> {
    pub(in crate::interpreter) fn new_string(&mut self, string: &[u8]) -> Result<Pointer, Stop> {
        let pointer = self.memory.allocate(string.len() as u64 + 1, 16, Kind::Heap)?;
        self.memory.write_bytes(pointer, string).map(|()| pointer)
    }
}
