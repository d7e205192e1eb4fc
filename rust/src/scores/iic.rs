use std::ops::Range;

use crate::simd::math::log2;
use crate::{Matrix, Result, Runtime, ensure, vectorised};

/// Genes scored together, one per vector lane.
const LANES: usize = 8;
const GENES_PER_TASK: usize = 256 * LANES;
/// Lower bound of a class's standard deviation, as a fraction of the pooled one.
const MIN_POOLED_FRACTION: f64 = 0.1;
/// The same as a fraction of the total one, for a gene that is constant within each class.
const MIN_TOTAL_FRACTION: f64 = 1e-3;

/// Each gene's information index to classification on `rows`: the sum over pairs of classes of
/// `½·|μⱼ − μₖ|/(σⱼ + σₖ) + ½·ln((σⱼ² + σₖ²)/(2σⱼσₖ))`.
///
/// `classes` has one entry per row of `x`. A singleton class uses the pooled standard deviation.
pub fn compute_iic_scores(
    x: Matrix,
    rows: &[usize],
    classes: &[usize],
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    x.check_rows(rows)?;
    x.check_length("y", classes)?;
    ensure!(!rows.is_empty(), "rows is empty");
    let mut rows = rows.to_vec();
    rows.sort_by_key(|&row| classes[row]);
    let class_rows: Vec<&[usize]> = rows.chunk_by(|&a, &b| classes[a] == classes[b]).collect();
    runtime.map_ranges(x.n_cols(), GENES_PER_TASK, |Range { start, end }| {
        let mut scores = Vec::with_capacity(GENES_PER_TASK);
        let mut moments = vec![Moments::default(); class_rows.len()];
        vectorised!(for first in (start..end).step_by(LANES) {
            let genes = std::array::from_fn(|lane| x.col((first + lane).min(end - 1)));
            scores.extend(score_genes(genes, &class_rows, &mut moments));
        });
        scores.truncate(end - start);
        Ok(scores)
    })
}

#[derive(Clone, Default)]
struct Moments {
    mean: [f64; LANES],
    std_dev: [f64; LANES],
}

#[inline(always)]
fn score_genes(
    genes: [&[f32]; LANES],
    class_rows: &[&[usize]],
    moments: &mut [Moments],
) -> [f64; LANES] {
    let n_samples: usize = class_rows.iter().map(|rows| rows.len()).sum();
    let [mut within, mut sum, mut squares] = [[0.0; LANES]; 3];
    for (rows, class) in class_rows.iter().zip(&mut *moments) {
        // The one-pass formula is accurate for shifted `f32` values summed in `f64`.
        let [mut class_sum, mut class_squares] = [[0.0; LANES]; 2];
        for &row in *rows {
            for lane in 0..LANES {
                let value = f64::from(genes[lane][row]) - f64::from(genes[lane][class_rows[0][0]]);
                class_sum[lane] += value;
                class_squares[lane] += value * value;
            }
        }
        for lane in 0..LANES {
            class.mean[lane] = class_sum[lane] / rows.len() as f64;
            let scatter = (class_squares[lane] - class.mean[lane] * class_sum[lane]).max(0.0);
            class.std_dev[lane] = (scatter / (rows.len() - 1).max(1) as f64).sqrt();
            within[lane] += scatter;
            sum[lane] += class_sum[lane];
            squares[lane] += class_squares[lane];
        }
    }
    for lane in 0..LANES {
        let pooled = (within[lane] / (n_samples - class_rows.len()).max(1) as f64).sqrt();
        let total = (squares[lane] - sum[lane] * sum[lane] / n_samples as f64) / n_samples as f64;
        let floor =
            (MIN_POOLED_FRACTION * pooled).max(MIN_TOTAL_FRACTION * total.sqrt()).max(1e-100);
        for (rows, class) in class_rows.iter().zip(&mut *moments) {
            let std_dev = if rows.len() > 1 { class.std_dev[lane] } else { pooled };
            class.std_dev[lane] = std_dev.max(floor);
        }
    }
    let mut scores = [0.0; LANES];
    for (j, a) in moments.iter().enumerate() {
        for b in &moments[..j] {
            for (lane, score) in scores.iter_mut().enumerate() {
                let (s, t) = (a.std_dev[lane], b.std_dev[lane]);
                let variance_term = std::f64::consts::LN_2 * log2((s * s + t * t) / (2.0 * s * t));
                *score += 0.5 * ((a.mean[lane] - b.mean[lane]).abs() / (s + t) + variance_term);
            }
        }
    }
    scores
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shifted_and_constant_genes_match_closed_form() {
        let values = [0.0, 2.0, 4.0, 6.0, 7.0, 7.0, 7.0, 7.0];
        let x = Matrix::new(&values, 4, 2).unwrap();
        let scores =
            compute_iic_scores(x, &[0, 1, 2, 3], &[0, 0, 1, 1], &Runtime::serial()).unwrap();
        assert!((scores[0] - 0.5_f64.sqrt()).abs() < 1e-9);
        assert_eq!(scores[1], 0.0);
    }
}
