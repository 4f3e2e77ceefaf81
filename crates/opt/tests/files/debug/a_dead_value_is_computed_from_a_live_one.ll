; passes: sweep
define void @f(i32 %a, i32 %b) !dbg !3 {
  %sum = add i32 %a, 1
  %scaled = mul i32 %sum, 3
    #dbg_value(i32 %scaled, !5, !DIExpression(), !7)
  %rest = sub i32 7, %b
    #dbg_value(i32 %rest, !8, !DIExpression(), !7)
  %quotient = sdiv i32 %a, %b
    #dbg_value(i32 %quotient, !6, !DIExpression(), !7)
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
!8 = !DILocalVariable(name: "subtracted", scope: !3, type: !4)
