//! `<stdio.h>`, for the three standard streams.

use phinery_ir::GlobalId;

use super::format::{Source, format};
use super::string::text;
use super::{Arguments, Native, Reply};
use crate::interpreter::memory::{Kind, Pointer};
use crate::interpreter::outcome::Stop;
use crate::interpreter::{FaultKind, Machine};

pub(super) const STDIN: usize = 0;
const STDOUT: usize = 1;
const STDERR: usize = 2;
pub(super) const EOF: i32 = -1;

pub fn find(name: &str) -> Option<Native> {
    Some(match name {
        "printf" => |m, args| print(m, STDOUT, args, 0, Source::Arguments(1)),
        "vprintf" => |m, args| print(m, STDOUT, args, 0, Source::List(args.pointer(1)?)),
        "fprintf" => |m, args| print(m, stream(m, args, 0)?, args, 1, Source::Arguments(2)),
        "vfprintf" => |m, args| print(m, stream(m, args, 0)?, args, 1, Source::List(args.pointer(2)?)),
        "sprintf" => |m, args| print_into(m, u64::MAX, args, 1, Source::Arguments(2)),
        "vsprintf" => |m, args| print_into(m, u64::MAX, args, 1, Source::List(args.pointer(2)?)),
        "snprintf" => |m, args| print_into(m, args.unsigned(1)?, args, 2, Source::Arguments(3)),
        "vsnprintf" => |m, args| print_into(m, args.unsigned(1)?, args, 2, Source::List(args.pointer(3)?)),
        "puts" => |m, args| write(m, STDOUT, &[text(m, args, 0)?, b"\n"].concat()),
        "fputs" => |m, args| {
            let string = text(m, args, 0)?.to_vec();
            write(m, stream(m, args, 1)?, &string)
        },
        "putchar" => |m, args| put_byte(m, STDOUT, args),
        "putc" | "fputc" => |m, args| put_byte(m, stream(m, args, 1)?, args),
        "fwrite" => |m, args| {
            let bytes = m.memory.bytes(args.pointer(0)?, args.unsigned(1)?.saturating_mul(args.unsigned(2)?))?.to_vec();
            write(m, stream(m, args, 3)?, &bytes)?;
            Ok(Reply::int(if bytes.is_empty() { 0 } else { args.unsigned(2)? }))
        },
        "write" => |m, args| {
            let bytes = m.memory.bytes(args.pointer(1)?, args.unsigned(2)?)?.to_vec();
            write(m, args.unsigned(0)? as usize, &bytes)
        },
        "fflush" => |m, _| m.streams.output.flush().map(|()| Reply::NOTHING).map_err(failed),
        "ferror" => |_, _| Ok(Reply::Value(0)),
        "getchar" => |m, _| get_byte(m, STDIN),
        "getc" | "fgetc" => |m, args| get_byte(m, stream(m, args, 0)?),
        "fread" => |m, args| {
            let bytes = read(m, stream(m, args, 3)?, args.unsigned(1)?.saturating_mul(args.unsigned(2)?), None)?;
            m.memory.write_bytes(args.pointer(0)?, &bytes)?;
            Ok(Reply::int((bytes.len() as u64).checked_div(args.unsigned(1)?).unwrap_or(0)))
        },
        "fgets" => |m, args| {
            let line = read(m, stream(m, args, 2)?, args.unsigned(1)?.saturating_sub(1), Some(b'\n'))?;
            if line.is_empty() {
                return Ok(Pointer::NULL.into());
            }
            m.memory.write_bytes(args.pointer(0)?, &[&line[..], &[0]].concat())?;
            Ok(args.pointer(0)?.into())
        },
        _ => return None,
    })
}

fn failed(error: std::io::Error) -> Stop {
    Stop::fault(FaultKind::Aborted, format!("the program's input or output has failed: {error}"))
}

/// The file descriptor of a `FILE *` argument.
pub(super) fn stream(machine: &Machine, args: &Arguments, index: usize) -> Result<usize, Stop> {
    let file = args.pointer(index)?;
    let descriptor = machine.library.files.iter().position(|&known| known == file && !file.is_null());
    descriptor.ok_or_else(|| Stop::undefined("a pointer that is no `FILE` is used as one"))
}

fn write(machine: &mut Machine, descriptor: usize, bytes: &[u8]) -> Result<Reply, Stop> {
    let streams = &mut machine.streams;
    let written = match descriptor {
        STDOUT => streams.output.write_all(bytes),
        STDERR => streams.output.flush().and_then(|()| streams.errors.write_all(bytes)),
        _ => return Ok(Reply::int(EOF)),
    };
    written.map(|()| Reply::size(bytes.len())).map_err(failed)
}

fn put_byte(machine: &mut Machine, descriptor: usize, args: &Arguments) -> Result<Reply, Stop> {
    let byte = args.bits(0)? as u8;
    write(machine, descriptor, &[byte]).map(|_| Reply::int(byte))
}

/// Up to `limit` bytes, and none after `last`.
pub(super) fn read(machine: &mut Machine, descriptor: usize, limit: u64, last: Option<u8>) -> Result<Vec<u8>, Stop> {
    let mut bytes = Vec::new();
    let mut byte = [0];
    while descriptor == STDIN && (bytes.len() as u64) < limit {
        match machine.library.unread.pop() {
            Some(unread) => byte = [unread],
            None if machine.streams.input.read(&mut byte).map_err(failed)? == 1 => {}
            None => break,
        }
        bytes.extend(byte);
        if last == Some(byte[0]) {
            break;
        }
    }
    Ok(bytes)
}

fn get_byte(machine: &mut Machine, descriptor: usize) -> Result<Reply, Stop> {
    Ok(Reply::int(read(machine, descriptor, 1, None)?.first().map_or(EOF, |&byte| byte.into())))
}

fn print(
    machine: &mut Machine,
    descriptor: usize,
    args: &Arguments,
    template: usize,
    source: Source,
) -> Result<Reply, Stop> {
    let bytes = format(machine, args, template, source)?;
    write(machine, descriptor, &bytes)
}

/// Prints into the first argument, which has `room` bytes.
fn print_into(
    machine: &mut Machine,
    room: u64,
    args: &Arguments,
    template: usize,
    source: Source,
) -> Result<Reply, Stop> {
    let bytes = format(machine, args, template, source)?;
    if let Some(room) = room.checked_sub(1) {
        let kept = &bytes[..room.min(bytes.len() as u64) as usize];
        machine.memory.write_bytes(args.pointer(0)?, &[kept, &[0]].concat())?;
    }
    Ok(Reply::size(bytes.len()))
}

impl Machine<'_> {
    /// The object of a variable that the module only declares. The library has the standard streams.
    pub(in crate::interpreter) fn external_variable(&mut self, id: GlobalId, align: u64) -> Result<Pointer, Stop> {
        let name = self.module.name(id);
        let Some(descriptor) = [&b"stdin"[..], b"stdout", b"stderr"].iter().position(|&known| known == name) else {
            return self.memory.allocate(0, align, Kind::External(id));
        };
        self.library.files[descriptor] = self.memory.allocate(0, 8, Kind::External(id))?;
        let variable = self.memory.allocate(8, 8, Kind::Global)?;
        self.memory.write_pointer(variable, self.library.files[descriptor]).map(|()| variable)
    }
}
