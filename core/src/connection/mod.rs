//! The one driver behind every transport. It takes a client's bytes, and gives back what to send:
//! replies, notifications and questions. It also keeps what outlasts one message: calls in flight,
//! open questions, listeners, and the server's shutdown.

mod calls;
mod completion;
mod conversation;
mod driver;
mod lifecycle;
mod listen;
mod listeners;
mod lists;
mod mirror;
mod pending;
mod proxy;
mod receive;
mod relay;
mod replicas;
mod reply_memory;
mod reply_stream;
mod request;
mod session;
mod shape;
mod skills;
mod subscribe;
mod task_watch;
mod tasks;
mod updates;
mod verbatim;

pub use driver::Driver;
pub use lifecycle::{Busy, Phase};
pub use reply_stream::{Frame, Handled, ReplyStream};
pub use session::{Peer, Session};
