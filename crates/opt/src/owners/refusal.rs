//! The names of the reasons for which an owner says no.

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Refusal {
    OverBudget,
}

impl Refusal {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::OverBudget => "The function has grown as much as its budget allows.",
        }
    }
}
