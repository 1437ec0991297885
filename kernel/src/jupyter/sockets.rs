//! The five sockets. Each, and each client of each, has a task of its own, so that none can hold up another.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, Mutex, mpsc};

use anyhow::{Context, Result};
use jupyter_protocol::{ConnectionInfo, Transport};
use tokio::net::{TcpListener, UnixListener};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::spawn_local;
use zeromq::{RepSocket, RouterSendHalf, RouterSocket, Socket, SocketRecv, SocketSend, ZmqMessage};

use super::iopub::Iopub;
use super::wire::{Codec, Incoming, Outgoing};
use super::{JupyterRequest, Outlets};

/// They must return at once.
pub struct Handlers {
    pub shell: Box<dyn Fn(JupyterRequest)>,
    pub control: Box<dyn Fn(JupyterRequest)>,
}

/// Serves for as long as the local set of tasks runs.
pub async fn open(file: &Path, handlers: Handlers) -> Result<()> {
    let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(file)?)?);
    let info: ConnectionInfo = read().with_context(|| format!("cannot read the connection file {}", file.display()))?;
    let codec = Codec::new(&info.key, &info.signature_scheme)?;

    let (publisher, (iopub, mut broadcasts)) = (Iopub::new(codec.clone()), unbounded_channel());
    let address = address(&info, info.iopub_port);
    accept_subscribers(&info, &address, publisher.clone())
        .await
        .with_context(|| format!("cannot listen on {address}"))?;
    spawn_local(async move {
        while let Some(message) = broadcasts.recv().await {
            publisher.publish(message);
        }
    });
    spawn_local(echo(bind(&info, info.hb_port).await?));

    let (answer, answers) = mpsc::channel();
    let stdin = route(bind(&info, info.stdin_port).await?, &codec, move |message, _| drop(answer.send(message)));
    let outlets = Arc::new(Outlets { iopub, stdin, answers: Mutex::new(answers) });
    for (port, handle) in [(info.control_port, handlers.control), (info.shell_port, handlers.shell)] {
        let outlets = outlets.clone();
        route(bind(&info, port).await?, &codec, move |message, replies| {
            handle(JupyterRequest { message, replies: replies.clone(), outlets: outlets.clone() })
        });
    }
    Ok(())
}

fn address(info: &ConnectionInfo, port: u16) -> String {
    match info.transport {
        Transport::TCP => format!("{}:{port}", if info.ip == "*" { "0.0.0.0" } else { &info.ip }),
        Transport::IPC => {
            let path = format!("{}-{port}", info.ip);
            // The kernel before a restart leaves its socket file behind.
            let _ = std::fs::remove_file(&path);
            path
        }
    }
}

async fn bind<S: Socket>(info: &ConnectionInfo, port: u16) -> Result<S> {
    let (mut socket, endpoint) = (S::new(), format!("{}://{}", info.transport, address(info, port)));
    socket.bind(&endpoint).await.with_context(|| format!("cannot listen on {endpoint}"))?;
    Ok(socket)
}

async fn accept_subscribers(info: &ConnectionInfo, address: &str, iopub: Rc<Iopub>) -> std::io::Result<()> {
    if info.transport == Transport::IPC {
        let listener = UnixListener::bind(address)?;
        spawn_local(async move {
            while let Ok((stream, _)) = listener.accept().await {
                spawn_local(iopub.clone().serve(stream));
            }
        });
    } else {
        let listener = TcpListener::bind(address).await?;
        spawn_local(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let _ = stream.set_nodelay(true);
                spawn_local(iopub.clone().serve(stream));
            }
        });
    }
    Ok(())
}

/// Gives the way to the socket's clients, which `handle` also gets.
fn route(
    socket: RouterSocket,
    codec: &Codec,
    handle: impl Fn(Incoming, &UnboundedSender<Outgoing>) + 'static,
) -> UnboundedSender<Outgoing> {
    let ((sender, mut receiver), (replies, outbox)) = (socket.split(), unbounded_channel());
    spawn_local(distribute(outbox, sender, codec.clone()));
    let (codec, its_replies) = (codec.clone(), replies.clone());
    spawn_local(async move {
        loop {
            match receiver.recv().await.map(|frames| codec.decode(frames)) {
                Ok(Ok(message)) => handle(message, &its_replies),
                Ok(Err(error)) => eprintln!("spoc: dropped a message: {error}"),
                Err(_) => tokio::task::yield_now().await,
            }
        }
    });
    replies
}

async fn distribute(mut outbox: UnboundedReceiver<Outgoing>, socket: RouterSendHalf, codec: Codec) {
    let mut clients = HashMap::new();
    while let Some(message) = outbox.recv().await {
        let queue = clients.entry(message.recipient()).or_insert_with(|| {
            let ((queue, mut queued), mut socket) = (unbounded_channel(), socket.clone());
            spawn_local(async move {
                while let Some(frames) = queued.recv().await {
                    // A client that has gone away may come back under the same name.
                    let _ = socket.send(frames).await;
                }
            });
            queue
        });
        let _ = ZmqMessage::try_from(codec.encode(message)).map(|frames| queue.send(frames));
    }
}

async fn echo(mut socket: RepSocket) {
    loop {
        match socket.recv().await {
            Ok(ping) => drop(socket.send(ping).await),
            Err(_) => tokio::task::yield_now().await,
        }
    }
}
