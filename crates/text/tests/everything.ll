source_filename = "everything.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

module asm ".globl marker"

%0 = type { i8, %pair }
%pair = type <{ i32, [2 x ptr] }>
%"odd name" = type opaque

$group = comdat largest

$shared = comdat any

@0 = private unnamed_addr constant [6 x i8] c"a\22\\\0A\FF\00", align 1
@numbers = global { i1, i7, i128, i200, half, bfloat, float, float, double, double, x86_fp80, fp128, ppc_fp128 } { i1 true, i7 -64, i128 -170141183460469231731687303715884105728, i200 1606938044258990275541962092341162602522202993782792835301, half 0xH3E00, bfloat 0xR3F80, float 0x7FF4000000000000, float 2.500000e-01, double 1.000000e-01, double 0x3FF3C0C9539B8887, x86_fp80 0xK3FFF8000000000000000, fp128 0xL00000000000000013FFF000000000000, ppc_fp128 0xM3FF00000000000000000000000000001 }
@nested = internal thread_local(initialexec) addrspace(1) global %0 { i8 1, %pair <{ i32 undef, [2 x ptr] [ptr null, ptr @0] }> }, section ".tdata", comdat($group), align 16, !dbg !0
@shared = linkonce_odr hidden constant [2 x <2 x i16>] [<2 x i16> splat (i16 3), <2 x i16> <i16 1, i16 poison>], comdat, !type !22
@table = dso_local global [3 x double] [double 1.000000e+00, double -0.000000e+00, double 1.000000e+100], code_model "large", no_sanitize_address #0
@offset = constant i32 trunc (i64 sub nsw (i64 ptrtoint (ptr dso_local_equivalent @external to i64), i64 ptrtoint (ptr getelementptr inbounds nuw inrange(-8, 16) (i8, ptr @table, i64 8) to i64)) to i32)
@targets = constant [3 x ptr] [ptr blockaddress(@jumps, %left), ptr no_cfi @external, ptr ptrauth (ptr @external, i32 2, i64 7)]
@missing = extern_weak global %"odd name"
@llvm.used = appending global [1 x ptr] [ptr @table], section "llvm.metadata"

@alias = weak alias i8, getelementptr (i8, ptr @table, i64 1)

@chosen = ifunc void (), ptr @resolver

define internal ptr @resolver() prefix i32 1 prologue i8 -112 {
  ret ptr @external
}

declare void @external()

declare i32 @personality(...)

; Function Attrs: nounwind allockind("alloc,zeroed") allocsize(0) memory(read, argmem: none, inaccessiblemem: readwrite)
declare noalias noundef dereferenceable_or_null(8) ptr @allocate(i64 noundef range(i64 1, -1), i64 allocalign) #1

; Function Attrs: alignstack(32) uwtable(sync) vscale_range(1,16)
declare fastcc void @passes(ptr sret(%pair) align 4 initializes((0, 4), (8, 12)), ptr byval(i64) captures(address, ret: address, provenance), float nofpclass(nan pinf), target("spirv.Image", i8, 2), <vscale x 2 x i1>) #2

; Function Attrs: nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare i32 @llvm.smax.i32(i32, i32) #3

; Function Attrs: nocallback nofree nosync nounwind strictfp willreturn memory(inaccessiblemem: readwrite)
declare double @llvm.experimental.constrained.fadd.f64(double, double, metadata, metadata) #4

; Function Attrs: strictfp
define i32 @arithmetic(i32 %a, <4 x float> %v, double %"d e", ptr %p, ...) #5 section ".text.hot" align 32 gc "shadow-stack" {
  %1 = add nuw nsw i32 %a, -1
  %2 = udiv exact i32 %1, 3
  %or = or disjoint i32 %2, 8
  %narrow = trunc nuw i32 %or to i8
  %wide = zext nneg i8 %narrow to i64
  %less = icmp samesign ult i64 %wide, 9
  %neg = fneg fast <4 x float> %v
  %sum = fadd nnan contract <4 x float> %neg, splat (float 1.000000e+00), !fpmath !26
  %order = fcmp uno <4 x float> %sum, zeroinitializer
  %pick = select <4 x i1> %order, <4 x float> %v, <4 x float> %sum
  %mixed = shufflevector <4 x float> %pick, <4 x float> poison, <2 x i32> <i32 3, i32 3>
  %lane = extractelement <2 x float> %mixed, i64 1
  %back = insertelement <4 x float> %v, float %lane, i32 0
  %built = insertvalue %0 poison, ptr %p, 1, 1, 0
  %member = extractvalue %0 %built, 0
  %frozen = freeze i8 %member
  %address = ptrtoaddr ptr %p to i64
  %far = addrspacecast ptr %p to ptr addrspace(1)
  %next = va_arg ptr %p, i32
  %strict = call double @llvm.experimental.constrained.fadd.f64(double %"d e", double 2.000000e+00, metadata !"round.dynamic", metadata !"fpexcept.strict") #5
  %max = tail call range(i32 0, 10) i32 @llvm.smax.i32(i32 %next, i32 0)
  %again = musttail call i32 (i32, <4 x float>, double, ptr, ...) @arithmetic(i32 %max, <4 x float> %back, double %strict, ptr %p, ...)
  ret i32 %again
}

