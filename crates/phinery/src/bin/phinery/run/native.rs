//! `phinery run --jit`. The module gets one more function, which makes the call and stores the lanes of its result.

use std::ffi::CString;
use std::sync::OnceLock;

use phinery::{
    Access, Builder, CodeOptions, ConstantKind, Ending, Error, ErrorKind, Global, Jit, Lane, Level, Module, Opcode,
    Result, Type, TypeKind, Value,
};

use super::Call;
use crate::failure::{Failure, Outcome};
use crate::{assembler, front_end};

const ENTRY: &str = "phinery.run";

/// It is never freed, since the program's exit handlers and threads outlast the call.
static PROGRAM: OnceLock<Jit> = OnceLock::new();

extern "C" fn destruct() {
    if let Some(jit) = PROGRAM.get() {
        // SAFETY: The program is ending, which is when it expects this.
        unsafe { jit.run_destructors() }
    }
}

pub(super) fn run(mut module: Module, function: Global, call: &Call, level: Level) -> Outcome<Ending> {
    let mut options = CodeOptions::default();
    options.processor = Some("native".into());
    options.is_hasty = level == Level::O0;
    options.assembler = Some(assembler::assemble);
    let mut jit = Jit::with_options(options);
    for library in libraries_of(&module)? {
        // SAFETY: It is a language's standard library.
        unsafe { jit.load_library(&library) }.map_err(Failure::new)?;
    }
    let name = module.identifier().into_owned();
    let failure = |error: Error| Failure::new(format!("{name}: {error}"));
    let arguments = match call {
        Call::Program(words) => main_arguments(words),
        Call::Function(lanes) => lanes.clone(),
    };
    let types = add_entry(&mut module, function, &arguments).map_err(failure)?;
    module.optimize(level).and_then(|()| jit.add(module)).map_err(failure)?;

    let jit = PROGRAM.get_or_init(|| jit);
    // SAFETY: The handler is a plain function. The program's own come later, and so run first, as they must.
    unsafe { libc::atexit(destruct) };
    let mut bits = vec![0_u128; types.len()];
    // SAFETY: There is room for each lane. What the program does is the user's affair, who has asked to run it.
    unsafe { jit.function::<(*mut u128,), ()>(ENTRY).map_err(failure)?.call((bits.as_mut_ptr(),)) };
    if let Call::Program(_) = call {
        return Ok(Ending::Exited(bits.first().map_or(0, |&status| status as i32)));
    }
    // SAFETY: Null stands for all streams. What the function has printed comes before its result.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    let lanes = types.into_iter().zip(bits).filter_map(|(ty, bits)| Lane::from_bits(ty, bits)).collect();
    Ok(Ending::Returned { lanes, poison: None })
}

fn libraries_of(module: &Module) -> Outcome<Vec<String>> {
    let uses = |is_of_it: fn(&str) -> bool| module.globals().any(|global| is_of_it(&module.name(global)));
    if uses(|name| name.starts_with("_R") || name == "rust_eh_personality" || name.starts_with("_ZN3std2rt")) {
        return Ok(vec![front_end::rust_library()?.display().to_string()]);
    }
    let is_c_plus_plus =
        uses(|name| name.starts_with("_Z") || name.starts_with("__cxa_") || name.starts_with("__gxx_"));
    Ok(is_c_plus_plus.then(|| "libstdc++.so.6".into()).into_iter().collect())
}

/// `argc`, `argv` and `envp`, which last as long as the process.
fn main_arguments(words: &[String]) -> Vec<Lane> {
    fn list(texts: impl Iterator<Item = Vec<u8>>) -> u128 {
        let pointers = texts.filter_map(|text| CString::new(text).ok()).map(CString::into_raw);
        let pointers: Vec<_> = pointers.chain([std::ptr::null_mut()]).collect();
        pointers.leak().as_mut_ptr().expose_provenance() as u128
    }
    let settings =
        std::env::vars_os().map(|(name, value)| [name.as_encoded_bytes(), value.as_encoded_bytes()].join(&b'='));
    let argv = list(words.iter().map(|word| word.clone().into_bytes()));
    let lanes = [(Type::I32, words.len() as u128), (Type::PTR, argv), (Type::PTR, list(settings))];
    lanes.into_iter().filter_map(|(ty, bits)| Lane::from_bits(ty, bits)).collect()
}

/// Returns the types of the result's lanes.
fn add_entry(module: &mut Module, function: Global, arguments: &[Lane]) -> Result<Vec<Type>> {
    let TypeKind::Function { params, .. } = module.type_kind(module.value_type(function)?)? else {
        unreachable!("it has a body")
    };
    let mut types = Vec::new();
    module.define(ENTRY, &[Type::PTR], Type::VOID, |builder| {
        let mut lanes = arguments.iter();
        let arguments: Vec<Value> =
            params.iter().map(|&ty| value_of(builder, ty, &mut lanes)).collect::<Result<_>>()?;
        let result = builder.call(function, &arguments)?;
        store_lanes(builder, result, &mut types)?;
        builder.ret(None)
    })?;
    Ok(types)
}

fn members_of(builder: &mut Builder, ty: Type) -> Result<Option<Vec<Type>>> {
    Ok(match builder.module().type_kind(ty)? {
        TypeKind::Vector { lane, len, .. } => Some(vec![lane; len as usize]),
        TypeKind::Array { element, len } => Some(vec![element; len as usize]),
        TypeKind::Struct { fields, .. } => Some(fields),
        _ => (ty == Type::VOID).then(Vec::new),
    })
}

fn value_of<'l>(builder: &mut Builder, ty: Type, lanes: &mut impl Iterator<Item = &'l Lane>) -> Result<Value> {
    if let Some(members) = members_of(builder, ty)? {
        let mut whole = builder.poison(ty)?;
        for (member, index) in members.into_iter().zip(0..) {
            let member = value_of(builder, member, lanes)?;
            let position = builder.int(Type::I32, index.into())?;
            whole = if ty.is_vector() {
                builder.insert_lane(whole, position, member)?
            } else {
                builder.insert(whole, index, member)?
            };
        }
        return Ok(whole);
    }
    let bits =
        lanes.next().and_then(Lane::bits).ok_or_else(|| beyond("an argument is poison, or has more than 128 bits"))?;
    if ty.is_pointer() {
        let address = builder.int(Type::I64, bits as i128)?;
        return builder.cast(Opcode::IntToPtr, address, ty);
    }
    let constant = builder
        .module()
        .constant(ty, if ty.is_float() { ConstantKind::Float(bits) } else { ConstantKind::Int(bits) })?;
    builder.constant(constant)
}

/// Each lane goes to the next `u128` at the entry's argument.
fn store_lanes(builder: &mut Builder, value: Value, stored: &mut Vec<Type>) -> Result<()> {
    let ty = builder.function().type_of(value);
    if let Some(members) = members_of(builder, ty)? {
        for index in 0..members.len() as u32 {
            let position = builder.int(Type::I32, index.into())?;
            let member =
                if ty.is_vector() { builder.extract_lane(value, position)? } else { builder.extract(value, index)? };
            store_lanes(builder, member, stored)?;
        }
        return Ok(());
    }
    if ty.int_width().is_some_and(|width| width > 128) {
        return Err(beyond("the result has more than 128 bits"));
    }
    let position = builder.int(Type::I64, stored.len() as i128)?;
    let address = builder.element_address(Type::I128, builder.argument(0), &[position])?;
    stored.push(ty);
    builder.store_with(address, value, Access { align: Some(1), ..Access::default() })
}

fn beyond(cause: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{cause}, which only the interpreter takes"))
}
