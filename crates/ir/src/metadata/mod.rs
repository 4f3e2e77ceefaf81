//! Metadata.
#[derive(Default)]
pub struct MetadataStore {}
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Md(u32);
cranelift_entity::entity_impl!(Md, "md");
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct MdKind(u32);
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Attachments(u32);
impl Attachments {
    pub const EMPTY: Self = Self(0);
}
