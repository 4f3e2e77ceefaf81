//! What a mnemonic may mean: AT&T's size suffixes, conditions, and the `v` of a VEX twin.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Syntax;
use crate::{Cond, Op, Size, Traits};

static BY_MNEMONIC: LazyLock<FxHashMap<&str, Vec<Op>>> = LazyLock::new(|| {
    let mut table = FxHashMap::<_, Vec<_>>::default();
    for &op in Op::ALL {
        table.entry(op.form().mnemonic).or_default().push(op);
    }
    table
});

#[rustfmt::skip]
const ALIASES: [(&str, &str); 13] = [
    ("sal", "shl"), ("ud2a", "ud2"),
    ("cbtw", "cbw"), ("cwtl", "cwde"), ("cltq", "cdqe"), ("cwtd", "cwd"), ("cltd", "cdq"), ("cqto", "cqo"),
    ("movsl", "movsd"), ("cmpsl", "cmpsd"), ("stosl", "stosd"), ("lodsl", "lodsd"), ("scasl", "scasd"),
];

#[derive(Clone, Copy)]
pub struct Reading {
    pub ops: &'static [Op],
    pub cond: Cond,
    pub is_twin: bool,
    /// The size of what `movzbl` and its kin extend.
    pub source_bytes: Option<u8>,
    suffix: Option<Size>,
    has_cond: bool,
}

impl Reading {
    fn of(name: &str) -> Option<Self> {
        let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, meant)| meant);
        let plain = |name| {
            Some(Self {
                ops: BY_MNEMONIC.get(name)?,
                cond: Cond::O,
                is_twin: false,
                source_bytes: None,
                suffix: None,
                has_cond: false,
            })
        };
        let conditional =
            |stem| Some(Self { cond: Cond::from_name(name.strip_prefix(stem)?)?, has_cond: true, ..plain(stem)? });
        let twin = || Some(Self { is_twin: true, ..plain(name.strip_prefix('v')?)? });
        let absolute = || Some(Self { ops: &[Op::MovOi], ..plain("mov").filter(|_| name == "movabs")? });
        plain(name).or_else(|| conditional("cmov")).or_else(|| conditional("set")).or_else(twin).or_else(absolute)
    }

    pub fn allows(&self, op: Op, size: Size) -> bool {
        let form = op.form();
        let fits_suffix = match self.suffix {
            None => true,
            Some(suffix) if form.is_sized() => suffix == size,
            Some(suffix) => {
                suffix == Size::Qword && matches!(form.mnemonic, "push" | "pop" | "call" | "jmp" | "ret" | "leave")
            }
        };
        let fits_twin = if self.is_twin { form.has_vex_twin() } else { size != Size::Ymm || form.has(Traits::VEX) };
        fits_suffix && fits_twin && form.has(Traits::CC) == self.has_cond
    }
}

fn suffix_size(letter: u8) -> Option<Size> {
    b"bwlq".iter().position(|&each| each == letter).map(|index| Size::ALL[index])
}

/// The likeliest comes first.
pub fn readings(word: &str, syntax: Syntax) -> SmallVec<[Reading; 2]> {
    let suffixed = || {
        let suffix = Some(suffix_size(*word.as_bytes().last()?)?);
        Some(Reading { suffix, ..Reading::of(&word[..word.len() - 1])? })
    };
    let extension = || {
        let &[b'm', b'o', b'v', kind, from, to] = word.as_bytes() else { return None };
        let name = match (kind, from) {
            (b'z', _) => "movzx",
            (b's', b'l') => "movsxd",
            (b's', _) => "movsx",
            _ => return None,
        };
        Some(Reading {
            suffix: Some(suffix_size(to)?),
            source_bytes: Some(suffix_size(from)?.bytes()),
            ..Reading::of(name)?
        })
    };
    let others = if syntax == Syntax::Att { [suffixed(), extension()] } else { [None, None] };
    Reading::of(word).into_iter().chain(others.into_iter().flatten()).collect()
}
