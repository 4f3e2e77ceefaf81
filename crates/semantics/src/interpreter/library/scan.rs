//! `scanf` and its kin.

use std::collections::VecDeque;

use super::ctype::is_space;
use super::stdio::{EOF, STDIN, read, stream};
use super::stdlib::parse_integer;
use super::string::text;
use super::{Arguments, Native, Reply};
use crate::interpreter::Machine;
use crate::interpreter::outcome::Stop;

pub fn find(name: &str) -> Option<Native> {
    Some(match name.strip_prefix("__isoc99_").or(name.strip_prefix("__isoc23_")).unwrap_or(name) {
        "scanf" => |m, args| scan(m, Input::Stream(STDIN), args, 0),
        "fscanf" => |m, args| scan(m, Input::Stream(stream(m, args, 0)?), args, 1),
        "sscanf" => |m, args| scan(m, Input::Text(text(m, args, 0)?.iter().copied().collect()), args, 1),
        _ => return None,
    })
}

enum Input {
    Stream(usize),
    Text(VecDeque<u8>),
}

struct Scanner<'a, 'm> {
    machine: &'a mut Machine<'m>,
    input: Input,
    consumed: usize,
    has_met_end: bool,
}

/// What follows a `%`.
struct Conversion<'a> {
    is_stored: bool,
    width: Option<usize>,
    length: &'a [u8],
    letter: u8,
    /// What stands between `[` and `]`.
    set: &'a [u8],
}

/// The template is the argument at `index`, and the places to store to follow it.
fn scan(machine: &mut Machine, input: Input, args: &Arguments, mut index: usize) -> Result<Reply, Stop> {
    let template = text(machine, args, index)?.to_vec();
    let mut rest = &template[..];
    let mut scanner = Scanner { machine, input, consumed: 0, has_met_end: false };
    let mut stored = 0;
    while let Some(&byte) = rest.split_off_first() {
        let matches = match byte {
            _ if is_space(&byte) => scanner.skip_space().map(|()| true)?,
            b'%' => {
                let conversion = Conversion::parse(&mut rest)?;
                let bytes = scanner.convert(&conversion)?;
                if let Some(bytes) = bytes.as_ref().filter(|_| conversion.is_stored) {
                    index += 1;
                    scanner.machine.memory.write_bytes(args.pointer(index)?, bytes)?;
                    stored += i32::from(conversion.letter != b'n');
                }
                bytes.is_some()
            }
            _ => !scanner.take(1, |_, next| next == byte)?.is_empty(),
        };
        if !matches {
            return Ok(Reply::int(if stored == 0 && scanner.has_met_end { EOF } else { stored }));
        }
    }
    Ok(Reply::int(stored))
}

impl<'a> Conversion<'a> {
    fn parse(rest: &mut &'a [u8]) -> Result<Self, Stop> {
        let mut run = |is_part: fn(&u8) -> bool| {
            rest.split_off(..rest.iter().take_while(|byte| is_part(byte)).count()).unwrap_or_default()
        };
        let is_suppressed = !run(|&byte| byte == b'*').is_empty();
        let width = Some(parse_integer(run(u8::is_ascii_digit), 10).0 as usize).filter(|&width| width > 0);
        let length = run(|byte| b"hljztL".contains(byte));
        let malformed = || Stop::undefined("a template for `scanf` ends within a conversion");
        let letter = *rest.split_off_first().ok_or_else(malformed)?;
        let mut set = &[][..];
        if letter == b'[' {
            // A `]` that comes first is a member.
            let lead = 1 + usize::from(rest.starts_with(b"^"));
            let end = lead + rest.iter().skip(lead).position(|&byte| byte == b']').ok_or_else(malformed)?;
            set = &rest[..end];
            *rest = &rest[end + 1..];
        }
        Ok(Self { is_stored: !is_suppressed && letter != b'%', width, length, letter, set })
    }

    fn has_in_set(&self, byte: u8) -> bool {
        let members = self.set.strip_prefix(b"^");
        let list = members.unwrap_or(self.set);
        let in_range = list.windows(3).any(|range| range[1] == b'-' && (range[0]..=range[2]).contains(&byte));
        let is_itself =
            |(index, &member): (usize, &u8)| member == byte && (byte != b'-' || index == 0 || index + 1 == list.len());
        (in_range || list.iter().enumerate().any(is_itself)) != members.is_some()
    }

