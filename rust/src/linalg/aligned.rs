//! Storage aligned to 64-byte cache lines.

use aligned_vec::{AVec, ConstAlign};

/// The number of `f32` values in a cache line and in the widest SIMD vector.
pub const LINE_LEN: usize = 16;
/// The number of vectors processed by one pass over the columns of a matrix.
pub const LANES: usize = 8;

pub type AlignedBuffer = AVec<f32, ConstAlign<64>>;

/// One row of `LANES` interleaved vectors.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct LaneRow(pub [f64; LANES]);

/// At least `len` zeros, padded to full cache lines so that vector loops have no tail.
pub fn allocate_padded(len: usize) -> AlignedBuffer {
    let mut buffer = AlignedBuffer::new(64);
    buffer.resize(len.next_multiple_of(LINE_LEN), 0.0);
    buffer
}
