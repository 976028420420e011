//! A running `runner ui`, and plain HTTP requests to it.

use std::io::{BufRead as _, BufReader, Read as _, Write as _};
use std::net::TcpStream;
use std::process::Child;

use super::Sandbox;

pub struct Ui {
    pub server: Child,
    /// The address that it printed.
    pub url: String,
    /// `127.0.0.1:PORT`.
    pub host: String,
    pub token: String,
}

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Ui {
    pub fn start(sandbox: &Sandbox) -> Self {
        let (mut server, mut line) = (sandbox.spawn(&["ui", "--json"]), String::new());
        BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let url = serde_json::from_str::<serde_json::Value>(&line).unwrap()["url"].as_str().unwrap().to_owned();
        let (host, token) = url.strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
        Self { server, host: host.to_owned(), token: token.to_owned(), url }
    }

    /// `page` with the token.
    pub fn signed(&self, page: &str) -> String {
        format!("{page}{}token={}", if page.contains('?') { '&' } else { '?' }, self.token)
    }

    pub fn get(&self, page: &str) -> Response {
        self.send(&format!("GET {} HTTP/1.1\r\nHost: {}\r\n", self.signed(page), self.host), "")
    }

    pub fn post(&self, page: &str, form: &serde_json::Value) -> Response {
        let (page, host, body) = (self.signed(page), &self.host, form.to_string());
        self.send(&format!("POST {page} HTTP/1.1\r\nHost: {host}\r\nContent-Length: {}\r\n", body.len()), &body)
    }

    pub fn send(&self, head: &str, body: &str) -> Response {
        let (mut stream, mut text) = (TcpStream::connect(&self.host).unwrap(), String::new());
        write!(stream, "{head}Connection: close\r\n\r\n{body}").unwrap();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Response { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() }
    }
}

impl Drop for Ui {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}
