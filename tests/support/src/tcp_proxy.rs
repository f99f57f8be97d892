//! A loopback proxy for any protocol, which can stop carrying bytes in either direction.

use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;

/// What is not carried waits, and arrives when it is again.
#[derive(Clone, Copy, PartialEq)]
pub enum Carrying {
    Both,
    OnlyRequests,
    Nothing,
}

pub struct TcpProxy {
    pub port: u16,
    carrying: Arc<watch::Sender<Carrying>>,
    _runtime: Runtime,
}

impl TcpProxy {
    pub fn before(server: u16) -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (port, carrying) =
            (listener.local_addr().unwrap().port(), Arc::new(watch::Sender::new(Carrying::Both)));
        let shared = carrying.clone();
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let Ok(server) = TcpStream::connect(("127.0.0.1", server)).await else { continue };
                let _ = (client.set_nodelay(true), server.set_nodelay(true));
                let ((from_client, to_client), (from_server, to_server)) =
                    (client.into_split(), server.into_split());
                tokio::spawn(carry(from_client, to_server, shared.subscribe(), |now| {
                    *now != Carrying::Nothing
                }));
                tokio::spawn(carry(from_server, to_client, shared.subscribe(), |now| *now == Carrying::Both));
            }
        });
        Self { port, carrying, _runtime: runtime }
    }

    pub fn carry(&self, carrying: Carrying) {
        self.carrying.send_replace(carrying);
    }
}

async fn carry(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mut carrying: watch::Receiver<Carrying>,
    is_open: fn(&Carrying) -> bool,
) {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let length = from.read(&mut buffer).await.unwrap_or(0);
        drop(carrying.wait_for(is_open).await);
        if length == 0 || to.write_all(&buffer[..length]).await.is_err() {
            return;
        }
    }
}
