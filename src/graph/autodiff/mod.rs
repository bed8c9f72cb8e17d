//! Reverse-mode differentiation: adds to a graph the nodes that compute its parameters' gradients.

#[cfg(not(classic))]
mod pass;
mod rules;

pub use rules::{Rule, Term, depends_smoothly_on};
