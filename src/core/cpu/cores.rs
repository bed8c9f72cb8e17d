//! A set of cores.

use std::array::from_fn;

const BITS: usize = usize::BITS as usize;

/// A bit for each core, laid out as Linux's affinity calls take them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Cores([usize; Cores::LIMIT / BITS]);

impl Cores {
    /// Cores with higher numbers are left out.
    pub const LIMIT: usize = 1024;
    pub const NONE: Cores = Cores([0; _]);

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        *self == Cores::NONE
    }

    pub fn contains(&self, core: usize) -> bool {
        self.0.get(core / BITS).is_some_and(|word| word >> (core % BITS) & 1 == 1)
    }

    /// The set of only this set's core number `index`, counting from the lowest.
    pub fn only(&self, index: usize) -> Cores {
        (0..Cores::LIMIT).filter(|&core| self.contains(core)).nth(index).into_iter().collect()
    }

    pub fn intersection(&self, other: &Cores) -> Cores {
        Cores(from_fn(|i| self.0[i] & other.0[i]))
    }

    pub fn union(&self, other: &Cores) -> Cores {
        Cores(from_fn(|i| self.0[i] | other.0[i]))
    }
}

impl FromIterator<usize> for Cores {
    fn from_iter<I: IntoIterator<Item = usize>>(cores: I) -> Cores {
        let mut set = Cores::NONE;
        cores.into_iter().filter(|&core| core < Cores::LIMIT).for_each(|core| set.0[core / BITS] |= 1 << (core % BITS));
        set
    }
}
