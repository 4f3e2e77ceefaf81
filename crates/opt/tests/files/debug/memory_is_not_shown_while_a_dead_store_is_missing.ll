; passes: dead-stores
declare void @use(ptr, ptr)

define void @f() !dbg !3 {
  %changed = alloca i32
  %untouched = alloca i32
    #dbg_declare(ptr %changed, !5, !DIExpression(), !7)
    #dbg_declare(ptr %untouched, !6, !DIExpression(), !7)
  store i32 1, ptr %changed
  store i32 6, ptr %untouched
  store i32 2, ptr %changed
  call void @use(ptr %changed, ptr %untouched), !dbg !7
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
