//! OTLP's protobuf messages. Only the fields that `sb` reads or writes are declared.

use prost::{Message, Oneof};

pub const STATUS_ERROR: i32 = 2;

/// The three signals nest alike, down to their members.
#[derive(Message)]
pub struct Request {
    #[prost(message, repeated, tag = "1")]
    pub groups: Vec<Group>,
}

#[derive(Message)]
pub struct Group {
    #[prost(message, optional, tag = "1")]
    pub resource: Option<Pairs>,
    #[prost(message, repeated, tag = "2")]
    pub scopes: Vec<Scope>,
}

#[derive(Message)]
pub struct Scope {
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub members: Vec<Vec<u8>>,
}

#[derive(Message)]
pub struct Span {
    #[prost(bytes = "vec", tag = "1")]
    pub trace_id: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub span_id: Vec<u8>,
    #[prost(bytes = "vec", tag = "4")]
    pub parent_span_id: Vec<u8>,
    #[prost(bytes = "vec", tag = "5")]
    pub name: Vec<u8>,
    #[prost(int32, tag = "6")]
    pub kind: i32,
    #[prost(fixed64, tag = "7")]
    pub start: u64,
    #[prost(fixed64, tag = "8")]
    pub end: u64,
    #[prost(message, repeated, tag = "9")]
    pub attributes: Vec<Pair>,
    #[prost(message, optional, tag = "15")]
    pub status: Option<Status>,
}

#[derive(Message)]
pub struct Status {
    #[prost(bytes = "vec", tag = "2")]
    pub message: Vec<u8>,
    #[prost(int32, tag = "3")]
    pub code: i32,
}

#[derive(Message)]
pub struct LogRecord {
    #[prost(fixed64, tag = "1")]
    pub time: u64,
    #[prost(message, repeated, tag = "6")]
    pub attributes: Vec<Pair>,
    #[prost(bytes = "vec", tag = "9")]
    pub trace_id: Vec<u8>,
    #[prost(bytes = "vec", tag = "10")]
    pub span_id: Vec<u8>,
    #[prost(fixed64, tag = "11")]
    pub observed_time: u64,
    #[prost(bytes = "vec", tag = "12")]
    pub event_name: Vec<u8>,
}

#[derive(Message)]
pub struct Pairs {
    #[prost(message, repeated, tag = "1")]
    pub pairs: Vec<Pair>,
}

#[derive(Message)]
pub struct Pair {
    #[prost(bytes = "vec", tag = "1")]
    pub key: Vec<u8>,
    #[prost(message, optional, tag = "2")]
    pub value: Option<AnyValue>,
}

#[derive(Message)]
pub struct Values {
    #[prost(message, repeated, tag = "1")]
    pub values: Vec<AnyValue>,
}

#[derive(Message)]
pub struct AnyValue {
    #[prost(oneof = "Typed", tags = "1, 2, 3, 4, 5, 6")]
    pub typed: Option<Typed>,
}

#[derive(Oneof)]
pub enum Typed {
    #[prost(bytes, tag = "1")]
    Text(Vec<u8>),
    #[prost(bool, tag = "2")]
    Flag(bool),
    #[prost(int64, tag = "3")]
    Whole(i64),
    #[prost(double, tag = "4")]
    Real(f64),
    #[prost(message, tag = "5")]
    List(Values),
    #[prost(message, tag = "6")]
    Map(Pairs),
}

/// The answer to a request of any signal.
#[derive(Message)]
pub struct Acknowledgement {
    #[prost(message, optional, tag = "1")]
    pub rejection: Option<Rejection>,
}

/// What OTLP calls a partial success.
#[derive(Message)]
pub struct Rejection {
    #[prost(int64, tag = "1")]
    pub count: i64,
    #[prost(string, tag = "2")]
    pub cause: String,
}

/// `google.rpc.Status`.
#[derive(Message)]
pub struct Failure {
    #[prost(string, tag = "2")]
    pub message: String,
}
