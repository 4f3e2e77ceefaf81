//! Attributes of functions, calls, parameters and results.

use std::str::FromStr;

use phinery_ir::{self as ir, AttrPlace};

use crate::owner::Scope;
use crate::{Error, Result, Type};

/// One attribute. It is parsed from LLVM's spelling, unless it names a type.
///
/// ```
/// use phinery::{Attribute, Type};
///
/// let attributes = ["signext".parse()?, "memory(argmem: read)".parse()?, Attribute::with_type("byval", Type::I64)?];
/// assert_eq!(attributes.each_ref().map(Attribute::name), ["signext", "memory", "byval"]);
/// # Ok::<(), phinery::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attribute(Kind);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Kind {
    Known(ir::Attr, Option<ir::Payload>),
    Typed(ir::Attr, Type),
    Text(String, String),
}

fn known(name: &str) -> Option<ir::Attr> {
    ir::Attr::ALL.iter().copied().find(|attr| attr.name() == name)
}

impl Attribute {
    /// `byval`, `sret`, `elementtype` or one of their kin.
    pub fn with_type(name: &str, ty: Type) -> Result<Self> {
        let attr = known(name).filter(|attr| attr.shape() == ir::AttrShape::Type);
        Ok(Self(Kind::Typed(attr.ok_or_else(|| Error::invalid(format!("`{name}` is no attribute with a type")))?, ty)))
    }

    /// One that LLVM writes in quotes, such as `"target-cpu"="x86-64-v3"`. The value may be empty.
    pub fn string(key: &str, value: &str) -> Self {
        Self(Kind::Text(key.into(), value.into()))
    }

    /// Its keyword, or a string's key.
    pub fn name(&self) -> &str {
        match &self.0 {
            Kind::Known(attr, _) | Kind::Typed(attr, _) => attr.name(),
            Kind::Text(key, _) => key,
        }
    }

    /// The type that it names.
    pub fn ty(&self) -> Option<Type> {
        if let Kind::Typed(_, ty) = self.0 { Some(ty) } else { None }
    }

    /// The bytes of `align`, `dereferenceable` and their kin.
    pub fn bytes(&self) -> Option<u64> {
        use ir::Attr::{Align, AlignStack, Dereferenceable, DereferenceableOrNull};
        match self.0 {
            Kind::Known(
                Align | AlignStack | Dereferenceable | DereferenceableOrNull,
                Some(ir::Payload::Int(bytes)),
            ) => Some(bytes),
            _ => None,
        }
    }

    /// A string's value.
    pub fn value(&self) -> Option<&str> {
        if let Kind::Text(_, value) = &self.0 { Some(value) } else { None }
    }

    pub(crate) fn all_of(scope: Scope<'_>, attrs: &ir::Attrs) -> Vec<Self> {
        let known = attrs.known().iter().map(|attr| match attrs.ty(attr) {
            Some(ty) => Kind::Typed(attr, scope.wrap(ty)),
            None => Kind::Known(attr, attrs.payload(attr).cloned()),
        });
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        known.chain(attrs.strings().map(|(key, value)| Kind::Text(text(key), text(value)))).map(Self).collect()
    }

    pub(crate) fn intern(scope: Scope<'_>, list: &[Self]) -> Result<ir::AttrSet> {
        let mut attrs = ir::Attrs::default();
        for attribute in list {
            match &attribute.0 {
                Kind::Known(attr, None) => attrs.add(*attr),
                Kind::Known(attr, Some(payload)) => attrs.set(*attr, payload.clone()),
                Kind::Typed(attr, ty) => attrs.set(*attr, ir::Payload::Type(scope.open(*ty)?)),
                Kind::Text(key, value) => attrs.set_string(key.as_bytes(), value.as_bytes()),
            }
        }
        Ok(scope.cx().attributes.intern(attrs))
    }
}

impl FromStr for Attribute {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(attr) = known(text).filter(|attr| attr.shape() == ir::AttrShape::Flag) {
            return Ok(Self(Kind::Known(attr, None)));
        }
        let attrs = phinery_text::parse_attributes(text.as_bytes());
        let attrs = attrs.map_err(|error| Error::invalid(format!("`{text}` is no attribute: {}", error.message())))?;
        let mut found = attrs.known().iter().map(|attr| Kind::Known(attr, attrs.payload(attr).cloned()));
        match (found.next(), found.next(), &attrs.strings().collect::<Vec<_>>()[..]) {
            (Some(Kind::Known(attr, Some(ir::Payload::Type(_)))), ..) => {
                Err(Error::invalid(format!("`{}` names a type, which `Attribute::with_type` takes", attr.name())))
            }
            (Some(only), None, []) => Ok(Self(only)),
            (None, _, [(key, value)]) => {
                Ok(Self::string(&String::from_utf8_lossy(key), &String::from_utf8_lossy(value)))
            }
            _ => Err(Error::invalid(format!("`{text}` is not one attribute"))),
        }
    }
}

/// Where an attribute stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// On the function, the call or the variable itself.
    Function,
    /// On the result.
    Result,
    /// On the parameter or argument with this index.
    Param(usize),
}

/// The attributes of a function or a call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    /// Those of the function or the call itself.
    pub function: Vec<Attribute>,
    /// Those of the result.
    pub result: Vec<Attribute>,
    /// Those of the parameters, of which the last may be missing.
    pub params: Vec<Vec<Attribute>>,
}

impl Attributes {
    /// The list for one place.
    pub fn at(&mut self, slot: Slot) -> &mut Vec<Attribute> {
        match slot {
            Slot::Function => &mut self.function,
            Slot::Result => &mut self.result,
            Slot::Param(index) => {
                self.params.resize(self.params.len().max(index + 1), Vec::new());
                &mut self.params[index]
            }
        }
    }

    /// Adds an attribute by LLVM's spelling.
    pub fn add(&mut self, slot: Slot, attribute: &str) -> Result<()> {
        let attribute = attribute.parse()?;
        self.at(slot).push(attribute);
        Ok(())
    }

    pub(crate) fn new(scope: Scope<'_>, list: ir::AttrList) -> Self {
        let store = &scope.cx().attributes;
        let of = |set| Attribute::all_of(scope, store.get(set));
        Self {
            function: of(store.set_at(list, AttrPlace::Function)),
            result: of(store.set_at(list, AttrPlace::Return)),
            params: store.param_sets(list).iter().copied().map(of).collect(),
        }
    }

    pub(crate) fn intern(&self, scope: Scope<'_>) -> Result<ir::AttrList> {
        let params: Vec<_> = self.params.iter().map(|list| Attribute::intern(scope, list)).collect::<Result<_>>()?;
        let [function, result] = [&self.function, &self.result].map(|list| Attribute::intern(scope, list));
        Ok(scope.cx().attributes.list(function?, result?, &params))
    }
}
