//! Compiling into memory, and calling the result.

use std::collections::HashMap;
use std::convert::identity;
use std::marker::PhantomData;

use phinery_ir as ir;
use phinery_jit::Process;

use crate::{CodeOptions, Error, ErrorKind, Module, Result, Type};

/// Code in this process's memory, made of any number of modules. Dropping it runs their destructors and frees it all.
///
/// A symbol that a module only declares is looked for among those of [`define`](Self::define) and of the earlier modules,
/// then in the libraries that were [loaded](Self::load_library), and last in the process and in `libm`. No memory is ever
/// both writable and executable. Exceptions and panics unwind through the code, and gdb sees its names and its debug info.
///
/// ```
/// use phinery::{Jit, Module};
///
/// let mut jit = Jit::new();
/// jit.add(Module::parse("declare i64 @labs(i64)  define i64 @f(i64 %x) { %y = call i64 @labs(i64 %x)  ret i64 %y }")?)?;
/// let f = jit.function::<(i64,), i64>("f")?;
/// // SAFETY: `f` is defined for this argument.
/// assert_eq!(unsafe { f.call((-7,)) }, 7);
/// assert!(jit.function::<(i32,), i64>("f").is_err());
/// # Ok::<(), phinery::Error>(())
/// ```
pub struct Jit {
    process: Process,
    options: CodeOptions,
    signatures: HashMap<String, Signature>,
}

struct Signature {
    text: String,
    /// The result and then the parameters, if Rust can call the function.
    plain: Option<Vec<Passed>>,
}

/// A parameter or a result that is one scalar.
#[derive(Clone, Copy)]
struct Passed {
    ty: Type,
    /// Whether it is extended with its sign, if the function counts on an extension.
    is_signed: Option<bool>,
}

impl Signature {
    fn fits<A: Arguments, R: Native>(&self) -> bool {
        let Some((result, params)) = self.plain.as_deref().and_then(<[Passed]>::split_first) else { return false };
        let takes = |(param, (&ty, &is_signed)): (&Passed, (&Type, &bool))| {
            param.ty == ty && param.is_signed.is_none_or(|own| own == is_signed)
        };
        result.ty == R::TYPE
            && params.len() == A::TYPES.len()
            && params.iter().zip(A::TYPES.iter().zip(A::SIGNS)).all(takes)
    }
}

/// A function in a [`Jit`], whose parameters are the tuple `A` and whose result is `R`.
pub struct JitFunction<'j, A, R> {
    process: &'j Process,
    address: usize,
    signature: PhantomData<fn(A) -> R>,
}

impl Default for Jit {
    fn default() -> Self {
        Self::with_options(CodeOptions { processor: Some("native".into()), ..CodeOptions::default() })
    }
}

impl Jit {
    /// One with no code yet, which generates it for this very processor.
    pub fn new() -> Self {
        Self::default()
    }

    /// One that generates its code in this way. The code is position-independent in any case.
    pub fn with_options(options: CodeOptions) -> Self {
        Self {
            process: Process::default(),
            options: CodeOptions { is_static: false, ..options },
            signatures: HashMap::new(),
        }
    }

    /// Lists the functions of the modules from now on in `/tmp/perf-PID.map`, where `perf` looks for their names. Setting the
    /// variable `PHINERY_PERF_MAP` does the same for every `Jit`.
    pub fn write_perf_map(&mut self) {
        self.process.write_perf_map();
    }

    /// Gives the modules from now on a function or a variable of this program's own.
    pub fn define(&mut self, name: &str, address: *const ()) -> Result<()> {
        self.process.define(name.as_bytes(), address.expose_provenance()).map_err(Error::invalid)
    }

    /// Gives them the symbols of a shared library, such as `libstdc++.so.6`. It stays loaded until the process ends.
    ///
    /// # Safety
    ///
    /// Loading a library runs its constructors.
    pub unsafe fn load_library(&mut self, name: &str) -> Result<()> {
        // SAFETY: The caller answers for the constructors.
        unsafe { self.process.load_library(name) }.map_err(|message| Error::new(ErrorKind::NotFound, message))
    }

