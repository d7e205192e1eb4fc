use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use crate::error::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

type InterruptCheck<'a> = &'a (dyn Fn() -> bool + Sync);

/// The thread pool and cancellation flag of one call.
///
/// The pool is created per call, since rayon's global pool would deadlock a forked process.
pub struct Runtime<'a> {
    cancelled: AtomicBool,
    /// Set when the task runs on the calling thread, which then polls in [`Self::check_cancelled`].
    inline_poll: Option<(InterruptCheck<'a>, Mutex<Instant>)>,
}

impl<'a> Runtime<'a> {
    /// A single-threaded runtime without cancellation.
    pub fn serial() -> Self {
        Self::new_inline(&|| false)
    }

    fn new_inline(is_interrupted: InterruptCheck<'a>) -> Self {
        let inline_poll = Some((is_interrupted, Mutex::new(Instant::now())));
        Self { cancelled: AtomicBool::new(false), inline_poll }
    }

    /// Runs `task` on `n_threads` threads, while the calling thread polls `is_interrupted`.
    pub fn run<T: Send>(
        n_threads: usize,
        is_interrupted: InterruptCheck<'a>,
        task: impl FnOnce(&Runtime) -> Result<T> + Send,
    ) -> Result<T> {
        if n_threads <= 1 {
            return task(&Self::new_inline(is_interrupted));
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(n_threads).build()?;
        let runtime = &Self { cancelled: AtomicBool::new(false), inline_poll: None };
        let (sender, receiver) = mpsc::channel();
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(task(runtime))));
            loop {
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Ok(result) => return result,
                    // The task panicked, and the scope will propagate the panic.
                    Err(mpsc::RecvTimeoutError::Disconnected) => return Err(Error::Cancelled),
                    Err(_) if is_interrupted() => runtime.cancelled.store(true, Relaxed),
                    Err(_) => {}
                }
            }
        })
    }

    /// Returns [`Error::Cancelled`] after an interrupt. Costs one clock read.
    pub fn check_cancelled(&self) -> Result<()> {
        if let Some((is_interrupted, last_poll)) = &self.inline_poll
            && let Ok(mut last_poll) = last_poll.try_lock()
            && last_poll.elapsed() >= POLL_INTERVAL
        {
            self.cancelled.fetch_or(is_interrupted(), Relaxed);
            *last_poll = Instant::now();
        }
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Applies `task` to every item in parallel, preserving their order. Calls may nest.
    pub fn map<I: Send, T: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        task: impl Fn(I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let run_task = |item| self.check_cancelled().and_then(|()| task(item));
        if self.inline_poll.is_some() {
            return items.into_iter().map(run_task).collect();
        }
        let items: Vec<I> = items.into_iter().collect();
        items.into_par_iter().with_max_len(1).map(run_task).collect()
    }

    /// Concatenates the results of `task` on consecutive ranges of `0..len`.
    pub fn map_ranges<T: Send>(
        &self,
        len: usize,
        chunk_size: usize,
        task: impl Fn(Range<usize>) -> Result<Vec<T>> + Sync,
    ) -> Result<Vec<T>> {
        let ranges = (0..len).step_by(chunk_size).map(|start| start..len.min(start + chunk_size));
        Ok(self.map(ranges, task)?.into_iter().flatten().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn map_preserves_item_order() {
        let squares = Runtime::run(4, &|| false, |rt| rt.map(0..100, |i| Ok(i * i))).unwrap();
        assert_eq!(squares, (0..100).map(|i| i * i).collect::<Vec<_>>());
    }

    #[test]
    fn interrupt_cancels_infinite_loop() {
        for n_threads in [1, 2] {
            let result: Result<()> = Runtime::run(n_threads, &|| true, |rt| {
                loop {
                    rt.check_cancelled()?;
                }
            });
            assert!(matches!(result, Err(Error::Cancelled)));
        }
    }
}
