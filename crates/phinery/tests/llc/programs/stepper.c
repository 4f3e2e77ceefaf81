// Runs `all` one instruction at a time. At each, unwinding must reach `stepped` and find its registers as they were.
#include <signal.h>
#include <stdio.h>
#include <unwind.h>

long all(void);
extern char resumed[];

static long steps, found;

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *unused) {
    static const int callee_saved[] = {3, 12, 13, 14, 15};
    if (_Unwind_GetIP(frame) != (_Unwind_Ptr)resumed) return _URC_NO_REASON;
    int are_kept = 1;
    for (int i = 0; i < 5; i++) are_kept &= _Unwind_GetGR(frame, callee_saved[i]) == callee_saved[i];
    found += are_kept;
    return _URC_END_OF_STACK;
}

static void on_step(int signal) {
    steps++;
    _Unwind_Backtrace(visit, 0);
}

__attribute__((noinline)) static void stepped(void) {
    __asm__ volatile("mov $3, %%ebx; mov $12, %%r12d; mov $13, %%r13d; mov $14, %%r14d; mov $15, %%r15d\n"
                     "pushfq; orl $256, (%%rsp); popfq; call all\n"
                     "resumed: pushfq; andl $~256, (%%rsp); popfq"
                     :
                     :
                     : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "memory");
    puts(found > 500 && steps - found == 3 ? "unwound at every step" : "lost");
}

int main(void) {
    signal(SIGTRAP, on_step);
    stepped();
}
