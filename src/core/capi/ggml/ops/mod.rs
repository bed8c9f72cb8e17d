//! The op builders. Each adds a tensor to a context that says what to compute when a graph runs.

mod activation;
mod arithmetic;
mod attention;
mod convolution;
mod custom;
mod image;
#[cfg(map_f32)]
mod map_f32;
mod matrix;
mod movement;
mod recurrent;
mod rope;
mod rows;
mod training;
mod views;
