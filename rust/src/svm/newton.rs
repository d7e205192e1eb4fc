//! Newton's step on the multipliers that are not at a bound.
//!
//! With few genes or a large C the kernel is nearly singular, and pairwise steps need tens of
//! thousands of iterations. There are then few free multipliers, so solving for them is cheap.

use pulp::Simd;

use super::kernel::Kernel;

const BLOCK_LEN: usize = 8;
pub type Block = [f64; BLOCK_LEN];

/// A multiplier strictly inside its box.
pub struct FreeMultiplier {
    pub sample: usize,
    pub beta: f64,
    pub bounds: (f64, f64),
    /// The label minus the score.
    pub residual: f64,
}

/// The approximate CPU cycles of a Newton step on `m` multipliers, including `n` score updates.
pub fn estimate_cycles(m: usize, n: usize) -> usize {
    m * m * m / 3 + 20 * m * m + m * (60 + n / 6) + 2 * n + 300
}

/// Maximises the objective over `free`. A multiplier that reaches a bound is fixed there. `matrix`
/// is scratch space.
#[inline(always)]
pub fn maximise_free_multipliers<S: Simd>(
    simd: S,
    free: &mut [FreeMultiplier],
    kernel: &mut impl Kernel,
    matrix: &mut Vec<Block>,
) {
    let m = free.len();
    let n_blocks = m.div_ceil(BLOCK_LEN);
    // Two extra rows hold a copy of the pivot row, and the direction.
    matrix.clear();
    matrix.resize((m + 2) * n_blocks, [0.0; BLOCK_LEN]);
    let (inverse, extra_rows) = matrix.split_at_mut(m * n_blocks);
    let (pivot, direction) = extra_rows.split_at_mut(n_blocks);
    if m < 2 || !invert_kernel(simd, free, kernel, inverse, pivot) {
        return;
    }
    let offset = free[0].residual;
    for (row, multiplier) in inverse.chunks_exact(n_blocks).zip(&*free) {
        add_scaled(simd, direction, multiplier.residual - offset, row);
    }

    let mut active: Vec<usize> = (0..m).collect();
    while active.len() > 1 {
        let steps = direction.as_flattened_mut();
        // Centring the step preserves Σβ = 0 despite rounding.
        let mean = active.iter().map(|&k| steps[k]).sum::<f64>() / active.len() as f64;
        let (mut length, mut blocking) = (1.0, None);
        for (index, &k) in active.iter().enumerate() {
            steps[k] -= mean;
            let (low, high) = free[k].bounds;
            let bound = if steps[k] > 0.0 { high } else { low };
            if (length * steps[k]).abs() > (bound - free[k].beta).abs() {
                (length, blocking) = ((bound - free[k].beta) / steps[k], Some((index, bound)));
            }
        }
        if !mean.is_finite() {
            return;
        }
        for &k in &active {
            let (low, high) = free[k].bounds;
            free[k].beta = (free[k].beta + length * steps[k]).max(low).min(high);
            steps[k] *= 1.0 - length;
        }
        let Some((index, bound)) = blocking else { return };
        let k = active.swap_remove(index);
        free[k].beta = bound;

        // Fixing one multiplier is a rank-one update of the inverse and of the direction.
        pivot.copy_from_slice(&inverse[k * n_blocks..][..n_blocks]);
        let scale = -1.0 / pivot.as_flattened()[k];
        let step = steps[k];
        add_scaled(simd, direction, scale * step, pivot);
        for &l in &active {
            let row = &mut inverse[l * n_blocks..][..n_blocks];
            add_scaled(simd, row, scale * pivot.as_flattened()[l], pivot);
        }
    }
}

/// Fills `matrix` with the inverse of the kernel on the plane `Σ step = 0`. False if singular.
#[inline(always)]
fn invert_kernel<S: Simd>(
    simd: S,
    free: &[FreeMultiplier],
    kernel: &mut impl Kernel,
    matrix: &mut [Block],
    pivot: &mut [Block],
) -> bool {
    let (last, n_blocks) = (free.len() - 1, pivot.len());
    let mut max_entry = 0.0_f32;
    for (out, multiplier) in matrix.chunks_exact_mut(n_blocks).zip(free) {
        kernel.prepare_row(simd, multiplier.sample);
        let row = kernel.row(multiplier.sample);
        for (out, other) in out.as_flattened_mut().iter_mut().zip(free) {
            *out = row[other.sample].into();
            max_entry = if row[other.sample] > max_entry { row[other.sample] } else { max_entry };
        }
    }
    // The ridge exceeds the kernel's rounding errors, which could make it indefinite.
    let ridge = 1e-7 * f64::from(max_entry) * (free.len() as f64).sqrt();

    // Eliminating the last multiplier gives Hₖₗ = Dₖ + Dₗ − Dₖₗ, where Dₖ is an entry of its row.
    let (hessian, last_row) = matrix.split_at_mut(last * n_blocks);
    for (k, row) in hessian.chunks_exact_mut(n_blocks).enumerate() {
        let offset = last_row.as_flattened()[k] + ridge;
        for (row, last_row) in row.iter_mut().zip(&*last_row) {
            *row = std::array::from_fn(|lane| offset + last_row[lane] - row[lane]);
        }
        row.as_flattened_mut()[k] += ridge;
    }

    // In-place Gauss-Jordan elimination. With 1 added to the pivot entry, the row operation also
    // writes the new column of the inverse.
    for k in 0..last {
        let source = &mut hessian[k * n_blocks..][..n_blocks];
        let diagonal = std::mem::replace(&mut source.as_flattened_mut()[k], 1.0);
        if diagonal <= 0.25 * ridge {
            return false;
        }
        for (pivot, source) in pivot.iter_mut().zip(source) {
            *source = source.map(|value| value * diagonal.recip());
            *pivot = *source;
        }
        pivot.as_flattened_mut()[k] += 1.0;
        for (l, row) in hessian.chunks_exact_mut(n_blocks).enumerate() {
            if l != k {
                add_scaled(simd, row, -row.as_flattened()[k], pivot);
            }
        }
    }

    last_row.fill([0.0; BLOCK_LEN]);
    for row in hessian.chunks_exact(n_blocks) {
        add_scaled(simd, last_row, -1.0, row);
    }
    let last_row = last_row.as_flattened_mut();
    last_row[last] = -last_row[..last].iter().sum::<f64>();
    for (row, &value) in hessian.chunks_exact_mut(n_blocks).zip(&*last_row) {
        row.as_flattened_mut()[last] = value;
    }
    true
}

/// `y += scale·x` in full blocks, since a scalar tail would dominate on such short rows.
#[inline(always)]
fn add_scaled<S: Simd>(simd: S, y: &mut [Block], scale: f64, x: &[Block]) {
    let (y, x) = (S::as_mut_simd_f64s(y.as_flattened_mut()).0, S::as_simd_f64s(x.as_flattened()).0);
    for (y, &x) in y.iter_mut().zip(x) {
        *y = simd.mul_add_e_f64s(simd.splat_f64s(scale), x, *y);
    }
}
