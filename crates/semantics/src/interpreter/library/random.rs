//! `rand`, with glibc's very numbers: each is the sum of those 3 and 31 places back, without its lowest bit.

use std::collections::VecDeque;

use super::{Native, Reply};

const LONG_LAG: usize = 31;
const SHORT_LAG: usize = 3;

/// The last `LONG_LAG` sums, oldest first. It is empty until it is first used.
#[derive(Default)]
pub struct Generator(VecDeque<u32>);

pub fn find(name: &str) -> Option<Native> {
    Some(match name {
        "rand" | "random" => |m, _| Ok(Reply::int(m.library.random.next())),
        "srand" | "srandom" => |m, args| {
            m.library.random.seed(args.bits(0)? as u32);
            Ok(Reply::NOTHING)
        },
        _ => return None,
    })
}

impl Generator {
    /// The first sums come from Park and Miller's generator, and ten rounds of them are passed over.
    fn seed(&mut self, seed: u32) {
        let next = |&last: &i32| Some((16_807 * i64::from(last)).rem_euclid(i32::MAX.into()) as i32);
        self.0 = std::iter::successors(Some(seed.max(1) as i32), next).take(LONG_LAG).map(|word| word as u32).collect();
        self.0.rotate_left(SHORT_LAG);
        (0..10 * LONG_LAG).for_each(|_| _ = self.next());
    }

    fn next(&mut self) -> u32 {
        if self.0.is_empty() {
            self.seed(1);
        }
        let sum = self.0[0].wrapping_add(self.0[LONG_LAG - SHORT_LAG]);
        self.0.pop_front();
        self.0.push_back(sum);
        sum >> 1
    }
}
