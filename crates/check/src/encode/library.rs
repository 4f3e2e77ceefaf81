//! The intrinsics and library functions whose effects the model knows.

use phinery_ir::{Attr, Inst, Intrinsic, ModRef, Type};
use phinery_semantics::domain::Domain;
use phinery_semantics::meaning::{ADDRESS_WIDTH, Lane};

use super::Encoder;
use crate::Unsupported;
use crate::memory::{Change, Chunk, Location, is_local};
use crate::smt::{Kind, Term, Terms};

/// How many bytes `memcmp` and `strlen` are followed for.
const MAX_SCAN: u64 = 16;
/// And how many bytes of a string whose bytes are known.
const MAX_CONSTANT_SCAN: u64 = 256;

/// A read recurses through each copy that it meets.
const MAX_COPIES: usize = 64;

type Lanes = Vec<Lane<Terms>>;

/// Does an optimizer know what a function of this name does? The list errs towards yes.
pub fn is_well_known(name: &str) -> bool {
    const PREFIXES: &[&str] = &["llvm.", "_", "objc_", "mem", "str", "stp", "wcs", "wmem"];
    const NAMES: &str = "abort abs access acos acosh aligned_alloc asin asinh atan atan2 atanh atexit atof atoi atol atoll \
        bcmp bcopy bzero cabs calloc cbrt ceil chmod chown clearerr copysign cos cosh erf exit exp exp10 exp2 expm1 fabs \
        fclose fdim feof ferror fflush ffs ffsll fgetc fgets floor fls flsll fma fmax fmin fmod fopen fprintf fputc fputs \
        fread free frexp fscanf fseek fstat ftell fwrite getc getchar getenv htonl htons hypot ilogb isascii isdigit labs \
        ldexp llabs llrint llround log log10 log1p log2 logb lrint lround lstat malloc mkdir modf nan nearbyint ntohl \
        ntohs open perror posix_memalign pow pread printf putc putchar puts pwrite qsort read readlink realloc realpath \
        remainder remove remquo rename rewind rint rmdir round roundeven scalbn scanf sin sincos sinh snprintf sprintf \
        sqrt sscanf stat system tan tanh tgamma toascii trunc ungetc unlink valloc vfprintf vprintf vsnprintf vsprintf write";
    let is_listed = |name: &str| NAMES.split_whitespace().any(|known| known == name);
    let is_mangled =
        name.starts_with("_Z") && !["_Znw", "_Zna", "_Zdl", "_Zda"].iter().any(|operator| name.starts_with(operator));
    !is_mangled && PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || is_listed(name)
        || name.strip_suffix(['f', 'l']).or(name.strip_suffix("_unlocked")).is_some_and(is_listed)
}

impl Encoder<'_, '_> {
    /// The result, if the callee is one that the model knows.
    pub(super) fn library_call(&mut self, inst: Inst, arguments: &[Lanes]) -> Result<Option<Lanes>, Unsupported> {
        use Intrinsic::*;
        let t = self.t;
        let row = &self.body[inst];
        let args: Lanes = arguments.iter().filter_map(|lanes| lanes.first().copied()).collect();
        let is_plain = |volatile: Lane<Terms>| t.value(volatile.bits) == Some(0);
        match (row.intrinsic(), &args[..]) {
            (Memcpy | MemcpyInline | Memmove, &[to, from, size, volatile]) if is_plain(volatile) => {
                if self.out.memory.copy_count() == MAX_COPIES {
                    return Err(Unsupported(format!("more than {MAX_COPIES} copies of memory")));
                }
                self.copy(to, from, size, row.intrinsic() == Memmove);
            }
            (Memset | MemsetInline, &[to, byte, size, volatile]) if is_plain(volatile) => self.fill(to, byte, size),
            (LifetimeStart | LifetimeEnd, &[.., pointer]) => {
                let block = Location::of(t, pointer.bits).block;
                let change = if row.intrinsic() == LifetimeStart {
                    Change::Start { block, is_zeroed: false }
                } else {
                    Change::End { block }
                };
                let is_slot =
                    self.out.memory.locals.borrow().iter().any(|local| local.block == block && !local.is_heap);
                if !is_slot && pointer.poison != Term::TRUE {
                    return Err("a lifetime marker on something other than an `alloca`".into());
                }
                self.out.memory.record_if(t.not(pointer.poison), change);
            }
            (Assume, &[condition]) => self.assume(inst, condition)?,
            (DoNothing | NoAliasScopeDecl, _) => {}
            (None, _) => return Ok(self.c_function(inst, &args)),
            _ => return Ok(Option::None),
        }
        Ok(Some(Vec::new()))
    }

