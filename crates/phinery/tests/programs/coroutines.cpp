// Each kind of suspension, and each kind of thing that may live across one.
#include <coroutine>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

struct Noisy {
    const char *name;
    ~Noisy() { std::printf("~%s\n", name); }
};

template <class T> struct Generator {
    struct promise_type {
        T value;
        Generator get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this), 7}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        std::suspend_always yield_value(T next) { value = std::move(next); return {}; }
        void return_void() {}
        void unhandled_exception() { throw; }
    };
    // It is returned in two registers, after the frame may be gone.
    std::coroutine_handle<promise_type> handle;
    long tag;
    bool next() { handle.resume(); return !handle.done(); }
    T &value() { return handle.promise().value; }
};

struct Task {
    struct promise_type {
        long result = 0;
        std::exception_ptr failure;
        std::coroutine_handle<> waiter = std::noop_coroutine();
        Task get_return_object() { return Task{std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        struct Final : std::suspend_always {
            std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> own) noexcept {
                return own.promise().waiter;
            }
        };
        Final final_suspend() noexcept { return {}; }
        void return_value(long value) { result = value; }
        void unhandled_exception() { failure = std::current_exception(); }
    };
    std::coroutine_handle<promise_type> handle;
    explicit Task(std::coroutine_handle<promise_type> handle) : handle(handle) {}
    Task(Task &&other) : handle(std::exchange(other.handle, {})) {}
    ~Task() { if (handle) handle.destroy(); }
    bool await_ready() { return false; }
    std::coroutine_handle<> await_suspend(std::coroutine_handle<> waiter) {
        handle.promise().waiter = waiter;
        return handle;
    }
    long await_resume() {
        if (handle.promise().failure) std::rethrow_exception(handle.promise().failure);
        return handle.promise().result;
    }
    long run() { handle.resume(); return await_resume(); }
};

struct Eager {
    struct promise_type {
        static void *operator new(std::size_t size, int &count, auto...) { count++; return ::operator new(size); }
        static void operator delete(void *frame) { ::operator delete(frame); }
        Eager get_return_object() { return {11, 22}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    long first, second;
};

struct Large { long words[9]; };
struct Maybe : std::suspend_always { bool stops; bool await_suspend(std::coroutine_handle<>) { return stops; } };
struct Elsewhere : std::suspend_always {
    std::thread *thread;
    void await_suspend(std::coroutine_handle<> own) { *thread = std::thread([own] { own.resume(); }); }
};

Generator<std::string> words(std::string start, Large large, double step) {
    Noisy outer{"outer"};
    alignas(128) char aligned[3] = "ab";
    long double sum = 0;
    for (int i = 0; i < 4; i++) {
        Noisy inner{"inner"};
        sum += step;
        co_yield start + aligned + std::to_string(large.words[2 * i]) + std::to_string((int)sum);
        std::printf("%d\n", (int)((std::uintptr_t)aligned % 128));
    }
}

Generator<int> failing() {
    Noisy local{"local"};
    co_yield 1;
    throw std::runtime_error("out of a generator");
}

Task number(long n) { if (n < 0) throw std::runtime_error("negative"); co_return n; }
Task depth(long n) { co_return n ? 1 + co_await depth(n - 1) : 0; }

// Without real tail calls this overflows the stack.
Task many(long count) {
    long sum = 0;
    for (long i = 0; i < count; i++) sum += i * 3 + co_await number(i) * (i & 1 ? co_await number(2) : 5);
    try {
        co_await number(-1);
    } catch (const std::exception &error) {
        std::puts(error.what());
    }
    co_return sum;
}

Eager at_once(int &count, Large large) { co_await Maybe{{}, false}; count += large.words[1]; }

Eager on_thread(int &count, std::thread *thread) {
    std::vector<int> kept(5, 3);
    auto before = std::this_thread::get_id();
    co_await Elsewhere{{}, thread};
    count += kept[4] + (before != std::this_thread::get_id());
}

int main() {
    Large large{{1, 2, 3, 4, 5, 6, 7, 8, 9}};
    auto all = words("a string that is too long to be stored inline ", large, 1.5);
    auto some = words("b", large, 2.5);
    large = {{9, 100}};
    while (all.next()) std::printf("%s %ld\n", all.value().c_str(), all.tag);
    some.next();
    some.handle.destroy();
    all.handle.destroy();

    auto broken = failing();
    try {
        while (broken.next()) {}
    } catch (const std::exception &error) {
        std::printf("%s %d\n", error.what(), broken.handle.done());
    }
    broken.handle.destroy();

    std::printf("%ld %ld\n", many(1000000).run(), depth(1000).run());
    int count = 0;
    Eager eager = at_once(count, large);
    std::thread thread;
    on_thread(count, &thread);
    thread.join();
    std::printf("%ld %ld %d\n", eager.first, eager.second, count);
}
