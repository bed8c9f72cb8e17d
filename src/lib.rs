//! ggml's object model behind its C ABI, built once per release: the core, and the front end of the release's generation.
//!
//! `docs/architecture.md` has the map.

// The earliest generation has no backends, for which the core has a few things.
#[cfg_attr(generation = "early", allow(dead_code, unused_imports))]
mod core;

#[cfg(generation = "early")]
mod early;
#[cfg(generation = "early")]
use early as front;

#[cfg(generation = "classic")]
mod classic;
#[cfg(generation = "classic")]
use classic as front;

#[cfg(generation = "current")]
mod current;
#[cfg(generation = "current")]
use current as front;
