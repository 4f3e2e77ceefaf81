//! The calls that `-O2` leaves to save time, each beside the neighbours that it must still inline.

use phinery_opt::{Level, Options, Pipeline};

const LOOP: &str = "br label %loop
    loop: %i = phi i64 [ 0, %0 ], [ %next, %loop ]
    STORES
    %next = add i64 %i, 1
    %done = icmp eq i64 %next, %n
    br i1 %done, label %end, label %loop
    end: ret void";
const BRANCH: &str = "%skip = icmp eq i64 %n, 0
    br i1 %skip, label %end, label %work
    work: STORES
    br label %end
    end: ret void";

const WRAPPER: &str = "define void @wrapper(ptr %p, i64 %n) {
    %field = getelementptr i8, ptr %p, i64 4
    call void @callee(ptr %field, i64 %n)
    ret void }";

const CALL: &str = "call void @callee(ptr %p, i64 %n)";
const HINTED: &str = "call void @callee(ptr %p, i64 %n) inlinehint";
const WITH_NUMBER: &str = "call void @callee(ptr %p, i64 1000)";
const WITH_SLOT: &str = "%slot = alloca i64 call void @callee(ptr %slot, i64 %n)";
const WITH_CONSTANT: &str = "call void @callee(ptr @text, i64 %n)";
const WRAPPED: &str = "call void @wrapper(ptr %p, i64 %n)";
const WRAPPED_WITH_SLOT: &str = "%slot = alloca i64 call void @wrapper(ptr %slot, i64 %n)";
const IN_LOOP: &str = "br label %loop
    loop: call void @callee(ptr %p, i64 %n)
    br i1 %again, label %loop, label %end
    end:";

struct Callee {
    linkage: &'static str,
    comdat: &'static str,
    shape: &'static str,
    /// How many volatile stores it makes, which no pass can remove.
    stores: usize,
}

impl Callee {
    fn public(shape: &'static str, stores: usize) -> Self {
        Self { linkage: "", comdat: "", shape, stores }
    }

    fn local(shape: &'static str, stores: usize) -> Self {
        Self { linkage: "internal", ..Self::public(shape, stores) }
    }

    fn is_inlined(&self, level: Level, call: &str) -> bool {
        let body = self.shape.replace("STORES", &"store volatile ptr %p, ptr @sink\n".repeat(self.stores));
        let has_wrapper = call.contains("@wrapper");
        let wrapper = if has_wrapper { WRAPPER } else { "" };
        let text = format!(
            "$callee = comdat any
            @sink = external global ptr
            @text = constant [4 x i8] c\"text\"
            define {} void @callee(ptr %p, i64 %n) {} {{ {body} }}
            {wrapper}
            define void @caller(ptr %p, i64 %n, i1 %again) {{ {call} ret void }}",
            self.linkage, self.comdat
        );
        let mut module = phinery_text::parse(text.as_bytes()).unwrap();
        phinery_opt::run(&mut module, &Pipeline::for_level(level), Options::default()).unwrap();
        let caller = module.body(module.find("caller").unwrap()).unwrap();
        !caller.all_insts().any(|inst| caller.op(inst).is_call() && caller.direct_callee(inst) == module.find("callee"))
    }

    #[track_caller]
    fn check(&self, left: &[&str], inlined: &[&str]) {
        for call in left {
            assert!(!self.is_inlined(Level::O2, call), "-O2 inlines {call}");
            assert!(self.is_inlined(Level::O3, call), "-O3 leaves {call}");
        }
        for call in inlined {
            assert!(self.is_inlined(Level::O2, call), "-O2 leaves {call}");
        }
    }
}

#[test]
fn a_loop_is_copied_only_for_its_arguments() {
    let callee = Callee::public(LOOP, 20);
    callee.check(&[CALL, HINTED, IN_LOOP, WRAPPED], &[WITH_NUMBER, WITH_SLOT, WITH_CONSTANT, WRAPPED_WITH_SLOT]);
}

#[test]
fn a_tiny_loop_is_copied_anywhere() {
    Callee::public(LOOP, 2).check(&[], &[CALL, IN_LOOP]);
}

#[test]
fn outside_loops_a_larger_callee_needs_a_reason() {
    Callee::public(BRANCH, 20).check(&[], &[CALL]);
    Callee::public(BRANCH, 40).check(&[CALL], &[HINTED, IN_LOOP, WITH_SLOT, WITH_CONSTANT, WRAPPED_WITH_SLOT]);
}

#[test]
fn a_large_function_is_merged_only_for_a_reason() {
    Callee::local(LOOP, 150).check(&[], &[CALL, IN_LOOP]);
    Callee::local(LOOP, 250).check(&[CALL, IN_LOOP], &[WITH_SLOT]);
    Callee::local(BRANCH, 250).check(&[CALL], &[IN_LOOP, WITH_SLOT]);
}

#[test]
fn merging_saves_space_at_any_size() {
    assert!(Callee::local(LOOP, 250).is_inlined(Level::Os, CALL));
}

#[test]
fn a_copy_of_the_only_call_is_no_reason_to_merge() {
    // The call through a pointer makes the inliner look again.
    let calls = format!("{WRAPPED_WITH_SLOT} call void %p()");
    assert!(!Callee::local(LOOP, 250).is_inlined(Level::O2, &calls));
}

#[test]
fn a_large_caller_looks_through_a_wrapper_too() {
    let calls = format!("{WRAPPED_WITH_SLOT}\n{}", "store volatile ptr %p, ptr @sink\n".repeat(300));
    assert!(Callee::public(LOOP, 20).is_inlined(Level::O2, &calls));
}

#[test]
fn a_function_in_a_comdat_is_merged_too() {
    let callee = Callee { comdat: "comdat", ..Callee::local(LOOP, 250) };
    callee.check(&[CALL], &[WITH_SLOT]);
}
