//! Globals apart from their bodies, and what holds for the module as a whole.

use phinery_ir::{
    Attr, CallingConvention, Const, ConstKind, DllStorage, Function, FunctionType, Global, GlobalId, GlobalKind,
    Intrinsic, Linkage, MdKind, NodeKind, Type, TypeKind, UnnamedAddr, Variable, Visibility,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::fault::{Blame, Check, OrFault, ensure, fault};
use super::types::{TypeTraits, is_first_class};
use super::{Checker, Place, conventions};

/// Only an intrinsic can take or return what is not an ordinary value.
pub(super) fn ordinary_signature(signature: &FunctionType) -> Check {
    for ty in signature.params.iter().chain([&signature.result]) {
        ensure!(
            ![Type::TOKEN, Type::METADATA, Type::X86_AMX].contains(ty),
            "only an intrinsic can take or return `{ty:?}`"
        );
    }
    Ok(())
}

fn linkage(global: &Global) -> Check {
    let linkage = global.linkage;
    let is_local = global.linkage.is_local();
    let is_external = matches!(linkage, Linkage::External | Linkage::ExternWeak);
    ensure!(is_external || !global.is_declaration(), "a declaration cannot be `{}`", linkage.name());
    ensure!(linkage != Linkage::ExternWeak || global.is_declaration(), "a definition cannot be `extern_weak`");
    let is_array = global.as_variable().is_some() && global.value_type.is_array();
    ensure!(linkage != Linkage::Appending || is_array, "only an array can be `appending`");
    ensure!(linkage != Linkage::Common || global.as_variable().is_some(), "only a variable can be `common`");
    ensure!(
        !is_local || global.visibility == Visibility::Default,
        "a `{}` global cannot have a visibility",
        linkage.name()
    );
    ensure!(
        !is_local || global.dll_storage == DllStorage::None,
        "a `{}` global cannot be imported or exported",
        linkage.name()
    );
    let is_elsewhere = global.is_declaration() || linkage == Linkage::AvailableExternally;
    ensure!(
        global.comdat.is_none() || !is_elsewhere && linkage != Linkage::Common,
        "only a definition that is not `common` can be in a comdat"
    );
    match global.dll_storage {
        DllStorage::Import => {
            ensure!(
                is_elsewhere && global.visibility == Visibility::Default && !global.dso_local,
                "only a plain declaration can be `dllimport`"
            );
        }
        DllStorage::Export => {
            ensure!(global.visibility != Visibility::Hidden, "a `hidden` global cannot be `dllexport`")
        }
        DllStorage::None => {}
    }
    Ok(())
}

impl Checker<'_> {
    pub(super) fn global_heading(&mut self, id: GlobalId) -> Check {
        let global = self.module.global(id);
        linkage(global)?;
        global.constants().try_for_each(|constant| self.constant(constant))?;
        for &(kind, node) in &global.attachments {
            self.uses(node, Place::Global(id));
            self.attached_to_global(id, kind, node)?;
        }
        match &global.kind {
            GlobalKind::Variable(variable) => self.variable(global, variable),
            GlobalKind::Function(function) => self.function(global, function),
            GlobalKind::Alias(_) => Ok(()),
            GlobalKind::IFunc(resolver) => self.ifunc(global, *resolver),
        }
    }

    fn variable(&mut self, global: &Global, variable: &Variable) -> Check {
        let cx = self.cx;
        let ty = global.value_type;
        ensure!(
            is_first_class(ty) && ![Type::TOKEN, Type::METADATA, Type::X86_AMX].contains(&ty),
            "a variable cannot have this type"
        );
        ensure!(
            !self.traits(ty).intersects(TypeTraits::SCALABLE | TypeTraits::BARRED_FROM_GLOBALS),
            "a variable cannot hold a scalable vector or this target type"
        );
        let Some(initializer) = variable.initializer.map(|constant| cx.constant(constant)) else { return Ok(()) };
        ensure!(
            initializer.ty == ty && cx.is_sized(ty),
            "an initializer must have the variable's type, and that must have a size"
        );
        let is_plain_zero = initializer.kind.is_zero() && !variable.is_constant;
        ensure!(
            global.linkage != Linkage::Common || is_plain_zero,
            "a `common` variable must be zero, and not constant"
        );

        let name = cx.text(global.name);
        let is_list = matches!(name, b"llvm.used" | b"llvm.compiler.used");
        if !is_list && !matches!(name, b"llvm.global_ctors" | b"llvm.global_dtors") {
            return Ok(());
        }
        ensure!(global.linkage == Linkage::Appending, "this variable must be `appending`");
        let element = cx.member_type(ty, 0).or_fault("this variable must be an array")?;
        if is_list {
            let is_named =
                |&member: &Const| self.base_global(member).is_some_and(|id| !self.module.name(id).is_empty());
            let has_members = matches!(initializer.kind, ConstKind::Aggregate(_));
            ensure!(
                element.is_pointer() && has_members && initializer.kind.parts().iter().all(is_named),
                "this variable must list named globals"
            );
        } else {
            let code = Type::pointer(cx.layout.program_address_space());
            let is_entry = match cx.type_kind(element) {
                TypeKind::Struct(body) => {
                    matches!(*body.fields, [Type::I32, function, data] if function == code && data.is_pointer())
                }
                _ => false,
            };
            ensure!(is_entry, "each entry of this variable must be `{{ i32, ptr, ptr }}`");
        }
        Ok(())
    }

    fn function(&mut self, global: &Global, function: &Function) -> Check {
        let cx = self.cx;
        let store = &self.cx.attributes;
        let signature = cx.signature(global.value_type);
        let is_intrinsic = function.intrinsic != Intrinsic::None;
        if !is_intrinsic {
            ordinary_signature(signature)?;
        } else {
            ensure!(global.is_declaration(), "an intrinsic cannot be defined");
        }
        self.attribute_list(function.attrs, global.value_type, &signature.params, is_intrinsic, false)?;
        let attrs = store.function(function.attrs);
        ensure!(!attrs.has(Attr::Builtin), "only a call can be `builtin`");
        ensure!(
            !attrs.has(Attr::JumpTable) || global.unnamed_addr == UnnamedAddr::Global,
            "`jumptable` needs `unnamed_addr`"
        );
        let any_param = |attr| store.param_sets(function.attrs).iter().any(|&set| store.get(set).has(attr));
        ensure!(!any_param(Attr::ElementType), "only a call's argument can have `elementtype`");
        ensure!(
            !any_param(Attr::SRet) || signature.result.is_void(),
            "a function with an `sret` parameter must return `void`"
        );
        ensure!(
            function.personality.is_none() || !global.is_declaration(),
            "a declaration cannot have a `personality`"
        );

        let convention = function.convention;
        let takes_frame = signature.params.is_empty() || store.param(function.attrs, 0).has(Attr::ByVal);
        ensure!(
            convention != CallingConvention::X86_INTERRUPT || takes_frame,
            "the first parameter of an interrupt handler must be `byval`"
        );
        ensure!(
            !conventions::WITHOUT_RESULT.contains(&convention) || signature.result.is_void(),
            "this calling convention must return `void`"
        );
        ensure!(
            !conventions::NOT_VARIADIC.contains(&convention) || !signature.variadic,
            "this calling convention cannot take `...`"
        );

        let count = |kind| global.attachments.iter().filter(|(other, _)| *other == kind).count();
        ensure!(
            count(MdKind::PROF) <= usize::from(!global.is_declaration()),
            "a definition can have one `!prof`, and a declaration none"
        );
        if count(MdKind::DBG) > 1 {
            return Err(fault("a function can have only one `!dbg`")).in_debug_info();
        }
        Ok(())
    }

    pub(super) fn module_as_a_whole(&mut self) -> Check {
        let module = self.module;
        let mut aliases = FxHashMap::default();
        let mut subprograms = FxHashSet::default();
        for &id in module.globals() {
            let global = module.global(id);
            if let GlobalKind::Alias(_) = global.kind {
                self.aliases_from(id, &mut aliases).at(Place::Global(id))?;
            }
            let subprogram = global.attachment(MdKind::DBG).filter(|_| !global.is_declaration());
            if subprogram.is_some_and(|node| {
                self.cx.metadata.node_kind(node) == Some(NodeKind::Subprogram) && !subprograms.insert(node)
            }) {
                return Err(fault("another function has the same subprogram")).in_debug_info().at(Place::Global(id));
            }
        }
        module.named_metadata.iter().try_for_each(|list| self.named_metadata(list).at(Place::NamedMetadata(list.name)))
    }
}
