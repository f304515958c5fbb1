//! Finds the account behind a loopback connection.
//!
//! Both ends of such a connection are sockets of this kernel, so the client's end can be looked up by
//! its addresses, and the answer names the user who opened it. A client can close its end right after
//! it has sent a request, which leaves a socket with no owner or none at all. So a socket that is not
//! found counts as another account's.

use std::{
    collections::BTreeMap,
    fs, io,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    sync::{LazyLock, Mutex},
};

use toolrack_core::util::lock;

use super::sock_diag::{self, canonical};

const ROOT: u32 = 0;
const MAX_CACHED_ADDRESSES: usize = 4096;

/// `None` if this system does not say who owns a socket, as some sandboxes do not.
static OWN_UID: LazyLock<Option<u32>> = LazyLock::new(|| {
    own_uid()
        .inspect_err(|error| tracing::warn!(target: "toolrack", %error, "this system does not say which account a connection comes from, so every account on it is the local user"))
        .ok()
});

/// Under WSL's mirrored networking, a client on Windows has a loopback address and no socket here.
static IS_WSL: LazyLock<bool> = LazyLock::new(|| {
    fs::read_to_string("/proc/sys/kernel/osrelease").is_ok_and(|it| it.contains("microsoft"))
});

/// Whether the connection from `client` belongs to neither this process's account nor root. `server`
/// is our own end of it, which an app that embeds the router does not pass on.
pub(crate) fn is_another_users(client: SocketAddr, server: Option<SocketAddr>) -> bool {
    let Some(own) = *OWN_UID else {
        return false;
    };
    let client = canonical(client);
    let owner = match server {
        Some(server) => sock_diag::owner_of(client, canonical(server)),
        None => owner_of_any(client, own),
    };
    match owner {
        Ok(Some(owner)) => owner != own && owner != ROOT,
        Ok(None) => !*IS_WSL,
        Err(error) => {
            tracing::warn!(target: "toolrack", %error, "cannot look up the account of a connection");
            true
        }
    }
}

/// The owner of a socket that we open ourselves, which also shows that lookups work.
fn own_uid() -> io::Result<u32> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let nobody = (Ipv4Addr::UNSPECIFIED, 0).into();
    sock_diag::owner_of(listener.local_addr()?, nobody)?.ok_or(io::ErrorKind::Unsupported.into())
}

/// The owner of the socket at `client` that is connected to one of our account's.
fn owner_of_any(client: SocketAddr, own: u32) -> io::Result<Option<u32>> {
    /// A search walks the kernel's whole table, which is too slow to do for each request.
    static SERVER_OF: Mutex<BTreeMap<SocketAddr, SocketAddr>> = Mutex::new(BTreeMap::new());

    let cached = lock(&SERVER_OF).get(&client).copied();
    if let Some(server) = cached
        && let Some(owner) = sock_diag::owner_of(client, server)?
    {
        return Ok(Some(owner));
    }
    let mut found = None;
    for socket in sock_diag::sockets_at(client)? {
        if sock_diag::owner_of(socket.remote, client)? != Some(own) {
            continue;
        }
        // Connections to different servers can share an address. Any of them may be this one.
        if socket.owner != own && socket.owner != ROOT {
            return Ok(Some(socket.owner));
        }
        found = Some(socket);
    }
    let mut servers = lock(&SERVER_OF);
    if servers.len() >= MAX_CACHED_ADDRESSES {
        servers.clear();
    }
    servers.extend(found.as_ref().map(|socket| (client, socket.remote)));
    Ok(found.map(|socket| socket.owner))
}