    /// Compiles a module as it is, without optimizing it first. After an error nothing has been added.
    pub fn add(&mut self, mut module: Module) -> Result<()> {
        phinery_jit::prepare(&mut module.inner);
        let code = module.generate(&self.options)?;
        let inner = &module.inner;
        // The first definition of a name prevails.
        let is_new = |&&id: &&ir::GlobalId| self.process.address(inner.name(id)).is_none();
        let new: Vec<ir::GlobalId> = inner.globals().iter().filter(is_new).copied().collect();
        self.process.add(code.object).map_err(|error| match error {
            phinery_jit::Error::Undefined(_) => Error::new(ErrorKind::NotFound, error),
            phinery_jit::Error::Redefined(_) => Error::invalid(error),
            phinery_jit::Error::Unsupported(_) => Error::new(ErrorKind::Unsupported, error),
        })?;
        for id in new.into_iter().filter(|&id| self.process.address(inner.name(id)).is_some()) {
            let global = inner.global(id);
            if global.value_type.is_function() {
                let text = module.scope().type_name(global.value_type);
                let name = String::from_utf8_lossy(inner.name(id)).into_owned();
                self.signatures.insert(name, Signature { text, plain: plain_signature(inner, global) });
            }
        }
        Ok(())
    }

    /// A function that is not internal, if it has these types and C's convention.
    pub fn function<A: Arguments, R: Native>(&self, name: &str) -> Result<JitFunction<'_, A, R>> {
        let missing = || Error::new(ErrorKind::NotFound, format!("no module exports a function `@{name}`"));
        let signature = self.signatures.get(name).ok_or_else(missing)?;
        let address = self.process.address(name.as_bytes()).ok_or_else(missing)?;
        if !signature.fits::<A, R>() {
            let text = &signature.text;
            return Err(Error::invalid(format!(
                "`@{name}` is a `{text}`, and C would not call it with these types and signs"
            )));
        }
        Ok(JitFunction { process: &self.process, address, signature: PhantomData })
    }

    /// The address of a function or a variable that is not internal or thread-local. It is valid while the `Jit` lives.
    /// A call through it does not [run the constructors](Self::run_constructors) first.
    pub fn address(&self, name: &str) -> Option<*mut ()> {
        self.process.address(name.as_bytes()).map(std::ptr::with_exposed_provenance_mut)
    }

    /// Runs the constructors of the modules that have been added since this was last done. A [`JitFunction`] does so itself.
    ///
    /// # Safety
    ///
    /// As for [`JitFunction::call`], for the constructors, and for the destructors when the `Jit` is dropped.
    pub unsafe fn run_constructors(&self) {
        // SAFETY: The caller answers for the code.
        unsafe { self.process.run_constructors() }
    }

    /// Runs the destructors, as dropping does, but leaves the code in memory. A later call constructs everything again.
    ///
    /// # Safety
    ///
    /// As for [`JitFunction::call`], for the destructors.
    pub unsafe fn run_destructors(&self) {
        // SAFETY: The caller answers for the code.
        unsafe { self.process.run_destructors() }
    }
}

/// Nothing unless each value is one scalar in the place where Rust would put it.
fn plain_signature(module: &ir::Module, global: &ir::Global) -> Option<Vec<Passed>> {
    const MOVING: ir::AttrMask = ir::AttrMask::of(&[
        ir::Attr::ByVal,
        ir::Attr::InAlloca,
        ir::Attr::Nest,
        ir::Attr::SwiftSelf,
        ir::Attr::SwiftError,
    ]);
    let signature = module.cx.signature(global.value_type);
    let is_plain = global.as_function().is_none_or(|function| {
        let mut params = module.cx.attributes.param_sets(function.attrs).iter();
        function.convention == ir::CallingConvention::C
            && !params.any(|&set| module.cx.attributes.get(set).has_any(MOVING))
    });
    let sign_of = |index: usize| {
        let attrs = module.cx.attributes.param(global.as_function()?.attrs, index);
        attrs.has(ir::Attr::SignExt).then_some(true).or(attrs.has(ir::Attr::ZeroExt).then_some(false))
    };
    let params = signature.params.iter().enumerate().map(|(index, &ty)| (ty, sign_of(index)));
    let common = |(ty, is_signed): (ir::Type, _)| {
        (ty.is_scalar() || ty.is_void()).then(|| Passed { ty: Type::common(ty), is_signed })
    };
    let types: Option<Vec<_>> = [(signature.result, None)].into_iter().chain(params).map(common).collect();
    types.filter(|_| is_plain && !signature.variadic)
}

