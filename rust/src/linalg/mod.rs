//! Dense linear algebra on column-major matrices.

mod aligned;
mod cholesky;
mod dense;
mod transpose;

pub use aligned::{AlignedBuffer, LANES, LINE_LEN, LaneRow, allocate_padded};
pub use cholesky::Cholesky;
pub use dense::{Columns, compute_gram, from_fn, matmul, matmul_into, solve_ridge, zeros};
pub use transpose::interleave_columns;
