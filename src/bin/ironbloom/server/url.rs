//! What a server's URL says.

use anyhow::{Context, Result};
use redis::{Cmd, ConnectionAddr, IntoConnectionInfo};

use crate::protocol::{Address, command};

const SENTINEL_PORT: u16 = 26379;

pub struct Url {
    /// The server, or each of the Sentinels.
    pub addresses: Vec<Address>,
    pub has_tls: bool,
    pub login: Option<Cmd>,
    pub database: i64,
    /// What the Sentinels are asked for.
    pub service: Option<String>,
    /// If they have one of their own.
    pub sentinel_login: Option<Cmd>,
}

impl Url {
    /// The error does not quote the URL, which may have a password.
    pub fn parse(text: &str) -> Result<Self> {
        let url = match text.split_once("+sentinel://") {
            Some((scheme, rest)) => Self::of_sentinels(scheme, rest),
            None => redis::parse_redis_url(text).and_then(Self::of_server),
        };
        url.context(
            "the URL is not of the form redis[s]://[user:password@]host[:port][/db], \
             redis[s]+sentinel://[user:password@]host[:port]/service[/db] or unix:///path. \
             Write a password's punctuation as %XX",
        )
    }

    /// The options `db`, `username` and `password` mean what they do to redis-py.
    fn of_server(url: url::Url) -> Option<Self> {
        let option = |name| {
            let mut given = url.query_pairs().filter(|pair| pair.0 == name && !pair.1.is_empty());
            given.next().map(|pair| pair.1.into_owned())
        };
        let info = url.clone().into_connection_info().ok()?;
        let (host, port, has_tls) = match info.addr().clone() {
            ConnectionAddr::Tcp(host, port) => (host, Some(port), false),
            ConnectionAddr::TcpTls { host, port, insecure: false, .. } => (host, Some(port), true),
            ConnectionAddr::Unix(path) => (path.to_str()?.into(), None, false),
            _ => return None,
        };
        let settings = info.redis_settings();
        let user = settings.username().map(String::from).or(option("username"));
        let login = match settings.password().map(String::from).or(option("password")) {
            Some(password) => Some(command("AUTH", (user, password))),
            // As redis-cli reads `redis://password@host`.
            None => port.and(settings.username()).map(|password| command("AUTH", password)),
        };
        Some(Self {
            addresses: vec![Address { host: host.into(), port }],
            has_tls,
            login,
            database: option("db").map_or(Some(settings.db()), |number| number.parse().ok())?,
            service: None,
            sentinel_login: option("sentinel_pass")
                .map(|password| command("AUTH", (option("sentinel_user"), password))),
        })
    }

    /// `rest` is `[login@]host,host…/service[/db][?options]`.
    fn of_sentinels(scheme: &str, rest: &str) -> Option<Self> {
        let (authority, path) = rest.split_once('/')?;
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let of_one = |host: &str| {
            let mut url = redis::parse_redis_url(&format!("{scheme}://{login}@{host}/{path}"))?;
            let path = url.path().trim_matches('/').to_owned();
            let (name, database) = path.split_once('/').unwrap_or((&path, ""));
            url.set_path(database);
            url.set_port(url.port().or(Some(SENTINEL_PORT))).ok()?;
            let server = Self::of_server(url).filter(|_| !name.is_empty())?;
            Some(Self { service: Some(name.into()), ..server })
        };
        let each: Vec<_> = hosts.split(',').map(of_one).collect::<Option<_>>()?;
        each.into_iter().reduce(|mut all, next| {
            all.addresses.extend(next.addresses);
            all
        })
    }
}
