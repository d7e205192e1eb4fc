//! Vector instructions, selected at run time.
//!
//! A kernel is a function under `#[pulp::with_simd]`, or a plain loop inside `vectorised!`. Its
//! callees must be `#[inline(always)]`, or they are compiled for the baseline instruction set.

mod dispatch;
pub mod math;
mod vector;

pub use dispatch::{get_arch, run_vectorised};
pub use vector::{axpy, dot_f32, dot_f64, sum_by};
