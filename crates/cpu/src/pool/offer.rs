//! A loop, dealt out to homes.
//!
//! Each thread has a home, an equal part of the loop, and works through it from the front before it helps the others
//! from the back. So the same rows go to the same thread from op to op and from token to token, and are still in its cache.

use std::ops::Range;

/// Further threads share homes.
pub const MAX_HOMES: usize = 16;
pub const MAX_TASKS: usize = (1 << TASK_BITS) - 1;

const TASK_BITS: u32 = 19;
const WIDTH_BITS: u32 = 16;

#[derive(Clone, Copy)]
pub struct Loop {
    pub tasks: usize,
    /// How many threads may take part.
    pub width: usize,
    /// The tasks may wait for each other, so there is one for each thread, and no thread passes its own up.
    pub needs_all: bool,
}

/// What is left of a loop in one home.
#[derive(Clone)]
pub struct Offer {
    pub unclaimed: Range<usize>,
    pub width: usize,
    pub needs_all: bool,
    /// Whether another home's thread has come to help.
    pub has_help: bool,
    /// Tells a loop from those just before and after it.
    pub serial: u8,
}

impl Loop {
    pub fn homes(self) -> usize {
        self.width.min(MAX_HOMES)
    }

    /// The first homes get any tasks that are left over, as they get any threads.
    pub fn deal(self, serial: u8) -> impl Iterator<Item = Offer> {
        let Loop { tasks, width, needs_all } = self;
        assert!(tasks <= MAX_TASKS && width < 1 << WIDTH_BITS);
        let (each, left_over) = (tasks / self.homes(), tasks % self.homes());
        let start = move |home: usize| home * each + home.min(left_over);
        (0..self.homes()).map(move |home| start(home)..start(home + 1)).map(move |unclaimed| Offer {
            unclaimed,
            width,
            needs_all,
            has_help: false,
            serial,
        })
    }
}

#[inline]
pub fn home_of(thread: usize) -> usize {
    thread % MAX_HOMES
}

/// The homes in the order that a thread works in them.
#[inline]
pub fn round(thread: usize, width: usize) -> impl Iterator<Item = usize> {
    (home_of(thread)..width.min(MAX_HOMES)).chain(0..home_of(thread))
}

impl Offer {
    /// Gives `count` tasks to the home's own thread, or to a helper.
    #[inline]
    pub fn take(&mut self, count: usize, is_own: bool) -> Range<usize> {
        let Range { start, end } = self.unclaimed;
        self.has_help |= !is_own;
        self.unclaimed = if is_own { start + count..end } else { start..end - count };
        if is_own { start..start + count } else { end - count..end }
    }

    #[inline]
    pub fn pack(&self) -> u64 {
        let flags = u64::from(self.serial) << 2 | u64::from(self.needs_all) << 1 | u64::from(self.has_help);
        let tasks = (self.unclaimed.start as u64) << TASK_BITS | self.unclaimed.end as u64;
        (flags << WIDTH_BITS | self.width as u64) << (2 * TASK_BITS) | tasks
    }

    #[inline]
    pub fn unpack(word: u64) -> Offer {
        let field = |shift: u32, bits: u32| (word >> shift & ((1 << bits) - 1)) as usize;
        let flags = word >> (2 * TASK_BITS + WIDTH_BITS);
        Offer {
            unclaimed: field(TASK_BITS, TASK_BITS)..field(0, TASK_BITS),
            width: field(2 * TASK_BITS, WIDTH_BITS),
            needs_all: flags & 2 != 0,
            has_help: flags & 1 != 0,
            serial: (flags >> 2) as u8,
        }
    }
}
