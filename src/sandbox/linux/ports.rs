//! Gives a step TCP ports of its own, so that two checks can listen on one port and neither reaches the other's server.
//!
//! When the step binds a fixed port, the supervisor binds its socket to a free one instead. When the step then connects
//! to the fixed port, it is connected to that substitute. Asked for a socket's address, the supervisor names the fixed
//! port. Any port on which the step does not listen is the machine's own, so the user's database stays within reach.
//!
//! A step that has already talked to another server on a port is refused that port, as it would be without `runner`.
//! Otherwise a check that polls for its own server would go on with the answers of the user's.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;

use libc::{SYS_bind, SYS_connect, SYS_getpeername, SYS_getsockname, c_long};
use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::Errno;
use rustix::net::addr::{SocketAddrArg as _, SocketAddrStorage};
use rustix::net::{self, AddressFamily, SocketAddrAny, SocketFlags, SocketType, sockopt};

use super::seccomp::{Call, Reply};

pub const CALLS: [c_long; 4] = [SYS_bind, SYS_connect, SYS_getsockname, SYS_getpeername];

#[derive(Default)]
pub struct Ports {
    /// By the port that the step asked for.
    substitutes: HashMap<u16, Substitute>,
    /// The ports of this machine that the step has tried to reach while it did not listen there itself.
    foreign: HashSet<u16>,
}

struct Substitute {
    port: u16,
    /// Bound but not listening. It keeps the kernel from giving the port to anyone else.
    _reservation: OwnedFd,
}

impl Ports {
    /// A call that has nothing to do with a substitute proceeds as it was made.
    pub fn answer(&mut self, call: Call) {
        let reply = if call.number == SYS_bind {
            self.bind(&call)
        } else if call.number == SYS_connect {
            if let Some((socket, address)) = self.own_server(&call) {
                return connect(call, socket, address);
            }
            self.foreign.extend(address_of(&call).filter(|it| it.ip().is_loopback()).map(|address| address.port()));
            None
        } else if self.substitutes.is_empty() {
            None
        } else {
            self.name(&call)
        };
        call.reply(reply.unwrap_or(Reply::Proceed));
    }

    fn bind(&mut self, call: &Call) -> Option<Reply> {
        let mut address = address_of(call).filter(|address| address.port() != 0)?;
        let socket = tcp_socket_of(call)?;
        let wanted = address.port();
        if self.foreign.contains(&wanted) && is_listening(address) {
            return Some(reply_for(Err(Errno::ADDRINUSE)));
        }
        if let Entry::Vacant(entry) = self.substitutes.entry(wanted) {
            let substitute = reserve(Ipv6Addr::UNSPECIFIED.into()).or_else(|_| reserve(Ipv4Addr::UNSPECIFIED.into()));
            entry.insert(substitute.ok()?);
        }
        address.set_port(self.substitutes[&wanted].port);
        Some(reply_for(bind_beside_reservation(&socket, address)))
    }

    /// The socket to connect, and where to, if the step itself listens at the address that it named.
    fn own_server(&self, call: &Call) -> Option<(OwnedFd, SocketAddr)> {
        let mut address = address_of(call)?;
        address.set_port(self.substitutes.get(&address.port())?.port);
        tcp_socket_of(call).filter(|_| is_listening(address)).map(|socket| (socket, address))
    }

    /// Answers `getsockname` or `getpeername` with the port that the step asked for.
    fn name(&self, call: &Call) -> Option<Reply> {
        let socket = tcp_socket_of(call)?;
        let real = if call.number == SYS_getsockname {
            net::getsockname(socket).ok()
        } else {
            net::getpeername(socket).ok()?
        };
        let mut address = SocketAddr::try_from(real?).ok()?;
        address.set_port(*self.substitutes.iter().find(|(_, substitute)| substitute.port == address.port())?.0);

        let address = address.as_any();
        // SAFETY: the address is valid for as many bytes as it says.
        let bytes = unsafe { std::slice::from_raw_parts(address.as_ptr().cast::<u8>(), address.addr_len() as usize) };
        let [_, buffer, length, ..] = call.arguments;
        let room = u32::from_ne_bytes(call.read(length, 4).ok()?.try_into().ok()?) as usize;
        call.write(buffer, &bytes[..room.min(bytes.len())]).ok()?;
        call.write(length, &address.addr_len().to_ne_bytes()).ok()?;
        Some(Reply::Succeed)
    }
}

/// A blocking socket may have to wait for its server, whose own calls must be answered meanwhile.
fn connect(call: Call, socket: OwnedFd, address: SocketAddr) {
    let blocks = fcntl_getfl(&socket).is_ok_and(|flags| !flags.contains(OFlags::NONBLOCK));
    let connect = move || {
        let result = net::connect(&socket, &address);
        drop(socket);
        call.reply(reply_for(result));
    };
    if blocks { drop(std::thread::spawn(connect)) } else { connect() }
}

fn reply_for(result: Result<(), Errno>) -> Reply {
    result.map_or_else(|error| Reply::Fail(error.raw_os_error()), |()| Reply::Succeed)
}

/// The internet address that a `bind` or a `connect` names.
fn address_of(call: &Call) -> Option<SocketAddr> {
    let length = (call.arguments[2] as u32 as usize).min(size_of::<SocketAddrStorage>());
    let bytes =
        call.read(call.arguments[1], length).ok().filter(|bytes| bytes.len() >= size_of::<libc::sockaddr_in>())?;
    // SAFETY: the bytes are a whole address, of a length that the storage can hold, and they are only copied.
    unsafe { SocketAddrAny::read(bytes.as_ptr().cast(), bytes.len() as u32) }.try_into().ok()
}

/// The socket of a call, if it is for TCP on this machine's network.
fn tcp_socket_of(call: &Call) -> Option<OwnedFd> {
    let socket = call.descriptor(call.arguments[0]).ok()?;
    (sockopt::socket_type(&socket) == Ok(SocketType::STREAM) && call.shares_namespace("net")).then_some(socket)
}

fn new_socket(address: SocketAddr) -> Result<OwnedFd, Errno> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)
}

fn reserve(everywhere: std::net::IpAddr) -> io::Result<Substitute> {
    let address = SocketAddr::new(everywhere, 0);
    let socket = new_socket(address)?;
    net::bind(&socket, &address)?;
    sockopt::set_socket_reuseaddr(&socket, true)?;
    Ok(Substitute { port: SocketAddr::try_from(net::getsockname(&socket)?)?.port(), _reservation: socket })
}

/// Binding is refused only if the address is this machine's and a socket listens on it.
fn is_listening(address: SocketAddr) -> bool {
    new_socket(address).is_ok_and(|socket| bind_beside_reservation(&socket, address) == Err(Errno::ADDRINUSE))
}

/// Sockets may share a port if each of them allows it and none is listening.
fn bind_beside_reservation(socket: &OwnedFd, address: SocketAddr) -> Result<(), Errno> {
    sockopt::set_socket_reuseaddr(socket, true)?;
    net::bind(socket, &address)
}
