//! Reaching a coordinator at whichever of its addresses answers. Proxy variables play no part.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hyper_util::rt::TokioIo;
use simfer_proto::PROTOCOL_VERSION;
use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::version::TLS13;
use tokio_rustls::rustls::{self, ClientConfig, RootCertStore};
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Endpoint;

use crate::connection::Socket;
use crate::gate::{PROTOCOL_HEADER, TOKEN_HEADER, TOKEN_PREFIX};
use crate::keys::SERVER_NAME;
use crate::{Access, AccessError, Connection, Trouble, private_socket};

pub(crate) const ALPN_HTTP2: &[u8] = b"h2";
pub(crate) const HANDSHAKE_TIME: Duration = Duration::from_secs(10);

/// Each address gets this head start over the next, so that one that works is mostly the only one tried.
const HEAD_START: Duration = Duration::from_millis(25);

/// A coordinator is pinged after this much silence, and given up if it takes `PING_PATIENCE` more.
const PING_PERIOD: Duration = Duration::from_secs(10);
const PING_PATIENCE: Duration = Duration::from_secs(20);

/// The algorithms for every TLS connection.
#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds quickly and for old clusters"
)]
pub fn cryptography() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// One connection, whose calls carry the token and the protocol's version. It does not reconnect.
pub type Channel = InterceptedService<tonic::transport::Channel, Credentials>;

/// Adds the headers that a coordinator's gate asks for.
#[derive(Clone)]
pub struct Credentials(Option<AsciiMetadataValue>);

impl Interceptor for Credentials {
    fn call(
        &mut self,
        mut request: tonic::Request<()>,
    ) -> Result<tonic::Request<()>, tonic::Status> {
        request.metadata_mut().insert(PROTOCOL_HEADER, PROTOCOL_VERSION.into());
        if let Some(token) = &self.0 {
            request.metadata_mut().insert(TOKEN_HEADER, token.clone());
        }
        Ok(request)
    }
}

/// Makes connections to one coordinator, or to the standby that has replaced it.
#[derive(Clone)]
pub struct Dialer {
    route: Route,
    /// Addresses that the coordinator itself has named.
    learned: Vec<String>,
}

#[derive(Clone)]
enum Route {
    Network { access: Access, file: Option<PathBuf> },
    InProcess(Arc<dyn Fn(Connection) + Send + Sync>),
}

impl Dialer {
    /// Goes by an access file. It is read again for each connection, since keys and addresses change.
    pub fn from_file(path: PathBuf) -> Result<Self, AccessError> {
        let route = Route::Network { access: Access::read(&path)?, file: Some(path) };
        Ok(Self { route, learned: Vec::new() })
    }

    /// Goes by `access`.
    pub fn new(access: Access) -> Self {
        Self { route: Route::Network { access, file: None }, learned: Vec::new() }
    }

    /// Hands the other end of a pair of sockets to `accept`. The pair has no address, so no other
    /// process can join or listen in.
    pub fn in_process(accept: impl Fn(Connection) + Send + Sync + 'static) -> Self {
        Self { route: Route::InProcess(Arc::new(accept)), learned: Vec::new() }
    }

    /// From now on, tries these addresses too.
    pub fn learn(&mut self, addresses: Vec<String>) {
        self.learned = addresses;
    }

    /// Tries every address once, and gives the first connection that proves to be the coordinator's.
    pub async fn connect(&mut self) -> Result<Channel, AccessError> {
        match &mut self.route {
            Route::InProcess(accept) => {
                let (server, client) = UnixStream::pair().map_err(AccessError::broken)?;
                accept(Connection::of_owner(server));
                speak_grpc(Box::new(client), Credentials(None)).await
            }
            Route::Network { access, file } => {
                if let Some(fresh) = file.as_deref().and_then(|path| Access::read(path).ok()) {
                    *access = fresh;
                }
                let mut token: AsciiMetadataValue = format!("{TOKEN_PREFIX}{}", access.token)
                    .parse()
                    .map_err(|_| damaged("token"))?;
                token.set_sensitive(true);
                speak_grpc(race(access, &self.learned).await?, Credentials(Some(token))).await
            }
        }
    }
}

