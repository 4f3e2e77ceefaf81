; passes: prune-globals
@only_described = internal global [2 x i32] zeroinitializer

define void @f() !dbg !3 {
    #dbg_value(ptr @only_described, !5, !DIExpression(), !6)
    #dbg_value(ptr getelementptr (i8, ptr @only_described, i64 4), !5, !DIExpression(), !6)
  ret void
}

!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "a.c", directory: "")
!3 = distinct !DISubprogram(name: "f", file: !2, type: !4, spFlags: DISPFlagDefinition, unit: !1)
!4 = !DISubroutineType(types: !{})
!5 = !DILocalVariable(name: "p", scope: !3)
!6 = !DILocation(line: 1, scope: !3)
