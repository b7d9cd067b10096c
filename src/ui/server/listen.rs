//! Listening, with a bound on connections and on how long a request's head may take.

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::{App, all_routes, guard, token};
use crate::app::context::Setup;
use crate::error::{Error, Result};

const MOST_CONNECTIONS: u32 = 512;
/// For the connections, and for the store's files in each thread.
const OPEN_FILES: u64 = 4096;
/// It also ends a connection that is idle.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a connection gets to finish once it is no longer wanted.
const GRACE: Duration = Duration::from_secs(1);

/// Stops serving when dropped.
pub struct Server {
    pub address: SocketAddr,
    is_closing: watch::Sender<bool>,
    running: Option<(Runtime, JoinHandle<()>)>,
}

impl Server {
    /// With no `token`, it uses the one in the state folder, which it makes if need be.
    pub fn start(setup: &Setup, listen: &str, token: Option<String>) -> Result<Self> {
        let token = token.map_or_else(|| token::load(&setup.paths), token::checked)?;
        let cannot = |cause: std::io::Error| {
            Error::Invalid(format!(
                "cannot listen on {listen}: {cause}; give another address, like 127.0.0.1:8766"
            ))
        };
        allow_open_files();
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
        let runtime = runtime.map_err(cannot)?;
        let listener = runtime.block_on(TcpListener::bind(listen)).map_err(cannot)?;
        let address = listener.local_addr().map_err(cannot)?;
        check_exporter(setup, address)?;
        let (is_closing, told) = watch::channel(false);
        let app = Arc::new(App::new(setup.clone(), address, token, told));
        let accepting = runtime.spawn(accept(listener, app));
        Ok(Self { address, is_closing, running: Some((runtime, accepting)) })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.is_closing.send_replace(true);
        if let Some((runtime, accepting)) = self.running.take() {
            let _ = runtime.block_on(accepting);
            runtime.shutdown_timeout(GRACE);
        }
    }
}

fn allow_open_files() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < OPEN_FILES) {
        let current = Some(maximum.map_or(OPEN_FILES, |maximum| maximum.min(OPEN_FILES)));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
    }
}

/// What is exported to this very server would be stored, and exported again without end.
fn check_exporter(setup: &Setup, address: SocketAddr) -> Result<()> {
    let endpoint =
        setup.config.exporter.endpoint.as_ref().and_then(|it| it.parse::<axum::http::Uri>().ok());
    let same_port = endpoint
        .as_ref()
        .and_then(|it| it.authority())
        .filter(|it| it.port_u16() == Some(address.port()));
    let mut targets =
        same_port.and_then(|it| it.as_str().to_socket_addrs().ok()).into_iter().flatten();
    if targets.any(|target| {
        target == address || address.ip().is_unspecified() && target.ip().is_loopback()
    }) {
        let file = setup.paths.config_file.display();
        return Err(Error::Invalid(format!(
            "{file}: `exporter.endpoint` is this very server; name your back end"
        )));
    }
    Ok(())
}

async fn accept(listener: TcpListener, app: Arc<App>) {
    let guarded = axum::middleware::from_fn_with_state(Arc::clone(&app), guard::check);
    let router = all_routes().into_router().layer(guarded).with_state(Arc::clone(&app));
    let [places, refusals] = [(); 2].map(|()| Arc::new(Semaphore::new(MOST_CONNECTIONS as usize)));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = app.closing() => break,
        };
        let Ok((socket, _)) = accepted else {
            // Out of files, most likely. Trying again at once would spin.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        if let Ok(place) = Arc::clone(&places).try_acquire_owned() {
            let router = router.clone();
            let app = Arc::clone(&app);
            tokio::spawn(async move { (converse(socket, router, &app).await, place) });
        } else if let Ok(place) = Arc::clone(&refusals).try_acquire_owned() {
            tokio::spawn(async move { (timeout(GRACE, turn_away(socket)).await, place) });
        }
    }
    drop(listener);
    let _ = timeout(GRACE, places.acquire_many(MOST_CONNECTIONS)).await;
}

async fn converse(mut socket: TcpStream, router: Router, app: &App) {
    let _ = socket.set_nodelay(true);
    {
        let mut http = hyper::server::conn::http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIMEOUT)
            .max_buf_size(guard::LARGEST_HEAD);
        let connection =
            http.serve_connection(TokioIo::new(&mut socket), TowerToHyperService::new(router));
        let mut connection = std::pin::pin!(connection);
        tokio::select! {
            _ = connection.as_mut() => {}
            () = app.closing() => {
                connection.as_mut().graceful_shutdown();
                return drop(connection.await);
            }
        }
    }
    let _ = timeout(GRACE, linger(socket)).await;
}

async fn turn_away(mut socket: TcpStream) -> std::io::Result<()> {
    let body =
        format!(r#"{{"detail":"over the limit of {MOST_CONNECTIONS} connections; close some"}}"#);
    let head = "HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json\r\nretry-after: 1\r\nconnection: close";
    socket
        .write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())
        .await?;
    linger(socket).await
}

/// Closing with input unread resets the connection, and a client that is still sending would not see why.
async fn linger(mut socket: TcpStream) -> std::io::Result<()> {
    let _ = socket.shutdown().await;
    tokio::io::copy(&mut socket, &mut tokio::io::sink()).await?;
    Ok(())
}
