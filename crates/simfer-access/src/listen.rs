//! Accepting TLS connections from the network.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Semaphore, mpsc};
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::version::TLS13;
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_stream::wrappers::UnboundedReceiverStream;

use crate::dial::{ALPN_HTTP2, HANDSHAKE_TIME, cryptography};
use crate::{Connection, Connections, Gate};

/// Further connections are closed as they come.
pub const MAX_CONNECTIONS: usize = 16_384;

/// File descriptors that connections must leave to the store and to simulators.
const SPARE_FILES: u64 = 256;

/// Those who are refused try again, which must not fill the log.
const WARNING_PERIOD: Duration = Duration::from_secs(60);

/// A bound port. Until it [accepts](Self::accept), callers are refused at once and try another address.
pub struct Listener {
    socket: TcpSocket,
    address: SocketAddr,
}

impl Listener {
    /// Binds a port; port 0 picks a free one.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    /// The address that was bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Every address at which a socket bound to `bound` may be reached.
    pub fn reachable_at(bound: SocketAddr) -> Vec<String> {
        if !bound.ip().is_unspecified() {
            return vec![bound.to_string()];
        }
        let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
        let usable = interfaces.iter().filter(|interface| !interface.is_link_local());
        let mut ips: Vec<IpAddr> = usable
            .map(if_addrs::Interface::ip)
            .filter(|ip| ip.is_ipv4() || bound.is_ipv6())
            .collect();
        ips.sort_by_key(|ip| (!ip.is_loopback(), *ip));
        let name = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let numeric = ips.into_iter().map(|ip| SocketAddr::new(ip, bound.port()).to_string());
        numeric.chain([format!("{name}:{}", bound.port())]).collect()
    }

    /// The connections that complete a TLS handshake. The port closes when the stream is dropped.
    pub fn accept(self, gate: Arc<Gate>) -> io::Result<Connections> {
        // After a restart, all workers come back at once.
        let listener = self.socket.listen(4096)?;
        let (sender, connections) = mpsc::unbounded_channel();
        let limit = n_connections_allowed();
        let (places, mut next_warning) = (Arc::new(Semaphore::new(limit)), Instant::now());
        tokio::spawn(async move {
            loop {
                let socket = tokio::select! {
                    socket = next(&listener) => socket,
                    () = sender.closed() => return,
                };
                let Ok(place) = places.clone().try_acquire_owned() else {
                    if Instant::now() >= next_warning {
                        next_warning = Instant::now() + WARNING_PERIOD;
                        tracing::warn!(
                            "at the limit of {limit} connections, so more are refused; start fewer \
                             workers with more slots each, or if it is below {MAX_CONNECTIONS}, raise \
                             `ulimit -Hn`"
                        );
                    }
                    continue;
                };
                let (gate, sender) = (gate.clone(), sender.clone());
                tokio::spawn(async move {
                    match tokio::time::timeout(HANDSHAKE_TIME, handshake(socket, &gate)).await {
                        Ok(Ok(socket)) => drop(sender.send(Connection::remote(socket, place))),
                        Ok(Err(error)) => tracing::debug!(%error, "a handshake failed"),
                        Err(_) => tracing::debug!("a handshake timed out"),
                    }
                });
            }
        });
        Ok(Box::pin(UnboundedReceiverStream::new(connections)))
    }
}

async fn next(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((socket, _)) => return socket,
            // Such as running out of file descriptors, which passes.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

fn n_connections_allowed() -> usize {
    let n_files = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    let n_free = n_files.map_or(u64::MAX, |n| n.saturating_sub(SPARE_FILES).max(n / 2));
    n_free.min(MAX_CONNECTIONS as u64) as usize
}

async fn handshake(socket: TcpStream, gate: &Arc<Gate>) -> io::Result<TlsStream<TcpStream>> {
    socket.set_nodelay(true)?;
    gate.refresh().await;
    let keys = gate.keys().ok_or(io::ErrorKind::PermissionDenied)?;
    let certificate = CertificateDer::from_pem_slice(keys.certificate.as_bytes());
    let key = PrivateKeyDer::from_pem_slice(keys.key.as_bytes());
    let (Ok(certificate), Ok(key)) = (certificate, key) else {
        return Err(io::Error::other("the keys are damaged"));
    };
    let mut config = ServerConfig::builder_with_provider(cryptography())
        .with_protocol_versions(&[&TLS13])
        .map_err(io::Error::other)?
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)
        .map_err(io::Error::other)?;
    config.alpn_protocols = vec![ALPN_HTTP2.to_vec()];
    config.send_tls13_tickets = 0;
    TlsAcceptor::from(Arc::new(config)).accept(socket).await
}
