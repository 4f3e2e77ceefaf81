//! The fields of each kind of debug-info node, in the order in which LLVM prints them.
//!
//! A node has one operand for each field. An operand that is absent stands for the field's default, so two spellings of
//! one node are uniqued together. The reader, the printer and the verifier all work from this table.

use super::dwarf::{self, Names};

/// What a field holds.
#[derive(Clone, Copy, Debug)]
pub enum FieldType {
    /// An integer from zero to the given maximum.
    Unsigned(u64),
    Signed,
    /// An integer of any size.
    Big,
    Bool,
    Text,
    /// A number with a name.
    Named(&'static Names),
    /// Named bits, joined with `|`.
    Flags(&'static Names),
    /// Other metadata.
    Ref(Target),
    /// An integer, or metadata that computes one.
    IntOrRef(Target),
    /// All remaining operands.
    Rest,
}

/// What a field may refer to in a valid module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Any,
    Tuple,
    Type,
    Scope,
    LocalScope,
    /// Any debug-info node that describes an entity of the program.
    Entity,
    /// A constant, a variable or an expression.
    Bound,
    Expression,
    Location,
    Kind(NodeKind),
}

/// When a field is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// May be left out, and is printed unless it has its default.
    Optional,
    /// May be left out, and is always printed.
    Printed,
    /// Must be written, and is always printed.
    Required,
    /// Has no default: zero and absence differ.
    Explicit,
}

/// One field of one kind of node.
#[derive(Clone, Copy, Debug)]
pub struct FieldInfo {
    pub field: Field,
    pub ty: FieldType,
    pub presence: Presence,
    /// The number that an absent operand stands for.
    pub default: u64,
}

macro_rules! fields {
    ($($field:ident $name:literal)*) => {
        /// The name of a field of a debug-info node.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Field { $($field),* }

        impl Field {
            const NAMES: &[&str] = &[$($name),*];
        }
    };
}

fields! {
    Align "align" Allocated "allocated" Annotations "annotations" ApiNotes "apinotes" Arg "arg" Associated "associated"
    AtomGroup "atomGroup" AtomRank "atomRank" Attributes "attributes" BaseType "baseType" Bias "bias"
    BitStride "bitStride" Cc "cc" Checksum "checksum" ChecksumKind "checksumkind" Column "column"
    ConfigMacros "configMacros" ContainingType "containingType" CoroSuspendIdx "coroSuspendIdx" Count "count"
    DataLocation "dataLocation" DataSize "dataSize" DebugInfoForProfiling "debugInfoForProfiling"
    Declaration "declaration" Defaulted "defaulted" Denominator "denominator" Directory "directory"
    Discriminator "discriminator" DwarfAddressSpace "dwarfAddressSpace" DwoId "dwoId" Elements "elements"
    EmissionKind "emissionKind" Encoding "encoding" Entity "entity" EnumKind "enumKind" Enums "enums"
    ExportSymbols "exportSymbols" Expr "expr" ExtraData "extraData" ExtraInhabitants "num_extra_inhabitants"
    Factor "factor" File "file" Filename "filename" Flags "flags" Getter "getter" Globals "globals" Header "header"
    Identifier "identifier" Imports "imports" IncludePath "includePath" InlinedAt "inlinedAt"
    IsArtificial "isArtificial" IsDecl "isDecl" IsDefinition "isDefinition" IsImplicitCode "isImplicitCode"
    IsLocal "isLocal" IsOptimized "isOptimized" IsUnsigned "isUnsigned" KeyInstructions "keyInstructions" Kind "kind"
    Language "language" Line "line" LinkageName "linkageName" LowerBound "lowerBound" Macros "macros" Name "name"
    NameTableKind "nameTableKind" Nodes "nodes" Numerator "numerator" Offset "offset" Operands "operands"
    Producer "producer" PtrAuthAuthenticatesNullValues "ptrAuthAuthenticatesNullValues"
    PtrAuthExtraDiscriminator "ptrAuthExtraDiscriminator" PtrAuthIsAddressDiscriminated "ptrAuthIsAddressDiscriminated"
    PtrAuthIsaPointer "ptrAuthIsaPointer" PtrAuthKey "ptrAuthKey" RangesBaseAddress "rangesBaseAddress" Rank "rank"
    RetainedNodes "retainedNodes" RetainedTypes "retainedTypes" RuntimeLang "runtimeLang"
    RuntimeVersion "runtimeVersion" Scope "scope" ScopeLine "scopeLine" Sdk "sdk" Setter "setter" Size "size"
    Source "source" SourceLanguageName "sourceLanguageName" SourceLanguageVersion "sourceLanguageVersion"
    SpFlags "spFlags" Specification "specification" SplitDebugFilename "splitDebugFilename"
    SplitDebugInlining "splitDebugInlining" Stride "stride" StringLength "stringLength"
    StringLengthExpression "stringLengthExpression" StringLocationExpression "stringLocationExpression"
    Sysroot "sysroot" Tag "tag" TargetFuncName "targetFuncName" TemplateParams "templateParams"
    ThisAdjustment "thisAdjustment" ThrownTypes "thrownTypes" Type "type" Types "types" Unit "unit"
    UpperBound "upperBound" Value "value" Var "var" VirtualIndex "virtualIndex" VtableHolder "vtableHolder"
}

