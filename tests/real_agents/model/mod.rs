//! A scripted model on loopback. It speaks the four providers' APIs, as far as the CLIs need.

mod anthropic;
mod chat;
mod google;
mod responses;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use git_sdd::protocol::Role;
use serde_json::{Value, json};

/// What each answer is said to have used.
pub const INPUT_TOKENS: u64 = 1000;
pub const OUTPUT_TOKENS: u64 = 50;

/// What the model does next.
#[derive(Clone, Debug)]
pub enum Step {
    Write(String, String),
    Read(String),
    Shell(String),
    /// Calls a tool of an MCP server: the server and the tool.
    Mcp(String, String),
    /// Gives the role's result.
    Reply(Value),
    /// Answers with this HTTP status.
    Refuse(u16),
}

pub fn write(path: &str, content: &str) -> Step {
    Step::Write(path.into(), content.into())
}

pub fn read(path: &str) -> Step {
    Step::Read(path.into())
}

pub fn shell(command: &str) -> Step {
    Step::Shell(command.into())
}

/// A request, in no API's terms.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub model: String,
    /// The runner's prompts in this conversation. There are several once it has been resumed.
    pub prompts: Vec<String>,
    /// What the tools have answered since the last prompt.
    pub results: Vec<String>,
    pub body: Value,
}

impl Request {
    pub fn prompt(&self) -> &str {
        self.prompts.last().map_or("", String::as_str)
    }

    /// Known by the schema of its result, so every kind of reviewer is `Reviewer`.
    pub fn role(&self) -> Role {
        let body = self.body.to_string();
        let is_asked = |role: &Role| body.contains(role.schema()["description"].as_str().unwrap());
        Role::ALL.into_iter().find(is_asked).expect("the request has a result's schema")
    }

    /// The CLIs add messages of their own. A prompt is known by its last words, on how to deliver the result.
    fn user_said(&mut self, text: String) {
        if text.contains("one JSON object") || text.contains("Give the result with") {
            self.prompts.push(text);
            self.results.clear();
        }
    }
}

/// One provider's API.
struct Api {
    read: fn(&Value, &mut Request),
    /// The events of an answer, given an id that no other has.
    answer: fn(&Request, &Step, &str) -> Vec<Value>,
    error: fn(u16) -> Value,
}

type Script = dyn Fn(&Request) -> Step + Send + Sync;

pub struct Model {
    pub url: String,
    log: Arc<Mutex<Vec<(Request, Step)>>>,
}

impl Model {
    pub fn start(script: impl Fn(&Request) -> Step + Send + Sync + 'static) -> Model {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Model { url: format!("http://{}", listener.local_addr().unwrap()), log: Arc::default() };
        let (script, log): (Arc<Script>, _) = (Arc::new(script), Arc::clone(&model.log));
        thread::spawn(move || {
            for (number, stream) in listener.incoming().flatten().enumerate() {
                let (script, log) = (Arc::clone(&script), Arc::clone(&log));
                thread::spawn(move || serve(&stream, &number.to_string(), &*script, &log));
            }
        });
        model
    }

    /// Every request so far, with the step that answered it.
    pub fn log(&self) -> Vec<(Request, Step)> {
        self.log.lock().unwrap().clone()
    }
}

fn serve(stream: &TcpStream, id: &str, script: &Script, log: &Mutex<Vec<(Request, Step)>>) -> io::Result<()> {
    let (path, body) = receive(stream)?;
    let api = match path.split('?').next().unwrap_or_default() {
        "/v1/messages" => anthropic::API,
        "/v1/responses" => responses::API,
        "/v1/chat/completions" => chat::API,
        path if path.ends_with(":streamGenerateContent") => google::API,
        _ => return send(stream, 404, "application/json", "{}"),
    };
    // Google's API has the model in the path.
    let model = body["model"].as_str().or_else(|| path.rsplit('/').next()?.split(':').next());
    let mut request = Request { model: model.unwrap_or_default().into(), ..Request::default() };
    (api.read)(&body, &mut request);
    request.body = body;
    let step = script(&request);
    log.lock().unwrap().push((request.clone(), step.clone()));
    if let Step::Refuse(status) = step {
        return send(stream, status, "application/json", &(api.error)(status).to_string());
    }
    let event = |data: Value| match data["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {data}\n\n"),
        None => format!("data: {data}\n\n"),
    };
    send(
        stream,
        200,
        "text/event-stream",
        &(api.answer)(&request, &step, id).into_iter().map(event).collect::<String>(),
    )
}

fn receive(stream: &TcpStream) -> io::Result<(String, Value)> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    Ok((path.into(), serde_json::from_slice(&body).unwrap_or_default()))
}

fn send(mut stream: &TcpStream, status: u16, kind: &str, body: &str) -> io::Result<()> {
    let head = format!("content-type: {kind}\r\ncontent-length: {}\r\nconnection: close", body.len());
    stream.write_all(format!("HTTP/1.1 {status} Scripted\r\n{head}\r\n\r\n{body}").as_bytes())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Content that is a string, or a list of parts with a text each.
fn text(content: &Value) -> String {
    let parts = list(content).iter().filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).collect()
}

fn openai_error(status: u16) -> Value {
    json!({"error": {"type": "scripted", "code": "scripted", "message": format!("scripted {status}")}})
}
