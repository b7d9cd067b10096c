//! Tests that drive the real `sb` binary, each in a home folder of its own.
#![cfg(test)]

mod app;
mod project;
mod sources;
mod support;
mod ui;
