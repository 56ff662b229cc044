//! Whatever a browser takes to a host is spelt as that host, or is an error.

use std::net::IpAddr;

use ironbloom::forms::Form;
use url::{Host, Url};

/// Returns whether both the form and a browser found a host.
pub fn assert_agrees(form: Form, text: &str) -> bool {
    let (Ok(spelt), Some(host)) = (form.spell(text.as_bytes()), visited(text)) else {
        return false;
    };
    assert_eq!(str::from_utf8(&spelt), Ok(&*host), "{text:?} as {form}");
    true
}

/// As in an address bar, text with no scheme that a browser knows gets `http`.
fn visited(text: &str) -> Option<String> {
    let url = match Url::parse(text) {
        Ok(url) if url.is_special() => url,
        // Another program is started for it.
        Ok(url) if url.has_host() && !url.scheme().contains('.') => return None,
        _ => Url::parse(&format!("http://{text}")).ok()?,
    };
    Some(match url.host()? {
        // No name starts with a dot, so such a text is a wildcard.
        Host::Domain(name) if name.starts_with(['.', '*']) => return None,
        Host::Domain(name) => name.strip_suffix('.').unwrap_or(name).to_owned(),
        Host::Ipv4(address) => address.to_string(),
        Host::Ipv6(address) => IpAddr::from(address).to_canonical().to_string(),
    })
}
