//! The solver's inner loop: each step updates two multipliers, in two vectorised passes.

use pulp::Simd;

use super::kernel::Kernel;
use crate::linalg::{AlignedBuffer, allocate_padded};

/// The label of a sample at a bound. It is finite so that its low bits can hold an index.
const SENTINEL: f32 = 1e30;
const MIN_CURVATURE: f32 = 1e-12;

/// A feasible point of the dual problem. All arrays have the same padded length.
pub struct Dual {
    labels: AlignedBuffer,
    pub beta: Vec<f64>,
    /// `−Dβ`: the decision values without the bias.
    pub scores: AlignedBuffer,
    /// The label where `β` can increase, else `−SENTINEL`.
    pub up_labels: AlignedBuffer,
    /// The label where `β` can decrease, else `SENTINEL`.
    pub down_labels: AlignedBuffer,
    /// Each index as a bit pattern. It replaces the low bits of a key, so that one vector maximum
    /// yields both the best key and its index.
    indices: AlignedBuffer,
    pub c: f64,
    pub bias: f32,
}

impl Dual {
    pub fn new(labels: &[f32]) -> Self {
        let allocate = || allocate_padded(labels.len());
        let (mut padded, mut indices) = (allocate(), allocate());
        padded[..labels.len()].copy_from_slice(labels);
        indices.iter_mut().zip(0..).for_each(|(slot, i)| *slot = f32::from_bits(i));
        Self {
            beta: vec![0.0; padded.len()],
            labels: padded,
            scores: allocate(),
            up_labels: allocate(),
            down_labels: allocate(),
            indices,
            c: 0.0,
            bias: 0.0,
        }
    }

    /// Recomputes `up_labels` and `down_labels` from `beta` and `c`.
    #[inline(always)]
    pub fn update_bounds(&mut self) {
        let limits = self.up_labels.iter_mut().zip(self.down_labels.iter_mut());
        for ((up, down), (&label, &beta)) in limits.zip(self.labels.iter().zip(&self.beta)) {
            let bound = f64::from(label) * self.c;
            *up = if (beta < bound) | (beta < 0.0) { label } else { -SENTINEL };
            *down = if (beta > bound) | (beta > 0.0) { label } else { SENTINEL };
        }
    }

    #[inline(always)]
    pub fn count_free(&self) -> usize {
        let limits = self.up_labels.iter().zip(self.down_labels.iter());
        limits.map(|(up, down)| u32::from(up == down)).sum::<u32>() as usize
    }

    /// Sets the bias midway between the maximum residual `y − score` of the multipliers that can
    /// increase and the minimum of those that can decrease. Returns the maximum absolute score.
    #[inline(always)]
    pub fn update_bias<S: Simd>(&mut self, simd: S) -> f32 {
        let (mut high, mut low) = (simd.splat_f32s(-SENTINEL), simd.splat_f32s(SENTINEL));
        let mut max_score = simd.splat_f32s(0.0);
        let limits =
            as_vectors::<S>(&self.up_labels).iter().zip(as_vectors::<S>(&self.down_labels));
        for ((&up, &down), &score) in limits.zip(as_vectors::<S>(&self.scores)) {
            high = simd.max_f32s(high, simd.sub_f32s(up, score));
            low = simd.min_f32s(low, simd.sub_f32s(down, score));
            max_score = simd.max_f32s(max_score, simd.abs_f32s(score));
        }
        let (high, low) = (simd.reduce_max_f32s(high), simd.reduce_min_f32s(low));
        // With a single training class, the bias has only one bound.
        self.bias = match (high > -0.5 * SENTINEL, low < 0.5 * SENTINEL) {
            (true, true) => 0.5 * (high + low),
            (true, false) => high,
            (false, true) => low,
            (false, false) => 0.0,
        };
        simd.reduce_max_f32s(max_score)
    }

