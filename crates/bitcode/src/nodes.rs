//! Which field of a debug-info node stands where in its record. The IR's schema says what each field holds.
//!
//! A record starts with a header, whose lowest bit says `distinct`. LLVM adds fields only at the end, so the records of
//! older versions are just shorter.

use phinery_ir::Field::{self, *};
use phinery_ir::NodeKind;

use Slot::*;

/// How a record holds a field.
#[derive(Clone, Copy)]
pub enum Slot {
    /// A number as it is, or one more than the number of other metadata, with zero for none.
    Plain(Field),
    /// A size or an offset: a number, or as a `Bound` if the header says so.
    Extent(Field),
    /// Other metadata, where an `i64` constant stands for its number.
    Bound(Field),
    /// Other metadata, where a number becomes an expression that pushes it.
    Formula(Field),
    /// One more than a number, with zero for none.
    Successor(Field),
    /// A number, unless it is this one.
    Unless(Field, u64),
    /// A language, or with the top bit set the name of one.
    AnyLanguage,
    /// All that is said about a signed pointer.
    PointerAuth,
    /// The width of an enumerator's value.
    Width,
    /// The rest of the record is the words of an enumerator's value.
    Words,
    /// The number of words and the width in one field, and then the words.
    Wide(Field),
    /// The rest of the record is references.
    References,
    Unused,
}

pub const LANGUAGE_IS_NAME: u64 = 1 << 63;

/// The parts of `PointerAuth`, each with its lowest bit and its width.
pub const POINTER_AUTH: [(Field, u32, u32); 5] = [
    (PtrAuthKey, 0, 4),
    (PtrAuthIsAddressDiscriminated, 4, 1),
    (PtrAuthExtraDiscriminator, 5, 16),
    (PtrAuthIsaPointer, 21, 1),
    (PtrAuthAuthenticatesNullValues, 22, 1),
];

/// The bit of the header that holds a layout's `flag`.
pub const FLAG_BIT: u64 = 2;

pub struct Layout {
    pub kind: NodeKind,
    /// The bits of the header that have been set since before LLVM 15.
    pub version: u64,
    /// The bit of the header that makes each `Extent` a reference.
    pub extent_bit: u64,
    /// A field that is kept in the header.
    pub flag: Option<Field>,
    pub code: u32,
    pub slots: &'static [Slot],
}

macro_rules! layouts {
    (@slot $field:ident) => { Plain($field) };
    (@slot [$slot:expr]) => { $slot };
    ($($kind:ident $code:literal ($($key:ident: $value:expr),*) { $($slot:tt)* })*) => {
        impl Layout {
            pub fn of_code(code: u32) -> Option<&'static Self> {
                match code { $($code => Self::of_kind(NodeKind::$kind),)* _ => None }
            }

            /// Tuples and locations have records of their own.
            pub const fn of_kind(kind: NodeKind) -> Option<&'static Self> {
                const USUAL: Layout =
                    Layout { kind: NodeKind::Tuple, version: 0, extent_bit: 0, flag: None, code: 0, slots: &[] };
                match kind {
                    $(NodeKind::$kind => Some(&Layout {
                        kind: NodeKind::$kind, code: $code, slots: &[$(layouts!(@slot $slot)),*], $($key: $value,)* ..USUAL
                    }),)*
                    NodeKind::Tuple | NodeKind::Location => None,
                }
            }
        }
    };
}