fn damaged(part: &str) -> AccessError {
    AccessError::input(
        format!("the access file's {part} is damaged"),
        "copy the file from the coordinator's --keys folder again",
    )
}

async fn race(access: &Access, learned: &[String]) -> Result<Box<dyn Socket>, AccessError> {
    let extra = learned.iter().filter(|address| !access.addresses.contains(address));
    let attempt = async |(position, address): (u32, String)| {
        if position > 0 {
            tokio::time::sleep(HEAD_START * position).await;
        }
        let opened =
            tokio::time::timeout(HANDSHAKE_TIME, open(&address, &access.certificate)).await;
        opened
            .unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()))
            .map_err(|error| (address, error))
    };
    let mut attempts = FuturesUnordered::new();
    for numbered in (0..).zip(access.addresses.iter().chain(extra).cloned()) {
        attempts.push(attempt(numbered));
    }
    let (mut tried, mut has_met_stranger, mut was_hung_up_on) = (Vec::new(), false, false);
    while let Some(outcome) = attempts.next().await {
        let (address, error) = match outcome {
            Ok(socket) => return Ok(socket),
            Err(failure) => failure,
        };
        if error.kind() == io::ErrorKind::Unsupported {
            return Err(damaged("certificate"));
        }
        let tls_error = error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>());
        let is_stranger = matches!(tls_error, Some(rustls::Error::InvalidCertificate(_)));
        has_met_stranger |= is_stranger;
        was_hung_up_on |=
            matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset);
        tried.push(match is_stranger {
            true => format!("{address} (its certificate is not the one in the access file)"),
            false => format!("{address} ({error})"),
        });
    }
    let (trouble, help) = match has_met_stranger {
        true => {
            (Trouble::WrongInput, "copy the access file from the coordinator's --keys folder again")
        }
        false if was_hung_up_on => (
            Trouble::Unreachable,
            "it hung up, as a coordinator does when it stops or is at its limit of connections; its \
             log says which",
        ),
        false => (
            Trouble::Unreachable,
            "see that the coordinator runs, that no firewall closes its port, and that one of these \
             addresses leads to it from here; `serve --advertise` names another",
        ),
    };
    let message = format!("cannot reach the coordinator; tried {}", tried.join(", "));
    Err(AccessError { trouble, message, help: help.into() })
}

async fn open(address: &str, certificate: &str) -> io::Result<Box<dyn Socket>> {
    if let Some(folder) = address.strip_prefix(private_socket::PREFIX) {
        return Ok(Box::new(private_socket::connect(folder).await?));
    }
    let mut trusted = RootCertStore::empty();
    let pinned = CertificateDer::from_pem_slice(certificate.as_bytes()).ok();
    pinned.and_then(|pinned| trusted.add(pinned).ok()).ok_or(io::ErrorKind::Unsupported)?;
    let mut config = ClientConfig::builder_with_provider(cryptography())
        .with_protocol_versions(&[&TLS13])
        .map_err(io::Error::other)?
        .with_root_certificates(trusted)
        .with_no_client_auth();
    config.alpn_protocols = vec![ALPN_HTTP2.to_vec()];
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    let name = ServerName::try_from(SERVER_NAME).expect("it is a valid name");
    Ok(Box::new(TlsConnector::from(Arc::new(config)).connect(name, socket).await?))
}

async fn speak_grpc(
    socket: Box<dyn Socket>,
    credentials: Credentials,
) -> Result<Channel, AccessError> {
    let mut socket = Some(socket);
    let connector = tower::service_fn(move |_| {
        let socket = socket.take().map(TokioIo::new);
        std::future::ready(socket.ok_or_else(|| io::Error::other("the connection has closed")))
    });
    let channel = Endpoint::from_static("http://simfer")
        .http2_keep_alive_interval(PING_PERIOD)
        .keep_alive_timeout(PING_PATIENCE)
        .connect_with_connector(connector)
        .await
        .map_err(AccessError::broken)?;
    Ok(InterceptedService::new(channel, credentials))
}
