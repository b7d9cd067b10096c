//! The table of routes. The router and the OpenAPI document both come from its handlers' types.

use std::pin::Pin;
use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRequestParts, Path, Query, Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, get, on};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::refusal::{Refusal, Reply};
use super::{App, body};
use crate::app::door::Door;

/// They tell nothing but that the server is up.
pub const OPEN_PATHS: [&str; 2] = ["/health", "/healthz"];

/// The input of a route that takes none.
#[derive(Deserialize, JsonSchema)]
pub struct Nothing {}

/// A request to a route that reads its own body or writes its own response.
pub struct Call<Q> {
    pub app: Arc<App>,
    pub id: String,
    pub query: Q,
    pub request: Request,
}

/// All routes have this one type, so that the framework's code is compiled once.
type Handler = Arc<dyn Fn(Call<()>) -> Answering + Send + Sync>;
type Answering = Pin<Box<dyn Future<Output = Reply<Response>> + Send>>;

pub struct RouteTable {
    router: Router<Arc<App>>,
    paths: Value,
    schemas: SchemaGenerator,
}

impl RouteTable {
    pub fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|it| it.definitions_path = "/components/schemas".into());
        Self { router: Router::new(), paths: json!({}), schemas: settings.into_generator() }
    }

    /// A handler is given the `{id}` in its path, if there is one, and its query.
    pub fn get<I, O>(
        &mut self,
        path: &str,
        summary: &str,
        handler: impl Fn(&Door, &str, I) -> Reply<O> + Copy + Send + Sync + 'static,
    ) where
        I: DeserializeOwned + JsonSchema + Send + 'static,
        O: Serialize + JsonSchema + 'static,
    {
        let operation = json!({"responses": {"200": self.answer::<O>("application/json")}});
        self.add(
            Method::GET,
            path,
            summary,
            operation,
            move |Call { app, id, query, .. }| async move {
                app.requests.run(move |door| handler(door, &id, query).map(respond)).await
            },
        );
    }

    /// The same with its JSON body.
    pub fn send<I, O>(
        &mut self,
        method: Method,
        path: &str,
        summary: &str,
        handler: impl Fn(&Door, &str, I) -> Reply<O> + Copy + Send + Sync + 'static,
    ) where
        I: DeserializeOwned + JsonSchema + 'static,
        O: Serialize + JsonSchema + 'static,
    {
        let operation = json!({
            "requestBody": {"content": {"application/json": {"schema": self.schema::<I>()}}},
            "responses": {"200": self.answer::<O>("application/json")},
        });
        self.add(method, path, summary, operation, move |call: Call<Nothing>| async move {
            let id = call.id;
            let body = body::read(call.request, body::LARGEST_ORDER).await?;
            call.app.requests.run(move |door| handler(door, &id, body.json()?).map(respond)).await
        });
    }

    /// `operation` describes the body and the responses.
    pub fn add<Q, F>(
        &mut self,
        method: Method,
        path: &str,
        summary: &str,
        operation: Value,
        handler: impl Fn(Call<Q>) -> F + Send + Sync + 'static,
    ) where
        Q: DeserializeOwned + JsonSchema + Send + 'static,
        F: Future<Output = Reply<Response>> + Send + 'static,
    {
        let query = Q::json_schema(&mut self.schemas).to_value();
        self.describe(&method, path, summary, operation, query);
        self.serve(
            method,
            path,
            Arc::new(move |Call { app, id, request, .. }| {
                match Query::try_from_uri(request.uri()) {
                    Ok(Query(query)) => Box::pin(handler(Call { app, id, query, request })),
                    Err(fault) => {
                        Box::pin(std::future::ready(Err(Refusal::bad(fault.body_text()))))
                    }
                }
            }),
        );
    }

    fn describe(
        &mut self,
        method: &Method,
        path: &str,
        summary: &str,
        mut operation: Value,
        query: Value,
    ) {
        let has_id = path.contains("{id}");
        let verb = method.as_str().to_lowercase();
        let id = json!({"name": "id", "in": "path", "required": true, "schema": {"type": "string", "minLength": 1}});
        let fields = query["properties"].as_object().into_iter().flatten();
        let query =
            fields.map(|(name, schema)| json!({"name": name, "in": "query", "schema": schema}));
        let own = operation["parameters"].as_array().cloned().unwrap_or_default();
        operation["parameters"] =
            has_id.then_some(id).into_iter().chain(query).chain(own).collect();
        operation["summary"] = summary.into();
        operation["operationId"] =
            (verb.clone() + &path.replace(['{', '}'], "").replace(['/', '-'], "_")).into();
        if operation["responses"]["default"].is_null() {
            operation["responses"]["default"] = self.answer::<Refusal>("application/json");
        }
        if OPEN_PATHS.contains(&path) {
            operation["security"] = json!([]);
        }
        self.paths[path][verb] = operation;
    }

    fn serve(&mut self, method: Method, path: &str, handler: Handler) {
        let has_id = path.contains("{id}");
        let serve = move |State(app): State<Arc<App>>, request: Request| async move {
            let (mut parts, body) = request.into_parts();
            let id = match has_id {
                true => {
                    Path::from_request_parts(&mut parts, &())
                        .await
                        .map_err(|it| Refusal::bad(it.body_text()))?
                        .0
                }
                false => String::new(),
            };
            handler(Call { app, id, query: (), request: Request::from_parts(parts, body) }).await
        };
        let method = MethodFilter::try_from(method).unwrap_or(MethodFilter::GET);
        self.router = std::mem::take(&mut self.router).route(path, on(method, serve));
    }

    pub fn schema<T: JsonSchema>(&mut self) -> Value {
        self.schemas.subschema_for::<T>().to_value()
    }

    pub fn answer<T: JsonSchema>(&mut self, media_type: &str) -> Value {
        json!({"description": T::schema_name(), "content": {media_type: {"schema": self.schema::<T>()}}})
    }

    pub fn document(&self) -> Value {
        json!({
            "openapi": "3.1.0",
            "info": {"title": "sb", "version": env!("CARGO_PKG_VERSION"), "description": env!("CARGO_PKG_DESCRIPTION")},
            "security": [{"bearer": []}, {"header": []}],
            "paths": self.paths,
            "components": {
                "schemas": self.schemas.definitions(),
                "securitySchemes": {
                    "bearer": {"type": "http", "scheme": "bearer"},
                    "header": {"type": "apiKey", "in": "header", "name": "X-SB-Token"},
                },
            },
        })
    }

    pub fn into_router(self) -> Router<Arc<App>> {
        let document = ([(header::CONTENT_TYPE, "application/json")], self.document().to_string());
        let refuse = |status, what| {
            move || async move { Refusal::new(status, format!("{what}; /openapi.json lists them")) }
        };
        self.router
            .route("/openapi.json", get(document))
            .fallback(refuse(StatusCode::NOT_FOUND, "no such route"))
            .method_not_allowed_fallback(refuse(
                StatusCode::METHOD_NOT_ALLOWED,
                "this route has no such method",
            ))
    }
}

pub fn respond(value: impl Serialize) -> Response {
    axum::Json(value).into_response()
}
