//! The messages between the runner and a supervisor: two lengths, a JSON head, and a body of raw text.

use std::collections::BTreeMap;
use std::io::{self, Write as _};
use std::os::unix::net::UnixStream;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::unix::pipe::{Receiver, Sender};

use super::{Ended, Source, Spec};

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// The secrets to mask from now on.
    Mask(BTreeMap<String, String>),
    /// The body is its standard input.
    Start(Box<Spec>),
    /// The body is more for the job's standard input, which is closed after the `last`.
    Write { last: bool },
    /// Like `Write`, it means nothing to a supervisor whose job has just ended.
    Stop,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    /// The body has the lines.
    Lines(Source),
    /// The body is the captured output. A supervisor that is not `free` takes no further job.
    Ended { ended: Ended, free: bool },
}

pub struct Channel {
    socket: UnixStream,
    /// The same socket, watched for reading alone. Were it watched for writing too, each message that the other side
    /// takes would wake this one for nothing.
    incoming: Receiver,
    received: Vec<u8>,
}

impl Channel {
    pub fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let incoming = Receiver::from_owned_fd_unchecked(socket.try_clone()?.into())?;
        Ok(Self { socket, incoming, received: Vec::new() })
    }

    pub async fn send(&mut self, head: &impl Serialize, body: &str) -> io::Result<()> {
        let head = serde_json::to_vec(head)?;
        let length = |bytes: usize| u32::try_from(bytes).map(u32::to_le_bytes).map_err(io::Error::other);
        self.write(&[&length(head.len())?[..], &length(body.len())?, &head].concat()).await?;
        self.write(body.as_bytes()).await
    }

    async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let rest = match self.socket.write(bytes) {
            Ok(count) if count == bytes.len() => return Ok(()),
            Ok(count) => &bytes[count..],
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => bytes,
            Err(error) => return Err(error),
        };
        Sender::from_owned_fd_unchecked(self.socket.try_clone()?.into())?.write_all(rest).await
    }

    /// The next message, or an error once the other side has gone. Dropping the future loses nothing.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<(T, String)> {
        loop {
            let wanted = match self.lengths() {
                Some((head, body)) if self.received.len() >= 8 + head + body => return self.take(head, body),
                Some((head, body)) => 8 + head + body - self.received.len(),
                None => 0,
            };
            self.received.reserve_exact(wanted.max(4096));
            if self.incoming.read_buf(&mut self.received).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }

    fn lengths(&self) -> Option<(usize, usize)> {
        let (head, rest) = self.received.split_first_chunk()?;
        Some((u32::from_le_bytes(*head) as usize, u32::from_le_bytes(*rest.first_chunk()?) as usize))
    }

    /// The buffer itself becomes the body, so that a large one is neither copied nor kept.
    fn take<T: DeserializeOwned>(&mut self, head: usize, body: usize) -> io::Result<(T, String)> {
        let next = self.received.split_off(8 + head + body);
        let mut message = std::mem::replace(&mut self.received, next);
        let parsed = serde_json::from_slice(&message[8..8 + head])?;
        message.drain(..8 + head);
        message.shrink_to_fit();
        Ok((parsed, String::from_utf8(message).map_err(io::Error::other)?))
    }
}
