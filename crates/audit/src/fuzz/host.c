// Loads a random program as a shared library, and runs its `test` on each input in a process of its own, or else its `main`.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

// The programs throw any object, and the real unwinder would write to it.
int __wrap__Unwind_RaiseException(void *unused) {
    static struct _Unwind_Exception exception;
    return _Unwind_RaiseException(&exception);
}

// The block ends where a page that cannot be accessed begins. It must not be freed.
void *__wrap_aligned_alloc(size_t align, size_t size) {
    size_t page = sysconf(_SC_PAGESIZE), rounded = (size + page - 1) / page * page;
    char *start = mmap(0, rounded + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mprotect(start + rounded, page, PROT_NONE)) return 0;
    return start + (rounded - size) / align * align;
}

struct all {
    int numbers[2];
    unsigned char bytes[96];
};

// The arguments: the library, how many lanes `test` returns, and three numbers for each input.
int main(int count, char **words) {
    void *library = dlopen(words[1], RTLD_NOW);
    if (!library) return fputs(dlerror(), stderr), 1;
    void *test = dlsym(library, "test");
    setvbuf(stdout, 0, _IONBF, 0);
    for (char **input = words + 3; test ? input < words + count : input == words + 3; input += 3) {
        if (fork() == 0) {
            alarm(20);
            if (!test) exit(((int (*)(int, char **))dlsym(library, "main"))(1, (char *[]){"program", 0}));
            int a = atoi(input[0]), b = atoi(input[1]), c = atoi(input[2]);
            if (atoi(words[2]) == 1) exit(printf("\1%u", ((int (*)(int, int, int))test)(a, b, c)) < 0);
            struct all all = ((struct all(*)(int, int, int))test)(a, b, c);
            char line[512], *end = line + sprintf(line, "\1%u %u", all.numbers[0], all.numbers[1]);
            for (int i = 0; i < 96; i++) end += sprintf(end, " %u", all.bytes[i]);
            exit(fputs(line, stdout) < 0);
        }
        wait(0);
        putchar(0);
    }
}
