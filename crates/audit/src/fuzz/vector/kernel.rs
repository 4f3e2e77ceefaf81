//! The loop: random statements over three arrays, with no undefined behaviour.

use fastrand::Rng;

pub const ARRAYS: [&str; 3] = ["a", "b", "c"];

#[derive(Clone, Copy)]
pub struct Element {
    pub name: &'static str,
    /// How many bits its magnitude may have.
    bits: u32,
    pub is_float: bool,
}

const fn int(name: &'static str, bits: u32) -> Element {
    Element { name, bits, is_float: false }
}

const INTS: [Element; 7] = [
    int("uint8_t", 8),
    int("int8_t", 8),
    int("uint16_t", 16),
    int("int16_t", 16),
    int("uint32_t", 32),
    int("int32_t", 32),
    int("uint64_t", 64),
];
const FLOATS: [Element; 2] =
    [Element { name: "float", bits: 0, is_float: true }, Element { name: "double", bits: 0, is_float: true }];

/// Where in its array an access is.
#[derive(Clone, Copy)]
pub enum Index {
    /// `scale * i + offset`.
    Rising {
        scale: u32,
        offset: u32,
    },
    Falling,
    Strided,
    Fixed(u32),
}

impl Index {
    fn text(self) -> String {
        match self {
            Self::Rising { scale, offset } => format!("{scale} * i + {offset}"),
            Self::Falling => "n - 1 - i".into(),
            Self::Strided => "i * stride".into(),
            Self::Fixed(offset) => offset.to_string(),
        }
    }

    /// How many elements the array must have for `n` iterations.
    pub fn reach(self) -> String {
        match self {
            Self::Rising { scale, offset } => format!("{scale} * (n - 1) + {offset} + 1"),
            Self::Falling => "n".into(),
            Self::Strided => "(n - 1) * stride + 1".into(),
            Self::Fixed(offset) => (offset + 1).to_string(),
        }
    }
}

pub struct Array {
    pub element: Element,
    pub indices: Vec<Index>,
    /// The index that most of its accesses vary.
    usual: Index,
}

/// An integer expression, with the bits that its magnitude may have.
struct Number {
    text: String,
    bits: u32,
}

impl Number {
    /// As an operand of arithmetic whose result has so many bits, which must not overflow an `int`.
    fn for_result_of(&self, bits: u32) -> String {
        if bits < 31 || self.bits == 64 { self.text.clone() } else { format!("(unsigned){}", self.text) }
    }
}

pub struct Kernel {
    pub text: String,
    pub arrays: Vec<Array>,
    pub is_strict: bool,
    pub is_restricted: bool,
    rng: Rng,
    declarations: String,
    /// The variables that outlive the loop, as numbers.
    results: Vec<String>,
}

impl Kernel {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let is_strict = rng.u8(..5) == 0;
        let elements = if is_strict || rng.u8(..5) == 0 { &FLOATS[..] } else { &INTS };
        let common = elements[rng.usize(..elements.len())];
        let is_falling = rng.u8(..10) == 0;
        let arrays = ARRAYS.map(|_| {
            let element = match rng.u8(..8) {
                0 => INTS[rng.usize(..INTS.len())],
                1 => elements[rng.usize(..elements.len())],
                _ => common,
            };
            let usual = match rng.u8(..16) {
                _ if is_falling => Index::Falling,
                0 => Index::Falling,
                1 => Index::Strided,
                2..=4 => Index::Rising { scale: rng.u32(2..=4), offset: 0 },
                _ => Index::Rising { scale: 1, offset: 0 },
            };
            Array { element, indices: Vec::new(), usual }
        });
        let is_restricted = rng.u8(..3) == 0;
        let (text, declarations, results) = (String::new(), String::new(), Vec::new());
        let mut kernel = Self { text, arrays: arrays.into(), is_strict, is_restricted, rng, declarations, results };
        kernel.text = kernel.function();
        kernel
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn function(&mut self) -> String {
        let statements: String = (0..self.pick(&[1, 1, 1, 2, 2, 3])).map(|_| self.statement(1) + "\n").collect();
        let counter = self.pick(&["int", "unsigned", "long", "size_t"]);
        let head = match self.rng.u8(..8) {
            // A short loop that is unrolled leaves straight code to pack.
            0..=2 => {
                let width = self.pick(&[2, 4, 4, 8, 16]);
                let rows = format!(
                    "_Pragma(\"clang loop vectorize(disable)\") for (long row = 0; row + {width} <= n; row += {width})"
                );
                format!("{rows} _Pragma(\"unroll\") for (long j = 0, i; i = row + j, j < {width}; j++)")
            }
            3 => format!(
                "_Pragma(\"clang loop vectorize_width({})\") for ({counter} i = 0; i < n; i++)",
                self.pick(&[2, 4, 8])
            ),
            _ => format!("for ({counter} i = 0; i < ({counter})n; i++)"),
        };
        // The hint would also allow floats to be summed in another order.
        let head = if self.declarations.contains("/* ordered */") && head.contains("width") {
            "for (long i = 0; i < n; i++)"
        } else {
            &head
        };
        let qualifier = if self.is_restricted { "restrict" } else { "" };
        let parameters: String = ARRAYS
            .iter()
            .zip(&self.arrays)
            .map(|(name, array)| format!("{} *{qualifier} {name}, ", array.element.name))
            .collect();
        let results: String = self
            .results
            .iter()
            .enumerate()
            .map(|(slot, value)| format!("results[{}] ^= {value};\n", slot % 8))
            .collect();
        let signature =
            format!("__attribute__((noinline)) void kernel({parameters}long n, long limit, long stride, int k)");
        format!("{signature} {{\n{}{head} {{\n{statements}}}\n{results}}}\n", self.declarations)
    }