impl<A: Arguments, R: Native> JitFunction<'_, A, R> {
    /// Calls the function, after any constructors that have not run.
    ///
    /// # Safety
    ///
    /// The code must have no undefined behaviour with these arguments, and must not break Rust's rules for memory that it
    /// reaches. What [`Jit::define`] has given it must be what it takes that for.
    pub unsafe fn call(&self, arguments: A) -> R {
        // SAFETY: The types were checked, the borrow keeps the code in memory, and the caller answers for what it does.
        unsafe {
            self.process.run_constructors();
            R::from_raw(arguments.pass_to::<R::Raw>(self.address))
        }
    }
}

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that is one scalar of the IR, or `()` for no result.
pub trait Native: sealed::Sealed + Copy {
    /// Its type in the IR.
    const TYPE: Type;
    #[doc(hidden)]
    const IS_SIGNED: bool;
    /// What it is returned as. The IR need not extend a small integer, as Rust would take it to.
    #[doc(hidden)]
    type Raw;
    #[doc(hidden)]
    fn from_raw(raw: Self::Raw) -> Self;
}

macro_rules! natives {
    ($($(@$generic:ident)? $rust:ty: $ty:ident, $is_signed:literal, $raw:ty, $convert:expr;)*) => {$(
        impl$(<$generic>)? sealed::Sealed for $rust {}
        impl$(<$generic>)? Native for $rust {
            const TYPE: Type = Type::$ty;
            const IS_SIGNED: bool = $is_signed;
            type Raw = $raw;
            fn from_raw(raw: $raw) -> Self {
                $convert(raw)
            }
        }
    )*};
}

natives! {
    (): VOID, false, (), identity;
    bool: I1, false, u32, |raw: u32| raw & 1 != 0;
    i8: I8, true, u32, |raw| raw as i8;
    u8: I8, false, u32, |raw| raw as u8;
    i16: I16, true, u32, |raw| raw as i16;
    u16: I16, false, u32, |raw| raw as u16;
    i32: I32, true, Self, identity;
    u32: I32, false, Self, identity;
    i64: I64, true, Self, identity;
    u64: I64, false, Self, identity;
    isize: I64, true, Self, identity;
    usize: I64, false, Self, identity;
    f32: FLOAT, false, Self, identity;
    f64: DOUBLE, false, Self, identity;
    @T *const T: PTR, false, Self, identity;
    @T *mut T: PTR, false, Self, identity;
}

/// A tuple of up to eight [`Native`] types. A small integer is extended as its Rust type says.
pub trait Arguments: sealed::Sealed {
    /// Their types in the IR.
    const TYPES: &[Type];
    #[doc(hidden)]
    const SIGNS: &[bool];
    /// # Safety
    ///
    /// The address must be that of a function with these parameters and this result, which is safe to call.
    #[doc(hidden)]
    unsafe fn pass_to<R>(self, address: usize) -> R;
}

macro_rules! tuples {
    ($(($($ty:ident $index:tt)*))*) => {$(
        impl<$($ty: Native),*> Arguments for ($($ty,)*) {
            const TYPES: &[Type] = &[$($ty::TYPE),*];
            const SIGNS: &[bool] = &[$($ty::IS_SIGNED),*];

            unsafe fn pass_to<R>(self, address: usize) -> R {
                // SAFETY: The caller has promised just this.
                unsafe { std::mem::transmute::<usize, unsafe extern "C-unwind" fn($($ty),*) -> R>(address)($(self.$index),*) }
            }
        }
    )*};
}

macro_rules! seal_tuples {
    ($(($($ty:ident)*))*) => {$(impl<$($ty: Native),*> sealed::Sealed for ($($ty,)*) {})*};
}

seal_tuples!((A)(A B)(A B C)(A B C D)(A B C D E)(A B C D E F)(A B C D E F G)(A B C D E F G H));

tuples! {
    () (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
}

impl std::fmt::Debug for Jit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Jit").finish_non_exhaustive()
    }
}

impl<A, R> std::fmt::Debug for JitFunction<'_, A, R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("JitFunction").field("address", &self.address).finish()
    }
}
