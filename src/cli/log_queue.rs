//! Lines on their way to a reader that may be slow. Whoever adds one never waits.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use wherefore_engine::metrics::count_dropped_log_line;
use wherefore_model::provider::lock;

pub struct LogQueue {
    /// In bytes. Past it the oldest lines are dropped.
    capacity: usize,
    pending: Mutex<Pending>,
    added: Condvar,
    emptied: Condvar,
}

#[derive(Default)]
struct Pending {
    lines: VecDeque<Vec<u8>>,
    bytes: usize,
    /// Since the reader was last told.
    dropped: u64,
    /// Until the last line has been written.
    is_busy: bool,
}

impl LogQueue {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, pending: Mutex::default(), added: Condvar::new(), emptied: Condvar::new() }
    }

    pub fn push(&self, line: &[u8]) {
        let mut pending = lock(&self.pending);
        while pending.bytes + line.len() > self.capacity && pending.pop().is_some() {
            pending.count_dropped();
        }
        pending.bytes += line.len();
        pending.lines.push_back(line.into());
        if !std::mem::replace(&mut pending.is_busy, true) {
            self.added.notify_one();
        }
    }

    /// Waits for a line, and writes until none is left. `tell_dropped` may add one.
    pub fn write_pending(&self, out: &mut impl Write, tell_dropped: impl Fn(u64)) {
        let waited = self.added.wait_while(lock(&self.pending), |pending| !pending.is_busy);
        let (mut pending, mut is_read) = (waited.unwrap_or_else(PoisonError::into_inner), true);
        loop {
            if let Some(line) = pending.pop() {
                drop(pending);
                is_read = out.write_all(&line).is_ok();
                if !is_read {
                    lock(&self.pending).count_dropped();
                }
            } else if is_read && pending.dropped > 0 {
                let dropped = std::mem::take(&mut pending.dropped);
                drop(pending);
                tell_dropped(dropped);
            } else {
                pending.is_busy = false;
                return self.emptied.notify_all();
            }
            pending = lock(&self.pending);
        }
    }

    pub fn wait_until_written(&self, longest: Duration) {
        drop(self.emptied.wait_timeout_while(lock(&self.pending), longest, |pending| pending.is_busy));
    }
}

impl Pending {
    fn pop(&mut self) -> Option<Vec<u8>> {
        self.lines.pop_front().inspect(|line| self.bytes -= line.len())
    }

    fn count_dropped(&mut self) {
        self.dropped += 1;
        count_dropped_log_line();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(queue: &LogQueue) -> String {
        let mut out = Vec::new();
        queue.write_pending(&mut out, |dropped| queue.push(format!("-{dropped}").as_bytes()));
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn the_oldest_lines_give_way_and_the_reader_is_told_once() {
        let queue = LogQueue::new(4);
        ["a;", "b;", "c;", "d;", "e;"].iter().for_each(|line| queue.push(line.as_bytes()));
        queue.wait_until_written(Duration::from_millis(1));
        assert_eq!(written(&queue), "d;e;-3");
        queue.push(b"longer than the queue");
        assert_eq!(written(&queue), "longer than the queue");
        queue.wait_until_written(Duration::MAX);
    }

    #[test]
    fn lines_that_cannot_be_written_are_told_of_when_one_can() {
        let (queue, mut full) = (LogQueue::new(100), &mut [][..]);
        queue.push(b"lost;");
        queue.write_pending(&mut full, |_| panic!("nobody would read it"));
        queue.push(b"next;");
        assert_eq!(written(&queue), "next;-1");
    }
}
