//! Functions of random signatures, called both ways between phinery's code and clang's.

use std::fmt::Write;

use fastrand::Rng;

use crate::assert_same_lines;
use crate::shell::Project;

const FUNCTIONS: usize = 120;

const SCALARS: [&str; 14] = [
    "_Bool",
    "signed char",
    "unsigned short",
    "int",
    "long",
    "__int128",
    "_BitInt(37)",
    "unsigned _BitInt(200)",
    "_Float16",
    "float",
    "double",
    "long double",
    "__float128",
    "_Complex float",
];
/// `va_arg` cannot take the others, which are promoted.
const VARIADIC: [&str; 5] = ["int", "long", "double", "long double", "__int128"];
const VECTORS: [(&str, usize); 5] = [("char4", 4), ("float2", 2), ("int4", 4), ("double4", 4), ("short3", 3)];
const CONVENTIONS: [&str; 6] =
    ["", "", "", "__attribute__((preserve_most))", "__attribute__((preserve_all))", "__attribute__((preserve_none))"];

const PRELUDE: &str = "
#include <stdarg.h>
#include <stdio.h>
#define VECTOR(lane, count) typedef lane lane##count __attribute__((ext_vector_type(count)));
VECTOR(char, 4) VECTOR(float, 2) VECTOR(int, 4) VECTOR(double, 4) VECTOR(short, 3)
";

/// A type's name, and the ways to each of its numbers.
#[derive(Clone)]
struct Type(String, Vec<String>);

fn random_type(rng: &mut Rng, depth: u32, header: &mut String) -> Type {
    match rng.u32(..10) {
        0..3 if depth < 2 => {
            let members: Vec<Type> = (0..rng.u32(1..4)).map(|_| random_type(rng, depth + 1, header)).collect();
            let name = format!("struct s{}", header.len());
            let fields: String =
                members.iter().enumerate().map(|(index, member)| format!("{} m{index}; ", member.0)).collect();
            writeln!(
                header,
                "{name} {{ {fields}}} {};",
                if rng.u32(..8) == 0 { "__attribute__((aligned(32)))" } else { "" }
            )
            .unwrap();
            let ways = members
                .iter()
                .enumerate()
                .flat_map(|(index, member)| member.1.iter().map(move |way| format!(".m{index}{way}")));
            Type(name, ways.collect())
        }
        3 => {
            let (name, lanes) = VECTORS[rng.usize(..VECTORS.len())];
            Type(name.into(), (0..lanes).map(|lane| format!("[{lane}]")).collect())
        }
        _ => Type(SCALARS[rng.usize(..SCALARS.len())].into(), vec![String::new()]),
    }
}

impl Type {
    fn filled(&self, name: &str, rng: &mut Rng) -> String {
        let assignments: String = self.1.iter().map(|way| format!("{name}{way} = {}; ", rng.i32(-100..100))).collect();
        format!("{} {name}; {assignments}\n", self.0)
    }

    fn printed(&self, name: &str) -> String {
        self.1.iter().map(|way| format!("printf(\" %d\", (int){name}{way}); ")).collect()
    }
}

/// The callees and the callers.
fn program(rng: &mut Rng) -> [String; 2] {
    let (mut header, mut callees, mut callers, mut main) =
        (String::from(PRELUDE), String::new(), String::new(), String::new());
    for number in 0..FUNCTIONS {
        let result = random_type(rng, 0, &mut header);
        let mut params: Vec<Type> = (0..rng.u32(1..14)).map(|_| random_type(rng, 0, &mut header)).collect();
        let extra_count = if rng.u32(..4) == 0 { rng.u32(1..12) } else { 0 };
        let extras: Vec<Type> =
            (0..extra_count).map(|_| Type(VARIADIC[rng.usize(..VARIADIC.len())].into(), vec![String::new()])).collect();
        let convention = if extras.is_empty() { CONVENTIONS[rng.usize(..CONVENTIONS.len())] } else { "" };
        if convention.contains("none") {
            // It takes no `byval` copies.
            let scalar = |_| Type(SCALARS[[0, 1, 2, 3, 4, 6, 9, 10][rng.usize(..8)]].into(), vec![String::new()]);
            params = (0..20).map(scalar).collect();
        }
        let mut list: Vec<String> =
            params.iter().enumerate().map(|(index, param)| format!("{} p{index}", param.0)).collect();
        list.extend((!extras.is_empty()).then(|| "...".into()));
        let head = format!("{convention} {} f{number}({})", result.0, list.join(", "));
        writeln!(header, "{head};").unwrap();

        write!(callees, "{head} {{\nprintf(\"f{number}:\");").unwrap();
        if !extras.is_empty() {
            callees += "va_list list; va_start(list);";
        }
        write!(callers, "void call{number}(void) {{").unwrap();
        for (index, ty) in params.iter().chain(&extras).enumerate() {
            if index >= params.len() {
                write!(callees, "{0} p{index} = va_arg(list, {0});", ty.0).unwrap();
            }
            callees += &ty.printed(&format!("p{index}"));
            callers += &ty.filled(&format!("p{index}"), rng);
        }
        writeln!(callees, "{} return r; }}", result.filled("r", rng)).unwrap();
        let arguments: Vec<String> = (0..params.len() + extras.len()).map(|index| format!("p{index}")).collect();
        writeln!(
            callers,
            "{} r = f{number}({}); {} puts(\"\"); }}",
            result.0,
            arguments.join(", "),
            result.printed("r")
        )
        .unwrap();
        writeln!(main, "call{number}();").unwrap();
    }
    [format!("{header}{callees}"), format!("{header}{callers}int main(void) {{ {main} }}")]
}

#[test]
fn arguments_and_results_arrive() {
    for (seed, flags) in [(1, "-O0"), (2, "-O1"), (3, "-O1 -mavx2")] {
        let project = Project::new();
        for (name, text) in ["callees", "callers"].into_iter().zip(program(&mut Rng::with_seed(seed))) {
            project.add(&format!("{name}.c"), &text).quietly(&format!(
                "clang-22 -std=c23 -w {flags} -emit-llvm -c {name}.c && clang-22 -fPIE -w -c {name}.bc -o {name}.llvm.o \
                 && phinery llc -verify-each -filetype=obj {name}.bc"
            ));
        }
        let run = |objects: &str| project.quietly(&format!("clang-22 {objects} && ./a.out"));
        let expected = run("callees.llvm.o callers.llvm.o");
        assert_eq!(expected.lines().count(), FUNCTIONS);
        for objects in ["callees.o callers.llvm.o", "callees.llvm.o callers.o"] {
            assert_same_lines(&run(objects), &expected, &format!("{flags}, {objects}"));
        }
    }
}