    fn place(&mut self, array: usize, is_written: bool) -> String {
        let index = match (self.arrays[array].usual, self.rng.u8(..16)) {
            (_, 0) if !is_written => Index::Fixed(self.rng.u32(..3)),
            (Index::Rising { scale: 1, .. }, 1..=3) => Index::Rising { scale: 1, offset: self.pick(&[1, 2, 4, 9, 16]) },
            (Index::Rising { scale, .. }, _) => Index::Rising { scale, offset: self.rng.u32(..scale) },
            (usual, _) => usual,
        };
        self.at(array, index)
    }

    fn at(&mut self, array: usize, index: Index) -> String {
        self.arrays[array].indices.push(index);
        format!("{}[{}]", ARRAYS[array], index.text())
    }

    /// A new variable that starts as `start`.
    fn variable(&mut self, element: Element, start: &str) -> String {
        let name = format!("v{}", self.results.len());
        self.declarations += &format!("{} {name} = {start};\n", element.name);
        self.results.push(if element.is_float { format!("bits({name})") } else { name.clone() });
        name
    }

    fn statement(&mut self, depth: u32) -> String {
        let array = self.pick(&[0, 0, 0, 1, 2]);
        let element = self.arrays[array].element;
        match self.rng.u8(..20) {
            0..=2 if depth > 0 => format!("if ({}) {{ {} }}", self.condition(), self.statement(depth - 1)),
            3 | 4 => {
                let place = self.place(array, true);
                let [first, second, third] = [(); 3].map(|()| self.value(element, 1));
                format!(
                    "if ({}) {place} = {first}; else if ({}) {place} = {second}; else {place} = {third};",
                    self.condition(),
                    self.condition()
                )
            }
            5..=7 => self.reduction(element),
            8 | 9 => self.selection(element),
            10 => {
                let (previous, value) = (self.variable(element, "k"), self.value(element, 1));
                let (place, ty) = (self.place(array, true), element.name);
                let difference = if element.bits == 32 { "(unsigned)x" } else { "x" };
                format!("{{ {ty} x = {value}; {place} = {difference} - {previous}; {previous} = x; }}")
            }
            11 => {
                let last = self.variable(INTS[5], "-1");
                let test = self.pick(&["i >= limit", "i >= TABLE || table[i] == k", "i + 3 > limit"]);
                format!("if ({test}) {{ {last} = i; break; }} {}", self.store(array))
            }
            12 if !element.is_float => {
                format!("{} += (unsigned){};", self.at(array, Index::Fixed(1)), self.number(1).text)
            }
            _ => self.store(array),
        }
    }

    fn store(&mut self, array: usize) -> String {
        let element = self.arrays[array].element;
        match self.arrays[array].usual {
            Index::Rising { scale: scale @ 2.., .. } if self.rng.u8(..4) > 0 => (0..scale)
                .map(|offset| {
                    format!("{} = {};", self.at(array, Index::Rising { scale, offset }), self.value(element, 1))
                })
                .collect(),
            _ => format!("{} = {};", self.place(array, true), self.value(element, 2)),
        }
    }

    fn reduction(&mut self, element: Element) -> String {
        if element.is_float {
            let (total, term) = (self.variable(element, "k /* ordered */"), self.float(1));
            return format!("{total} {}= {term};", self.pick(&["+", "-"]));
        }
        let wide = self.pick(&[element, INTS[4], INTS[4], INTS[6]]);
        let (total, term) = (self.variable(wide, "k"), self.number(2).text);
        match self.pick(&["+", "+", "+", "-", "^", "|", "&", "*", "MIN", "MAX"]) {
            extreme @ ("MIN" | "MAX") => format!("{{ {} x = {term}; {total} = {extreme}({total}, x); }}", wide.name),
            op => format!("{total} {op}= ({}){term};", if wide.bits == 64 { "uint64_t" } else { "unsigned" }),
        }
    }