layouts! {
    Generic 12 () { Tag [Unused] Header [References] }
    Subrange 13 (version: 4) { [Bound(Count)] [Bound(LowerBound)] [Bound(UpperBound)] [Bound(Stride)] }
    Enumerator 14 (version: 4, flag: Some(IsUnsigned)) { [Width] Name [Words] }
    BasicType 15 (extent_bit: 2) { Tag Name [Extent(Size)] Align Encoding Flags ExtraInhabitants DataSize }
    File 16 () { Filename Directory ChecksumKind Checksum Source }
    DerivedType 17 (extent_bit: 2) {
        Tag Name File Line Scope BaseType [Extent(Size)] Align [Extent(Offset)] Flags ExtraData
        [Successor(DwarfAddressSpace)] Annotations [PointerAuth]
    }
    CompositeType 18 (version: 2, extent_bit: 4) {
        Tag Name File Line Scope BaseType [Extent(Size)] Align [Extent(Offset)] Flags Elements RuntimeLang VtableHolder
        TemplateParams Identifier Discriminator DataLocation Associated Allocated [Bound(Rank)] Annotations
        ExtraInhabitants Specification [Unless(EnumKind, u32::MAX as u64)] BitStride
    }
    SubroutineType 19 (version: 2) { Flags Types Cc }
    CompileUnit 20 () {
        [AnyLanguage] File Producer IsOptimized Flags RuntimeVersion SplitDebugFilename EmissionKind Enums RetainedTypes
        [Unused] Globals Imports DwoId Macros SplitDebugInlining DebugInfoForProfiling NameTableKind RangesBaseAddress
        Sysroot Sdk SourceLanguageVersion
    }
    Subprogram 21 (version: 6) {
        Scope Name LinkageName File Line Type ScopeLine ContainingType SpFlags VirtualIndex Flags Unit TemplateParams
        Declaration RetainedNodes ThisAdjustment ThrownTypes Annotations TargetFuncName KeyInstructions
    }
    LexicalBlock 22 () { Scope File Line Column }
    LexicalBlockFile 23 () { Scope File Discriminator }
    Namespace 24 (flag: Some(ExportSymbols)) { Scope Name }
    TemplateTypeParameter 25 () { Name Type Defaulted }
    TemplateValueParameter 26 () { Tag Name Type Defaulted Value }
    GlobalVariable 27 (version: 4) {
        Scope Name LinkageName File Line Type IsLocal IsDefinition Declaration TemplateParams Align Annotations
    }
    LocalVariable 28 (version: 2) { Scope Name File Line Type Arg Flags Align Annotations }
    ObjCProperty 30 () { Name File Line Setter Getter Attributes Type }
    ImportedEntity 31 () { Tag Scope Entity Line Name File Elements }
    Module 32 () { File Scope Name ConfigMacros IncludePath ApiNotes Line IsDecl }
    Macro 33 () { Type Line Name Value }
    MacroFile 34 () { Type Line File Nodes }
    GlobalVariableExpression 37 () { Var Expr }
    Label 40 (flag: Some(IsArtificial)) { Scope Name File Line Column [Unless(CoroSuspendIdx, u64::MAX)] }
    StringType 41 (extent_bit: 2) {
        Tag Name StringLength StringLengthExpression StringLocationExpression [Extent(Size)] Align Encoding
    }
    CommonBlock 44 () { Scope Declaration Name File Line }
    GenericSubrange 45 () { [Formula(Count)] [Formula(LowerBound)] [Formula(UpperBound)] [Formula(Stride)] }
    AssignId 47 () {}
    SubrangeType 48 (extent_bit: 2) {
        Name File Line Scope [Extent(Size)] Align Flags BaseType [Bound(LowerBound)] [Bound(UpperBound)] [Bound(Stride)]
        [Bound(Bias)]
    }
    FixedPointType 49 (extent_bit: 2) {
        Tag Name [Extent(Size)] Align Encoding Flags Kind Factor [Wide(Numerator)] [Wide(Denominator)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_of_the_schema_has_one_slot() {
        for layout in NodeKind::ALL.iter().filter_map(|&kind| Layout::of_kind(kind)) {
            let held = layout.slots.iter().flat_map(|&slot| match slot {
                Plain(field) | Extent(field) | Bound(field) | Formula(field) | Successor(field) => vec![field],
                Unless(field, _) | Wide(field) => vec![field],
                AnyLanguage => vec![Language, SourceLanguageName],
                PointerAuth => POINTER_AUTH.map(|(field, ..)| field).to_vec(),
                Words => vec![Value],
                References => vec![Operands],
                Width | Unused => vec![],
            });
            let mut positions: Vec<_> = held.chain(layout.flag).map(|field| layout.kind.position(field)).collect();
            positions.sort();
            assert!(positions.into_iter().eq((0..layout.kind.fields().len()).map(Some)), "{:?}", layout.kind);
        }
    }
}
