//! What the tests share.

mod claude;
pub mod rig;
mod sandbox;
mod served;
mod terminal;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use claude::Claude;
pub use rig::Rig;
pub use sandbox::{Background, Run, Sandbox};
pub use served::Served;
pub use terminal::Terminal;

pub const SB: &str = env!("CARGO_BIN_EXE_sb");

/// Only a fault takes this long, however busy the machine is.
const PATIENCE: Duration = Duration::from_secs(90);

/// A path in the public test data, for tests that are ignored without it.
pub fn shared(path: &str) -> PathBuf {
    let beside_checkout = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared");
    let folder = std::env::var_os("SB_TEST_SHARED").map_or_else(beside_checkout, PathBuf::from);
    folder
        .join(path)
        .canonicalize()
        .unwrap_or_else(|error| panic!("{}/{path}: {error}", folder.display()))
}

/// Asks until there is an answer.
#[track_caller]
pub fn wait_for<T>(what: &str, answer: impl FnMut() -> Option<T>) -> T {
    poll(answer).unwrap_or_else(|| panic!("gave up waiting for {what}"))
}

pub fn poll<T>(mut answer: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match answer() {
            None if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(20)),
            answer => return answer,
        }
    }
}

/// The `code` of each flag or breach in a list.
pub fn codes(list: &serde_json::Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item["code"].as_str().unwrap()).collect()
}

/// One that nothing listens on, for a server that cannot pick its own.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