impl Field {
    pub const fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

const U8: FieldType = FieldType::Unsigned(u8::MAX as u64);
const U16: FieldType = FieldType::Unsigned(u16::MAX as u64);
const U32: FieldType = FieldType::Unsigned(u32::MAX as u64);
const U64: FieldType = FieldType::Unsigned(u64::MAX);
const TAG: FieldType = FieldType::Named(&dwarf::TAGS);
const ENCODING: FieldType = FieldType::Named(&dwarf::ENCODINGS);
const LANGUAGE: FieldType = FieldType::Named(&dwarf::LANGUAGES);
const FLAGS: FieldType = FieldType::Flags(&dwarf::FLAGS);
const ANY: FieldType = FieldType::Ref(Target::Any);
const TUPLE: FieldType = FieldType::Ref(Target::Tuple);
const TYPE: FieldType = FieldType::Ref(Target::Type);
const SCOPE: FieldType = FieldType::Ref(Target::Scope);
const LOCAL_SCOPE: FieldType = FieldType::Ref(Target::LocalScope);
const FILE: FieldType = node(NodeKind::File);
const BOUND: FieldType = FieldType::IntOrRef(Target::Bound);

const fn node(kind: NodeKind) -> FieldType {
    FieldType::Ref(Target::Kind(kind))
}

macro_rules! nodes {
    (@presence) => { Presence::Optional };
    (@presence $presence:ident) => { Presence::$presence };
    ($($kind:ident $name:literal { $($($presence:ident)? [$field:ident: $ty:expr $(=> $default:expr)?])* })*) => {
        /// What a node is: a plain tuple, or one of the debug-info nodes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum NodeKind { $($kind),* }

        impl NodeKind {
            pub const ALL: &[NodeKind] = &[$(NodeKind::$kind),*];

            /// The name after the `!`; empty for a tuple.
            pub const fn name(self) -> &'static str {
                match self { $(NodeKind::$kind => $name),* }
            }
        }

        static FIELDS: [&[FieldInfo]; NodeKind::ALL.len()] = {
            use FieldType::*;
            [$(&[$(FieldInfo {
                field: Field::$field,
                ty: $ty,
                presence: nodes!(@presence $($presence)?),
                default: 0 $(+ $default)?,
            }),*]),*]
        };
    };
}

