//! Reading and editing a policy: the default, a project's or a session's.

use std::path::Path;

use axum::http::Method;

use crate::app::door::{Door, GetPolicy, Owner, SetPolicy};
use crate::app::inspect::PolicyView;
use crate::model::event::Event;
use crate::ui::server::refusal::{Refusal, Reply};
use crate::ui::server::table::{Nothing, RouteTable};

pub fn add(table: &mut RouteTable) {
    add_for(table, "/policy", "the default policy", |_| Ok(Owner::Default));
    add_for(table, "/projects/{id}/policy", "a folder's policy", folder);
    add_for(table, "/sessions/{id}/policy", "a session's policy", session);
}

fn add_for(table: &mut RouteTable, path: &str, whose: &str, owner: fn(&str) -> Reply<Owner>) {
    table.get(path, &format!("Read {whose}"), move |door, id, Nothing {}| {
        Ok(door.ask(GetPolicy(owner(id)?))?)
    });
    for (method, verb) in [(Method::PATCH, "Change"), (Method::PUT, "Replace")] {
        let resets = method == Method::PUT;
        table.send(
            method,
            path,
            &format!("{verb} {whose}"),
            move |door: &Door, id: &str, layer| -> Reply<PolicyView> {
                door.run(SetPolicy { owner: owner(id)?, layer, resets }).map_err(Refusal::conflict)
            },
        );
    }
}

fn folder(name: &str) -> Reply<Owner> {
    if !Path::new(name).is_absolute() {
        return Err(Refusal::bad(
            "a project is the whole path of its folder, with each / written as %2F",
        ));
    }
    Ok(Owner::Project(name.into()))
}

fn session(id: &str) -> Reply<Owner> {
    Event::check_session_id(id).map_err(Refusal::bad)?;
    Ok(Owner::Session(id.to_owned()))
}
