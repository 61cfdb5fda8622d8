//! Doing a step's tasks in parallel.

use donewhen_shared::Result;

/// Runs `work` on each item, on a thread each, and returns the first error once all have ended.
pub fn for_each<T: Send>(items: Vec<T>, work: impl Fn(T) -> Result<()> + Sync) -> Result<()> {
    if items.len() == 1 {
        // The allocator keeps memory apart for each new thread.
        return items.into_iter().try_for_each(work);
    }
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> =
            items.into_iter().map(|item| scope.spawn(move || work(item))).collect();
        let rethrow = |panic| std::panic::resume_unwind(panic);
        threads.into_iter().try_for_each(|thread| thread.join().unwrap_or_else(rethrow))
    })
}