nodes! {
    Tuple "" {}
    Location "DILocation" {
        Printed[Line: U32] [Column: U16] Required[Scope: LOCAL_SCOPE] [InlinedAt: Ref(Target::Location)]
        [IsImplicitCode: Bool] [AtomGroup: U64] [AtomRank: U8]
    }
    LocalVariable "DILocalVariable" {
        [Name: Text] [Arg: U16] Required[Scope: LOCAL_SCOPE] [File: FILE] [Line: U32] [Type: TYPE] [Flags: FLAGS]
        [Align: U32] [Annotations: ANY]
    }
    LexicalBlock "DILexicalBlock" { Required[Scope: LOCAL_SCOPE] [File: ANY] [Line: U32] [Column: U16] }
    DerivedType "DIDerivedType" {
        Required[Tag: TAG] [Name: Text] [Scope: SCOPE] [File: FILE] [Line: U32] Required[BaseType: TYPE] [Size: BOUND]
        [Align: U32] [Offset: IntOrRef(Target::Any)] [Flags: FLAGS] [ExtraData: ANY] Explicit[DwarfAddressSpace: U32]
        [Annotations: ANY] [PtrAuthKey: Unsigned(7)] Explicit[PtrAuthIsAddressDiscriminated: Bool]
        [PtrAuthExtraDiscriminator: U16] Explicit[PtrAuthIsaPointer: Bool] Explicit[PtrAuthAuthenticatesNullValues: Bool]
    }
    Subprogram "DISubprogram" {
        [Name: Text] [LinkageName: Text] Printed[Scope: SCOPE] [File: FILE] [Line: U32]
        [Type: node(NodeKind::SubroutineType)] [ScopeLine: U32] [ContainingType: TYPE] [VirtualIndex: U32]
        [ThisAdjustment: Signed] [Flags: FLAGS] Printed[SpFlags: Flags(&dwarf::SUBPROGRAM_FLAGS)]
        [Unit: node(NodeKind::CompileUnit)] [TemplateParams: TUPLE] [Declaration: node(NodeKind::Subprogram)]
        [RetainedNodes: TUPLE] [ThrownTypes: TUPLE] [Annotations: ANY] [TargetFuncName: Text] [KeyInstructions: Bool]
    }
    SubroutineType "DISubroutineType" { [Flags: FLAGS] [Cc: Named(&dwarf::CONVENTIONS)] Required[Types: TUPLE] }
    CompositeType "DICompositeType" {
        Required[Tag: TAG] [Name: Text] [Scope: SCOPE] [File: FILE] [Line: U32] [BaseType: TYPE] [Size: BOUND]
        [Align: U32] [Offset: IntOrRef(Target::Any)] [ExtraInhabitants: U32] [Flags: FLAGS] [Elements: TUPLE]
        [RuntimeLang: LANGUAGE] [VtableHolder: TYPE] [TemplateParams: TUPLE] [Identifier: Text]
        [Discriminator: node(NodeKind::DerivedType)] [DataLocation: ANY] [Associated: ANY] [Allocated: ANY]
        Explicit[Rank: IntOrRef(Target::Any)] [Annotations: ANY] [Specification: ANY]
        Explicit[EnumKind: Named(&dwarf::ENUM_KINDS)] [BitStride: ANY]
    }
    BasicType "DIBasicType" {
        [Tag: TAG => dwarf::tag::BASE_TYPE] [Name: Text] [Size: BOUND] [Align: U32] [DataSize: U32]
        [Encoding: ENCODING] [ExtraInhabitants: U32] [Flags: FLAGS]
    }
    TemplateTypeParameter "DITemplateTypeParameter" { [Name: Text] Required[Type: TYPE] [Defaulted: Bool] }
    TemplateValueParameter "DITemplateValueParameter" {
        [Tag: TAG => dwarf::tag::TEMPLATE_VALUE_PARAMETER] [Name: Text] [Type: TYPE] [Defaulted: Bool]
        Required[Value: ANY]
    }
    Enumerator "DIEnumerator" { Required[Name: Text] Required[Value: Big] [IsUnsigned: Bool] }
    Namespace "DINamespace" { [Name: Text] Required[Scope: SCOPE] [ExportSymbols: Bool] }
    File "DIFile" {
        Required[Filename: Text] Required[Directory: Text] [ChecksumKind: Named(&dwarf::CHECKSUM_KINDS)]
        Explicit[Checksum: Text] Explicit[Source: Text]
    }
    LexicalBlockFile "DILexicalBlockFile" { Required[Scope: LOCAL_SCOPE] [File: ANY] Required[Discriminator: U32] }
    GlobalVariableExpression "DIGlobalVariableExpression" {
        Required[Var: node(NodeKind::GlobalVariable)] Required[Expr: Ref(Target::Expression)]
    }
    GlobalVariable "DIGlobalVariable" {
        [Name: Text] [LinkageName: Text] Printed[Scope: SCOPE] [File: FILE] [Line: U32] [Type: TYPE]
        Printed[IsLocal: Bool] Printed[IsDefinition: Bool => 1] [Declaration: node(NodeKind::DerivedType)]
        [TemplateParams: TUPLE] [Align: U32] [Annotations: ANY]
    }
    Subrange "DISubrange" {
        Explicit[Count: BOUND] Explicit[LowerBound: BOUND] Explicit[UpperBound: BOUND] Explicit[Stride: BOUND]
    }
    GenericSubrange "DIGenericSubrange" {
        Explicit[Count: BOUND] Explicit[LowerBound: BOUND] Explicit[UpperBound: BOUND] Explicit[Stride: BOUND]
    }
    ImportedEntity "DIImportedEntity" {
        Required[Tag: TAG] [Name: Text] Required[Scope: SCOPE] [Entity: Ref(Target::Entity)] [File: FILE] [Line: U32]
        [Elements: ANY]
    }
    Label "DILabel" {
        Required[Scope: LOCAL_SCOPE] Required[Name: Text] Required[File: FILE] Required[Line: U32] [Column: U16]
        [IsArtificial: Bool] Explicit[CoroSuspendIdx: U32]
    }
    AssignId "DIAssignID" {}
    CompileUnit "DICompileUnit" {
        Explicit[Language: LANGUAGE] Explicit[SourceLanguageName: Named(&dwarf::LANGUAGE_NAMES)]
        [SourceLanguageVersion: U32] Required[File: FILE] [Producer: Text] Printed[IsOptimized: Bool] [Flags: Text]
        Printed[RuntimeVersion: U32] [SplitDebugFilename: Text] Printed[EmissionKind: Named(&dwarf::EMISSION_KINDS)]
        [Enums: TUPLE] [RetainedTypes: TUPLE] [Globals: TUPLE] [Imports: TUPLE] [Macros: TUPLE] [DwoId: U64]
        [SplitDebugInlining: Bool => 1] [DebugInfoForProfiling: Bool] [NameTableKind: Named(&dwarf::NAME_TABLE_KINDS)]
        [RangesBaseAddress: Bool] [Sysroot: Text] [Sdk: Text]
    }
    FixedPointType "DIFixedPointType" {
        [Tag: TAG => dwarf::tag::BASE_TYPE] [Name: Text] [Size: BOUND] [Align: U32] [Encoding: ENCODING] [Flags: FLAGS]
        Printed[Kind: Named(&dwarf::FIXED_POINT_KINDS)] [Factor: Signed] [Numerator: Big] [Denominator: Big]
    }
    StringType "DIStringType" {
        [Tag: TAG => dwarf::tag::STRING_TYPE] [Name: Text] [StringLength: ANY] [StringLengthExpression: ANY]
        [StringLocationExpression: ANY] [Size: BOUND] [Align: U32] [Encoding: ENCODING]
    }
    SubrangeType "DISubrangeType" {
        [Name: Text] [Scope: SCOPE] [File: FILE] [Line: U32] [Size: BOUND] [Align: U32] [Flags: FLAGS] [BaseType: TYPE]
        Explicit[LowerBound: IntOrRef(Target::Any)] Explicit[UpperBound: IntOrRef(Target::Any)]
        Explicit[Stride: IntOrRef(Target::Any)] Explicit[Bias: BOUND]
    }
    CommonBlock "DICommonBlock" {
        Required[Scope: SCOPE] Printed[Declaration: node(NodeKind::GlobalVariable)] [Name: Text] [File: ANY] [Line: U32]
    }
    Module "DIModule" {
        Required[Scope: ANY] Required[Name: Text] [ConfigMacros: Text] [IncludePath: Text] [ApiNotes: Text] [File: ANY]
        [Line: U32] [IsDecl: Bool]
    }
    Macro "DIMacro" { Required[Type: Named(&dwarf::MACRO_KINDS)] [Line: U32] Required[Name: Text] [Value: Text] }
    MacroFile "DIMacroFile" { [Type: Named(&dwarf::MACRO_KINDS) => 3] [Line: U32] Required[File: FILE] [Nodes: TUPLE] }
    ObjCProperty "DIObjCProperty" {
        [Name: Text] [File: FILE] [Line: U32] [Setter: Text] [Getter: Text] [Attributes: U32] [Type: TYPE]
    }
    Generic "GenericDINode" { Required[Tag: TAG] [Header: Text] [Operands: Rest] }
}

