//! HTTP/1 on the loopback address. Each request is answered on a blocking thread, since most read files or ask git.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt as _, Full, LengthLimitError, Limited};
use hyper::body::{Body as _, Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpStream;
use tokio::task::spawn_blocking;

use super::guard::Guard;
use super::reply::{Refusal, Reply};
use super::routes;
use super::site::{HandOver, Site};
use crate::app::{Error, Project};
use crate::ids::RunId;
use crate::problem::{Code, Problem};
use crate::process;

/// In bytes. A note travels on as one argument of a command, which Linux limits to 128 KiB.
const LARGEST_BODY: usize = 100 << 10;
const LARGEST_HEAD: usize = 32 << 10;
/// How long a client may take to send the head of a request, and again its body.
const READ_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Server {
    listener: TcpListener,
    site: Site,
}

impl Server {
    /// Starts to listen. `folder` is where the paths that a person types count from.
    pub fn bind(project: Project, folder: PathBuf, port: Option<u16>, hand_over: HandOver) -> Result<Self, Error> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0))).map_err(|error| {
            Problem::error(Code::Usage, format!("cannot listen on 127.0.0.1: {error}"))
                .help("leave --port out, and a free port is taken")
        })?;
        let guard = Guard::new(listener.local_addr()?.port()).map_err(Error::broken)?;
        Ok(Self { listener, site: Site::new(project, folder, guard, hand_over) })
    }

    /// The address of a run's page, or else of the list of runs. It holds the token.
    pub fn address(&self, run: Option<&RunId>) -> String {
        let page = if run.is_some() { "/run" } else { "/" };
        format!("http://127.0.0.1:{}{page}?{}", self.site.guard.port, self.site.query(run))
    }

    /// Answers requests until the process is ended.
    pub fn serve(self) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let _inside = runtime.enter();
        self.listener.set_nonblocking(true)?;
        let (listener, site) = (tokio::net::TcpListener::from_std(self.listener)?, Arc::new(self.site));
        runtime.block_on(async {
            loop {
                match listener.accept().await {
                    Ok((stream, client)) => drop(tokio::spawn(converse(Arc::clone(&site), stream, client.port()))),
                    // The client gave up, or no descriptor is free at the moment.
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
        })
    }
}

async fn converse(site: Arc<Site>, stream: TcpStream, client_port: u16) {
    let server_port = site.guard.port;
    let is_step =
        spawn_blocking(move || process::is_connection_of_step(client_port, server_port)).await.unwrap_or(true);
    let service = service_fn(move |request| respond(Arc::clone(&site), request, is_step));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(READ_TIMEOUT).max_buf_size(LARGEST_HEAD);
    // A connection that breaks concerns only its client, which will try again.
    let _ = http.serve_connection(TokioIo::new(stream), service).await;
}

async fn respond(
    site: Arc<Site>,
    request: Request<Incoming>,
    is_step: bool,
) -> Result<Response<Full<Bytes>>, Infallible> {
    Ok(answer(site, request, is_step).await.unwrap_or_else(Reply::from).into_response())
}

async fn answer(site: Arc<Site>, request: Request<Incoming>, is_step: bool) -> Result<Reply, Refusal> {
    let (head, body) = request.into_parts();
    site.guard.admit(&head, is_step)?;
    let body = read(body).await?;
    spawn_blocking(move || routes::answer(&site, &head, &body)).await.map_err(|error| Error::broken(error).into())
}

async fn read(body: Incoming) -> Result<Bytes, Refusal> {
    let too_large = || {
        let message = format!("A request may hold at most {} KiB. Shorten the text.", LARGEST_BODY >> 10);
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    if body.size_hint().lower() > LARGEST_BODY as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(READ_TIMEOUT, Limited::new(body, LARGEST_BODY).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) | Err(_) => Err(Refusal::invalid("The request did not arrive whole.")),
    }
}
