; passes: sroa,inline,dead-globals
define internal i32 @twice(i32 %x) !dbg !3 {
  %slot = alloca i32
    #dbg_declare(ptr %slot, !7, !DIExpression(), !5)
  store i32 %x, ptr %slot, !dbg !5
  %v = load i32, ptr %slot, !dbg !5
  %sum = add i32 %v, %v, !dbg !5
  ret i32 %sum, !dbg !5
}
define i32 @f(i32 %x) !dbg !4 {
  %v = call i32 @twice(i32 %x), !dbg !6
  ret i32 %v, !dbg !6
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "twice", file: !1, type: !9, spFlags: DISPFlagDefinition, unit: !0)
!4 = distinct !DISubprogram(name: "f", file: !1, type: !9, spFlags: DISPFlagDefinition, unit: !0)
!5 = !DILocation(line: 2, scope: !3)
!6 = !DILocation(line: 5, scope: !4)
!7 = !DILocalVariable(name: "x", scope: !3, type: !8)
!8 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!9 = !DISubroutineType(types: !{})
