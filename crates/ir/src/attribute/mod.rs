//! Attributes.
#[derive(Default)]
pub struct Attributes {}
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct AttrSet(u32);
impl AttrSet {
    pub const EMPTY: Self = Self(0);
}
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct AttrList(u32);
impl AttrList {
    pub const EMPTY: Self = Self(0);
}
