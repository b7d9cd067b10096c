//! Posts events to a real `sb serve` while 200 streams are open, and times each from its post to its frame.
//!
//! `cargo bench --bench streams`. It fails if a stream misses an event, or gets one twice.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use color_eyre::Result;
use color_eyre::eyre::{OptionExt, ensure, eyre};
use memchr::memmem;

const STREAMS: usize = 200;
const POSTERS: usize = 20;
const EVENTS: usize = 200_000;
const PATIENCE: Duration = Duration::from_secs(60);

struct Load {
    name: &'static str,
    /// Events a second, or None for as fast as they are taken.
    rate: Option<u32>,
    per_post: usize,
    /// Of the streams, these follow a session's health and these follow all events. The rest follow a session's events.
    of_health: usize,
    of_all: usize,
}

const USUAL: Load = Load { name: "", rate: Some(20_000), per_post: 100, of_health: 0, of_all: 0 };
const LOADS: [Load; 5] = [
    Load { name: "events", ..USUAL },
    Load { name: "health", of_health: STREAMS, ..USUAL },
    Load { name: "mixed, small posts", per_post: 10, of_health: 50, of_all: 4, ..USUAL },
    Load { name: "flat out", rate: None, ..USUAL },
    Load { name: "flat out, single posts", rate: None, per_post: 1, ..USUAL },
];

struct Server {
    process: Child,
    address: String,
    _home: tempfile::TempDir,
}

impl Server {
    fn start() -> Result<Self> {
        let home = tempfile::tempdir()?;
        let mut command = Command::new(env!("CARGO_BIN_EXE_sb"));
        command
            .args(["serve", "--port", "0", "--token", "bench"])
            .env_clear()
            .env("HOME", home.path());
        let mut process = command.stdout(Stdio::piped()).spawn()?;
        let mut line = String::new();
        BufReader::new(process.stdout.take().ok_or_eyre("no output")?).read_line(&mut line)?;
        Ok(Self {
            process,
            address: line.trim().rsplit('/').next().unwrap_or_default().to_owned(),
            _home: home,
        })
    }

