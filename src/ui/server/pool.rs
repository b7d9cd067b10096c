//! Runs use cases, which block, on threads that each have a connection to the store.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::Semaphore;

use super::refusal::{Refusal, Reply};
use crate::app::context::{Context, Setup};

const MOST_IDLE: usize = 8;

pub struct Pool {
    turns: Arc<Semaphore>,
    shared: Arc<(Setup, Mutex<Vec<Context>>)>,
}

impl Pool {
    pub fn new(setup: &Setup, threads: usize) -> Self {
        Self { turns: Arc::new(Semaphore::new(threads)), shared: Arc::new((setup.clone(), Mutex::default())) }
    }

    pub fn is_full(&self) -> bool {
        self.turns.available_permits() == 0
    }

    /// Callers take turns in the order in which they came.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce(&Context) -> Reply<T> + Send + 'static) -> Reply<T> {
        let (turn, shared) = (Arc::clone(&self.turns).acquire_owned().await, Arc::clone(&self.shared));
        let on_thread = move || {
            let (_turn, idle) = (turn, || shared.1.lock().unwrap_or_else(PoisonError::into_inner));
            let kept = idle().pop();
            let context = kept.filter(|it| it.store.check_in_place().is_ok()).map_or_else(|| shared.0.open(), Ok)?;
            let outcome = work(&context);
            if idle().len() < MOST_IDLE {
                idle().push(context);
            }
            outcome
        };
        tokio::task::spawn_blocking(on_thread).await.unwrap_or_else(|_| Err(Refusal::crashed()))
    }
}
