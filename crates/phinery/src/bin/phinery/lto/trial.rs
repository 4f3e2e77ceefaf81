//! Tries a link with outlines in the place of the bitcode, to learn what the linker makes of its symbols.
//!
//! An outline has no relocations. So one that names its symbol in the result comes from other code, which needs it.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::Stdio;

use bstr::ByteSlice;
use object::read::elf::{ElfFile64, FileHeader as _, SectionHeader as _, Sym as _};
use object::{LittleEndian, SymbolIndex, elf};
use phinery_codegen::OUTLINE_SIZE;
use phinery_ir::Module;
use phinery_link::Demand;

use super::inputs::Inputs;
use super::{Link, assembly, cannot_link};
use crate::failure::Outcome;
use crate::{archive, process};

/// They would take from the result what is to be read there, or fail the trial for a mere warning.
const DROPPED: [&str; 7] =
    ["-s", "--strip-all", "-strip-all", "-x", "--discard-all", "-discard-all", "--fatal-warnings"];

/// Dead code is kept, since code that only bitcode reaches would seem dead. What that lacks is the real link's to report.
const ADDED: [&str; 4] = ["--emit-relocs", "--strip-debug", "--no-gc-sections", "--unresolved-symbols=ignore-all"];

/// The options that name a file in which symbols may be used.
const SCRIPT_OPTIONS: [&str; 3] = ["--script=", "-T", "--default-script="];

#[derive(Default)]
pub struct Findings {
    /// Whether the result is a program or a shared library, and not an object to be linked again.
    pub is_final: bool,
    /// The symbols whose prevailing definitions are in outlines, and the global ones that are defined elsewhere.
    outlined: HashMap<Vec<u8>, Outlined>,
    others: HashSet<Vec<u8>>,
    /// The local symbols of other objects, some of which were global until the link.
    locals: HashSet<Vec<u8>>,
    needed: HashSet<Vec<u8>>,
}

struct Outlined {
    address: u64,
    /// Whether the linker has made it local, as `--exclude-libs` or a version script asks.
    is_local: bool,
}

fn mark(index: usize) -> String {
    format!("phinery.outline.{index}")
}

/// There are no findings if the link fails or makes no ELF file. That may be the outlines' fault, so nothing is said.
pub fn run(link: &Link<'_>, modules: &[Module]) -> Outcome<Option<Findings>> {
    let directory = link.scratch.join("trial");
    let outline = |index: usize| Some(phinery_codegen::outline(&modules[index], &mark(index)).to_bytes());
    let words = link.inputs.rewritten(&directory, &[], outline).map_err(cannot_link)?;
    let result = directory.join("result");
    let words = for_trial(words, link.is_driver, &result);
    let done = process::capture(link.command(&words).stdin(Stdio::null()))?;
    if !done.status.success() {
        return Ok(None);
    }
    let mut findings = Findings::default();
    let bytes = fs::read(&result).map_err(cannot_link)?;
    findings.note_mentions(link);
    findings.needed.extend(modules.iter().flat_map(assembly::words_in_functions).map(Vec::from));
    Ok(findings.read(&bytes).ok().map(|()| findings))
}

fn for_trial(mut words: Vec<OsString>, is_driver: bool, result: &Path) -> Vec<OsString> {
    let prefix = if is_driver { "-Wl," } else { "" };
    let is_dropped = |word: &str| DROPPED.contains(&word);
    words.retain_mut(|word| match word.to_str() {
        Some(text) if let Some(list) = text.strip_prefix("-Wl,") => {
            let kept: Vec<&str> = list.split(',').filter(|word| !is_dropped(word)).collect();
            let is_left = !kept.is_empty();
            *word = format!("-Wl,{}", kept.join(",")).into();
            is_left
        }
        text => !text.is_some_and(is_dropped),
    });
    words.extend(ADDED.map(|option| format!("{prefix}{option}").into()));
    // The last one counts.
    words.extend(["-o".into(), result.into()]);
    words
}

