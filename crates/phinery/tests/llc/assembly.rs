//! phinery's own assembler, beside the system's.

use crate::shell::Project;

const ATT: &str = "
movl %eax, %ebx; movq $-1, %rax; movabsq $0x123456789, %r9; movb $200, (%rax); xor %ah, %ah; movw %si, 2(%rsp,%r13,8)
movzbl (%rdi), %eax; movswq %ax, %rdx; movslq -4(%rbp), %r8; cltq; cqto; leaq 8(,%rax,4), %rcx
addl $1000, %eax; subq $8, (%rsp); xorb %sil, %dil; imul $3, %ecx, %edx; testb $1, (%rax); sal $3, %eax; shrq %cl, %rbx
cmovneq %rax, %rbx; setnae %al; xchg %rax, (%rdx); lock cmpxchgl %ecx, (%rdx); rep stosl; rep; movsb; pushq %rbp; popq (%rax)
movq %fs:0x28, %rax; call *%rax; jmp *8(%rbx); cpuid; bswap %r10d; crc32q %rax, %rbx; ret
movq %rax, %xmm1; movaps %xmm9, (%rax); pshufd $27, %xmm0, %xmm15; vpaddd %ymm1, %ymm2, %ymm3; vpsllw $2, %xmm4, %xmm5
1: dec %ecx; jnz 1b; .p2align 1; .byte 0x90, 2*70+8-(4) # a comment
";

const INTEL: &str = "
.intel_syntax noprefix
mov eax, dword ptr [rbx + 4*rcx - 8]; movzx r8d, byte ptr [rdi]; add qword ptr fs:[16], -1; lea rax, [rax + rax]
vpxor ymm0, ymm1, ymmword ptr [rsp]; /* a comment */ shl rdx, 1; cmovg esi, edi
";

fn module(assembly: &str) -> String {
    assembly.lines().map(|line| format!("module asm \"{line}\"\n")).collect()
}

#[test]
fn it_encodes_as_the_gnu_assembler_does() {
    for text in [ATT, INTEL] {
        let project = Project::new();
        project
            .add("in.ll", &module(text))
            .add("in.s", text)
            .quietly("PATH= phinery llc -filetype=obj in.ll && as in.s -o as.o");
        let [ours, gnu] = ["in.o", "as.o"]
            .map(|object| project.quietly(&format!("llvm-objdump-22 -d --no-show-raw-insn {object} | tail -n +7")));
        assert!(ours.lines().count() > 5);
        crate::assert_same_lines(&ours, &gnu, "assembly");
    }
}

#[test]
fn what_is_in_doubt_is_not_guessed() {
    for line in [
        "inc (%rax)",
        "mov %ah, %sil",
        "movl %rax, %ebx",
        "addq $0x80000000, %rax",
        "jmp 1f",
        "mov (%eax), %ebx",
        ".rept 2",
    ] {
        let done = Project::new().add("in.ll", &module(line)).shell("PATH= phinery llc in.ll");
        assert!(done.code == Some(1) && done.errors.contains("cannot run `as`"), "{line}: {}", done.errors);
    }
}