define void @memory(ptr %p, i64 %n) !dbg !27 {
entry:
  %slot = alloca %pair, align 8, !DIAssignID !35
    #dbg_declare(ptr %slot, !31, !DIExpression(), !36)
    #dbg_assign(i64 poison, !31, !DIExpression(DW_OP_LLVM_fragment, 0, 32), !35, ptr %slot, !DIExpression(), !36)
  %many = alloca i8, i64 %n, align 1
  %field = getelementptr inbounds %pair, ptr %slot, i32 0, i32 1, i64 %n, !dbg !36
  %lanes = getelementptr nusw i32, ptr %p, <2 x i64> <i64 0, i64 1>
  %value = load i64, ptr %field, align 8, !dbg !37, !tbaa !40, !range !43, !mine !22
    #dbg_value(!DIArgList(i64 %value, i64 %n), !31, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_LLVM_convert, 64, DW_ATE_signed, DW_OP_stack_value), !36)
    #dbg_label(!32, !36)
  store volatile i64 %value, ptr %p, align 4
  %seen = load atomic i32, ptr %p syncscope("agent") acquire, align 4
  store atomic i32 %seen, ptr %p syncscope("singlethread") release, align 4
  %swapped = cmpxchg weak volatile ptr %p, i32 0, i32 %seen acq_rel monotonic, align 4
  %old = atomicrmw fmax ptr %p, float 1.000000e+00 seq_cst, align 4
  fence acquire
  call void asm sideeffect inteldialect "nop", "*m,~{memory}"(ptr elementtype(i32) %p) [ "deopt"(i32 1, ptr %p), "tag"() ]
  ret void
}

define float @jumps(i32 %x, ptr %to) {
entry:
  switch i32 %x, label %left [
    i32 0, label %join
    i32 -7, label %join
    i32 9, label %asm
  ], !prof !44

left:                                             ; preds = %asm, %left, %entry
  %count = phi i32 [ 0, %entry ], [ %more, %left ], [ %out, %asm ]
  %more = add i32 %count, 1
  indirectbr ptr %to, [label %left, label %join], !llvm.loop !45

asm:                                              ; preds = %entry
  %out = callbr i32 asm "", "=r,!i"()
          to label %join [label %left]

join:                                             ; preds = %asm, %left, %entry, %entry
  %result = phi float [ 1.000000e+00, %entry ], [ 1.000000e+00, %entry ], [ 2.000000e+00, %left ], [ undef, %asm ], !mine !22
  ret float %result

"never run":                                      ; No predecessors!
  %itself = add i32 %itself, 1
  unreachable
}

define ptr @landing(i1 %flag) personality ptr @personality {
  br i1 %flag, label %try, label %done

try:                                              ; preds = %0
  %block = invoke ptr @allocate(i64 8, i64 8)
          to label %done unwind label %pad

pad:                                              ; preds = %try
  %why = phi i32 [ 4, %try ]
  %caught = landingpad { ptr, i32 }
          cleanup
          catch ptr null
          filter [1 x ptr] [ptr @table]
  resume { ptr, i32 } %caught

done:                                             ; preds = %try, %0
  %result = phi ptr [ null, %0 ], [ %block, %try ]
  ret ptr %result
}