/// The two bits of `spFlags` that hold a `DW_VIRTUALITY_*`.
pub const SP_FLAG_VIRTUALITY: u64 = 3;
pub const SP_FLAG_LOCAL: u64 = 4;
/// The bit of `spFlags` that marks a subprogram as a definition.
pub const SP_FLAG_DEFINITION: u64 = 8;
pub const SP_FLAG_OPTIMIZED: u64 = 16;

static POSITIONS: [[u8; Field::NAMES.len()]; NodeKind::ALL.len()] = {
    let mut positions = [[u8::MAX; Field::NAMES.len()]; NodeKind::ALL.len()];
    let mut kind = 0;
    while kind < FIELDS.len() {
        let mut at = 0;
        while at < FIELDS[kind].len() {
            positions[kind][FIELDS[kind][at].field as usize] = at as u8;
            at += 1;
        }
        kind += 1;
    }
    positions
};

impl NodeKind {
    pub fn fields(self) -> &'static [FieldInfo] {
        FIELDS[self as usize]
    }

    /// Which operand holds `field`, if this kind has it.
    #[inline]
    pub fn position(self, field: Field) -> Option<usize> {
        Some(POSITIONS[self as usize][field as usize]).filter(|&at| at != u8::MAX).map(usize::from)
    }

    pub fn is_type(self) -> bool {
        use NodeKind::*;
        matches!(
            self,
            BasicType | DerivedType | CompositeType | SubroutineType | FixedPointType | StringType | SubrangeType
        )
    }

    pub fn is_local_scope(self) -> bool {
        matches!(self, Self::Subprogram | Self::LexicalBlock | Self::LexicalBlockFile)
    }

    pub fn is_scope(self) -> bool {
        use NodeKind::*;
        self.is_type() || self.is_local_scope() || matches!(self, File | CompileUnit | Namespace | Module | CommonBlock)
    }
}
