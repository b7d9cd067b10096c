//! The one thread that stores posted events. Posts that arrive together share a commit.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tokio::sync::{mpsc, oneshot};

use super::refusal::{Refusal, Reply};
use crate::app::context::Setup;
use crate::app::door::{Door, Emit};
use crate::model::event::Event;

/// About this many go into one transaction, which a hook may have to wait for.
const BATCH_EVENTS: usize = 1000;

type Seqs = Vec<Option<i64>>;
type Post = (Vec<Event>, oneshot::Sender<Reply<Seqs>>);

pub struct Intake(mpsc::Sender<Post>);

impl Intake {
    pub fn start(setup: Setup) -> Self {
        let (sender, posts) = mpsc::channel(256);
        std::thread::spawn(move || keep_storing(&setup, posts));
        Self(sender)
    }

    /// Returns once they are stored and the policy is applied.
    pub async fn emit(&self, events: Vec<Event>) -> Reply<Seqs> {
        let mut events = events.into_iter();
        let mut seqs = Vec::new();
        while events.len() > 0 {
            let (answer, answered) = oneshot::channel();
            let _ = self.0.send((events.by_ref().take(BATCH_EVENTS).collect(), answer)).await;
            seqs.extend(answered.await.map_err(|_| Refusal::crashed())??);
        }
        Ok(seqs)
    }
}

fn keep_storing(setup: &Setup, mut posts: mpsc::Receiver<Post>) {
    let mut kept: Option<Door> = None;
    while let Some((mut events, answer)) = posts.blocking_recv() {
        let mut answers = vec![(events.len(), answer)];
        while events.len() < BATCH_EVENTS
            && let Ok((more, answer)) = posts.try_recv()
        {
            answers.push((more.len(), answer));
            events.extend(more);
        }
        let store = || -> Reply<Seqs> {
            let door = kept
                .take()
                .filter(Door::is_in_place)
                .unwrap_or_else(|| Door::new(setup.clone(), super::VIA));
            Ok(kept.insert(door).run(Emit(events))?)
        };
        let mut outcome = catch_unwind(AssertUnwindSafe(store)).unwrap_or_else(|_| {
            kept = None;
            Err(Refusal::crashed())
        });
        for (count, answer) in answers {
            let _ = answer.send(
                outcome.as_mut().map(|seqs| seqs.drain(..count).collect()).map_err(|it| it.clone()),
            );
        }
    }
}
