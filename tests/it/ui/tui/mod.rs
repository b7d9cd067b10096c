//! The real cockpit, under a terminal.

mod first_steps;
mod pages;
