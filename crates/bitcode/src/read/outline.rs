//! The items of the module's own block, found in one scan so that they can be read in any order.

use crate::Result;
use crate::stream::{Block, Fields, Item, Stream};

pub(super) struct Outline {
    pub blocks: Vec<Block>,
    /// Each with its place in the file, its code, and where its fields end.
    records: Vec<(usize, u32, usize)>,
    fields: Vec<u64>,
}

impl Outline {
    pub fn scan(bytes: &[u8], module: Block) -> Result<Self> {
        let mut outline = Self { blocks: Vec::new(), records: Vec::new(), fields: Vec::new() };
        let stream = Stream::new(bytes);
        let mut buffer = Vec::new();
        let mut cursor = stream.enter(module);
        loop {
            match cursor.next(&mut buffer)? {
                Item::Block(block) => outline.blocks.push(block),
                Item::Record(code, fields) => {
                    outline.fields.extend_from_slice(fields.0);
                    outline.records.push((cursor.offset(), code, outline.fields.len()));
                }
                Item::End => return Ok(outline),
            }
        }
    }

    pub fn blocks(&self, id: u32) -> impl Iterator<Item = Block> {
        self.blocks.iter().copied().filter(move |block| block.id == id)
    }

    /// Each with its place in the file and its code.
    pub fn records(&self) -> impl Iterator<Item = (usize, u32, Fields<'_>)> {
        let mut start = 0;
        let fields = move |end| Fields(&self.fields[std::mem::replace(&mut start, end)..end]);
        self.records.iter().scan(fields, |fields, &(offset, code, end)| Some((offset, code, fields(end))))
    }
}
