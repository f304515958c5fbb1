//! The one driver behind every transport. It takes a client's bytes, and gives back what to send:
//! replies, notifications and questions. It also keeps what outlasts one message: requests that can
//! be cancelled, open questions and listeners.
//!
//! `receive` parses a message and routes it. A method that can reply at once does so. Any other
//! returns a [`ReplyStream`], from which the transport reads messages until the reply has come.

mod bare;
mod calls;
mod connect;
mod driver;
mod hooks;
mod listen;
mod listeners;
mod lists;
mod mirror;
mod pending;
mod receive;
mod relay;
mod replicas;
mod reply;
mod reply_stream;
mod request;
mod rounds;
mod session;
mod skills;
mod subscribe;
mod updates;

pub use connect::Connection;
pub use driver::{Driver, DriverConfig};
pub use hooks::{
    BareHandler, ClientRequest, MethodHandler, NotificationSender, Notifications, ProtocolHooks,
    ShutdownHook,
};
pub use reply_stream::{Frame, Handled, ReplyStream};
pub use session::{Peer, Session};
