//! Collects a function's bytes, with jumps and padding whose lengths are settled at the end.
//!
//! Every jump starts short, and is made long once its target is found to be too far. Jumps only grow, so that ends.

use phinery_x86::{Cond, encode_jump, encode_nops, jump_length};

/// After this many rounds all jumps are made long, which bounds the work. Real code settles in three or four.
const MAX_ROUNDS: usize = 12;

/// A place in the code, which keeps its meaning as lengths change.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    /// The fixed bytes before it.
    bytes: u32,
    /// The jumps and paddings before it.
    gaps: u32,
}

#[derive(Clone, Copy)]
pub struct Label(pub u32);

#[derive(Clone, Copy)]
enum Filling {
    Jump {
        cond: Option<Cond>,
        target: Label,
        is_short: bool,
    },
    /// To a multiple of this many bytes.
    Padding(u32),
}

struct Gap {
    /// The fixed bytes before it.
    bytes: u32,
    filling: Filling,
}

#[derive(Default)]
pub struct Buffer {
    pub bytes: Vec<u8>,
    gaps: Vec<Gap>,
    labels: Vec<Mark>,
    /// For each number of gaps, their length together.
    shifts: Vec<u32>,
}

impl Buffer {
    /// The first labels are the caller's to number.
    pub fn new(labels: usize, bytes: usize) -> Self {
        Self { labels: vec![Mark::default(); labels], bytes: Vec::with_capacity(bytes), ..Self::default() }
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        self.mark_at(self.bytes.len())
    }

    /// A place in the bytes since the last gap.
    #[inline]
    pub fn mark_at(&self, bytes: usize) -> Mark {
        Mark { bytes: bytes as u32, gaps: self.gaps.len() as u32 }
    }

    pub fn new_label(&mut self) -> Label {
        self.labels.push(Mark::default());
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = self.mark();
    }

    pub fn jump(&mut self, cond: Option<Cond>, target: Label) {
        self.gaps.push(Gap { bytes: self.bytes.len() as u32, filling: Filling::Jump { cond, target, is_short: true } });
    }

    pub fn align(&mut self, bytes: u32) {
        self.gaps.push(Gap { bytes: self.bytes.len() as u32, filling: Filling::Padding(bytes) });
    }

    /// Where a mark is, once the buffer is finished.
    #[inline]
    pub fn offset(&self, mark: Mark) -> u32 {
        mark.bytes + self.shifts[mark.gaps as usize]
    }

    #[inline]
    pub fn offset_of(&self, label: Label) -> u32 {
        self.offset(self.labels[label.0 as usize])
    }

    fn measure(&mut self) {
        self.shifts.clear();
        self.shifts.push(0);
        let mut shift = 0;
        for gap in &self.gaps {
            shift += match gap.filling {
                Filling::Jump { cond, is_short, .. } => jump_length(cond, is_short),
                Filling::Padding(align) => (gap.bytes + shift).wrapping_neg() % align,
            };
            self.shifts.push(shift);
        }
    }

    /// How far the jump in a gap goes from its own end.
    fn distance(&self, gap: usize, target: Label) -> i32 {
        self.offset_of(target).wrapping_sub(self.gaps[gap].bytes + self.shifts[gap + 1]) as i32
    }

    /// Settles the lengths, and gives all the bytes.
    pub fn finish(&mut self) -> Vec<u8> {
        for round in 1.. {
            self.measure();
            let mut has_grown = false;
            for index in 0..self.gaps.len() {
                if let Filling::Jump { cond, target, is_short: true } = self.gaps[index].filling
                    && (round == MAX_ROUNDS || i8::try_from(self.distance(index, target)).is_err())
                {
                    self.gaps[index].filling = Filling::Jump { cond, target, is_short: false };
                    has_grown = true;
                }
            }
            if !has_grown {
                break;
            }
        }
        let mut out = Vec::with_capacity(self.offset(self.mark()) as usize);
        let mut done = 0;
        for (index, gap) in self.gaps.iter().enumerate() {
            out.extend_from_slice(&self.bytes[done..gap.bytes as usize]);
            done = gap.bytes as usize;
            match gap.filling {
                Filling::Jump { cond, target, is_short } => {
                    encode_jump(cond, is_short, self.distance(index, target), &mut out)
                }
                Filling::Padding(_) => encode_nops((self.shifts[index + 1] - self.shifts[index]) as usize, &mut out),
            }
        }
        out.extend_from_slice(&self.bytes[done..]);
        out
    }
}
