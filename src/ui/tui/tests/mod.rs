//! The cockpit on a real store, with no terminal and no threads.

mod contract;
mod keys;
mod pages;
mod scene;
