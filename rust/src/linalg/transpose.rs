//! Transposition from gene-major to sample-major order.

/// `out[i·stride + k] = columns[k][i]`, for columns of equal length.
#[inline(always)]
pub fn interleave_columns(columns: &[&[f32]], out: &mut [f32], stride: usize) {
    for (group, columns) in columns.chunks(8).enumerate() {
        let out = &mut out[8 * group..];
        let n_transposed = match columns.first_chunk() {
            Some(columns) => transpose_blocks(columns, out, stride),
            None => 0,
        };
        for (k, column) in columns.iter().enumerate() {
            for (i, &value) in column.iter().enumerate().skip(n_transposed) {
                out[i * stride + k] = value;
            }
        }
    }
}

/// Transposes 8 × 8 blocks in registers, and returns the number of rows transposed.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn transpose_blocks(columns: &[&[f32]; 8], out: &mut [f32], stride: usize) -> usize {
    use pulp::bytemuck::cast;

    let Some(pulp::x86::V3 { avx, .. }) = pulp::x86::V3::try_new() else { return 0 };
    let end = columns[0].len() / 8 * 8;
    for first in (0..end).step_by(8) {
        let mut v = [avx._mm256_setzero_ps(); 8];
        for (v, column) in v.iter_mut().zip(columns) {
            *v = cast(column[first..first + 8].as_chunks::<8>().0[0]);
        }
        // Two perfect shuffles transpose the 4 × 4 quadrants; the off-diagonal ones are then
        // swapped.
        for _ in 0..2 {
            let previous = v;
            for k in [0, 1, 4, 5] {
                v[k + k % 2] = avx._mm256_unpacklo_ps(previous[k], previous[k + 2]);
                v[k + k % 2 + 1] = avx._mm256_unpackhi_ps(previous[k], previous[k + 2]);
            }
        }
        for k in 0..4 {
            let low: [f32; 8] = cast(avx._mm256_permute2f128_ps::<0x20>(v[k], v[k + 4]));
            let high: [f32; 8] = cast(avx._mm256_permute2f128_ps::<0x31>(v[k], v[k + 4]));
            out[(first + k) * stride..][..8].copy_from_slice(&low);
            out[(first + k + 4) * stride..][..8].copy_from_slice(&high);
        }
    }
    end
}

#[cfg(not(target_arch = "x86_64"))]
fn transpose_blocks(_: &[&[f32]; 8], _: &mut [f32], _: usize) -> usize {
    0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partial_blocks_are_transposed() {
        let values: Vec<f32> = (0..19 * 11).map(|v| v as f32).collect();
        let mut out = vec![0.0; 19 * 12];
        interleave_columns(&values.chunks(19).collect::<Vec<_>>(), &mut out, 12);
        assert!((0..19).all(|i| (0..11).all(|k| out[i * 12 + k] == values[k * 19 + i])));
    }
}
