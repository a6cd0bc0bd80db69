//! One thing, before and after the edit.

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Sides<T> {
    pub old: T,
    pub new: T,
}

impl<T> Sides<T> {
    pub(crate) fn as_ref(&self) -> Sides<&T> {
        Sides { old: &self.old, new: &self.new }
    }

    pub(crate) fn as_mut(&mut self) -> Sides<&mut T> {
        Sides { old: &mut self.old, new: &mut self.new }
    }

    pub(crate) fn map<U>(self, mut each: impl FnMut(T) -> U) -> Sides<U> {
        Sides { old: each(self.old), new: each(self.new) }
    }

    pub(crate) fn try_map<U, E>(self, mut each: impl FnMut(T) -> Result<U, E>) -> Result<Sides<U>, E> {
        Ok(Sides { old: each(self.old)?, new: each(self.new)? })
    }

    pub(crate) fn zip<U>(self, other: Sides<U>) -> Sides<(T, U)> {
        Sides { old: (self.old, other.old), new: (self.new, other.new) }
    }

    pub(crate) fn differ(&self) -> bool
    where
        T: PartialEq,
    {
        self.old != self.new
    }
}

impl<T> Sides<Option<T>> {
    pub(crate) fn both(self) -> Option<Sides<T>> {
        Some(Sides { old: self.old?, new: self.new? })
    }

    /// The new one, or else the old one.
    pub(crate) fn latest(self) -> Option<T> {
        self.new.or(self.old)
    }

    pub(crate) fn each_ref(&self) -> Sides<Option<&T>> {
        self.as_ref().map(Option::as_ref)
    }
}

impl<T> IntoIterator for Sides<T> {
    type Item = T;
    type IntoIter = std::array::IntoIter<T, 2>;

    fn into_iter(self) -> Self::IntoIter {
        [self.old, self.new].into_iter()
    }
}
