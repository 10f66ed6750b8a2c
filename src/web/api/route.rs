//! One route of the API: its handler, its required role, and its entry in the OpenAPI document.

use axum::Router;
use axum::handler::Handler;
use axum::http::{Method, StatusCode};
use axum::middleware::from_fn;
use axum::routing::{self, MethodRouter};
use isacov_core::model::Role;
use schemars::{JsonSchema, Schema, SchemaGenerator};

use crate::web::{App, auth, offload, time_limit};

pub struct Route {
    pub method: Method,
    pub path: String,
    pub summary: &'static str,
    /// The required role. Without one, whoever may read the project may use the route.
    pub role: Option<Role>,
    pub parameters: Vec<Parameter>,
    pub body: Vec<Content>,
    pub statuses: Vec<StatusCode>,
    pub response: Vec<Content>,
    handler: MethodRouter<App>,
}

pub type SchemaFn = fn(&mut SchemaGenerator) -> Schema;

/// A media type, and the schema of what it holds.
pub type Content = (&'static str, SchemaFn);

/// A query parameter's name, its schema and its description.
pub type Parameter = (&'static str, SchemaFn, &'static str);

pub const fn parameter<T: JsonSchema>(name: &'static str, description: &'static str) -> Parameter {
    (name, SchemaGenerator::subschema_for::<T>, description)
}

impl Route {
    /// Creates a route. `path` is relative to `/api/v1`.
    pub fn new<T: 'static>(
        method: Method,
        path: &str,
        handler: impl Handler<T, App>,
        summary: &'static str,
    ) -> Self {
        let (handler, status) = match method {
            Method::POST => (routing::post(handler), StatusCode::CREATED),
            Method::PUT => (routing::put(handler), StatusCode::OK),
            Method::DELETE => (routing::delete(handler), StatusCode::NO_CONTENT),
            _ => (routing::get(handler), StatusCode::OK),
        };
        Self {
            method,
            path: format!("/api/v1{path}"),
            summary,
            role: None,
            parameters: Vec::new(),
            body: Vec::new(),
            statuses: vec![status],
            response: Vec::new(),
            handler,
        }
    }

    pub fn needs(self, role: Role) -> Self {
        Self { role: Some(role), ..self }
    }

    pub fn with(mut self, parameters: &[Parameter]) -> Self {
        self.parameters.extend(parameters);
        self
    }

    pub fn takes<T: JsonSchema>(self) -> Self {
        self.takes_as::<T>("application/json")
    }

    pub fn takes_as<T: JsonSchema>(mut self, media_type: &'static str) -> Self {
        self.body.push((media_type, SchemaGenerator::subschema_for::<T>));
        self
    }

    pub fn gives<T: JsonSchema>(mut self) -> Self {
        self.response.push(("application/json", SchemaGenerator::subschema_for::<T>));
        self
    }

    pub fn gives_text(mut self, media_type: &'static str) -> Self {
        self.response.push((media_type, SchemaGenerator::subschema_for::<String>));
        self
    }

    pub fn statuses(self, statuses: &[StatusCode]) -> Self {
        Self { statuses: statuses.to_vec(), ..self }
    }

    pub fn add_to(self, router: Router<App>) -> Router<App> {
        let handler = match self.role {
            // An upload has its own, longer time limit.
            Some(Role::Upload) => auth::needs(Role::Upload, self.handler),
            Some(role) => auth::needs(
                role,
                self.handler.route_layer(from_fn(offload)).route_layer(time_limit()),
            ),
            None => self.handler.route_layer(from_fn(offload)).route_layer(time_limit()),
        };
        router.route(&self.path, handler)
    }
}
