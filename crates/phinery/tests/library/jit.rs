//! Code in memory. Each function here is defined for the arguments that it gets.

use std::sync::atomic::{AtomicI32, Ordering};

use phinery::{ErrorKind, Jit, Level, Module};

fn compiled(name: &str, source: &str) -> Module {
    let line = format!("clang-22 -O2 -g -Xclang -disable-llvm-passes -emit-llvm -c {name} -o -");
    let mut module = Module::parse(crate::shell(&[(name, source.as_bytes())], &line)).unwrap();
    module.optimize(Level::O2).unwrap();
    module
}

#[test]
fn later_modules_use_earlier_ones_and_the_hosts_symbols() {
    extern "C" fn widen(small: i8) -> i64 {
        small.into()
    }
    let mut jit = Jit::new();
    jit.define("widen", widen as *const ()).unwrap();
    jit.add(compiled("a.c", "long widen(signed char); long count = 5; long next(int x) { return count += widen(x); }"))
        .unwrap();
    let later =
        || compiled("b.c", "long next(int); double cbrt(double); double f(double x) { return cbrt(x) + next(255); }");
    jit.add(later()).unwrap();
    assert_eq!(unsafe { jit.function::<(f64,), f64>("f").unwrap().call((8.0,)) }, 6.0);
    assert_eq!(unsafe { *jit.address("count").unwrap().cast::<i64>() }, 4);

    assert_eq!(jit.add(later()).unwrap_err().message(), "`f` is defined already");
    let error = jit.add(compiled("c.c", "void nowhere(void); void g(void) { nowhere(); }")).unwrap_err();
    assert_eq!((error.kind(), jit.address("g")), (ErrorKind::NotFound, None));
}

#[test]
fn constructors_and_destructors_run_and_each_thread_has_its_variables() {
    static STATE: AtomicI32 = AtomicI32::new(0);
    let source = "extern int state; int atexit(void (*)(void)); _Thread_local int own = 10;
        static void leave(void) { state *= 3; } int bump(void) { return ++own; }
        __attribute__((constructor)) static void start(void) { state = 2; atexit(leave); }
        __attribute__((destructor)) static void end(void) { state += 1; }";
    let mut jit = Jit::new();
    jit.define("state", STATE.as_ptr().cast()).unwrap();
    jit.add(compiled("a.c", source)).unwrap();
    let bump = || unsafe { jit.function::<(), i32>("bump").unwrap().call(()) };
    assert_eq!([bump(), std::thread::scope(|scope| scope.spawn(bump).join().unwrap()), bump()], [11, 11, 12]);
    assert_eq!(STATE.load(Ordering::Relaxed), 2);
    drop(jit);
    assert_eq!(STATE.load(Ordering::Relaxed), 7);
}

#[test]
fn exceptions_and_panics_unwind_through_the_code() {
    extern "C-unwind" fn give_up() {
        std::panic::resume_unwind(Box::new(()));
    }
    let source = r#"extern "C" { void give_up(); int cleaned;
        struct Guard { ~Guard() { cleaned++; } };
        [[gnu::noinline]] void pass(int n) { Guard guard; if (n) throw n; give_up(); }
        int catches(int n) { try { pass(n); } catch (int thrown) { return thrown + cleaned; } return 0; } }"#;
    let mut jit = Jit::new();
    unsafe { jit.load_library("libstdc++.so.6") }.unwrap();
    jit.define("give_up", give_up as *const ()).unwrap();
    jit.add(compiled("a.cpp", source)).unwrap();
    let catches = |n| unsafe { jit.function::<(i32,), i32>("catches").unwrap().call((n,)) };
    assert_eq!(catches(40), 41);
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| catches(0))).is_err());
    assert_eq!(catches(40), 43);
}

#[test]
fn no_memory_is_both_writable_and_executable() {
    let mut jit = Jit::new();
    jit.add(compiled("a.c", "int data; int f(void) { return ++data; }")).unwrap();
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let rights_at = |name| {
        let address = jit.address(name).unwrap().addr();
        let start_of = |line: &str| usize::from_str_radix(line.split('-').next().unwrap(), 16).unwrap();
        maps.lines().rfind(|line| start_of(line) <= address).unwrap().split(' ').nth(1).unwrap()
    };
    assert_eq!([rights_at("f"), rights_at("data")], ["r-xp", "rw-p"]);
    assert!(!maps.contains(" rwx"));
}

#[test]
fn nothing_is_left_to_run_in_code_that_has_gone() {
    static STATE: AtomicI32 = AtomicI32::new(0);
    let source = r#"extern "C" { extern int state; int atexit(void (*)());
        void hook() { atexit([] { state += 1; }); }
        void touch() { thread_local struct Own { ~Own() { state += 10; } } own; } }"#;
    let thread = std::thread::spawn(move || {
        let mut jit = Jit::new();
        unsafe { jit.load_library("libstdc++.so.6") }.unwrap();
        jit.define("state", STATE.as_ptr().cast()).unwrap();
        jit.add(compiled("a.cpp", source)).unwrap();
        for name in ["hook", "touch"] {
            unsafe { std::mem::transmute::<*mut (), extern "C" fn()>(jit.address(name).unwrap())() };
        }
    });
    thread.join().unwrap();
    assert_eq!(STATE.load(Ordering::Relaxed), 11);
}

#[test]
fn the_destructor_of_a_threads_key_outlasts_the_jit() {
    static STATE: AtomicI32 = AtomicI32::new(0);
    let source = "#include <threads.h>
        extern int state; static void end(void *value) { state = 1; }
        void hook(void) { tss_t key; tss_create(&key, end); tss_set(key, &state); }";
    let thread = std::thread::spawn(move || {
        let mut jit = Jit::new();
        jit.define("state", STATE.as_ptr().cast()).unwrap();
        jit.add(compiled("a.c", source)).unwrap();
        unsafe { jit.function::<(), ()>("hook").unwrap().call(()) };
    });
    thread.join().unwrap();
    assert_eq!(STATE.load(Ordering::Relaxed), 1);
}

#[test]
fn a_function_has_the_types_and_signs_of_the_definition_that_prevails() {
    let mut jit = Jit::new();
    jit.add(Module::parse("define available_externally i32 @f() { ret i32 0 }  @w = global i32 0").unwrap()).unwrap();
    let later =
        "define i32 @f(i8 zeroext %x) { %y = zext i8 %x to i32  ret i32 %y }  define weak void @w() { ret void }";
    jit.add(Module::parse(later).unwrap()).unwrap();
    assert!(jit.function::<(), i32>("f").is_err() && jit.function::<(i8,), i32>("f").is_err());
    assert!(jit.function::<(), ()>("w").is_err());
    assert_eq!(unsafe { jit.function::<(u8,), i32>("f").unwrap().call((255,)) }, 255);
}