    fn integer(&self, number: i128) -> Vec<u8> {
        let size = match self.length {
            b"hh" => 1,
            b"h" => 2,
            b"" if self.letter != b'p' => 4,
            _ => 8,
        };
        number.to_le_bytes()[..size].to_vec()
    }
}

impl Scanner<'_, '_> {
    /// Up to `most` bytes, for as long as `goes_on` accepts the next after those so far.
    fn take(&mut self, most: usize, goes_on: impl Fn(&[u8], u8) -> bool) -> Result<Vec<u8>, Stop> {
        let mut taken = Vec::new();
        while taken.len() < most {
            let next = match &mut self.input {
                Input::Stream(descriptor) => read(self.machine, *descriptor, 1, None)?.pop(),
                Input::Text(text) => text.pop_front(),
            };
            self.has_met_end |= next.is_none();
            match (next, &mut self.input) {
                (Some(next), _) if goes_on(&taken, next) => {
                    taken.push(next);
                    continue;
                }
                (Some(next), Input::Text(text)) => text.push_front(next),
                (next, _) => self.machine.library.unread.extend(next),
            }
            break;
        }
        self.consumed += taken.len();
        Ok(taken)
    }

    fn skip_space(&mut self) -> Result<(), Stop> {
        self.take(usize::MAX, |_, next| is_space(&next)).map(drop)
    }

    /// The bytes to store, unless the input does not match.
    fn convert(&mut self, conversion: &Conversion<'_>) -> Result<Option<Vec<u8>>, Stop> {
        if !b"c[n".contains(&conversion.letter) {
            self.skip_space()?;
        }
        let most = conversion.width.unwrap_or(usize::MAX);
        let nonempty = |bytes: Vec<u8>| Some(bytes).filter(|bytes| !bytes.is_empty());
        let string = |bytes: Vec<u8>| nonempty(bytes).map(|bytes| [bytes, vec![0]].concat());
        Ok(match (conversion.letter, conversion.length) {
            (b'%', _) => nonempty(self.take(1, |_, next| next == b'%')?),
            (b'n', _) => Some(conversion.integer(self.consumed as i128)),
            (b'c', b"") => nonempty(self.take(conversion.width.unwrap_or(1), |_, _| true)?),
            (b's', b"") => string(self.take(most, |_, next| !is_space(&next))?),
            (b'[', b"") => string(self.take(most, |_, next| conversion.has_in_set(next))?),
            (b'd' | b'u' | b'i' | b'o' | b'x' | b'X' | b'p', _) => {
                let radix = match conversion.letter {
                    b'i' => 0,
                    b'o' => 8,
                    b'd' | b'u' => 10,
                    _ => 16,
                };
                let is_whole = |text: &[u8]| parse_integer(text, radix).1 == text.len();
                let goes_on = |taken: &[u8], next| {
                    !is_space(&next) && [&b""[..], b"0"].iter().any(|end| is_whole(&[taken, &[next], end].concat()))
                };
                let (number, len) = parse_integer(&self.take(most, goes_on)?, radix);
                (len > 0).then(|| conversion.integer(number))
            }
            (b'f' | b'e' | b'g' | b'F' | b'E' | b'G', b"" | b"l") => {
                let text = self.take(most, |taken, next| starts_float(&[taken, &[next]].concat()))?;
                let text = String::from_utf8_lossy(&text);
                let single = || text.parse::<f32>().ok().map(|number| number.to_le_bytes().to_vec());
                if conversion.length.is_empty() {
                    single()
                } else {
                    text.parse::<f64>().ok().map(|number| number.to_le_bytes().to_vec())
                }
            }
            _ => return Err(Stop::unsupported("this conversion of `scanf`")),
        })
    }
}

/// Can more text make a decimal float of it?
fn starts_float(text: &[u8]) -> bool {
    let Ok(text) = std::str::from_utf8(text) else { return false };
    let word = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    ["infinity", "nan"].iter().any(|name| name.starts_with(&word)) || format!("{text}0").parse::<f64>().is_ok()
}
