//! LLVM's bitstream: nested blocks of records, each a code and a list of numbers.
//!
//! Every item starts with an id. The first four are built in, and the others name an *abbreviation*, which says how a
//! record's fields are packed. A block states its length, so a reader can step over it.

mod bits;
mod fields;
mod reader;
mod writer;

pub use bits::Bits;
pub use fields::Fields;
pub use reader::{Block, Item, Stream};
pub use writer::{Abbreviation, BlockFormat, Shape, Tail, Writer};

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const PLAIN_RECORD: u64 = 3;
const FIRST_ABBREVIATION: u64 = 4;

/// The width of an id outside any block.
const OUTER_ID_WIDTH: u32 = 2;
/// The width of the chunks of a number that no abbreviation describes.
const PLAIN_WIDTH: u32 = 6;

/// The widths of the chunks in a block's header and in the definition of an abbreviation.
mod chunk_width {
    pub const BLOCK_ID: u32 = 8;
    pub const ID_WIDTH: u32 = 4;
    pub const FIELD_COUNT: u32 = 5;
    pub const LITERAL: u32 = 8;
    pub const FIELD_WIDTH: u32 = 5;
}

/// The block that defines abbreviations for all blocks of a kind, and its record that says which kind.
pub const BLOCK_INFO: u32 = 0;
const SELECT_BLOCK: u32 = 1;

/// How an abbreviation packs a field.
mod encoding {
    /// The bits that one of these takes.
    pub const WIDTH: u32 = 3;

    pub const FIXED: u64 = 1;
    pub const VARIABLE: u64 = 2;
    pub const ARRAY: u64 = 3;
    pub const CHAR6: u64 = 4;
    pub const BLOB: u64 = 5;
}

const CHAR6_ALPHABET: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

/// A signed number with its sign in the lowest bit, so that small ones stay short.
pub fn fold_sign(value: i64) -> u64 {
    value.unsigned_abs() << 1 | u64::from(value < 0)
}

pub fn unfold_sign(field: u64) -> i64 {
    match (field >> 1) as i64 {
        size if field & 1 == 0 => size,
        0 => i64::MIN,
        size => -size,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signs_fold_as_llvm_folds_them() {
        for (value, field) in [(0, 0), (5, 10), (-1, 3), (i64::MAX, u64::MAX - 1), (i64::MIN, 1)] {
            assert_eq!((fold_sign(value), unfold_sign(field)), (field, value));
        }
    }

    #[test]
    fn records_come_back_however_they_are_packed() {
        static FORMAT: BlockFormat = BlockFormat::new(
            8,
            &[
                Abbreviation(1, &[3, 28], Tail::None),
                Abbreviation(2, &[2], Tail::Numbers),
                Abbreviation(3, &[], Tail::Char6),
                Abbreviation(3, &[], Tail::Bytes),
                Abbreviation(4, &[6], Tail::Blob),
            ],
        );
        let numbers: [(u32, &[u64]); 4] =
            [(1, &[u64::MAX, (1 << 54) - 1]), (1, &[7]), (2, &[9, 0, 1 << 40]), (60, &[])];
        let mut out = Writer::default();
        out.block(&FORMAT, |out| {
            numbers.iter().for_each(|(code, fields)| out.record(*code, fields));
            out.text(3, &[], b"a._9Z");
            out.text(3, &[], b"\xff \0");
            out.text(4, &[77], b"blob!");
        });
        let bytes = out.finish();

        let stream = Stream::new(&bytes);
        let mut buffer = Vec::new();
        let Item::Block(block) = stream.outside(0).next(&mut buffer).unwrap() else { panic!("a block comes first") };
        let mut cursor = stream.enter(block);
        let mut found = Vec::new();
        while let Item::Record(code, Fields(fields)) = cursor.next(&mut buffer).unwrap() {
            found.push((code, fields.to_vec()));
        }
        let texts: [(u32, &[u64]); 3] = [(3, &[97, 46, 95, 57, 90]), (3, &[255, 32, 0]), (4, &[77])];
        assert!(found.iter().map(|(code, fields)| (*code, &fields[..])).eq(numbers.into_iter().chain(texts)));
        assert_eq!(cursor.blob, b"blob!");
    }
}
