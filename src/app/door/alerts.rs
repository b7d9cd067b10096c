//! The ways in which the user is told of things.

use serde::{Deserialize, Serialize};

use super::{Call, Command, Query};
use crate::app::alerts::trial::{self, ChannelTrial};
use crate::app::control::courier;
use crate::error::Result;

/// The address of a new ntfy topic that cannot be guessed.
#[derive(Serialize, Deserialize)]
pub struct SuggestTopic;

impl Query for SuggestTopic {
    type Answer = String;

    fn answer(self, _: &Call<'_>) -> Result<String> {
        trial::suggest_topic()
    }
}

/// Sends a test to every channel.
#[derive(Serialize, Deserialize)]
pub struct TestAlerts;

impl Command for TestAlerts {
    type Answer = Vec<ChannelTrial>;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<Vec<ChannelTrial>> {
        Ok(trial::try_all(call.setup()))
    }
}

/// Sends the alerts that an outage has held up, and takes the phone's replies, until neither is left.
#[derive(Serialize, Deserialize)]
pub struct DeliverAlerts;

impl Command for DeliverAlerts {
    type Answer = ();
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<()> {
        let context = call.context()?;
        crate::os::logging::start(&context.setup.paths.log_dir());
        courier::run(context).inspect_err(|fault| tracing::error!("alerts: {fault}"))
    }
}
