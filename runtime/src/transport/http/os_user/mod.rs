//! Which account of this machine a loopback connection comes from.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod sock_diag;

#[cfg(target_os = "linux")]
pub(super) use linux::is_another_users;

/// Only Linux is asked, so on other systems every account counts as the local user.
#[cfg(not(target_os = "linux"))]
pub(super) fn is_another_users(_: std::net::SocketAddr, _: Option<std::net::SocketAddr>) -> bool {
    false
}