impl Findings {
    fn read(&mut self, bytes: &[u8]) -> object::read::Result<()> {
        let file = ElfFile64::<LittleEndian>::parse(bytes)?;
        self.is_final = file.elf_header().e_type(LittleEndian) != elf::ET_REL;
        let symbols = file.elf_symbol_table();
        for symbol in symbols.iter().filter(|symbol| !symbol.is_undefined(LittleEndian)) {
            // The linker makes a hidden symbol local, but leaves it hidden.
            let is_global = symbol.st_bind() != elf::STB_LOCAL || symbol.st_visibility() != elf::STV_DEFAULT;
            let name = symbols.symbol_name(LittleEndian, symbol)?.to_vec();
            if symbol.st_size(LittleEndian) == OUTLINE_SIZE {
                let is_local = symbol.st_bind() == elf::STB_LOCAL;
                self.outlined.insert(name, Outlined { address: symbol.st_value(LittleEndian), is_local });
            } else if is_global {
                self.others.insert(name);
            } else {
                self.locals.insert(name);
            }
        }
        let exports = file.elf_dynamic_symbol_table();
        for symbol in exports.iter() {
            self.needed.insert(exports.symbol_name(LittleEndian, symbol)?.to_vec());
        }
        for header in file.elf_section_table().iter().filter(|header| header.link(LittleEndian) == symbols.section()) {
            let relocations = header.rela(LittleEndian, bytes)?.map_or(&[][..], |(relocations, _)| relocations);
            let mut indices: Vec<u32> =
                relocations.iter().map(|relocation| relocation.r_sym(LittleEndian, false)).collect();
            // Lld writes them all in the compact form if one input has that.
            for relocation in header.crel(LittleEndian, bytes)?.into_iter().flat_map(|(relocations, _)| relocations) {
                indices.push(relocation?.r_sym);
            }
            for index in indices.into_iter().filter(|&index| index != 0) {
                let symbol = symbols.symbol(SymbolIndex(index as usize))?;
                if symbol.st_size(LittleEndian) == OUTLINE_SIZE {
                    self.needed.insert(symbols.symbol_name(LittleEndian, symbol)?.to_vec());
                }
            }
        }
        Ok(())
    }

    /// Options and scripts have many ways to name a symbol, so any word in them counts.
    fn note_mentions(&mut self, link: &Link<'_>) {
        let words: Vec<&[u8]> = link.linker_words().collect();
        let mut texts: Vec<Vec<u8>> = ["_start", "_init", "_fini"].map(Vec::from).into();
        for (index, &word) in words.iter().enumerate() {
            let joined = SCRIPT_OPTIONS.iter().find_map(|option| word.strip_prefix(option.as_bytes()));
            if index == 0 || !matches!(words[index - 1], b"-o" | b"--version-script" | b"-Map") {
                read_script(&link.inputs, joined.unwrap_or(word), &mut texts);
            }
            // `-e` and `-u` may be joined to their symbols. A path names none.
            let names = [word.get(2..).filter(|_| word.starts_with(b"-")), Some(word)].into_iter().flatten();
            texts.extend(names.filter(|name| !name.contains(&b'/')).map(Vec::from));
        }
        let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.$".contains(byte) || !byte.is_ascii();
        self.needed.extend(texts.iter().flat_map(|text| text.split(|byte| !is_in_name(byte))).map(Vec::from));
    }

    /// Where the module with this index comes among those that the linker has taken. Constructors run in that order.
    pub fn rank_of(&self, index: usize) -> Option<u64> {
        self.outlined.get(mark(index).as_bytes()).map(|mark| mark.address)
    }

    /// May the definition have come from an object that is no outline?
    pub fn is_supplied(&self, name: &[u8]) -> bool {
        !self.outlined.contains_key(name) && (self.others.contains(name) || self.locals.contains(name))
    }

    pub fn demand_for(&self, name: &[u8]) -> Demand {
        let Some(outlined) = self.outlined.get(name) else {
            // A symbol that cannot be found stays, for the real link to decide, but is exported only if it was here.
            return match self.others.contains(name) {
                true => Demand::DefinedElsewhere,
                false if self.needed.contains(name) => Demand::Needed,
                false => Demand::NeededWithin,
            };
        };
        match self.needed.contains(name) || phinery_codegen::may_call(name) {
            true if outlined.is_local => Demand::NeededWithin,
            true => Demand::Needed,
            false => Demand::None,
        }
    }
}

/// Adds the text of the file and of those that it includes. A linker takes any input that is not binary for a script.
fn read_script(inputs: &Inputs, name: &[u8], texts: &mut Vec<Vec<u8>>) -> Option<()> {
    let path = &inputs.find_script(name.to_path().ok()?)?;
    let mut start = Vec::new();
    File::open(path).ok()?.take(archive::MAGIC_SIZE).read_to_end(&mut start).ok()?;
    if start.starts_with(&elf::ELFMAG) || start.starts_with(b"!<") || phinery_bitcode::is_bitcode(&start) {
        return None;
    }
    let text = fs::read(path).ok().filter(|text| !texts.contains(text))?;
    texts.push(text.clone());
    let words: Vec<&[u8]> = text.fields_with(|each| each.is_whitespace() || "\";".contains(each)).collect();
    for pair in words.windows(2).filter(|pair| pair[0] == b"INCLUDE") {
        read_script(inputs, pair[1], texts);
    }
    Some(())
}