    fn c_function(&mut self, inst: Inst, args: &[Lane<Terms>]) -> Option<Lanes> {
        let t = self.t;
        let module = self.function.module;
        let id = self.body.direct_callee(inst)?;
        let site = self.cx.call_site(self.body[inst].call_site());
        let callee = module.global(id);
        let lists = [site.attrs, callee.as_function()?.attrs];
        let is_disowned = lists.iter().any(|&list| self.cx.attributes.function(list).has(Attr::NoBuiltin));
        if !callee.is_declaration() || is_disowned || callee.value_type != site.signature || !site.bundles.is_empty() {
            return None;
        }
        let signature = self.cx.signature(site.signature);
        let size = Type::int(self.outside.address_width);
        let has_type = |result: Type, params: &[Type]| signature.result == result && *signature.params == *params;
        Some(vec![match module.name(id) {
            b"malloc" if has_type(Type::PTR, &[size]) => {
                let size = self.size(args[0]);
                self.allocate(size, Term::FALSE, false)
            }
            b"calloc" if has_type(Type::PTR, &[size, size]) => {
                let count = self.size(args[0]);
                let size = self.size(args[1]);
                self.allocate(t.mul(count, size), t.mul_overflows(count, size, false), true)
            }
            b"free" if has_type(Type::VOID, &[Type::PTR]) => {
                self.free(args[0]);
                return Some(Vec::new());
            }
            name @ (b"memcmp" | b"bcmp") if has_type(Type::I32, &[Type::PTR, Type::PTR, size]) => {
                self.compare(args[0], args[1], args[2], name == b"memcmp")
            }
            b"strlen" if has_type(size, &[Type::PTR]) => self.string_length(args[0]),
            _ => return None,
        }])
    }

    fn size(&mut self, size: Lane<Terms>) -> Term {
        self.t.resize(self.settle(&[size], Term::TRUE, "a size is poison or `undef`")[0].bits, ADDRESS_WIDTH, false)
    }

    /// Checks an access of `size` bytes, unless that is zero.
    fn range(&mut self, pointer: Lane<Terms>, size: Term, access: ModRef) -> Location {
        let applies = self.t.not(self.t.is_zero(size));
        let pointer = self.settle(&[pointer], applies, "an address is poison or `undef`")[0].bits;
        self.check_access(pointer, size, access, applies);
        Location::of(self.t, pointer)
    }

    fn copy(&mut self, to: Lane<Terms>, from: Lane<Terms>, size: Lane<Terms>, may_overlap: bool) {
        let t = self.t;
        let size = self.size(size);
        let to = self.range(to, size, ModRef::WRITE);
        let from = self.range(from, size, ModRef::READ);
        if !may_overlap {
            let distance = t.sub(to.address, from.address);
            let is_near = t.either(t.ult(distance, size), t.ult(t.negate(distance), size));
            self.undefined_if(
                t.all([t.eq(to.block, from.block), t.not(t.is_zero(distance)), is_near]),
                "the ranges of a `memcpy` overlap",
            );
        }
        self.out.memory.record(Change::Copy { to, from, size });
    }

    fn fill(&mut self, to: Lane<Terms>, byte: Lane<Terms>, size: Lane<Terms>) {
        let size = self.size(size);
        let at = self.range(to, size, ModRef::WRITE);
        self.out.memory.record(match self.t.has_undef(byte.bits) && self.t.is_variable(byte.bits) {
            true => Change::Blank { at, size, poison: byte.poison },
            false => Change::Fill { at, size, byte: Chunk::integer(self.t, byte) },
        });
    }

    /// An allocation may always fail.
    fn allocate(&mut self, size: Term, overflows: Term, is_zeroed: bool) -> Lane<Terms> {
        let t = self.t;
        let memory = &self.out.memory;
        let width = self.outside.address_width;
        let is_too_large = t.either(overflows, t.not(t.is_zero(t.extract(size, width - 1, ADDRESS_WIDTH + 1 - width))));
        let fails = t.either(is_too_large, t.bit(t.choice(Kind::Choice, size, t.constant(1, 0)), 0));
        // `malloc` aligns to the size of two pointers.
        let align_log2 = (width / 4).ilog2();
        let at = memory.allocate(Some(b"heap"), t.select(is_too_large, t.like(size, 0), size), align_log2, true);
        memory.record_if(t.not(fails), Change::Start { block: at.block, is_zeroed });
        let pointer = at.pointer(t, []);
        Lane::defined(t, t.select(fails, t.like(pointer, 0), pointer))
    }