    fn connect(&self) -> Result<Connection> {
        let socket = TcpStream::connect(&self.address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        Ok(Connection(BufReader::with_capacity(64 << 10, socket)))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Bare HTTP, so that the clients leave the cores to the server.
struct Connection(BufReader<TcpStream>);

impl Connection {
    fn ask(&mut self, line: &str, body: &str) -> Result<()> {
        let head = format!(
            "{line}\r\nhost: localhost\r\nx-sb-token: bench\r\ncontent-length: {}\r\n\r\n",
            body.len()
        );
        self.0.get_mut().write_all((head + body).as_bytes())?;
        let head: Vec<_> = self
            .0
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        ensure!(head.first().is_some_and(|status| status.contains(" 200 ")), "{line}: {head:?}");
        let length =
            head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        Ok(self.0.read_exact(&mut vec![0; length.unwrap_or(0)])?)
    }

    /// The number that follows `key` in the next frame that has one.
    fn next_number(&mut self, key: &memmem::Finder<'_>, line: &mut Vec<u8>) -> Result<usize> {
        loop {
            line.clear();
            ensure!(self.0.read_until(b'\n', line)? > 0, "a stream ended early");
            if let Some(at) = key.find(line) {
                let digits =
                    line[at + key.needle().len()..].iter().take_while(|byte| byte.is_ascii_digit());
                return Ok(digits.fold(0, |number, digit| number * 10 + usize::from(digit - b'0')));
            }
        }
    }
}

/// A response, a call, its result and another response in turn. Each has its number, and a response one token.
fn event(session: usize, number: usize) -> String {
    let (kind, payload) = match number % 4 {
        1 => (
            "tool_call",
            format!(
                r#""name":"Edit","tool_call_id":"{number}","arguments":{{"file_path":"src/{number}.rs"}}"#
            ),
        ),
        2 => (
            "tool_result",
            format!(r#""tool_call_id":"{}","status":"ok","result":"Edited the file.""#, number - 1),
        ),
        _ => {
            ("usage", r#""model":"claude-haiku-4-5","input_tokens":1,"output_tokens":0"#.to_owned())
        }
    };
    let serial = session * EVENTS / STREAMS + number;
    format!(
        "{{\"session_id\":\"s{session}\",\"type\":\"{kind}\",\"id\":\"n{serial}\",\"payload\":{{{payload}}}}}\n"
    )
}

struct Run<'a> {
    load: &'a Load,
    server: Server,
    /// When each post was due, by the serial number of its events.
    posted_at: Vec<OnceLock<Instant>>,
}

impl Run<'_> {
    /// Sessions take turns. A post that is late counts from when it was due.
    fn post(&self, poster: usize, start: Instant) -> Result<()> {
        let mut connection = self.server.connect()?;
        let per_post = self.load.per_post;
        for post in (poster..EVENTS / per_post).step_by(POSTERS) {
            let session = post % STREAMS;
            let first = post / STREAMS * per_post;
            let body: String =
                (first..first + per_post).map(|number| event(session, number)).collect();
            let due = self.load.rate.map_or_else(Instant::now, |rate| {
                start + Duration::from_secs((post * per_post) as u64) / rate
            });
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let _ = self.posted_at[(session * EVENTS / STREAMS + first) / per_post].set(due);
            connection.ask("POST /events HTTP/1.1", &body)?;
        }
        Ok(())
    }

    fn delay(&self, serial: usize) -> Result<Duration> {
        Ok(self.posted_at[serial / self.load.per_post]
            .get()
            .ok_or_eyre("a frame came before its post")?
            .elapsed())
    }

    fn follow_events(&self, mut stream: Connection, count: usize) -> Result<Vec<Duration>> {
        let key = memmem::Finder::new(r#""id":"n"#);
        let mut line = Vec::new();
        let mut next = [0; STREAMS];
        let each = |_| {
            let serial = stream.next_number(&key, &mut line)?;
            let session = serial / (EVENTS / STREAMS);
            let number = serial % (EVENTS / STREAMS);
            ensure!(
                number == next[session],
                "s{session} gave event {number} in place of {}",
                next[session]
            );
            next[session] += 1;
            self.delay(serial)
        };
        (0..count).map(each).collect()
    }

    /// Each response is timed to the first frame that counts it.
    fn follow_health(&self, mut stream: Connection, session: usize) -> Result<Vec<Duration>> {
        let key = memmem::Finder::new(r#","total_tokens":"#);
        let mut line = Vec::new();
        let mut delays = Vec::new();
        while delays.len() < EVENTS / STREAMS / 2 {
            for response in delays.len()..stream.next_number(&key, &mut line)? {
                delays.push(self.delay(session * EVENTS / STREAMS + response * 2 + response % 2)?);
            }
        }
        Ok(delays)
    }
}

fn measure(load: &Load) -> Result<()> {
    let run = &Run {
        load,
        server: Server::start()?,
        posted_at: vec![OnceLock::new(); EVENTS / load.per_post],
    };
    let (took, mut delays) = thread::scope(|scope| {
        let mut followers = Vec::new();
        for session in 0..STREAMS {
            let mut stream = run.server.connect()?;
            stream.ask(
                "POST /sessions/start HTTP/1.1",
                &format!(r#"{{"session_id":"s{session}"}}"#),
            )?;
            // HTTP/1.0, so that the frames are not cut into chunks.
            let mut open = |path: String| stream.ask(&format!("GET {path}/stream HTTP/1.0"), "");
            followers.push(if session < load.of_health {
                open(format!("/sessions/s{session}/health"))?;
                scope.spawn(move || run.follow_health(stream, session))
            } else if session < load.of_health + load.of_all {
                open("/events".into())?;
                scope.spawn(move || run.follow_events(stream, EVENTS))
            } else {
                open(format!("/sessions/s{session}/events"))?;
                scope.spawn(move || run.follow_events(stream, EVENTS / STREAMS))
            });
        }
        let start = Instant::now();
        let posters =
            Vec::from_iter((0..POSTERS).map(|poster| scope.spawn(move || run.post(poster, start))));
        posters
            .into_iter()
            .try_for_each(|it| it.join().map_err(|_| eyre!("a poster panicked"))?)?;
        let took = start.elapsed();
        let delays =
            followers.into_iter().map(|it| it.join().map_err(|_| eyre!("a follower panicked"))?);
        delays.collect::<Result<Vec<_>>>().map(|delays| (took, delays.concat()))
    })?;
    delays.sort();
    let [median, p99, worst] =
        [50, 99, 100].map(|percent| delays[(delays.len() - 1) * percent / 100].as_millis());
    println!(
        "{:<23}{:>6.0} events/s, {:>3} a post, none lost; to frame: median {median} ms, p99 {p99} ms, worst {worst} ms",
        load.name,
        EVENTS as f64 / took.as_secs_f64(),
        load.per_post,
    );
    Ok(())
}

fn main() -> Result<()> {
    let wanted = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    LOADS.iter().filter(|load| load.name.contains(&wanted)).try_for_each(measure)
}
