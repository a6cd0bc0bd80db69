//! Reads a kubeconfig that a tenant may have written.
//!
//! kube would run its commands and read its files, so a fresh `Config` is built from inline fields alone.
//! No error quotes the input.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::Config;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refused {
    #[error("is not a kubeconfig")]
    Garbage,
    #[error("has no current-context that names one of its clusters and users")]
    NoContext,
    #[error("uses \"{0}\", which is refused")]
    Field(&'static str),
    #[error("has a \"server\" that is not a plain https URL")]
    NotHttps,
    #[error("has a \"{0}\" that is not valid")]
    Invalid(&'static str),
    #[error("has neither a token nor a client certificate and key")]
    NoCredentials,
}

const REFUSED_CLUSTER_FIELDS: [&str; 3] = ["certificate-authority", "proxy-url", "insecure-skip-tls-verify"];
/// Ignoring the `as` fields would give us more rights than the author meant us to have.
const REFUSED_USER_FIELDS: [&str; 11] = [
    "exec",
    "auth-provider",
    "tokenFile",
    "client-certificate",
    "client-key",
    "username",
    "password",
    "as",
    "as-uid",
    "as-groups",
    "as-user-extra",
];

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct File {
    current_context: Option<String>,
    clusters: Vec<Named<Cluster>>,
    users: Vec<Named<User>>,
    contexts: Vec<Named<Context>>,
}

#[derive(Deserialize)]
struct Named<T> {
    name: String,
    #[serde(alias = "cluster", alias = "user", alias = "context")]
    body: T,
}

#[derive(Deserialize)]
struct Context {
    cluster: String,
    user: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Cluster {
    server: String,
    certificate_authority_data: Option<String>,
    tls_server_name: Option<String>,
    #[serde(flatten)]
    other: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct User {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    #[serde(flatten)]
    other: Map<String, Value>,
}

fn named<T>(list: Vec<Named<T>>, name: &str) -> Result<T, Refused> {
    list.into_iter().find(|item| item.name == name).map(|item| item.body).ok_or(Refused::NoContext)
}

fn refuse(fields: &Map<String, Value>, names: &[&'static str]) -> Result<(), Refused> {
    // Tools that write every field give the unused ones these values.
    let is_set = |value: &Value| !(value.is_null() || *value == false || *value == "");
    names
        .iter()
        .find(|name| fields.get(**name).is_some_and(is_set))
        .map_or(Ok(()), |name| Err(Refused::Field(name)))
}

fn filled(field: Option<String>) -> Option<String> {
    field.filter(|text| !text.is_empty())
}

fn certificates(field: &'static str, data: &str) -> Result<Vec<Vec<u8>>, Refused> {
    let pem = STANDARD
        .decode(data.split_ascii_whitespace().collect::<String>())
        .map_err(|_| Refused::Invalid(field))?;
    let all: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(&pem).map(|der| der.map(|der| der.to_vec())).collect();
    all.ok().filter(|all| !all.is_empty()).ok_or(Refused::Invalid(field))
}

pub(crate) fn parse(yaml: &[u8]) -> Result<Config, Refused> {
    let file: File = serde_saphyr::from_slice(yaml).map_err(|_| Refused::Garbage)?;
    let only =
        || (file.contexts.len() == 1).then(|| file.contexts.first().map(|context| context.name.clone()))?;
    let current = filled(file.current_context).or_else(only).ok_or(Refused::NoContext)?;
    let context = named(file.contexts, &current)?;
    let cluster = named(file.clusters, &context.cluster)?;
    let user = named(file.users, &context.user)?;
    refuse(&cluster.other, &REFUSED_CLUSTER_FIELDS)?;
    refuse(&user.other, &REFUSED_USER_FIELDS)?;

    let url: http::Uri = cluster.server.parse().map_err(|_| Refused::NotHttps)?;
    let is_plain =
        url.authority().is_some_and(|authority| !authority.as_str().contains('@')) && url.query().is_none();
    if url.scheme() != Some(&http::uri::Scheme::HTTPS) || !is_plain {
        return Err(Refused::NotHttps);
    }
    let mut config = Config::new(url);
    config.proxy_url = None;
    config.tls_server_name = filled(cluster.tls_server_name);
    let authority = filled(cluster.certificate_authority_data);
    config.root_cert = authority.map(|data| certificates("certificate-authority-data", &data)).transpose()?;

    let token = filled(user.token);
    // kube panics on a token that can't be a header's value.
    if token.as_ref().is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) {
        return Err(Refused::Invalid("token"));
    }
    match (filled(user.client_certificate_data), filled(user.client_key_data)) {
        (Some(certificate), Some(key)) => {
            certificates("client-certificate-data", &certificate)?;
            config.auth_info.client_certificate_data = Some(certificate);
            config.auth_info.client_key_data = Some(key.into());
        }
        _ if token.is_none() => return Err(Refused::NoCredentials),
        _ => {}
    }
    config.auth_info.token = token.map(Into::into);
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kubeconfig(cluster: &str, user: &str) -> Result<Config, Refused> {
        let yaml = format!(
            "current-context: c\ncontexts: [{{name: c, context: {{cluster: k, user: u}}}}]\n\
             clusters: [{{name: k, cluster: {{{cluster}}}}}]\nusers: [{{name: u, user: {{{user}}}}}]\n"
        );
        parse(yaml.as_bytes())
    }

    const SERVER: &str = "server: 'https://127.0.0.1:6443'";

    #[test]
    fn an_inline_token_is_accepted_beside_unset_fields() {
        let config =
            kubeconfig(&format!("{SERVER}, insecure-skip-tls-verify: false"), "token: t, exec: null")
                .unwrap();
        assert_eq!(config.cluster_url, "https://127.0.0.1:6443/");
        assert!(
            config.auth_info.token.is_some()
                && config.auth_info.exec.is_none()
                && !config.accept_invalid_certs
        );
    }

    #[test]
    fn whatever_would_run_or_read_or_redirect_is_refused_by_name() {
        for (field, value) in [
            ("exec", "{apiVersion: client.authentication.k8s.io/v1, command: get-token}"),
            ("auth-provider", "{name: oidc}"),
            ("tokenFile", "/token"),
            ("client-certificate", "/tls.crt"),
            ("client-key", "/tls.key"),
            ("username", "admin"),
            ("password", "secret"),
            ("as", "viewer"),
            ("as-uid", "'7'"),
            ("as-groups", "[viewers]"),
            ("as-user-extra", "{scopes: [view]}"),
        ] {
            let refusal = kubeconfig(SERVER, &format!("token: t, {field}: {value}")).err();
            assert_eq!(refusal, Some(Refused::Field(field)));
        }
        for (field, value) in [
            ("certificate-authority", "/ca.crt"),
            ("proxy-url", "'http://127.0.0.1:3128'"),
            ("insecure-skip-tls-verify", "true"),
        ] {
            let refusal = kubeconfig(&format!("{SERVER}, {field}: {value}"), "token: t").err();
            assert_eq!(refusal, Some(Refused::Field(field)));
        }
    }

    #[test]
    fn aliases_that_would_expand_to_gigabytes_are_garbage() {
        let level = |n: usize| format!("a{n}: &a{n} [{}]", format!("*a{},", n - 1).repeat(10));
        let levels: Vec<_> = (1..10).map(level).collect();
        let user = format!("token: t, a0: &a0 [x], {}", levels.join(", "));
        assert_eq!(kubeconfig(SERVER, &user).err(), Some(Refused::Garbage));
    }

    #[test]
    fn malformed_fields_are_refused() {
        for (cluster, user, refusal) in [
            ("server: 'http://127.0.0.1'", "token: t", Refused::NotHttps),
            ("server: 'https://a:b@127.0.0.1'", "token: t", Refused::NotHttps),
            (SERVER, r#"token: "a\nb""#, Refused::Invalid("token")),
            (SERVER, "", Refused::NoCredentials),
            (
                &format!("{SERVER}, certificate-authority-data: bm8="),
                "token: t",
                Refused::Invalid("certificate-authority-data"),
            ),
        ] {
            assert_eq!(kubeconfig(cluster, user).err(), Some(refusal), "{cluster} {user}");
        }
        assert_eq!(parse(b"\xff\x00 [").err(), Some(Refused::Garbage));
    }
}
