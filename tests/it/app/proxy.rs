//! Reaching the network through a SOCKS proxy.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::support::{Background, Sandbox};

/// Takes one connection as a SOCKS5 proxy, and then answers as the web server behind it. Returns the request line.
fn serve(socket: &mut TcpStream) -> String {
    let take = |mut socket: &TcpStream, length: usize| {
        let mut bytes = vec![0; length];
        socket.read_exact(&mut bytes).unwrap();
        bytes
    };
    let methods = take(socket, 2)[1];
    take(socket, methods.into());
    socket.write_all(&[5, 0]).unwrap();
    let address_length = match take(socket, 4)[3] {
        1 => 4,
        3 => take(socket, 1)[0],
        _ => 16,
    };
    take(socket, usize::from(address_length) + 2);
    socket.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
    let mut request = BufReader::new(&*socket);
    let lines = request.by_ref().lines().map(Result::unwrap);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    request.read_exact(&mut vec![0; length.unwrap_or(0)]).unwrap();
    write!(socket, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 2\r\n\r\n{{}}")
        .unwrap();
    head[0].clone()
}

#[test]
fn alerts_and_prices_go_through_a_socks_proxy() {
    for scheme in ["socks5", "socks5h"] {
        let sandbox = Sandbox::new();
        // Nothing ever answers here, so only the proxy can.
        let target = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", target.local_addr().unwrap());
        sandbox.write(
            ".config/sb-cockpit/config.toml",
            format!("[alerts]\ndesktop = false\nwebhook = '{url}/hook'"),
        );
        let through_proxy = |line: &str| {
            let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
            let mut command = sandbox.command(line);
            command.env("ALL_PROXY", format!("{scheme}://{}", proxy.local_addr().unwrap()));
            let served = std::thread::spawn(move || serve(&mut proxy.accept().unwrap().0));
            let run = Background::start(&mut command, "").finish();
            assert!(!run.stderr.contains("panic"), "{run:?}");
            (run, served)
        };
        let (run, served) = through_proxy("alerts test");
        run.ok();
        assert_eq!(served.join().unwrap(), "POST /hook HTTP/1.1");
        let (_, served) = through_proxy(&format!("prices update {url}/prices"));
        assert_eq!(served.join().unwrap(), "GET /prices HTTP/1.1");
    }
}
