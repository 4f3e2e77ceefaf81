// Linkage, thread-local storage, constructors, atomics and exceptions.
#include <pthread.h>
#include <stdio.h>

#define MODEL(name) __attribute__((tls_model(name)))

__thread int general = 1;
static __thread long local[3] MODEL("local-dynamic") = {2, 3, 4};
__thread char initial MODEL("initial-exec");

extern "C" {
int missing(void) __attribute__((weak));
__attribute__((visibility("hidden"))) int seven(void) { return 7; }
int also_seven(void) __attribute__((alias("seven")));
void *choose(void) { return (void *)seven; }
int chosen(void) __attribute__((ifunc("choose")));
__attribute__((section("numbers"), used, retain)) int first = 11, second = 12;
extern int __start_numbers[], __stop_numbers[];
}

__attribute__((constructor(200))) static void early() { puts("early"); }
__attribute__((constructor(300))) static void late() { puts("late"); }
__attribute__((destructor)) static void last() { puts("last"); }

template <class T> __attribute__((noinline)) T &once() {
    static T value = sizeof(T);
    return value;
}

struct Guard {
    const char *name;
    ~Guard() { printf("leaving %s\n", name); }
};

__attribute__((noinline)) void fail(int kind) {
    Guard guard{"fail"};
    if (kind == 1) throw 5;
    if (kind == 2) throw "text";
    if (kind == 3) throw 2.5;
}

static long counter;
static unsigned char flags;
static float level;

static void *work(void *) {
    for (int i = 0; i < 20000; i++) {
        __atomic_fetch_add(&counter, general + local[i % 3]++ % 2 + initial++ % 2, __ATOMIC_RELAXED);
        __atomic_fetch_xor(&flags, i, __ATOMIC_SEQ_CST);
        __atomic_fetch_add(&level, 0.5f, __ATOMIC_SEQ_CST);
    }
    return 0;
}

int main() {
    pthread_t threads[2];
    for (auto &thread : threads) pthread_create(&thread, 0, work, 0);
    for (auto thread : threads) pthread_join(thread, 0);
    printf("%ld %d %g %ld\n", counter, flags, level, local[1]);
    printf("%d %d %d %ld %ld\n", !missing, also_seven(), chosen(), __stop_numbers - __start_numbers, once<long>()++);
    for (int kind = 0; kind < 4; kind++) {
        try {
            Guard guard{"try"};
            fail(kind);
        } catch (int number) {
            printf("%d at %d\n", number, kind);
        } catch (const char *text) {
            puts(text);
        } catch (...) {
            puts("other");
        }
    }
}
