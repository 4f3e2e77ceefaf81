; passes: replace-loops,simplify-cfg,sweep
define i32 @f(i32 %n) !dbg !3 {
entry:
    #dbg_value(i32 0, !5, !DIExpression(), !7)
    #dbg_value(i32 6, !6, !DIExpression(), !7)
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
    #dbg_value(i32 %next, !5, !DIExpression(), !7)
  %done = icmp eq i32 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %next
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
