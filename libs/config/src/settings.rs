//! `doorkeep.toml`. Every key is optional; an unknown key or an invalid value is an error with its line.

use std::{
    collections::BTreeMap,
    fmt::Display,
    fs,
    io::ErrorKind,
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Context, Error, Result, anyhow, ensure};
use doorkeep_threadline::pairing::Labels;
use serde::{Deserialize, de::DeserializeOwned};
use toml::{
    Spanned,
    de::{DeTable, DeValue, ValueDeserializer},
};

use crate::{
    endpoint::{Endpoint, EndpointSettings, get_schemes, is_loopback},
    home::Home,
    ingress::IngressSettings,
    relay::RelaySettings,
    service_id::ServiceId,
};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub name: AgentName,
    owner: Option<AgentName>,
    /// Allows tokens to cross the network without TLS.
    private_network: bool,
    /// Makes `dry-run` the mode, until one is chosen.
    pub development_agent: bool,
    pub tls: TlsSettings,
    #[serde(skip)]
    pub relay: RelaySettings,
    #[serde(skip)]
    pub ingress: IngressSettings,
    /// By the key of each service's table.
    #[serde(skip)]
    endpoints: BTreeMap<String, EndpointSettings>,
    #[serde(skip)]
    path: PathBuf,
    #[serde(skip)]
    text: Arc<str>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TlsSettings {
    /// A certificate authority for the services. A relay may also have one of the system's.
    pub ca: Option<PathBuf>,
}

