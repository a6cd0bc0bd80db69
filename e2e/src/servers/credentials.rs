//! The lab's certificate authority, and kubeconfigs.

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

/// Made afresh for each lab, and trusted by all its servers.
pub(crate) struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, in PEM.
#[derive(Clone)]
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

/// An API server verifies the client's certificate for every request, and Go is slow at rcgen's default, P-384.
fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
}

impl Authority {
    pub fn new() -> Result<Self> {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "lab authority");
        Ok(Self(CertifiedIssuer::self_signed(params, new_key()?)?))
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn base64(&self) -> String {
        BASE64_STANDARD.encode(self.pem())
    }

    pub fn loopback_server(&self) -> Result<Identity> {
        let params = CertificateParams::new(["127.0.0.1".into(), "localhost".into()])?;
        self.sign(params, ExtendedKeyUsagePurpose::ServerAuth)
    }

    pub fn user(&self, name: &str, group: &str) -> Result<Identity> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.distinguished_name.push(DnType::OrganizationName, group);
        self.sign(params, ExtendedKeyUsagePurpose::ClientAuth)
    }

    fn sign(&self, mut params: CertificateParams, purpose: ExtendedKeyUsagePurpose) -> Result<Identity> {
        params.extended_key_usages = vec![purpose];
        let key = new_key()?;
        Ok(Identity { certificate: params.signed_by(&key, &self.0)?.pem(), key: key.serialize_pem() })
    }
}

/// One server and one user, all inline.
#[derive(Clone)]
pub struct Kubeconfig {
    server: String,
    authority: String,
    user: Value,
    namespace: String,
}

impl Kubeconfig {
    pub(crate) fn new(port: u16, authority: &Authority, identity: &Identity) -> Self {
        let user = json!({
            "client-certificate-data": BASE64_STANDARD.encode(&identity.certificate),
            "client-key-data": BASE64_STANDARD.encode(&identity.key),
        });
        Self { server: String::new(), authority: authority.pem(), user, namespace: "default".into() }
            .at_port(port)
    }

    /// The same user at another loopback port, such as a [`crate::Relay`]'s.
    #[must_use]
    pub fn at_port(self, port: u16) -> Self {
        Self { server: format!("https://127.0.0.1:{port}"), ..self }
    }

    #[must_use]
    pub fn with_token(self, token: &str) -> Self {
        Self { user: json!({"token": token}), ..self }
    }

    #[must_use]
    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    /// The document, which a scenario may spoil before it hands it on.
    pub fn to_json(&self) -> Value {
        let authority = BASE64_STANDARD.encode(&self.authority);
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": {"server": self.server, "certificate-authority-data": authority}}],
            "users": [{"name": "lab", "user": self.user}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab", "namespace": self.namespace}}],
            "current-context": "lab",
        })
    }

    pub fn client(&self) -> Result<kube::Client> {
        // Not through kube's loader, which would take a proxy from the environment.
        let mut config = kube::Config::new(self.server.parse()?);
        config.root_cert = Some(vec![CertificateDer::from_pem_slice(self.authority.as_bytes())?.to_vec()]);
        config.auth_info = serde_json::from_value(self.user.clone())?;
        config.default_namespace.clone_from(&self.namespace);
        Ok(config.try_into()?)
    }
}

impl std::fmt::Display for Kubeconfig {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#}", self.to_json())
    }
}
