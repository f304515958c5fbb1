//! Asks Linux about TCP sockets, as `ss` does. The messages are those of sock_diag(7) and
//! `linux/inet_diag.h`. The kernel answers while it is being asked, so nothing here waits.

use std::{
    io::{self, Read},
    net::{IpAddr, SocketAddr},
};

use socket2::{Domain, Protocol, Socket, Type};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
/// The sizes of `nlmsghdr`, and of that with an `inet_diag_req_v2` or an `inet_diag_msg`.
const HEADER_BYTES: usize = 16;
const REQUEST_BYTES: u32 = 72;
const REPLY_BYTES: usize = 88;
/// The index of `lo` in every network namespace. A socket that is bound to it is found only so.
const LOOPBACK_INTERFACE: u32 = 1;

/// A socket that some process still has open.
pub(super) struct OpenSocket {
    local: SocketAddr,
    pub remote: SocketAddr,
    pub owner: u32,
}

/// The user who owns the open socket with these two ends.
pub(super) fn owner_of(local: SocketAddr, remote: SocketAddr) -> io::Result<Option<u32>> {
    let found = query(family_of(local), 0, local, remote)?;
    // If there is no such connection, the kernel answers with a listener on that port.
    let exact = found.into_iter().find(|socket| socket.remote == remote);
    Ok(exact.map(|socket| socket.owner))
}

/// Every open socket that has this address as its own.
pub(super) fn sockets_at(local: SocketAddr) -> io::Result<Vec<OpenSocket>> {
    let anywhere = SocketAddr::new(local.ip(), 0);
    let mut found = query(family_of(local), libc::NLM_F_DUMP, local, anywhere)?;
    // An IPv6 socket can connect to an IPv4 address, as Java's do.
    if found.is_empty() && local.is_ipv4() {
        found = query(libc::AF_INET6, libc::NLM_F_DUMP, local, anywhere)?;
    }
    found.retain(|socket| socket.local == local);
    Ok(found)
}

/// Turns an IPv4-mapped IPv6 address into the plain IPv4 address.
pub(super) fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

fn family_of(address: SocketAddr) -> i32 {
    if address.is_ipv4() {
        libc::AF_INET
    } else {
        libc::AF_INET6
    }
}

fn query(
    family: i32,
    flags: i32,
    local: SocketAddr,
    remote: SocketAddr,
) -> io::Result<Vec<OpenSocket>> {
    let protocol = Protocol::from(libc::NETLINK_SOCK_DIAG);
    let mut kernel = Socket::new(Domain::from(libc::AF_NETLINK), Type::DGRAM, Some(protocol))?;
    kernel.set_nonblocking(true)?;
    kernel.send(&request(family, flags, local, remote))?;

    let mut found = Vec::new();
    let mut buffer = [0; 8192];
    loop {
        let length = kernel.read(&mut buffer)?;
        let mut unread = &buffer[..length];
        while unread.len() > HEADER_BYTES {
            let kind = u16::from_ne_bytes(bytes_at(unread, 4));
            if kind != SOCK_DIAG_BY_FAMILY {
                // NLMSG_DONE or NLMSG_ERROR, which both start with a negated `errno`.
                return match -i32::from_ne_bytes(bytes_at(unread, HEADER_BYTES)) {
                    0 | libc::ENOENT => Ok(found),
                    code => Err(io::Error::from_raw_os_error(code)),
                };
            }
            let size = u32::from_ne_bytes(bytes_at(unread, 0)) as usize;
            if !(REPLY_BYTES..=unread.len()).contains(&size) {
                return Err(io::ErrorKind::InvalidData.into());
            }
            found.extend(open_socket(&unread[HEADER_BYTES..size]));
            unread = unread.get(size.next_multiple_of(4)..).unwrap_or_default();
        }
        if flags != libc::NLM_F_DUMP {
            return Ok(found);
        }
    }
}

fn request(family: i32, flags: i32, local: SocketAddr, remote: SocketAddr) -> Vec<u8> {
    let octets = |address: SocketAddr| match address.ip() {
        IpAddr::V4(ip) => [&ip.octets()[..], &[0; 12]].concat(),
        IpAddr::V6(ip) => ip.octets().to_vec(),
    };
    let flags = (libc::NLM_F_REQUEST | flags) as u16;
    let sequence_and_sender = [0; 8];
    let every_state = u32::MAX.to_ne_bytes();
    let any_cookie = [0xff; 8];
    [
        &REQUEST_BYTES.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &flags.to_ne_bytes(),
        &sequence_and_sender,
        &[family as u8, libc::IPPROTO_TCP as u8, 0, 0],
        &every_state,
        &local.port().to_be_bytes(),
        &remote.port().to_be_bytes(),
        &octets(local),
        &octets(remote),
        &LOOPBACK_INTERFACE.to_ne_bytes(),
        &any_cookie,
    ]
    .concat()
}

/// Reads an `inet_diag_msg`. A socket that has been closed has no inode, and may claim to be root's.
fn open_socket(message: &[u8]) -> Option<OpenSocket> {
    let address = |port_at, ip_at| {
        let ip = match i32::from(message[0]) {
            libc::AF_INET => IpAddr::from(bytes_at::<4>(message, ip_at)),
            _ => IpAddr::from(bytes_at::<16>(message, ip_at)),
        };
        canonical((ip, u16::from_be_bytes(bytes_at(message, port_at))).into())
    };
    let inode = u32::from_ne_bytes(bytes_at(message, 68));
    (inode != 0).then(|| OpenSocket {
        local: address(4, 8),
        remote: address(6, 24),
        owner: u32::from_ne_bytes(bytes_at(message, 64)),
    })
}

fn bytes_at<const N: usize>(message: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|index| message.get(at + index).copied().unwrap_or_default())
}