    /// The last match, or an extreme with its place.
    fn selection(&mut self, element: Element) -> String {
        let holder = self.pick(&[INTS[5], INTS[6]]);
        let (place, other) = (self.variable(holder, "-1"), self.number(0).text);
        let assigned = self.pick(&["i", "i", "7", &other]);
        if self.rng.bool() {
            return format!("if ({}) {place} = {assigned};", self.condition());
        }
        let (best, value) = (self.variable(element, "k - 32"), self.value(element, 1));
        let order = self.pick(&["<", "<=", ">", ">="]);
        format!("{{ {} x = {value}; if (x {order} {best}) {best} = x, {place} = {assigned}; }}", element.name)
    }

    fn condition(&mut self) -> String {
        let array = self.rng.usize(..ARRAYS.len());
        let other = match self.rng.u8(..4) {
            0 => self.value(self.arrays[array].element, 0),
            _ => self.pick(&["0", "1", "k", "100"]).into(),
        };
        format!("{} {} {other}", self.place(array, false), self.pick(&["<", ">", "<=", ">=", "==", "!="]))
    }

    fn value(&mut self, element: Element, depth: u32) -> String {
        if element.is_float { self.float(depth) } else { self.number(depth).text }
    }

    /// One of the arrays whose elements are floats, or are not.
    fn array(&mut self, is_float: bool) -> Option<usize> {
        let first = self.rng.usize(..ARRAYS.len());
        (0..ARRAYS.len())
            .map(|step| (first + step) % ARRAYS.len())
            .find(|&array| self.arrays[array].element.is_float == is_float)
    }

    /// Only strict programs, which print no NaN's bits, may divide or grow without bound.
    fn float(&mut self, depth: u32) -> String {
        if depth == 0 {
            return match (self.array(true), self.rng.u8(..10)) {
                (_, 0) => self.pick(&["1.5f", "0.1f", "-0.0f", "(float)k"]).into(),
                (Some(array), 2..) => self.place(array, false),
                _ => format!("(float)(int16_t){}", self.number(0).text),
            };
        }
        let [x, y] = [(); 2].map(|()| self.float(depth - 1));
        match self.rng.u8(..if self.is_strict { 10 } else { 6 }) {
            0 => format!("({x} * 0.5f + {y} * 0.25f)"),
            1 => format!("(({x} - {y}) * 0.3f)"),
            2 => format!("__builtin_fabsf({x})"),
            3 => format!("({} ? {x} : -({y}))", self.condition()),
            4 => format!("MIN({x}, {y})"),
            5 => x,
            6 => format!("({x} * {y})"),
            7 => format!("({x} >= 0 ? __builtin_sqrtf({x}) : {y})"),
            _ => format!("({y} != 0 ? {x} / {y} : 0)"),
        }
    }

    fn number(&mut self, depth: u32) -> Number {
        if depth == 0 {
            return match (self.array(false), self.rng.u8(..12)) {
                (Some(array), 2..) => Number { text: self.place(array, false), bits: self.arrays[array].element.bits },
                (_, 0) => Number { text: "(int)i".into(), bits: 8 },
                _ => Number { text: self.pick(&["k", "1", "3", "77", "255"]).into(), bits: 8 },
            };
        }
        let [x, y] = [depth - 1, self.rng.u32(..depth)].map(|depth| self.number(depth));
        let widest = x.bits.max(y.bits);
        // An unsigned operand makes a negative one large.
        let limited = |bits: u32| if bits < 31 { bits } else { widest.max(32) };
        let arithmetic = |op: &str, bits: u32| {
            (format!("({} {op} {})", x.for_result_of(bits), y.for_result_of(bits)), limited(bits))
        };
        let (text, bits) = match self.rng.u8(..14) {
            0 | 1 => arithmetic("+", widest + 1),
            2 => arithmetic("-", widest + 1),
            3 | 4 => arithmetic("*", x.bits + y.bits),
            5 => arithmetic(self.pick(&["&", "|", "^"]), widest + 1),
            6 => (format!("({} >> {})", x.text, self.pick(&[1, 3, 7, 8, 9, 15, 16, 24])), x.bits),
            7 => (format!("({} {} {})", x.text, self.pick(&["/", "%"]), self.pick(&[3, 10, 255, 256])), x.bits),
            8 => (format!("{}({}, {})", self.pick(&["MIN", "MAX"]), x.text, y.text), widest),
            9 => (format!("({} ? {} : {})", self.condition(), x.text, y.text), widest),
            10 if widest < 29 => (format!("abs({} - {})", x.text, y.text), widest + 1),
            10 | 11 => {
                let (sum, bits) = arithmetic(self.pick(&["+", "-"]), widest + 1);
                let range = self.pick(&["0, 255", "-128, 127", "0, 65535", "-32768, 32767", "5, 1000"]);
                (format!("CLAMP({sum}, {range})"), bits.max(16))
            }
            _ => {
                let narrow = self.pick(&INTS[..4]);
                (format!("({}){}", narrow.name, x.text), narrow.bits)
            }
        };
        Number { text, bits }
    }
}
