//! Runs queries and commands, which block, on threads that each have a door.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::Semaphore;

use super::refusal::{Refusal, Reply};
use crate::app::context::Setup;
use crate::app::door::Door;

const MOST_IDLE: usize = 8;

type Work<T> = Box<dyn FnOnce(&Door) -> Reply<T> + Send>;

pub struct Pool {
    turns: Arc<Semaphore>,
    shared: Arc<(Setup, Mutex<Vec<Door>>)>,
}

impl Pool {
    pub fn new(setup: &Setup, threads: usize) -> Self {
        Self {
            turns: Arc::new(Semaphore::new(threads)),
            shared: Arc::new((setup.clone(), Mutex::default())),
        }
    }

    pub fn is_full(&self) -> bool {
        self.turns.available_permits() == 0
    }

    /// Callers take turns in the order in which they came.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Door) -> Reply<T> + Send + 'static,
    ) -> Reply<T> {
        self.run_boxed(Box::new(work)).await
    }

    /// The work is boxed, so that tokio's task is not compiled again for each route.
    async fn run_boxed<T: Send + 'static>(&self, work: Work<T>) -> Reply<T> {
        let turn = Arc::clone(&self.turns).acquire_owned().await;
        let shared = Arc::clone(&self.shared);
        let on_thread = move || {
            let _turn = turn;
            let idle = || shared.1.lock().unwrap_or_else(PoisonError::into_inner);
            let kept = idle().pop();
            let door = kept
                .filter(Door::is_in_place)
                .unwrap_or_else(|| Door::new(shared.0.clone(), super::VIA));
            let outcome = work(&door);
            if idle().len() < MOST_IDLE {
                idle().push(door);
            }
            outcome
        };
        tokio::task::spawn_blocking(on_thread).await.unwrap_or_else(|_| Err(Refusal::crashed()))
    }
}
