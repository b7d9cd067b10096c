//! The HTTP front end: routes and streams over the same door as the command line.

mod body;
mod guard;
mod intake;
mod listen;
mod pool;
mod refusal;
mod routes;
pub mod schemas;
mod streams;
mod table;
mod token;

use std::net::SocketAddr;

use tokio::sync::watch;

pub use listen::Server;

use self::intake::Intake;
use self::pool::Pool;
use self::streams::Feed;
use crate::app::context::Setup;

/// This front end in the audit trail.
const VIA: &str = "api";

fn all_routes() -> table::RouteTable {
    let mut table = routes::table();
    streams::add(&mut table);
    table
}

/// What every request is handed.
struct App {
    setup: Setup,
    address: SocketAddr,
    token: String,
    /// Streams and gates have threads of their own, so that neither keeps a request waiting.
    requests: Pool,
    streams: Pool,
    gates: Pool,
    intake: Intake,
    feed: Feed,
    is_closing: watch::Receiver<bool>,
}

impl App {
    fn new(
        setup: Setup,
        address: SocketAddr,
        token: String,
        is_closing: watch::Receiver<bool>,
    ) -> Self {
        Self {
            requests: Pool::new(&setup, 8),
            streams: Pool::new(&setup, 1),
            gates: Pool::new(&setup, routes::MOST_GATES),
            intake: Intake::start(setup.clone()),
            feed: Feed::start(setup.clone()),
            setup,
            address,
            token,
            is_closing,
        }
    }

    async fn closing(&self) {
        let _ = self.is_closing.clone().wait_for(|is_closing| *is_closing).await;
    }
}
