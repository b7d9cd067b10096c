//! The commands that read history, and name and reopen conversations.

mod bill;
mod needs;
mod search;
mod sessions;
