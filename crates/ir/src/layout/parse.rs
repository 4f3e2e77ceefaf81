//! Reads the text of a `target datalayout`.

use std::fmt;

use super::{Alignment, DataLayout, PointerLayout};
use crate::Align;

/// What is wrong with a data layout.
#[derive(Debug, PartialEq, Eq)]
pub struct LayoutError {
    /// The part between dashes that is wrong.
    pub specification: String,
    pub problem: &'static str,
}

impl fmt::Display for LayoutError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "invalid data layout at `{}`: {}", self.specification, self.problem)
    }
}

impl std::error::Error for LayoutError {}

type Parsed<T> = Result<T, &'static str>;

fn require(holds: bool, problem: &'static str) -> Parsed<()> {
    if holds { Ok(()) } else { Err(problem) }
}

fn number_below(text: &str, bound: u32) -> Option<u32> {
    text.parse().ok().filter(|&number| number < bound && !text.starts_with('+'))
}

fn address_space(text: &str) -> Parsed<u32> {
    number_below(text, 1 << 24).ok_or("an address space must be a number below 2^24")
}

fn width(text: &str) -> Parsed<u32> {
    number_below(text, 1 << 24).filter(|&bits| bits > 0).ok_or("a size must be a number from 1 to 2^24 - 1")
}

fn align(text: &str) -> Parsed<Align> {
    let bits = number_below(text, 1 << 16).filter(|bits| bits.is_multiple_of(8));
    bits.and_then(|bits| Align::new((bits / 8).into())).ok_or("an alignment must be 8 times a power of two, below 2^16")
}

fn alignment(abi: Align, preferred: Option<&&str>) -> Parsed<Alignment> {
    let preferred = preferred.map_or(Ok(abi), |text| align(text))?;
    require(preferred >= abi, "the preferred alignment is less than the ABI alignment")?;
    Ok(Alignment { abi, preferred })
}

fn set<T>(table: &mut Vec<(u32, T)>, key: u32, value: T) {
    match table.binary_search_by_key(&key, |entry| entry.0) {
        Ok(index) => table[index].1 = value,
        Err(index) => table.insert(index, (key, value)),
    }
}

impl DataLayout {
    /// The default layout, with the changes that `text` makes.
    pub fn parse(text: &str) -> Result<Self, LayoutError> {
        let mut layout = Self::default();
        for specification in text.split('-').filter(|_| !text.is_empty()) {
            let error = |problem| LayoutError { specification: specification.into(), problem };
            layout.apply(specification).map_err(error)?;
        }
        Ok(layout)
    }

    fn apply(&mut self, specification: &str) -> Parsed<()> {
        let mut letters = specification.chars();
        let letter = letters.next().ok_or("a specification is empty")?;
        let rest = letters.as_str();
        let fields: Vec<&str> = rest.split(':').collect();
        match (letter, &fields[..]) {
            ('e' | 'E', [""]) => self.big_endian = letter == 'E',
            // Nothing asks for the stack's alignment, so it is only checked.
            ('S', ["0"]) => {}
            ('S', _) => _ = align(rest)?,
            ('P', _) => self.program_address_space = address_space(rest)?,
            ('A', _) => self.alloca_address_space = address_space(rest)?,
            ('G', _) => self.global_address_space = address_space(rest)?,
            ('F', _) => drop(align(rest.strip_prefix(['i', 'n']).ok_or("expected `Fi` or `Fn`")?)?),
            ('m', ["", "e" | "l" | "m" | "o" | "x" | "w" | "a"]) => {}
            ('m', _) => return Err("expected `m:` and one of the letters e, l, m, o, x, w and a"),
            // Early releases described the alignment of stack objects here, and LLVM still reads past it.
            ('s', _) => {}
            ('n', ["i", spaces @ ..]) if !spaces.is_empty() => {
                for space in spaces {
                    self.mark_non_integral(address_space(space)?)?;
                }
            }
            ('n', widths) => {
                for text in widths {
                    self.legal_int_widths.push(width(text)?);
                }
            }
            ('a', [size, abi, preferred @ ..]) if preferred.len() <= 1 => {
                require(size.is_empty() || number_below(size, 1).is_some(), "the size of an aggregate must be zero")?;
                let abi = if number_below(abi, 1).is_some() { Align::ONE } else { align(abi)? };
                self.aggregates = alignment(abi, preferred.first())?;
            }
            ('a', _) => return Err("expected `a:<abi>[:<pref>]`"),
            ('i' | 'f' | 'v', [size, abi, preferred @ ..]) if preferred.len() <= 1 => {
                let size = width(size)?;
                let abi = align(abi)?;
                require((letter, size) != ('i', 8) || abi == Align::ONE, "i8 must be aligned to 8 bits")?;
                let table = match letter {
                    'i' => &mut self.ints,
                    'f' => &mut self.floats,
                    _ => &mut self.vectors,
                };
                set(table, size, alignment(abi, preferred.first())?);
            }
            ('i' | 'f' | 'v', _) => return Err("expected `<size>:<abi>[:<pref>]` after the letter"),
            ('p', [space, size, abi, more @ ..]) if more.len() <= 2 => {
                let space = self.pointer_space(space)?;
                let size = width(size)?;
                let index_width = more.get(1).map_or(Ok(size), |text| width(text))?;
                require(index_width <= size, "the index is wider than the pointer")?;
                let alignment = alignment(align(abi)?, more.first())?;
                set(&mut self.pointers, space, PointerLayout { width: size, index_width, alignment });
            }
            ('p', _) => return Err("expected `p[<flags>][<as>][(<name>)]:<size>:<abi>[:<pref>[:<idx>]]`"),
            _ => return Err("no specification starts like this"),
        }
        Ok(())
    }

    /// Reads `[<flags>][<as>][(<name>)]`.
    fn pointer_space(&mut self, text: &str) -> Parsed<u32> {
        let named = text.strip_suffix(')').and_then(|text| text.split_once('('));
        let flagged = named.map_or(text, |(flagged, _)| flagged);
        let digits = flagged.trim_start_matches(['u', 'e']);
        let space = if digits.is_empty() { 0 } else { address_space(digits)? };
        if digits.len() < flagged.len() {
            self.mark_non_integral(space)?;
        }
        if let Some((_, name)) = named {
            let is_free = self.named_address_space(name.as_bytes()).is_none();
            require(is_free && !name.is_empty(), "an address space's name must be new, and not `A`, `G` or `P`")?;
            self.space_names.push((name.into(), space));
        }
        Ok(space)
    }

    fn mark_non_integral(&mut self, space: u32) -> Parsed<()> {
        self.non_integral_spaces.push(space);
        require(space != 0, "address space 0 cannot be non-integral")
    }
}
