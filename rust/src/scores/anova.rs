//! The one-way ANOVA F statistic.

use crate::{Matrix, Result, Runtime, ensure};

const GENES_PER_TASK: usize = 256;

/// The F statistic of each gene on `class_rows`. A constant gene scores 0.
pub fn compute_f_statistics(
    x: Matrix,
    class_rows: &[Vec<usize>],
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    let is_valid = class_rows.len() > 1 && !class_rows.iter().any(Vec::is_empty);
    ensure!(is_valid, "class_rows must have at least 2 classes, none of them empty");
    class_rows.iter().try_for_each(|rows| x.check_rows(rows))?;
    let n: usize = class_rows.iter().map(Vec::len).sum();
    let dof_ratio = (n - class_rows.len()).max(1) as f64 / (class_rows.len() - 1) as f64;

    let score_gene = |gene: usize| {
        // Merging class means incrementally (Chan et al., 1979) avoids cancellation.
        let (mut n_merged, mut grand_mean, mut between, mut within) = (0.0, 0.0, 0.0, 0.0);
        for rows in class_rows {
            let (size, (mean, squares)) = (rows.len() as f64, compute_moments(x.col(gene), rows));
            let (delta, fraction) = (mean - grand_mean, size / (n_merged + size));
            between += delta * delta * n_merged * fraction;
            within += squares;
            grand_mean += delta * fraction;
            n_merged += size;
        }
        if between > 0.0 { dof_ratio * between / within } else { 0.0 }
    };
    runtime.map_ranges(x.n_cols(), GENES_PER_TASK, |genes| Ok(genes.map(score_gene).collect()))
}

/// The mean, and the sum of squared deviations from it.
fn compute_moments(gene: &[f32], rows: &[usize]) -> (f64, f64) {
    let origin = f64::from(gene[rows[0]]);
    let (mut sums, mut squares) = ([0.0; 4], [0.0; 4]);
    let mut accumulate = |lane: usize, row: usize| {
        let value = f64::from(gene[row]) - origin;
        sums[lane] += value;
        squares[lane] += value * value;
    };
    let (chunks, tail) = rows.as_chunks::<4>();
    chunks.iter().for_each(|chunk| (0..4).for_each(|lane| accumulate(lane, chunk[lane])));
    tail.iter().for_each(|&row| accumulate(0, row));
    let (sum, size) = (sums.iter().sum::<f64>(), rows.len() as f64);
    (origin + sum / size, (squares.iter().sum::<f64>() - sum * sum / size).max(0.0))
}
