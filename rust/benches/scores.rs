use genesel::{Matrix, scores};

use crate::{generate_cohort, measure};

pub fn run_benchmarks(criterion: &mut criterion::Criterion) {
    for (n_samples, n_genes, n_classes) in [(72, 7_129, 3), (174, 12_533, 11), (1_000, 2_000, 5)] {
        let (values, classes) = generate_cohort(n_samples, n_genes, n_classes);
        let x = Matrix::new(&values, n_samples, n_genes).unwrap();
        let rows: Vec<usize> = (0..n_samples).collect();
        measure(criterion, &format!("scores/relieff/{n_samples} x {n_genes}"), |rt| {
            scores::compute_relieff_scores(x, &rows, &classes, 5, rt)
        });
        measure(criterion, &format!("scores/iic/{n_samples} x {n_genes}"), |rt| {
            scores::compute_iic_scores(x, &rows, &classes, rt)
        });
        let select_rows = |class| (0..n_samples).filter(|&i| classes[i] == class).collect();
        let class_rows: Vec<_> = (0..n_classes).map(select_rows).collect();
        measure(criterion, &format!("scores/anova/{n_samples} x {n_genes}"), |rt| {
            scores::compute_f_statistics(x, &class_rows, rt)
        });
    }
}
