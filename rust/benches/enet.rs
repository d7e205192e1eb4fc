use genesel::Matrix;
use genesel::enet::{PathSettings, fit_paths};

use crate::{generate_cohort, measure};

pub fn run_benchmarks(criterion: &mut criterion::Criterion) {
    let alphas: Vec<f64> = (0..100).map(|k| 0.01_f64.powf(f64::from(k) / 99.0)).collect();
    let settings = PathSettings {
        l1_ratio: 0.5,
        alphas: &alphas,
        alphas_are_relative: true,
        fit_intercept: true,
        max_genes: usize::MAX,
    };
    for (n_samples, n_genes) in [(72, 7_129), (174, 12_533), (1_000, 20_000)] {
        let (values, classes) = generate_cohort(n_samples, n_genes, 3);
        let target: Vec<f64> = classes.iter().map(|&class| f64::from(class == 0)).collect();
        let x = Matrix::new(&values, n_samples, n_genes).unwrap();
        let target = Matrix::new(&target, n_samples, 1).unwrap();
        let rows = [(0..n_samples).collect()];
        measure(criterion, &format!("enet/path/{n_samples}x{n_genes}"), |rt| {
            fit_paths(x, target, &rows, &settings, rt)
        });
    }
}
