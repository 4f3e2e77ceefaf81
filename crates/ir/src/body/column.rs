//! A fact about each value of a body, which many values and many bodies do without.

use cranelift_entity::EntityRef;

use crate::Value;

/// It takes no room until something other than the default is stored, so a body pays only for the facts that it has.
#[derive(Clone, Default)]
pub(super) struct Column<T>(Vec<T>);

impl<T: Copy + Default + PartialEq> Column<T> {
    pub fn as_slice(&self) -> &[T] {
        &self.0
    }

    #[inline]
    pub fn get(&self, value: impl Into<Value>) -> T {
        self.0.get(value.into().index()).copied().unwrap_or_default()
    }

    #[inline]
    pub fn take(&mut self, value: impl Into<Value>) -> T {
        self.0.get_mut(value.into().index()).map(std::mem::take).unwrap_or_default()
    }

    /// If the column has to grow, it grows to `room` entries.
    #[inline]
    pub fn set(&mut self, value: impl Into<Value>, fact: T, room: usize) {
        let index = value.into().index();
        match self.0.get_mut(index) {
            Some(entry) => *entry = fact,
            None if fact != T::default() => self.grow(room)[index] = fact,
            None => {}
        }
    }

    #[cold]
    fn grow(&mut self, room: usize) -> &mut [T] {
        self.0.reserve_exact(room - self.0.len());
        self.0.resize(room, T::default());
        &mut self.0
    }

    pub fn shrink_to(&mut self, room: usize) {
        self.0.truncate(room);
        self.0.shrink_to_fit();
    }

    /// The values that have a fact.
    pub fn holders(&self) -> impl Iterator<Item = Value> {
        self.0.iter().enumerate().filter(|&(_, &fact)| fact != T::default()).map(|(index, _)| Value::new(index))
    }

    /// The column of a body whose first values were `sources` in this one.
    pub fn gather(&self, sources: &[Value], room: usize) -> Self {
        let mut gathered = Self::default();
        if !self.0.is_empty() {
            gathered.grow(room).iter_mut().zip(sources).for_each(|(entry, &source)| *entry = self.get(source));
        }
        gathered
    }
}
