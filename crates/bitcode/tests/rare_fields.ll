; Every kind of debug-info node, with a number of its own in each field, and constants with unusual records.
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"
$c = comdat any
@g = global i32 0, comdat($c), section "s", partition "p", !dbg !14
@h = global ptr getelementptr inbounds inrange(-4, 8) (i8, ptr @g, i64 4)
@w = global ppc_fp128 0xM00000000000000010000000000000002
@x = global x86_fp80 0xK00030000000000000001
@pa = global ptr ptrauth (ptr @g, i32 1, i64 2, ptr @h, ptr @w)
@a = alias i32, ptr @g
define void @f(i32 range(i32 -1, 5) %x, ptr initializes((0,4)) captures(address, ret: provenance) %p, i128 range(i128 -1, 5) %w) memory(argmem: read, errnomem: write) !dbg !8 {
  %y = add i32 %x, 1, !dbg !40
  #dbg_value(i32 %y, !20, !DIExpression(), !40)
  #dbg_value(i32 7, !20, !DIExpression(), !40)
  #dbg_declare(ptr %p, !20, !DIExpression(), !40)
  #dbg_value(!DIArgList(i32 %y, i32 3), !20, !DIExpression(DW_OP_LLVM_arg, 0), !40)
  #dbg_assign(i32 %y, !20, !DIExpression(), !21, ptr %p, !DIExpression(), !40)
  #dbg_label(!19, !40)
  call void @llvm.unheard.of(metadata i32 %y, metadata !"a", metadata !1) [ "tag"(metadata !"b", i32 %y) ]
  %s = add <vscale x 2 x i32> splat (i32 3), splat (i32 4)
  store i32 1, ptr %p, !DIAssignID !21
  %u = select i1 true, <vscale x 2 x ptr> splat (ptr @g), <vscale x 2 x ptr> poison
  ret void
}
declare void @llvm.unheard.of(metadata, metadata, metadata)
!llvm.module.flags = !{!99}
!llvm.dbg.cu = !{!0}
!all = !{!2,!3,!4,!5,!6,!7,!9,!10,!11,!12,!13,!15,!16,!17,!18,!22,!23,!24,!25,!26,!27,!28,!29,!30,!31,!32,!41}
!99 = !{i32 2, !"Debug Info Version", i32 3}
!0 = distinct !DICompileUnit(sourceLanguageName: DW_LNAME_C, sourceLanguageVersion: 101, file: !1, producer: "p", isOptimized: true, runtimeVersion: 102, emissionKind: LineTablesOnly, dwoId: 103, nameTableKind: None, sdk: "k")
!1 = !DIFile(filename: "a", directory: "b", source: "")
!2 = !DIBasicType(name: "n", size: 101, align: 102, dataSize: 103, encoding: DW_ATE_signed, num_extra_inhabitants: 104, flags: 105)
!3 = !DIDerivedType(tag: DW_TAG_LLVM_ptrauth_type, line: 101, baseType: !2, size: 102, align: 103, offset: 104, flags: 105, ptrAuthKey: 5, ptrAuthIsAddressDiscriminated: true, ptrAuthExtraDiscriminator: 1, ptrAuthIsaPointer: false, ptrAuthAuthenticatesNullValues: true)
!4 = !DICompositeType(tag: DW_TAG_array_type, line: 101, baseType: !2, size: 102, align: 103, num_extra_inhabitants: 104, flags: 1, runtimeLang: 105, rank: 106, specification: !2, enumKind: 1, bitStride: i32 107)
!5 = !DISubrange(count: 101, lowerBound: -2, stride: 103)
!6 = !DIGenericSubrange(count: 101, lowerBound: -2, stride: 103)
!7 = !DIEnumerator(name: "e", value: -5)
!8 = distinct !DISubprogram(name: "f", file: !1, line: 101, type: !9, scopeLine: 102, virtualIndex: 103, thisAdjustment: -104, flags: 256, spFlags: 8, unit: !0, targetFuncName: "t", keyInstructions: true)
!9 = !DISubroutineType(flags: 101, cc: 102, types: !{})
!10 = !DIFixedPointType(name: "fp", size: 101, align: 102, encoding: DW_ATE_signed_fixed, flags: 103, kind: Rational, numerator: -104, denominator: -105)
!11 = !DIStringType(name: "s", stringLength: !20, size: 101, align: 102, encoding: 103)
!12 = !DISubrangeType(name: "s", file: !1, line: 101, size: 102, align: 103, flags: 104, baseType: !2, lowerBound: i64 105, upperBound: 106, stride: 107, bias: 108)
!13 = !DICommonBlock(scope: !8, declaration: !15, name: "c", file: !1, line: 101)
!14 = !DIGlobalVariableExpression(var: !15, expr: !DIExpression())
!15 = distinct !DIGlobalVariable(name: "g", line: 101, type: !2, isLocal: true, align: 102)
!16 = !DIModule(scope: !0, name: "m", configMacros: "c", includePath: "i", apinotes: "a", file: !1, line: 101, isDecl: true)
!17 = !DIMacro(type: 1, line: 101, name: "m", value: "v")
!18 = !DIMacroFile(line: 101, file: !1, nodes: !{!17})
!19 = !DILabel(scope: !8, name: "l", file: !1, line: 101, column: 102, isArtificial: true, coroSuspendIdx: 103)
!20 = !DILocalVariable(name: "v", arg: 1, scope: !8, line: 101, type: !2, flags: 102, align: 103)
!21 = distinct !DIAssignID()
!22 = !DIObjCProperty(name: "o", file: !1, line: 101, setter: "setter", getter: "getter", attributes: 102, type: !2)
!23 = !GenericDINode(tag: 101, header: "h", operands: {!1, null})
!24 = !DINamespace(name: "n", scope: !0, exportSymbols: true)
!25 = !DIImportedEntity(tag: DW_TAG_imported_module, name: "i", scope: !0, entity: !24, file: !1, line: 101)
!26 = !DITemplateTypeParameter(name: "T", type: !2, defaulted: true)
!27 = !DITemplateValueParameter(name: "T", type: !2, defaulted: true, value: i32 1)
!28 = !DILexicalBlockFile(scope: !8, file: !1, discriminator: 101)
!29 = !DILabel(scope: !8, name: "l", file: !1, line: 101)
!30 = !DIEnumerator(name: "e", value: 18446744073709551615, isUnsigned: true)
!31 = !DIFixedPointType(name: "fp", size: 101, encoding: DW_ATE_signed_fixed, kind: Binary, factor: -4)
!32 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !2, dwarfAddressSpace: 101)
!40 = !DILocation(line: 101, column: 102, scope: !8, atomGroup: 103, atomRank: 2)
!41 = !DILocation(line: 101, column: 102, scope: !8, atomGroup: 103, atomRank: 2, isImplicitCode: true)
