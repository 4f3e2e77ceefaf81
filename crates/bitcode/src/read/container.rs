//! What lies around a module: a wrapper, the name of its producer, and the string table.

use crate::codes::{self, MAGIC, NEWEST_LLVM, WRAPPER_MAGIC, block, identification};
use crate::error::ensure;
use crate::stream::{Block, Item, Stream};
use crate::{Error, Result};

/// Does a file that starts like this claim to be bitcode?
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC) || bytes.starts_with(&WRAPPER_MAGIC)
}

pub(super) struct Container<'a> {
    /// The file without its wrapper.
    pub bytes: &'a [u8],
    pub module: Block,
    pub strings: &'a [u8],
}

impl<'a> Container<'a> {
    pub fn open(file: &'a [u8]) -> Result<Self> {
        let bytes = unwrap(file).ok_or_else(|| Error::new("the file is cut short").at(file.len()))?;
        ensure!(bytes.starts_with(&MAGIC), "this is not LLVM bitcode");
        let stream = Stream::new(bytes);
        let mut buffer = Vec::new();
        let mut offset = MAGIC.len();
        let mut module = None;
        let mut strings = None;
        // Archivers pad their members.
        while bytes[offset..].iter().any(|byte| !matches!(byte, 0 | b'\n')) {
            let Item::Block(block) = stream.outside(offset).next(&mut buffer)? else {
                return Err(Error::new("only a block can stand here").at(offset));
            };
            match block.id {
                block::IDENTIFICATION => check_producer(&stream, block)?,
                block::MODULE => ensure!(
                    module.replace(block).is_none(),
                    "this file holds several modules: take one out with `llvm-modextract`"
                ),
                block::STRING_TABLE => stream.records(block, &mut buffer, |_, _, blob| {
                    strings = Some(blob);
                    Ok(())
                })?,
                _ => {}
            }
            offset = block.end_offset();
        }
        let missing = |part| Error::new(format_args!("the file is cut short: it has no {part}")).at(offset);
        let module = module.ok_or_else(|| missing("module"))?;
        Ok(Self { bytes, module, strings: strings.ok_or_else(|| missing("string table"))? })
    }
}

/// A wrapper is five words: the magic, a version, the offset and the size of the bitcode, and a processor.
fn unwrap(file: &[u8]) -> Option<&[u8]> {
    if !file.starts_with(&WRAPPER_MAGIC) {
        return Some(file);
    }
    let word = |index: usize| Some(u32::from_le_bytes(*file.as_chunks().0.get(index)?) as usize);
    file.get(word(2)?..)?.get(..word(3)?)
}

/// Refuses a newer LLVM, which may give a known field a new meaning.
fn check_producer(stream: &Stream, block: Block) -> Result<()> {
    let mut producer = String::new();
    let mut epoch = codes::EPOCH;
    stream.records(block, &mut Vec::new(), |code, mut fields, _| {
        match code {
            identification::PRODUCER => producer = fields.text().escape_ascii().to_string(),
            identification::EPOCH => epoch = fields.next()?,
            _ => {}
        }
        Ok(())
    })?;
    let major = producer.strip_prefix("LLVM").and_then(|version| version.split('.').next()?.parse::<u32>().ok());
    ensure!(
        epoch == codes::EPOCH && major.is_none_or(|major| major <= NEWEST_LLVM),
        "this bitcode is from {producer}, and phinery reads that of LLVM 15 to {NEWEST_LLVM}"
    );
    Ok(())
}
