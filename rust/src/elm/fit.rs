use ndarray::Array2;

use super::layer::HiddenLayer;
use crate::linalg::{compute_gram, from_fn, matmul, solve_ridge, zeros};
use crate::matrix::{check_indices, check_length};
use crate::{Matrix, Result, Runtime, ensure};

/// A smaller ridge is below the rounding error of the hidden layer.
const MIN_RIDGE: f64 = 1e-10;

/// The class of each sample, and the weight of each class in the least-squares fit.
#[derive(Clone, Copy)]
pub struct Labels<'a> {
    pub classes: &'a [usize],
    pub class_weights: &'a [f64],
}

impl Labels<'_> {
    fn n_classes(&self) -> usize {
        self.class_weights.len()
    }

    pub(super) fn validate(&self, n_samples: usize) -> Result<()> {
        check_length("y", self.classes, n_samples)?;
        let is_valid = self.class_weights.iter().all(|w| w.is_finite() && *w > 0.0);
        ensure!(is_valid, "class_weights must be positive and finite");
        check_indices("class", self.classes, self.n_classes())
    }
}

/// The result for one ridge value.
pub struct ElmFit {
    /// Hidden nodes × classes, fitted on all samples.
    pub output_weights: Array2<f64>,
    /// Samples × classes, each row from the fit that excludes its fold. Zero if it has no fold.
    pub validation_outputs: Array2<f64>,
}

/// One fit for each of `ridges`. A sample whose fold is negative is never held out.
pub fn fit_elm(
    x: Matrix,
    labels: Labels,
    folds: &[i64],
    layer: &HiddenLayer,
    ridges: &[f64],
    runtime: &Runtime,
) -> Result<Vec<ElmFit>> {
    let n = x.n_rows();
    labels.validate(n)?;
    x.check_length("folds", folds)?;
    ensure!(folds.iter().all(|&fold| fold < n as i64), "folds must be less than {n}");
    let hidden = layer.compute_activations(x, runtime)?;
    let n_folds = folds.iter().fold(0, |count, &fold| count.max(fold + 1));
    // The last iteration matches no fold, so it fits all samples.
    let mut solutions = runtime.map(0..=n_folds, |fold| {
        let rows: Vec<usize> = (0..n).filter(|&i| folds[i] != fold).collect();
        solve_output_weights(&hidden, &rows, labels, ridges, runtime)
    })?;
    let full_solutions = solutions.pop().unwrap_or_default();
    let fits = full_solutions.into_iter().enumerate().map(|(ridge, output_weights)| {
        let mut validation_outputs = zeros(n, labels.n_classes());
        for (fold, solution) in (0..).zip(&solutions) {
            let rows: Vec<usize> = (0..n).filter(|&i| folds[i] == fold).collect();
            let h = from_fn(rows.len(), hidden.ncols(), |i, k| hidden[(rows[i], k)].into());
            let outputs = matmul(h.view(), solution[ridge].view());
            for (output, &row) in outputs.outer_iter().zip(&rows) {
                validation_outputs.row_mut(row).assign(&output);
            }
        }
        ElmFit { output_weights, validation_outputs }
    });
    Ok(fits.collect())
}

/// For each ridge, the `β` that minimises the weighted mean of `‖h·β − t‖²` plus `ridge·‖β‖²`.
///
/// The ridge makes the problem well posed for any rank of `H`; as it tends to 0, `β` tends to the
/// pseudo-inverse solution. The dual system is solved if there are fewer samples than nodes.
pub(super) fn solve_output_weights(
    hidden: &Array2<f32>,
    rows: &[usize],
    labels: Labels,
    ridges: &[f64],
    runtime: &Runtime,
) -> Result<Vec<Array2<f64>>> {
    ensure!(!rows.is_empty(), "a fold has no training samples");
    ensure!(ridges.iter().all(|r| r.is_finite() && *r >= 0.0), "ridges must be finite and >= 0");
    let get_weight = |row: usize| labels.class_weights[labels.classes[row]];
    let total: f64 = rows.iter().map(|&row| get_weight(row)).sum();
    let sqrt_weights: Vec<f64> = rows.iter().map(|&row| (get_weight(row) / total).sqrt()).collect();
    let h = from_fn(rows.len(), hidden.ncols(), |i, k| {
        sqrt_weights[i] * f64::from(hidden[(rows[i], k)])
    });
    let targets = from_fn(rows.len(), labels.n_classes(), |i, class| {
        sqrt_weights[i] * f64::from(labels.classes[rows[i]] == class)
    });

    let use_dual = h.nrows() < h.ncols();
    let gram = compute_gram(if use_dual { h.t() } else { h.view() }, runtime)?;
    ensure!(gram.diag().sum().is_finite(), "the hidden layer is not finite");
    let rhs = if use_dual { targets } else { matmul(h.t(), targets.view()) };
    runtime.map(ridges, |ridge| {
        let solution = solve_ridge(&gram, ridge.max(MIN_RIDGE), rhs.clone());
        Ok(if use_dual { matmul(h.t(), solution.view()) } else { solution })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const XOR: [f32; 8] = [-1.0, -1.0, 1.0, 1.0, -1.0, 1.0, -1.0, 1.0];
    const LABELS: Labels = Labels { classes: &[0, 1, 1, 0], class_weights: &[1.0, 1.0] };

    #[test]
    fn wide_layer_interpolates_xor() {
        let (x, runtime) = (Matrix::new(&XOR, 4, 2).unwrap(), Runtime::serial());
        let layer = HiddenLayer::new(2, 30, 0).unwrap();
        let fits = fit_elm(x, LABELS, &[-1; 4], &layer, &[0.0], &runtime).unwrap();
        let hidden = layer.compute_activations(x, &runtime).unwrap();
        for (row, &class) in LABELS.classes.iter().enumerate() {
            let term = |k| f64::from(hidden[(row, k)]) * fits[0].output_weights[(k, class)];
            assert!(((0..30).map(term).sum::<f64>() - 1.0).abs() < 1e-5);
        }
    }

    #[test]
    fn fold_without_training_samples_is_an_error() {
        let (x, layer) = (Matrix::new(&XOR, 4, 2).unwrap(), HiddenLayer::new(2, 3, 0).unwrap());
        assert!(fit_elm(x, LABELS, &[0; 4], &layer, &[0.1], &Runtime::serial()).is_err());
    }
}
