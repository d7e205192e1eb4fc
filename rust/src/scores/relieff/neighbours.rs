use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::distances::Distances;
use super::scaling::ScaledGenes;
use crate::{Result, Runtime};

/// Distances are computed between blocks of this size, so memory is linear in the sample count.
const SAMPLES_PER_BLOCK: usize = 512;

/// For each sample, the row of each earlier neighbour and the pair's weight in a gene's score.
/// Mutual neighbours appear once.
pub fn find_weighted_pairs(
    genes: &ScaledGenes,
    classes: &[usize],
    n_neighbours: usize,
    runtime: &Runtime,
) -> Result<Vec<Vec<(u32, f32)>>> {
    let n = classes.len();
    let mut class_sizes = vec![0.0; classes.iter().fold(0, |count, &class| count.max(class + 1))];
    classes.iter().for_each(|&class| class_sizes[class] += 1.0);
    let nearest = find_nearest(genes, classes, class_sizes.len(), n_neighbours, runtime)?;

    let mut pairs = vec![Vec::new(); n];
    for (i, heaps) in nearest.chunks(class_sizes.len()).enumerate() {
        runtime.check_cancelled()?;
        for (class, heap) in heaps.iter().enumerate() {
            let class_weight = if class == classes[i] {
                -1.0
            } else {
                class_sizes[class] / (n as f64 - class_sizes[classes[i]])
            };
            let weight = (class_weight / (heap.len() * n) as f64) as f32;
            for j in heap.iter().map(|&key| key as u32 as usize) {
                pairs[i.max(j)].push((genes.rows[i.min(j)] as u32, weight));
            }
        }
    }
    for neighbours in &mut pairs {
        neighbours.sort_unstable_by_key(|&(neighbour, _)| neighbour);
        neighbours.dedup_by(|second, first| {
            let is_mutual = first.0 == second.0;
            first.1 += if is_mutual { second.1 } else { 0.0 };
            is_mutual
        });
    }
    Ok(pairs)
}

/// For each sample and class, the nearest samples as keys: the distance's bits, then the index.
/// Keys are distinct, so the result does not depend on the order in which blocks finish.
fn find_nearest(
    genes: &ScaledGenes,
    classes: &[usize],
    n_classes: usize,
    n_neighbours: usize,
    runtime: &Runtime,
) -> Result<Vec<BinaryHeap<u64>>> {
    let n = classes.len();
    let blocks: Vec<Range<usize>> =
        (0..n).step_by(SAMPLES_PER_BLOCK).map(|i| i..n.min(i + SAMPLES_PER_BLOCK)).collect();
    let block_pairs = (0..blocks.len()).flat_map(|a| (0..=a).map(move |b| (a, b)));
    let heaps = Mutex::new(vec![BinaryHeap::new(); n * n_classes]);
    runtime.map(block_pairs, |(a, b)| {
        let distances = Distances::new(genes, &blocks[a], &blocks[b], runtime)?;
        let mut heaps = heaps.lock().unwrap_or_else(PoisonError::into_inner);
        for i in blocks[a].clone() {
            let earlier = blocks[b].start..blocks[b].end.min(i);
            for (j, &distance) in earlier.zip(distances.row(i - blocks[a].start)) {
                let bits = u64::from(distance.max(0.0).abs().to_bits()) << 32;
                for (sample, other) in [(i, j), (j, i)] {
                    let (heap, key) =
                        (&mut heaps[sample * n_classes + classes[other]], bits | other as u64);
                    if heap.len() < n_neighbours {
                        heap.push(key);
                    } else if let Some(mut farthest) = heap.peek_mut()
                        && key < *farthest
                    {
                        *farthest = key;
                    }
                }
            }
        }
        Ok(())
    })?;
    Ok(heaps.into_inner().unwrap_or_else(PoisonError::into_inner))
}
