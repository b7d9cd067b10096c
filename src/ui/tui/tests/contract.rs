//! The cockpit beside the API, on one store.

use serde_json::{Value, json};

use super::scene::Scene;
use crate::app::context::Setup;
use crate::model::event::Kind;
use crate::ui::server::Server;
use crate::ui::tui::pages::chat::{ChatRole, part};

fn ask(scene: &Scene, path: &str) -> Value {
    let context = &scene.agents.0;
    let setup = Setup { fixed_now: Some(context.now()), ..context.setup.clone() };
    let server = Server::start(&setup, "127.0.0.1:0", Some("dummy".into())).unwrap();
    let client = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
    let answer =
        client.get(format!("http://{}{path}", server.address)).header("x-sb-token", "dummy").call();
    serde_json::from_reader(answer.unwrap().into_body().into_reader()).unwrap()
}

#[test]
fn the_chat_handles_every_type_that_the_server_lists() {
    let is_handled = |name: &Value| {
        !matches!(
            part(&Kind::read(name.as_str().unwrap(), Default::default()).unwrap()),
            ChatRole::Drift
        )
    };
    let listed = ask(&Scene::empty(), "/stream-events")["event_types"].take();
    assert_eq!(
        Vec::from_iter(listed.as_array().unwrap().iter().filter(|name| is_handled(name))),
        Vec::from_iter(Kind::NAMES)
    );
    assert!(!is_handled(&json!("telepathy")));
}

#[test]
fn the_cockpit_shows_the_very_snapshots_that_the_api_serves() {
    let scene = Scene::busy();
    assert_eq!(scene.cockpit.model.sessions().len(), 4);
    for shown in scene.cockpit.model.sessions() {
        assert_eq!(ask(&scene, &format!("/sessions/{}/health", shown.session_id)), json!(**shown));
    }
}