define void @funclets() personality ptr @personality {
  invoke void @external()
          to label %done unwind label %dispatch

dispatch:                                         ; preds = %0
  %switch = catchswitch within none [label %handler] unwind label %cleanup

handler:                                          ; preds = %dispatch
  %catch = catchpad within %switch [ptr null, i32 64]
  call void @external() [ "funclet"(token %catch) ]
  catchret from %catch to label %done

cleanup:                                          ; preds = %dispatch
  %clean = cleanuppad within none []
  cleanupret from %clean unwind to caller

done:                                             ; preds = %handler, %0
  ret void
}

attributes #0 = { "bss-section"="zeros" }
attributes #1 = { nounwind allockind("alloc,zeroed") allocsize(0) memory(read, argmem: none, inaccessiblemem: readwrite) "alloc-family"="mine" }
attributes #2 = { alignstack=32 uwtable(sync) vscale_range(1,16) }
attributes #3 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #4 = { nocallback nofree nosync nounwind strictfp willreturn memory(inaccessiblemem: readwrite) }
attributes #5 = { strictfp }

!llvm.dbg.cu = !{!2}
!llvm.module.flags = !{!23}
!circle\20of\20two = !{!24}

!0 = !DIGlobalVariableExpression(var: !1, expr: !DIExpression())
!1 = distinct !DIGlobalVariable(name: "nested", scope: !2, file: !3, type: !18, isLocal: true, isDefinition: true)
!2 = distinct !DICompileUnit(language: DW_LANG_C11, file: !3, producer: "test", isOptimized: false, runtimeVersion: 0, emissionKind: FullDebug, enums: !4, globals: !10, imports: !11, macros: !14, splitDebugInlining: false, nameTableKind: None)
!3 = !DIFile(filename: "everything.c", directory: "/", checksumkind: CSK_MD5, checksum: "000102030405060708090a0b0c0d0e0f")
!4 = !{!5}
!5 = !DICompositeType(tag: DW_TAG_enumeration_type, name: "e", baseType: !6, size: 64, flags: DIFlagPublic | DIFlagEnumClass, elements: !7)
!6 = !DIBasicType(name: "long", size: 64, encoding: DW_ATE_signed)
!7 = !{!8, !9}
!8 = !DIEnumerator(name: "low", value: -5000000000)
!9 = !DIEnumerator(name: "high", value: 340282366920938463463374607431768211455, isUnsigned: true)
!10 = !{!0}
!11 = !{!12}
!12 = !DIImportedEntity(tag: DW_TAG_imported_module, scope: !2, entity: !13)
!13 = !DINamespace(name: "n", scope: null)
!14 = !{!15}
!15 = !DIMacroFile(file: !3, nodes: !16)
!16 = !{!17}
!17 = !DIMacro(type: DW_MACINFO_define, line: 1, name: "A", value: "1")
!18 = !DICompositeType(tag: DW_TAG_array_type, baseType: !19, elements: !20)
!19 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: null, size: 64, dwarfAddressSpace: 0)
!20 = !{!21}
!21 = !DISubrange(count: 2, lowerBound: 0)
!22 = !{i64 0, !"kind", null, ptr @table}
!23 = !{i32 2, !"Debug Info Version", i32 3}
!24 = !{!25}
!25 = !{!24, i8 1}
!26 = !{float 2.500000e+00}
!27 = distinct !DISubprogram(name: "memory", scope: !3, file: !3, line: 3, type: !28, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !2, templateParams: !33, retainedNodes: !30, keyInstructions: true)
!28 = !DISubroutineType(types: !29)
!29 = !{null, !6}
!30 = !{!31, !32}
!31 = !DILocalVariable(name: "v", scope: !27, file: !3, line: 4, type: !6)
!32 = !DILabel(scope: !27, name: "l", file: !3, line: 6)
!33 = !{!34}
!34 = !DITemplateValueParameter(name: "N", type: !6, value: i64 2)
!35 = distinct !DIAssignID()
!36 = !DILocation(line: 4, column: 2, scope: !27)
!37 = !DILocation(line: 0, scope: !38, inlinedAt: !39, atomGroup: 1, atomRank: 1)
!38 = distinct !DILexicalBlock(scope: !27, file: !3, line: 5)
!39 = distinct !DILocation(line: 7, scope: !27)
!40 = !{!41, !41, i64 0}
!41 = !{!"long", !42, i64 0}
!42 = !{!"root"}
!43 = !{i64 -4, i64 0, i64 2, i64 9}
!44 = !{!"branch_weights", i32 1, i32 2, i32 3, i32 4}
!45 = distinct !{!45, !46}
!46 = !{!"llvm.loop.mustprogress"}