    /// Returns the number of steps, which is below `max_steps` only at the optimum.
    #[inline(always)]
    pub fn optimise_pairs<S: Simd>(
        &mut self,
        simd: S,
        kernel: &mut impl Kernel,
        tolerance: f32,
        max_steps: usize,
    ) -> usize {
        let n = self.beta.len();
        let (beta, labels, c) = (&mut self.beta[..], &self.labels[..n], self.c);
        let (scores, up_labels, down_labels) =
            (&mut self.scores[..n], &mut self.up_labels[..n], &mut self.down_labels[..n]);
        let indices = as_vectors::<S>(&self.indices[..n]);
        let index_mask = n.next_power_of_two() as u32 - 1;
        let key_mask = simd.splat_f32s(f32::from_bits(!index_mask));
        let (zero, floor) = (simd.splat_f32s(0.0), simd.splat_f32s(MIN_CURVATURE));

        // The first pass applies a step of 0, so any finite rows are valid.
        let (mut row_i, mut row_j, mut step, mut offset) = (labels, labels, 0.0, self.bias);
        for n_steps in 0.. {
            // Apply the previous step, and find the maximum residual among multipliers that can
            // increase. Residuals are relative to an offset near the bias, so that overwriting
            // their low bits is harmless.
            let (step_size, origin) = (simd.splat_f32s(step), simd.splat_f32s(offset));
            let mut best = simd.splat_f32s(f32::MIN);
            let rows = as_vectors::<S>(row_i).iter().zip(as_vectors::<S>(row_j));
            let limits = as_vectors::<S>(up_labels).iter().zip(indices);
            for ((score, (&d_i, &d_j)), (&limit, &index)) in
                S::as_mut_simd_f32s(scores).0.iter_mut().zip(rows).zip(limits)
            {
                *score = simd.mul_add_e_f32s(step_size, simd.sub_f32s(d_j, d_i), *score);
                let key = simd.sub_f32s(simd.sub_f32s(limit, origin), *score);
                best = simd.max_f32s(best, simd.or_f32s(simd.and_f32s(key, key_mask), index));
            }
            if n_steps == max_steps {
                break;
            }
            let i = ((simd.reduce_max_f32s(best).to_bits() & index_mask) as usize).min(n - 1);
            if up_labels[i] == -SENTINEL {
                return n_steps;
            }
            let high = up_labels[i] - scores[i];
            kernel.prepare_row(simd, i);

            // The second index maximises the gain, violation² / curvature.
            let origin = simd.splat_f32s(high);
            let (mut best, mut max_violation) = (zero, zero);
            let limits = as_vectors::<S>(down_labels).iter().zip(indices);
            for ((&score, &d), (&limit, &index)) in
                as_vectors::<S>(scores).iter().zip(as_vectors::<S>(kernel.row(i))).zip(limits)
            {
                let violation =
                    simd.max_f32s(simd.sub_f32s(origin, simd.sub_f32s(limit, score)), zero);
                let gain =
                    simd.div_f32s(simd.mul_f32s(violation, violation), simd.max_f32s(d, floor));
                best = simd.max_f32s(best, simd.or_f32s(simd.and_f32s(gain, key_mask), index));
                max_violation = simd.max_f32s(max_violation, violation);
            }
            let j = ((simd.reduce_max_f32s(best).to_bits() & index_mask) as usize).min(n - 1);
            let violation = high - (down_labels[j] - scores[j]);
            if simd.reduce_max_f32s(max_violation) < tolerance || down_labels[j] == SENTINEL {
                return n_steps;
            }
            kernel.prepare_row(simd, j);
            (row_i, row_j) = (kernel.row(i), kernel.row(j));

            let upper = if labels[i] > 0.0 { c } else { 0.0 };
            let lower = if labels[j] < 0.0 { -c } else { 0.0 };
            let (slack_i, slack_j) = (upper - beta[i], beta[j] - lower);
            let unclipped = f64::from(violation / (2.0 * select_max(row_i[j], MIN_CURVATURE)));
            let slack = if slack_i < slack_j { slack_i } else { slack_j };
            let delta = if unclipped < slack { unclipped } else { slack };
            beta[i] = if delta < slack_i { beta[i] + delta } else { upper };
            beta[j] = if delta < slack_j { beta[j] - delta } else { lower };
            (down_labels[i], up_labels[j]) = (labels[i], labels[j]);
            up_labels[i] = if delta < slack_i { labels[i] } else { -SENTINEL };
            down_labels[j] = if delta < slack_j { labels[j] } else { SENTINEL };
            (step, offset) = (delta as f32, high - 0.5 * violation);
        }
        max_steps
    }
}

/// `max` without NaN handling, which would add latency to every step.
#[inline(always)]
fn select_max(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
fn as_vectors<S: Simd>(values: &[f32]) -> &[S::f32s] {
    S::as_simd_f32s(values).0
}
