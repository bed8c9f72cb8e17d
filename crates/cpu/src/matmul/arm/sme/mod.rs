//! Products on the matrix unit of SME, which adds the outer product of two vectors to a square tile of sums.
//!
//! ```text
//! NEON:       put both operands in lines, with a token or a row in each lane     bytes.rs, floats.rs
//! the unit:   for each line:  tile[token][row] += tokens[token] * rows[row]      streaming/
//! ```
//!
//! A lane is 32 bits: four codes, two halves or one float. The system chooses how many a vector has, from 4 to 64.
//!
//! Several cores share one unit. So where NEON can give the same bits, a kernel here is the twin of NEON's, and only
//! some threads run it. `work/seating.rs` finds how many.

pub mod bytes;
mod check;
pub mod floats;
mod presence;
mod streaming;

pub use check::has_failed;
pub use streaming::Unit;

use crate::simd::{I8mm, Neon, define_set};

/// NEON with `smmla`, and a matrix unit that has passed its check.
#[derive(Clone, Copy)]
pub struct Sme(());

/// That with instructions on several vectors at once.
#[derive(Clone, Copy)]
pub struct Sme2(());

define_set!(Sme, "sme", adds [c"SME"] to Some(I8mm::SET), with Neon, if check::passes(false));
define_set!(Sme2, "sme2", adds [c"SME2"] to Some(Sme::SET), with Neon, if check::passes(true));

/// The most lanes that a vector can have.
const MOST_LANES: usize = 64;
/// The tokens that are put in lines at a time, which is whole vectors of any length.
const GATHERED_TOKENS: usize = MOST_LANES;
/// With fewer, most of a tile would be idle.
const FEWEST_TOKENS: usize = 12;
