//! Writes C programs around one loop that a vectorizer may take.
//!
//! `main` runs the loop at every length up to three of the widest vectors, and at a few beyond. Each array ends with its
//! last element that the loop may touch, so the interpreter sees any access past it, and so does the processor, on which
//! the arrays end with their pages. Arrays of one type also overlap, at small distances. A strict program changes the rounding mode
//! and prints the exception flags.

mod kernel;

use std::fmt::Write;

use self::kernel::{ARRAYS, Kernel};

const PRELUDE: &str = r#"#include <fenv.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(x, low, high) ((x) < (low) ? (low) : (x) > (high) ? (high) : (x))
enum { POOL = 1000, TABLE = 150 };
static long larger(long a, long b) { return MAX(a, b); }
static uint64_t seed = 1, sum;
static uint64_t next(void) { return seed = seed * 6364136223846793005u + 1, seed ^ seed >> 29; }
static void mix(uint64_t x) { sum = (sum ^ sum >> 31) * 0x9e3779b97f4a7c15u + x; }
// Which NaN comes out is not specified.
static uint64_t bits(double x) { uint64_t b; memcpy(&b, &x, 8); return b << 1 > 0xffe0000000000000u ? 1 : b; }
static void mix_bytes(const void *p, size_t size) {
  uint64_t word = 0;
  for (; size >= 8; size -= 8, p += 8) memcpy(&word, p, 8), mix(word);
  memcpy(&word, p, size), mix(word);
}
int16_t table[TABLE];
uint64_t results[8];
"#;

/// The lengths after 96, which reach the widest rounds.
const LONG: &str = "127, 128, 129, 141, 200";

pub fn program(seed: u64) -> String {
    let kernel = Kernel::new(seed);
    let mut text = String::from(PRELUDE);
    if kernel.is_strict {
        text += "#pragma STDC FENV_ACCESS ON\n";
    }
    text += &kernel.text;
    for (name, array) in ARRAYS.iter().zip(&kernel.arrays) {
        writeln!(text, "static {} pool_{name}[POOL];", array.element.name).unwrap();
    }
    text + &run(&kernel) + &main(&kernel)
}

/// One call of the kernel, with new arrays.
fn run(kernel: &Kernel) -> String {
    let mut text = String::from("static void run(long n, int overlaps) {\n  long stride = next() % 4 ? 1 : 2;\n");
    for (name, array) in ARRAYS.iter().zip(&kernel.arrays) {
        let ty = array.element.name;
        let len = array.indices.iter().fold("1".to_owned(), |len, index| format!("larger({len}, {})", index.reach()));
        writeln!(text, "  size_t len_{name} = overlaps ? 4 * n + 80 : {len};").unwrap();
        writeln!(
            text,
            "  {ty} *all_{name} = aligned_alloc(sizeof({ty}), len_{name} * sizeof({ty})), *{name} = all_{name};"
        )
        .unwrap();
        writeln!(text, "  memcpy({name}, pool_{name} + next() % 64, len_{name} * sizeof({ty}));").unwrap();
    }
    for (name, array) in ARRAYS.iter().zip(&kernel.arrays).filter(|_| !kernel.is_restricted) {
        let first = kernel.arrays.iter().position(|other| other.element.name == array.element.name).unwrap_or(0);
        writeln!(text, "  if (overlaps) {name} = all_{} + next() % (overlaps * 4);", ARRAYS[first]).unwrap();
    }
    if kernel.is_strict {
        text += "  fesetround(next() % 4 * FE_DOWNWARD), feclearexcept(FE_ALL_EXCEPT);\n";
    }
    text += "  kernel(a, b, c, n, next() % 4 ? n : next() % (n + 1), stride, next() % 64);\n";
    if kernel.is_strict {
        text += "  mix(fetestexcept(FE_ALL_EXCEPT)), fesetround(FE_TONEAREST);\n";
    }
    for (name, array) in ARRAYS.iter().zip(&kernel.arrays) {
        match array.element.is_float && kernel.is_strict {
            true => writeln!(text, "  for (size_t i = 0; i < len_{name}; i++) mix(bits(all_{name}[i]));"),
            false => writeln!(text, "  mix_bytes(all_{name}, len_{name} * sizeof *{name});"),
        }
        .unwrap();
    }
    text + "  mix_bytes(results, sizeof results);\n}\n"
}

fn main(kernel: &Kernel) -> String {
    let mut text = String::from("int main(void) {\n  for (int i = 0; i < TABLE; i++) table[i] = next() % 90;\n");
    for (name, array) in ARRAYS.iter().zip(&kernel.arrays) {
        // Ties and zeros must be common, and so must the ends of each range.
        let value = match array.element.is_float {
            true => "next() % 16 ? (int)(next() % 33 - 16) / 4.0 : -0.0",
            false => "next() % 3 ? next() : next() % 5 - 2",
        };
        writeln!(text, "  for (int i = 0; i < POOL; i++) pool_{name}[i] = {value};").unwrap();
    }
    let rest = format!(
        r#"  for (int n = 0; n <= 96; n++) run(n, 0), n % 8 == 5 ? run(n, 1 + n / 8 % 3), printf("%lx\n", sum) : 0;
  static const int longer[] = {{{LONG}}};
  for (int i = 0; i < 5; i++) run(longer[i], i % 2 * 9);
  printf("%lx\n", sum);
}}
"#
    );
    text + &rest
}
