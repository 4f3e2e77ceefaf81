; passes: form-selects
define void @f(i1 %c) !dbg !3 {
    #dbg_value(i32 5, !5, !DIExpression(), !7)
    #dbg_value(i32 6, !6, !DIExpression(), !7)
  br i1 %c, label %arm, label %join
arm:
    #dbg_value(i32 9, !5, !DIExpression(), !7)
  br label %join
join:
  ret void
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "f.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !0)
!4 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!5 = !DILocalVariable(name: "changed", scope: !3, type: !4)
!6 = !DILocalVariable(name: "untouched", scope: !3, type: !4)
!7 = !DILocation(line: 1, scope: !3)
