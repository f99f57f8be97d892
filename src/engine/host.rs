//! All that the engine takes from the world, bar the disk: the time, timers and targets.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::Timestamp;

use crate::model::Location;
use crate::target::{Connections, Sink, Target};

pub trait Host: Send {
    fn now(&self) -> Timestamp;

    fn instant(&self) -> Instant;

    fn sleep(&self, delay: Duration) -> BoxFuture<'static, ()>;

    fn spawn(&self, task: BoxFuture<'static, ()>);

    fn open(&self, location: &Location, sink: Sink) -> Arc<dyn Target>;
}

/// The real world. To be used within the runtime.
impl Host for Connections {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn instant(&self) -> Instant {
        Instant::now()
    }

    fn sleep(&self, delay: Duration) -> BoxFuture<'static, ()> {
        tokio::time::sleep(delay).boxed()
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        tokio::spawn(task);
    }

    fn open(&self, location: &Location, sink: Sink) -> Arc<dyn Target> {
        Connections::open(self, location, sink)
    }
}
