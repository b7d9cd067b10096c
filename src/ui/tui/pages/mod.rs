//! Turns what `inspect` returns into panels of rows. Pure: one file for each page.

mod approvals;
pub mod chat;
pub mod cost;
pub mod digest;
mod health;
mod hunks;
pub mod markdown;
mod marks;
mod message;
mod overview;
pub mod policy;
pub mod quality;
pub mod request;
pub mod review;
pub mod run;
pub mod search;
mod sessions;
pub mod spending;
pub mod steps;
pub mod timeline;
pub mod waterfall;

use super::model::Model;
use super::page::Page;
use super::panel::Panel;

/// The panels that come from the model's own data, or that stand in until a worker's arrive.
pub fn own_panels(model: &Model) -> Vec<Panel> {
    match model.page {
        Page::Overview => overview::panels(model),
        Page::Approvals => approvals::panels(model),
        page if model.ask().is_none() => {
            vec![Panel::new(
                format!("{page:?}"),
                [],
                "This page shows a session, and none is selected.",
            )]
        }
        page => vec![Panel::new(format!("{page:?}"), [], "Reading…")],
    }
}
