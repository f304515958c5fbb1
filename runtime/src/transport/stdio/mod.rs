//! One client on stdin and stdout, a message a line. It acts as the local user.

mod input;
mod lines;
mod output;
mod pipes;

pub(crate) use input::serve;
pub(crate) use pipes::Pipes;
