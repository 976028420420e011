//! Runs jobs on other hosts, with Temporal as the queue and a git remote as the road.
//!
//! The coordinator pushes a job and its commits to a ref of the attempt's own, and starts a workflow that carries only
//! where to find it. A host fetches it, runs it with the ordinary local executor, and pushes the outcome, the log and
//! the artifacts to a second ref. So payloads are small and hold no prompt, output or secret, and nothing that a host
//! does counts until the engine accepts it.
//!
//! Temporal makes one attempt at each job. Every retry is the engine's, and so is counted in the journal.

mod bundle;
mod coordinator;
mod host;
mod workflow;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::{Client, ClientOptions, Connection};

pub use self::coordinator::Fleet;
pub use self::host::{HostSettings, serve};
use crate::ids::Oid;
use crate::job::Usage;

/// How long the server may take to answer when there is something to start.
const REACH: Duration = Duration::from_secs(10);

/// All that Temporal is told of a job.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Order {
    /// The version of `runner` that the plan was made with.
    runner: String,
    remote: String,
    /// The refs of the attempt are this with `/job` and `/result`.
    refs: String,
    /// The commit that holds the job.
    bundle: Oid,
    /// After this long, Temporal gives the job up even if its host is alive.
    limit: Duration,
}

/// How a job came back.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Report {
    /// The commit that holds its outcome.
    Done(Oid),
    /// No host took it before it was cancelled.
    Withdrawn,
    /// The host would not or could not start it.
    Refused(String),
    /// It may have started, and nothing came back.
    Lost(String),
}

/// What a host says with each heartbeat.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Beat {
    host: String,
    action: Option<String>,
    usage: Option<Usage>,
}

/// Connects as Temporal's own tools do: by `TEMPORAL_ADDRESS`, `TEMPORAL_NAMESPACE`, `TEMPORAL_API_KEY`,
/// `TEMPORAL_TLS…` and the profiles of its configuration file.
pub async fn connect() -> Result<Client, String> {
    let (connection, client) = ClientOptions::load_from_config(LoadClientConfigProfileOptions::default())
        .map_err(|error| format!("cannot read Temporal's settings: {error}"))?;
    let address = connection.target.to_string();
    let unreachable =
        |why: String| format!("cannot reach Temporal at {address} ({why}); start it, or set TEMPORAL_ADDRESS");
    let connected = tokio::time::timeout(REACH, Connection::connect(connection)).await;
    let connected = connected.map_err(|_| unreachable(format!("no answer within {} s", REACH.as_secs())))?;
    Client::new(connected.map_err(|error| unreachable(error.to_string()))?, client).map_err(|error| error.to_string())
}
