//! The layout of a coroutine's frame.

use phinery_ir::{Align, CallSiteData, CallingConvention, Context, Row, TailKind, Type, Value};

use crate::tools::Emitter;

/// The two functions whose addresses start every frame, in their order.
#[derive(Clone, Copy, PartialEq)]
pub enum Entry {
    /// Null once the coroutine has finished.
    Resume,
    Destroy,
}

/// A place in the frame for one value.
#[derive(Clone, Copy)]
pub struct Field {
    pub ty: Type,
    pub offset: u64,
    pub align: Align,
}

pub struct Frame {
    end: u64,
    /// The alignment that the frame asks for, and the one that its allocator is sure to give.
    pub align: Align,
    pub assured: Align,
}

impl Entry {
    pub fn field(self, cx: &Context) -> Field {
        Field { ty: Type::PTR, offset: self as u64 * pointer_size(cx), align: cx.abi_align(Type::PTR) }
    }

    pub fn call_site(cx: &Context, tail: TailKind) -> CallSiteData {
        let signature = cx.function_type(Type::VOID, &[Type::PTR], false);
        CallSiteData { convention: CallingConvention::FAST, tail, ..CallSiteData::plain(signature) }
    }
}

fn pointer_size(cx: &Context) -> u64 {
    u64::from(cx.layout.pointer_width(0) / 8)
}

/// A handle's user finds the promise from its alignment alone.
pub fn promise_offset(cx: &Context, align: Align) -> u64 {
    (2 * pointer_size(cx)).next_multiple_of(align.bytes())
}

impl Frame {
    /// `assured` is what `llvm.coro.id` states, where zero stands for the size of two pointers.
    pub fn new(cx: &Context, assured: u64) -> Self {
        let entries = 2 * pointer_size(cx);
        let assured = Align::new(assured).or(Align::new(entries)).unwrap_or(Align::ONE);
        Self { end: entries, align: cx.abi_align(Type::PTR), assured }
    }

    /// The offset of `size` new bytes.
    pub fn reserve(&mut self, size: u64, align: Align) -> u64 {
        let offset = self.end.next_multiple_of(align.bytes());
        self.end = offset.saturating_add(size);
        self.align = self.align.max(align);
        offset
    }

    pub fn add_field(&mut self, cx: &Context, ty: Type) -> Result<Field, String> {
        let size = cx.alloc_size(ty).ok_or("a value of no fixed size that outlives a suspension")?;
        let align = cx.abi_align(ty).min(self.assured);
        Ok(Field { ty, offset: self.reserve(size, align), align })
    }

    pub fn size(&self) -> u64 {
        self.end.next_multiple_of(self.align.bytes())
    }
}

impl Field {
    pub fn load(self, emitter: &mut Emitter<'_>, frame: Value) -> Value {
        let address = emitter.offset_address(frame, self.offset);
        emitter.value(Row::load(self.ty, address, self.align))
    }

    pub fn store(self, emitter: &mut Emitter<'_>, frame: Value, value: Value) {
        let address = emitter.offset_address(frame, self.offset);
        emitter.inst(Row::store(address, value, self.align));
    }
}
