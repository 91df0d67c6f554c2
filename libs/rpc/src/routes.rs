//! A service's routes, and who may call each. A route that is not listed is denied.

/// The role of a request's token. Handlers find it among the request's extensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Anonymous,
    Operator,
    Agent,
    Ingress,
    Session,
}

impl Role {
    pub fn from_request<T>(request: &tonic::Request<T>) -> Self {
        request.extensions().get().copied().unwrap_or(Self::Anonymous)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RouteSpec {
    /// A method of the gRPC service, or an HTTP path. A path that ends with `/` is a prefix.
    pub(crate) name: &'static str,
    role: Role,
    pub(crate) starts_trace: bool,
}

impl RouteSpec {
    /// `role` may call it besides the operator. [`Role::Anonymous`] opens it to everyone.
    pub const fn new(name: &'static str, role: Role) -> Self {
        Self { name, role, starts_trace: false }
    }

    /// A call without a `traceparent` starts a trace. It is for calls that change something.
    pub const fn with_tracing(self) -> Self {
        Self { starts_trace: true, ..self }
    }

    pub(crate) fn is_allowed_for(self, role: Role) -> bool {
        self.role == Role::Anonymous || role == Role::Operator || role == self.role
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RouteTable {
    /// Empty if the service has only HTTP routes.
    pub grpc_service: &'static str,
    pub routes: &'static [RouteSpec],
}

impl RouteTable {
    /// Also finds health, reflection and backup, which the server adds.
    pub(crate) fn find_route(&self, path: &str) -> Option<RouteSpec> {
        if path.starts_with("/grpc.health.v1.") || path.starts_with("/grpc.reflection.v1") {
            return Some(RouteSpec::new("/grpc.", Role::Anonymous));
        }
        if path == "/doorkeep.backup.v1.BackupService/Copy" {
            return Some(RouteSpec::new("Copy", Role::Operator).with_tracing());
        }
        let method = path.get(1..)?.split_once('/').filter(|(service, _)| *service == self.grpc_service);
        let name = method.map_or(path, |(_, method)| method);
        let matches = |route: &str| route == name || route.ends_with('/') && name.starts_with(route);
        self.routes.iter().find(|route| matches(route.name)).copied()
    }
}