impl Settings {
    pub fn load(home: &Home) -> Result<Self> {
        let path = home.settings_file();
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text.with_context(|| format!("cannot read {}", path.display()))?,
        };
        Self::parse(path, &text)
    }

    /// `path` is for error messages. A top-level table other than `[tls]` belongs to a service.
    pub fn parse(path: PathBuf, text: &str) -> Result<Self> {
        let source = Self { path, text: text.into(), ..Self::default() };
        let (mut general, mut endpoints) = (DeTable::new(), BTreeMap::new());
        for (key, value) in source.parse_document()? {
            if value.get_ref().is_table() && key.get_ref() != "tls" {
                endpoints.insert(key.into_inner().into_owned(), source.deserialize_value(value)?);
            } else {
                general.insert(key, value);
            }
        }
        let general = source.deserialize_value(Spanned::new(0..0, DeValue::Table(general)))?;
        let mut settings = Self { endpoints, path: source.path, text: source.text, ..general };
        ServiceId::CORE.into_iter().try_for_each(|service| settings.check_endpoint(service))?;
        settings.ingress = settings.parse_section(ServiceId::INGRESS)?;
        settings.relay = settings.parse_section(ServiceId::RELAY)?;
        settings.relay.url = settings.get_endpoint_settings(ServiceId::RELAY).url.map(Spanned::into_inner);
        Ok(settings)
    }

    /// Deserializes `service`'s table without `listen`, `url` and `tls`, which it validates.
    pub fn parse_section<T: DeserializeOwned>(&self, service: ServiceId) -> Result<T> {
        self.check_endpoint(service)?;
        let mut table = match self.parse_document()?.remove(service.key).map(Spanned::into_inner) {
            Some(DeValue::Table(table)) => table,
            _ => DeTable::new(),
        };
        for key in EndpointSettings::KEYS {
            table.remove(key);
        }
        let key_spans = Vec::from_iter(table.keys().map(Spanned::span));
        T::deserialize(ValueDeserializer::from(Spanned::new(0..0, DeValue::Table(table)))).map_err(|error| {
            // An error at a key is an unknown field, and lists only the service's own.
            let span = error.span().unwrap_or_default();
            let others = if key_spans.contains(&span) { ", or `listen`, `url` or `tls`" } else { "" };
            self.create_error_at(span.start, format_args!("{}{others}", error.message()))
        })
    }

    /// Fails if a table belongs to none of `services`.
    pub fn reject_unknown_sections(&self, services: &[ServiceId]) -> Result<()> {
        let keys = Vec::from_iter(services.iter().map(|service| service.key));
        for (key, _) in self.parse_document()? {
            let (offset, key) = (key.span().start, &**key.get_ref());
            if self.endpoints.contains_key(key) && !keys.contains(&key) {
                let expected = keys.join("`, `");
                return Err(self.create_error_at(
                    offset,
                    format!("unknown field `{key}`, expected one of `tls`, `{expected}`"),
                ));
            }
        }
        Ok(())
    }

    /// Returns an error that quotes the line at byte `offset` of the file.
    pub fn create_error_at(&self, offset: usize, cause: impl Display) -> Error {
        let line_index = self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        let line = self.text.lines().nth(line_index).unwrap_or_default().trim();
        anyhow!("{}, line {}: {cause}\n    {line}", self.path.display(), line_index + 1)
    }

    pub fn get_endpoint(&self, service: ServiceId) -> Endpoint {
        self.get_endpoint_settings(service).resolve_defaults(service)
    }

    /// Makes `service` listen, and be reached, at `address` without TLS.
    pub fn override_endpoint(&mut self, service: ServiceId, address: SocketAddr) {
        self.endpoints
            .insert(service.key.into(), EndpointSettings { listen: Some(address), url: None, tls: None });
    }

    pub fn allows_cleartext(&self, address: IpAddr) -> bool {
        self.private_network || is_loopback(address)
    }

    pub fn get_invite_labels(&self) -> Labels<'_> {
        Labels { owner: &self.owner.as_ref().unwrap_or(&self.name).0, agent: &self.name.0 }
    }

    fn get_endpoint_settings(&self, service: ServiceId) -> EndpointSettings {
        self.endpoints.get(service.key).cloned().unwrap_or_default()
    }

    fn check_endpoint(&self, service: ServiceId) -> Result<()> {
        if let Some(url) = self.get_endpoint_settings(service).find_invalid_url(service) {
            let [plain, secure] = get_schemes(service);
            let cause = format!("expected a URL that starts with {plain}:// or {secure}://");
            return Err(self.create_error_at(url.span().start, cause));
        }
        if self.private_network {
            return Ok(());
        }
        self.get_endpoint(service)
            .require_tls_beyond_loopback()
            .with_context(|| self.path.display().to_string())
    }

    fn parse_document(&self) -> Result<DeTable<'_>> {
        DeTable::parse(&self.text).map(Spanned::into_inner).map_err(|error| self.convert_error(&error))
    }

    fn deserialize_value<T: DeserializeOwned>(&self, value: Spanned<DeValue>) -> Result<T> {
        T::deserialize(ValueDeserializer::from(value)).map_err(|error| self.convert_error(&error))
    }

    fn convert_error(&self, error: &toml::de::Error) -> Error {
        self.create_error_at(error.span().unwrap_or_default().start, error.message())
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct AgentName(pub String);

impl Default for AgentName {
    fn default() -> Self {
        Self("doorkeep".into())
    }
}

impl TryFrom<String> for AgentName {
    type Error = anyhow::Error;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_valid =
            name.len() <= 64 && name.contains(char::is_alphanumeric) && !name.contains(char::is_control);
        ensure!(is_valid, "a name has a letter or a digit, and at most 64 bytes");
        Ok(Self(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_text(text: &str) -> Result<Settings> {
        Settings::parse("test.toml".into(), text)
    }

    #[test]
    fn error_has_the_line_and_the_cause() {
        for (text, cause) in [
            ("name = \"a\"\nnmae = 1", "unknown field"),
            ("[relay]\nurl = \"http://x\"", "ws://"),
            ("[ingress]\nledger_days = 0", "nonzero"),
            ("[ingress]\nlisen = 0", "`max_waiting`, or `listen`"),
            ("[trust]\nlisten = 'nowhere'", "socket address"),
            ("name = 'a'\n[sesion]", "unknown field `sesion`"),
        ] {
            let error =
                parse_text(text).and_then(|it| it.reject_unknown_sections(&ServiceId::CORE)).unwrap_err();
            let message = error.to_string();
            assert!(
                message.starts_with("test.toml, line 2: ") && message.contains(cause),
                "{text}: {message}"
            );
        }
    }

    #[test]
    fn service_outside_this_crate_gets_its_section_and_endpoint() {
        let service = ServiceId::new("example", "doorkeep-example", 7499);
        let settings = parse_text("[example]\nlisten = '127.0.0.1:1'\nlimit = 3").unwrap();
        assert_eq!(
            settings.parse_section::<BTreeMap<String, u8>>(service).unwrap(),
            [("limit".into(), 3)].into()
        );
        assert_eq!(settings.get_endpoint(service).url, "http://127.0.0.1:1");
        assert!(settings.reject_unknown_sections(&[service]).is_ok());
    }

    #[test]
    fn cleartext_beyond_loopback_needs_private_network() {
        for (text, is_accepted) in [
            ("trust.listen = '0.0.0.0:1'", false),
            ("relay.listen = '[::]:1'", false),
            ("session.url = 'http://session.example.org:1'", false),
            ("ingress.url = 'http://192.0.2.1:1'", false),
            ("trust = { listen = '0.0.0.0:1', tls = { cert = 'a', key = 'b' } }", true),
            ("trust = { listen = '[::1]:1', url = 'http://localhost:1' }", true),
            ("ingress.listen = '[::1]:1'", true),
            ("relay.url = 'ws://relay.example.org/v1/connect'", true),
        ] {
            let check = |text: &str| parse_text(text).is_ok();
            assert_eq!(check(text), is_accepted, "{text}");
            assert!(check(&format!("private_network = true\n{text}")), "{text}");
        }
    }
}
