// What a coroutine keeps on the stack, and what it must not. A freed frame and a left stack are overwritten.
#include <coroutine>
#include <cstdio>
#include <cstring>

static std::coroutine_handle<> waiting;

static void use(const void *memory) { asm volatile("" ::"r"(memory) : "memory"); }

struct Pause : std::suspend_always {
    void await_suspend(std::coroutine_handle<> handle) { waiting = handle; }
};

struct Task {
    struct promise_type {
        static void operator delete(void *frame, size_t size) {
            use(memset(frame, 0x66, size));
            ::operator delete(frame);
        }
        Task get_return_object() { return {}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
};

struct [[clang::trivial_abi]] Large {
    long words[4];
    Large(long value) { words[0] = value; }
    Large(Large &&other) : Large(other.words[0]) { other.words[0] = 0; }
    ~Large() { printf("~%lx ", words[0]); }
};

[[gnu::noinline]] Task takes(Large) { co_return; }

[[gnu::noinline]] Task allocates(int value) {
    int *slot = static_cast<int *>(__builtin_alloca(256));
    *slot = value;
    use(slot);
    co_await Pause{};
    printf("%d\n", *slot);
}

[[gnu::noinline]] void overwrite_stack() {
    char bytes[4096];
    use(memset(bytes, 0x55, sizeof bytes));
}

int main() {
    takes(Large(7));
    allocates(4);
    overwrite_stack();
    waiting.resume();
}
