//! The blocks that are written, and the abbreviations of their commonest records.
//!
//! Each number is the width of a field's chunks. One bit of a chunk says whether another follows, so a field that is
//! nearly always 0 or 1 gets two bits, and the distance to an operand six.

use phinery_ir::NodeKind;

use crate::codes::{ENTRY, block, constant, inst, metadata, module, name, ty};
use crate::nodes::Layout;
use crate::stream::Tail::{self, Blob, Bytes, Char6, Numbers};
use crate::stream::{Abbreviation, BlockFormat, Shape};

const fn exactly(code: u32, widths: &'static [u8]) -> Abbreviation {
    Abbreviation(code, widths, Tail::None)
}

const fn node(kind: NodeKind, widths: &'static [u8]) -> Abbreviation {
    exactly(Layout::of_kind(kind).expect("a debug-info node").code, widths)
}

pub static IDENTIFICATION: BlockFormat = BlockFormat::new(block::IDENTIFICATION, &[]);
pub static STRING_TABLE: BlockFormat = BlockFormat::new(block::STRING_TABLE, &[Abbreviation(ENTRY, &[], Blob)]);
pub static ATTRIBUTE_GROUPS: BlockFormat = BlockFormat::new(block::ATTRIBUTE_GROUPS, &[]);
pub static ATTRIBUTE_LISTS: BlockFormat = BlockFormat::new(block::ATTRIBUTE_LISTS, &[]);
pub static METADATA_KINDS: BlockFormat = BlockFormat::new(block::METADATA_KINDS, &[]);
pub static BUNDLE_TAGS: BlockFormat = BlockFormat::new(block::BUNDLE_TAGS, &[]);
pub static SYNC_SCOPES: BlockFormat = BlockFormat::new(block::SYNC_SCOPES, &[]);

pub static TYPES: BlockFormat =
    BlockFormat::new(block::TYPES, &[Abbreviation(ty::NAME, &[], Char6), Abbreviation(ty::NAME, &[], Bytes)]);

pub static MODULE: BlockFormat = BlockFormat::new(
    block::MODULE,
    &[
        exactly(module::VARIABLE, &[11, 6, 6, 3, 8, 5, 4, 2, 2, 2, 2, 2, 2, 2, 2, 2]),
        exactly(module::FUNCTION, &[11, 7, 6, 3, 2, 4, 6, 2, 2, 2, 2, 3, 2, 2, 4, 2, 4, 2, 2]),
    ],
);

pub static SHARED: [&BlockFormat; 5] = [&CONSTANTS, &METADATA, &FUNCTION, &NAMES, &ATTACHMENTS];

pub static CONSTANTS: BlockFormat = BlockFormat::shared(
    block::CONSTANTS,
    &[
        exactly(constant::SET_TYPE, &[5]),
        exactly(constant::NULL, &[]),
        exactly(constant::POISON, &[]),
        exactly(constant::INTEGER, &[8]),
        Abbreviation(constant::AGGREGATE, &[], Numbers),
        Abbreviation(constant::STRING, &[], Char6),
        Abbreviation(constant::STRING, &[], Bytes),
        Abbreviation(constant::C_STRING, &[], Char6),
        Abbreviation(constant::C_STRING, &[], Bytes),
    ],
);

pub static METADATA: BlockFormat = BlockFormat::shared(
    block::METADATA,
    &[
        Abbreviation(metadata::STRINGS, &[6, 6], Blob),
        exactly(metadata::VALUE, &[4, 8]),
        Abbreviation(metadata::TUPLE, &[], Numbers),
        Abbreviation(metadata::DISTINCT_TUPLE, &[], Numbers),
        exactly(metadata::LOCATION, &[2, 7, 7, 10, 7]),
        node(NodeKind::Subprogram, &[4, 10, 10, 10, 10, 7, 10, 7, 2, 6, 2, 5, 6, 7, 4, 7, 2, 2, 2, 2, 2]),
        node(NodeKind::LexicalBlock, &[2, 10, 10, 7, 7]),
        node(NodeKind::LocalVariable, &[3, 10, 9, 10, 7, 10, 3, 2, 3, 2]),
    ],
);

pub static FUNCTION: BlockFormat = BlockFormat::shared(
    block::FUNCTION,
    &[
        exactly(inst::LOAD, &[6, 3, 4, 2]),
        exactly(inst::STORE, &[6, 6, 4, 2]),
        exactly(inst::GEP, &[4, 6, 6, 6]),
        exactly(inst::GEP, &[4, 6, 6, 6, 6]),
        Abbreviation(inst::CALL, &[6, 18, 6, 8], Numbers),
        exactly(inst::ALLOCA, &[5, 2, 8, 8]),
        exactly(inst::BINARY, &[5, 6, 5]),
        exactly(inst::BINARY, &[5, 6, 5, 3]),
        exactly(inst::CAST, &[5, 3, 3]),
        exactly(inst::CAST, &[5, 3, 3, 3]),
        exactly(inst::COMPARE, &[5, 6, 7]),
        exactly(inst::SELECT, &[6, 6, 4]),
        exactly(inst::EXTRACT_VALUE, &[4, 2]),
        exactly(inst::PHI, &[3, 6, 6, 6, 6]),
        Abbreviation(inst::PHI, &[3], Numbers),
        exactly(inst::BR, &[6]),
        exactly(inst::BR, &[6, 6, 3]),
        exactly(inst::RET, &[]),
        exactly(inst::RET, &[5]),
        exactly(inst::UNREACHABLE, &[]),
        exactly(inst::LOCATION, &[7, 7, 10, 7]),
        exactly(inst::SAME_LOCATION, &[]),
        exactly(inst::DEBUG_SIMPLE_VALUE, &[10, 10, 9, 6]),
        exactly(inst::DEBUG_DECLARE, &[10, 10, 9, 10]),
    ],
);

pub static NAMES: BlockFormat = BlockFormat::shared(
    block::NAMES,
    &[
        Abbreviation(name::VALUE, &[8], Char6),
        Abbreviation(name::VALUE, &[8], Bytes),
        Abbreviation(name::BLOCK, &[6], Char6),
        Abbreviation(name::BLOCK, &[6], Bytes),
    ],
);

pub static ATTACHMENTS: BlockFormat = BlockFormat::shared(
    block::ATTACHMENTS,
    &[exactly(metadata::ATTACHMENT, &[6, 3, 7]), Abbreviation(metadata::ATTACHMENT, &[], Numbers)],
);

pub const LOAD: Shape<4> = FUNCTION.shape(inst::LOAD);
pub const STORE: Shape<4> = FUNCTION.shape(inst::STORE);
pub const GEP_OF_ONE_INDEX: Shape<4> = FUNCTION.shape(inst::GEP);
pub const GEP_OF_TWO_INDICES: Shape<5> = FUNCTION.shape(inst::GEP);
pub const JUMP: Shape<1> = FUNCTION.shape(inst::BR);
pub const BRANCH: Shape<3> = FUNCTION.shape(inst::BR);
pub const COMPARE: Shape<3> = FUNCTION.shape(inst::COMPARE);
pub const LONE_ATTACHMENT: Shape<3> = ATTACHMENTS.shape(metadata::ATTACHMENT);
