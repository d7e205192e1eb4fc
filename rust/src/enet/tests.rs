use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

fn generate_noise(count: usize, seed: u64) -> Vec<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..count).map(|_| rng.random_range(-1.0..1.0)).collect()
}

fn fit_one_path(x: &[f64], y: &[f64], l1_ratio: f64, alphas: &[f64]) -> Result<Path> {
    let n = y.len();
    let (x, y) = (Matrix::new(x, n, x.len() / n)?, Matrix::new(y, n, 1)?);
    let settings = PathSettings {
        l1_ratio,
        alphas,
        alphas_are_relative: false,
        fit_intercept: false,
        max_genes: usize::MAX,
    };
    Ok(fit_paths(x, y, &[(0..n).collect()], &settings, &Runtime::serial())?.remove(0))
}

#[test]
fn orthogonal_genes_are_soft_thresholded() {
    // Correlations are 2 and 1, and each gene has unit mean square.
    let path = fit_one_path(&[1.0, 1.0, 1.0, -1.0], &[3.0, 1.0], 0.5, &[4.0, 3.0, 1.0]).unwrap();
    assert_eq!((path.column_starts, path.genes), (vec![0, 0, 1, 3], vec![0, 0, 1]));
    for (coefficient, expected) in path.coefficients.iter().zip([0.5 / 2.5, 1.5 / 1.5, 0.5 / 1.5]) {
        assert!((coefficient - expected).abs() < 1e-6);
    }
}

#[test]
fn saturated_lasso_satisfies_kkt_conditions() {
    let (n, alpha) = (15, 1e-4);
    let (x, mut residual) = (generate_noise(n * 200, 0), generate_noise(n, 1));
    let path = fit_one_path(&x, &residual, 1.0, &[alpha]).unwrap();
    assert!(path.converged && path.genes.len() == n);
    for (&gene, &coefficient) in path.genes.iter().zip(&path.coefficients) {
        crate::simd::axpy(&mut residual, -coefficient, &x[gene * n..][..n]);
    }
    for (gene, column) in x.chunks(n).enumerate() {
        let ratio = active_set::dot(column, &residual) / (n as f64 * alpha);
        match path.genes.iter().position(|&active| active == gene) {
            Some(k) => assert!((ratio - path.coefficients[k].signum()).abs() < 1e-5),
            None => assert!(ratio.abs() < 1.0 + 1e-5),
        }
    }
}

#[test]
fn nan_ascending_alphas_and_zero_l1_ratio_are_errors() {
    assert!(fit_one_path(&[1.0, f64::NAN], &[1.0, 0.0], 0.5, &[0.1]).is_err());
    assert!(fit_one_path(&[1.0, 2.0], &[1.0, 0.0], 0.5, &[0.1, 0.2]).is_err());
    assert!(fit_one_path(&[1.0, 2.0], &[1.0, 0.0], 0.0, &[0.1]).is_err());
}