    fn free(&mut self, pointer: Lane<Terms>) {
        let t = self.t;
        let at = Location::of(t, self.settle(&[pointer], Term::TRUE, "it frees poison or `undef`")[0].bits);
        let memory = &self.out.memory;
        let frees = t.not(t.is_zero(at.address));
        let is_valid = t.all([
            memory.is_heap(at.block),
            t.eq(at.address, memory.base(at.block)),
            memory.is_alive(&self.now(), at.block),
        ]);
        memory.record_if(frees, Change::End { block: at.block });
        let is_forbidden = t.both(t.truth(self.attrs.has(Attr::NoFree)), t.not(is_local(t, at.block)));
        self.undefined_if(t.both(frees, t.either(is_forbidden, t.not(is_valid))), "it frees what it may not");
        self.out.may_reuse_addresses = true;
    }

    /// Only the sign of the result is specified, and for `bcmp` only whether it is zero.
    fn compare(&mut self, a: Lane<Terms>, b: Lane<Terms>, size: Lane<Terms>, is_ordered: bool) -> Lane<Terms> {
        let t = self.t;
        let size = self.size(size);
        let a = self.range(a, size, ModRef::READ);
        let b = self.range(b, size, ModRef::READ);
        let now = self.now();
        let memory = &self.out.memory;
        if a != b {
            memory
                .unmodelled(t.ult(t.like(size, MAX_SCAN.into()), size), format!("beyond {MAX_SCAN} bytes of `memcmp`"));
        }
        let any = t.choice(Kind::Choice, size, t.constant(32, 1));
        let negative = t.select(t.is_negative(any), any, t.all_ones(32));
        let other =
            t.select(if is_ordered { t.slt(t.like(any, 0), any) } else { t.not(t.is_zero(any)) }, any, t.like(any, 1));
        let scanned = t.value(size).map_or(MAX_SCAN, |size| size.min(MAX_SCAN.into()) as u64);
        (0..scanned).rfold(Lane::defined(t, t.constant(32, 0)), |later, index| {
            let [a, b] = [a, b].map(|start| memory.read(&now, start.plus(t, index), 1, true));
            let result = t.select(t.both(t.truth(is_ordered), t.ult(a.bits, b.bits)), negative, other);
            let decided = Lane::select(t, t.eq(a.bits, b.bits), later, Lane::defined(t, result));
            Lane::select(
                t,
                t.ult(t.like(size, index.into()), size),
                decided.poison_if(t, t.either(a.poison, b.poison)),
                later,
            )
        })
    }

    fn string_length(&mut self, string: Lane<Terms>) -> Lane<Terms> {
        let t = self.t;
        let pointer = self.settle(&[string], Term::TRUE, "an address is poison or `undef`")[0].bits;
        let start = Location::of(t, pointer);
        let now = self.now();
        let mut length = t.constant(ADDRESS_WIDTH, 0);
        let mut goes_on = Term::TRUE;
        let mut symbolic = 0;
        for index in 0..MAX_CONSTANT_SCAN {
            let byte = self.out.memory.read(&now, start.plus(t, index), 1, true);
            let byte = self.settle(
                &[Lane { bits: byte.bits, poison: byte.poison }],
                goes_on,
                "`strlen` reads poison or `undef`",
            )[0];
            goes_on = t.both(goes_on, t.not(t.is_zero(byte.bits)));
            length = t.select(goes_on, t.like(length, u128::from(index) + 1), length);
            symbolic += u64::from(goes_on != Term::TRUE);
            if goes_on == Term::FALSE || symbolic == MAX_SCAN {
                break;
            }
        }
        self.check_access(
            pointer,
            t.add(length, t.extend(t.to_bit(t.not(goes_on)), ADDRESS_WIDTH, false)),
            ModRef::READ,
            Term::TRUE,
        );
        self.out.memory.unmodelled(goes_on, format!("beyond {MAX_SCAN} bytes of `strlen`"));
        Lane::defined(t, t.extract(length, 0, self.outside.address_width))
    }
}
