; passes: inline
declare void @use(i32)

define void @callee(i32 %x) !dbg !3 {
    #dbg_value(i32 %x, !5, !DIExpression(), !6)
  call void @use(i32 %x), !dbg !6
  ret void, !dbg !6
}
define void @caller() "no-inline-line-tables" !dbg !4 {
  call void @callee(i32 1), !dbg !DILocation(line: 9, scope: !4)
  ret void
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1)
!1 = !DIFile(filename: "a.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "callee", unit: !0, spFlags: DISPFlagDefinition)
!4 = distinct !DISubprogram(name: "caller", unit: !0, spFlags: DISPFlagDefinition)
!5 = !DILocalVariable(name: "x", scope: !3)
!6 = !DILocation(line: 2, scope: !3)
