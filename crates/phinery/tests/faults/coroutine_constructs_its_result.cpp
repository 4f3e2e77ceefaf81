// The result's slot goes to the frame because a constructor sees its address, and is read when the frame has been freed.
#include <coroutine>
#include <cstdlib>
#include <cstring>

struct Result {
    long number;
    [[gnu::noinline, clang::optnone]] Result(long number) : number(number) {}

    struct promise_type {
        long get_return_object() { return 7; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}

        static void *operator new(std::size_t size) { return std::malloc(size); }
        [[gnu::noinline, clang::optnone]] static void operator delete(void *frame, std::size_t size) {
            std::memset(frame, -1, size);
        }
    };
};

[[gnu::noinline]] Result coroutine() { co_return; }

int main() { return coroutine().number != 7; }
