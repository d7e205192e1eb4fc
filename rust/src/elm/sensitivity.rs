use super::fit::{Labels, solve_output_weights};
use super::layer::HiddenLayer;
use crate::linalg::{Columns, from_fn, matmul_into, zeros};
use crate::{Matrix, Result, Runtime, ensure, vectorised};

const SAMPLES_PER_BLOCK: usize = 256;

/// Each gene's gene-to-class sensitivity (GCS) as a fraction of the maximum, averaged over one
/// network per seed.
pub fn compute_gcs_scores(
    x: Matrix,
    labels: Labels,
    n_hidden: usize,
    ridge: f64,
    seeds: &[u64],
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    labels.validate(x.n_rows())?;
    ensure!(!seeds.is_empty(), "seeds is empty");
    let networks = runtime.map(seeds, |&seed| {
        sum_sensitivities(x, labels, &HiddenLayer::new(x.n_cols(), n_hidden, seed)?, ridge, runtime)
    })?;
    let mut means = vec![0.0; x.n_cols()];
    for sums in networks {
        let maximum = f64::from(sums.iter().copied().fold(f32::MIN_POSITIVE, f32::max));
        for (mean, sum) in means.iter_mut().zip(sums) {
            *mean += f64::from(sum) / maximum;
        }
    }
    Ok(means.into_iter().map(|sum| sum / seeds.len() as f64).collect())
}

/// For each gene `i`, the sum over samples and classes `j` of
/// `|∂outputⱼ/∂xᵢ| = |Σₖ β(k,j)·hₖ·(1 − hₖ)·W(i,k)|`.
fn sum_sensitivities(
    x: Matrix,
    labels: Labels,
    layer: &HiddenLayer,
    ridge: f64,
    runtime: &Runtime,
) -> Result<Vec<f32>> {
    let hidden = layer.compute_activations(x, runtime)?;
    let rows: Vec<usize> = (0..x.n_rows()).collect();
    let beta = &solve_output_weights(&hidden, &rows, labels, &[ridge], runtime)?[0];
    let n_hidden = hidden.ncols();
    let slopes = hidden.mapv_into(|h| h * (1.0 - h));

    let mut sums = vec![0.0; x.n_cols()];
    for (genes, weights) in layer.generate_blocks() {
        // Both factors have one column per node, the layout that is packed fastest.
        let weights = from_fn(genes.len(), n_hidden, |gene, node| weights[gene * n_hidden + node]);
        let sums = &mut sums[genes];
        for samples in rows.chunks(SAMPLES_PER_BLOCK) {
            let mut scaled = zeros(samples.len(), n_hidden);
            let mut derivatives = zeros(sums.len(), samples.len());
            for class in 0..beta.ncols() {
                runtime.check_cancelled()?;
                vectorised!(for (node, &weight) in beta.col(class).iter().enumerate() {
                    let slopes = &slopes.col(node)[samples[0]..];
                    for (out, slope) in scaled.col_mut(node).iter_mut().zip(slopes) {
                        *out = slope * weight as f32;
                    }
                });
                matmul_into(derivatives.view_mut(), 0.0, weights.view(), scaled.t());
                vectorised!(for column in 0..samples.len() {
                    for (sum, derivative) in sums.iter_mut().zip(derivatives.col(column)) {
                        *sum += derivative.abs();
                    }
                });
            }
        }
    }
    Ok(sums)
}
