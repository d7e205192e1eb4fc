//! One group of benchmarks per kernel: `cargo bench -- enet` runs one of them.

mod compact;
mod elm;
mod enet;
mod normalise;
mod scores;
mod svm;
mod swarm;

use criterion::Criterion;
use genesel::{Result, Runtime};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// Column-major values of about unit variance, and a class per sample.
/// Each of the first `10 · n_classes` genes has a higher mean in one class.
pub fn generate_cohort(
    n_samples: usize,
    n_genes: usize,
    n_classes: usize,
) -> (Vec<f32>, Vec<usize>) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let classes: Vec<usize> = (0..n_samples).map(|i| i % n_classes).collect();
    let mut values = Vec::with_capacity(n_samples * n_genes);
    for gene in 0..n_genes {
        values.extend(classes.iter().map(|&class| {
            let noise: f32 = (0..3).map(|_| rng.random_range(-1.0_f32..1.0)).sum();
            noise + f32::from(gene / 10 == class)
        }));
    }
    (values, classes)
}

/// Times `kernel` on one thread.
pub fn measure<T>(
    criterion: &mut Criterion,
    name: &str,
    mut kernel: impl FnMut(&Runtime) -> Result<T>,
) {
    criterion.bench_function(name, |bencher| bencher.iter(|| kernel(&Runtime::serial()).unwrap()));
}

criterion::criterion_group!(
    kernels,
    compact::run_benchmarks,
    elm::run_benchmarks,
    enet::run_benchmarks,
    normalise::run_benchmarks,
    scores::run_benchmarks,
    svm::run_benchmarks,
    swarm::run_benchmarks
);
criterion::criterion_main!(kernels);
