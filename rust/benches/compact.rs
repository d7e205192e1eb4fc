use genesel::Matrix;
use genesel::compact::{SearchOptions, select_sequences};

use crate::{generate_cohort, measure};

pub fn run_benchmarks(criterion: &mut criterion::Criterion) {
    for (n, p, n_classes) in [(72, 7_129, 3), (174, 12_533, 11), (2_000, 20_000, 30)] {
        let (values, y) = generate_cohort(n, p, n_classes);
        let (x, rows) = (Matrix::new(&values, n, p).unwrap(), [(0..n).collect()]);
        measure(criterion, &format!("compact/{n}x{p}"), |rt| {
            select_sequences(
                x,
                &y,
                &rows,
                SearchOptions { n_genes: 160, ..SearchOptions::default() },
                rt,
            )
        });
    }
}
