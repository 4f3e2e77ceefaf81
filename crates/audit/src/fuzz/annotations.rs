//! The metadata that the generators hang on accesses and loops.

use fastrand::Rng;

/// Every generated module ends with these.
pub const TYPE_TAGS: &str = r#"!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!"pair", !2, i64 0, !3, i64 4}
!5 = !{!"box", !2, i64 0}
!10 = !{!1, !1, i64 0}
!11 = !{!2, !2, i64 0}
!12 = !{!3, !3, i64 0}
!13 = !{!4, !2, i64 0}
!14 = !{!5, !2, i64 0}
"#;

/// What an object is accessed as. No two of these alias.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Float,
    IntOfPair,
    IntOfBox,
}

impl Content {
    pub fn any(rng: &mut Rng) -> Self {
        [Self::Float, Self::Float, Self::IntOfPair, Self::IntOfBox][rng.usize(..4)]
    }

    pub fn other(self, rng: &mut Rng) -> Self {
        std::iter::repeat_with(|| Self::any(rng)).find(|&other| other != self).expect("there is no end")
    }

    /// The end of an instruction that accesses such an object. Now and then it says less than it could.
    pub fn tag(self, rng: &mut Rng) -> &'static str {
        match (rng.u8(..12), self) {
            (0, _) => "",
            (1, _) => ", !tbaa !10",
            (_, Self::Float) => ", !tbaa !12",
            (2, _) => ", !tbaa !11",
            (_, Self::IntOfPair) => ", !tbaa !13",
            (_, Self::IntOfBox) => ", !tbaa !14",
        }
    }
}

/// The nodes of a module's loop hints.
#[derive(Default)]
pub struct LoopHints {
    pub nodes: String,
    count: usize,
}

impl LoopHints {
    const FIRST_NODE: usize = 100;

    /// The end of a latch's branch. Only a loop that is sure to end may have it.
    pub fn any(&mut self, rng: &mut Rng) -> String {
        let hints = [
            r#"!{!"llvm.loop.mustprogress"}"#,
            r#"!{!"llvm.loop.unroll.disable"}"#,
            r#"!{!"llvm.loop.unroll.enable"}"#,
            r#"!{!"llvm.loop.unroll.full"}"#,
            r#"!{!"llvm.loop.unroll.count", i32 2}"#,
            r#"!{!"llvm.loop.unroll.count", i32 3}"#,
            r#"!{!"llvm.loop.unroll.runtime.disable"}"#,
            r#"!{!"llvm.loop.disable_nonforced"}"#,
            r#"!{!"llvm.licm.disable"}"#,
        ];
        // Half of all loops have none.
        let Some(hint) = hints.get(rng.usize(..2 * hints.len())) else { return String::new() };
        let node = Self::FIRST_NODE + self.count;
        self.count += 1;
        self.nodes += &format!("!{node} = distinct !{{!{node}, {hint}}}\n");
        format!(", !llvm.loop !{node}")
    }
}
