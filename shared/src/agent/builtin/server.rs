//! Finds the address and the key of the server that the built-in agent calls.

use std::sync::LazyLock;

use reqwest::Url;
use serde::Deserialize;

use super::dialect::Dialect;
use crate::env::Env;
use crate::{Error, Result};

/// An entry of presets.toml, which explains the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preset {
    pub name: String,
    #[serde(default)]
    pub dialect: Dialect,
    pub url: String,
    pub key: String,
    models: Option<[String; 3]>,
    context: Option<u64>,
    #[serde(default)]
    pub local: bool,
    #[serde(default)]
    pub reports_cost: bool,
    #[serde(default)]
    pub extra: serde_json::Map<String, serde_json::Value>,
}

pub static PRESETS: LazyLock<Vec<Preset>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct PresetFile {
        preset: Vec<Preset>,
    }
    toml::from_str::<PresetFile>(include_str!("presets.toml")).expect("valid presets").preset
});

impl Preset {
    pub fn url_variable(&self) -> String {
        format!("{}_BASE_URL", self.name.to_uppercase())
    }
}

pub struct ApiServer {
    pub preset: &'static Preset,
    url: Url,
    pub key: Option<String>,
    /// Cheap, mid-range and strong.
    pub models: Option<[String; 3]>,
    pub context: Option<u64>,
}

impl ApiServer {
    pub fn new(preset: &'static Preset, base_url: Option<&str>, env: &Env) -> Result<Self> {
        let variable = preset.url_variable();
        let moved = base_url.or(env.get(&variable));
        let url = api_root(moved.unwrap_or(&preset.url)).ok_or_else(|| {
            let source = if base_url.is_some() { "`base-url`" } else { &variable };
            Error::usage(format!("{source} is not an HTTP address"))
                .hint("write it whole, such as http://localhost:8080/v1")
        })?;
        let is_default_url = url.as_str() == preset.url;
        let key = env.get(&preset.key).map(str::trim).filter(|key| !key.is_empty());
        if key.is_none() && is_default_url && !preset.local {
            return Err(Error::usage(format!("the agent `{}` needs a key", preset.name))
                .hint(format!("export {}, or {variable} for a server of your own", preset.key)));
        }
        if key.is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(Error::usage(format!("{} holds a character that no key has", preset.key))
                .hint("copy the key again, alone"));
        }
        // `openai` also stands for any other server. For other presets, a key means a gateway.
        let same_models = is_default_url || (key.is_some() && preset.name != "openai");
        Ok(Self {
            preset,
            url,
            key: key.map(String::from),
            models: preset.models.clone().filter(|_| same_models),
            context: preset.context.filter(|_| same_models),
        })
    }

    pub fn endpoint(&self, path: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{path}", self.url.path()));
        url
    }

    /// For messages: the rest of an address may hold a password.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub fn is_on_this_machine(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
    }
}

/// People give the host alone, the API's root or one of its endpoints.
fn api_root(typed: &str) -> Option<Url> {
    let mut url =
        Url::parse(typed.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()))?;
    let path = url.path().trim_end_matches('/');
    let endpoints = ["/chat/completions", "/messages", "/responses"];
    let root = endpoints.iter().find_map(|it| path.strip_suffix(it)).unwrap_or(path).to_owned();
    // Anthropic's own clients add the version, so its gateways are quoted without one.
    let lacks_version = root.is_empty() || root.ends_with("/anthropic");
    url.set_path(&if lacks_version { root + "/v1" } else { root });
    Some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_reads_the_same_however_it_is_cut() {
        for typed in ["", "/", "/v1", "/v1/", "/v1/chat/completions", "/v1/messages "] {
            let root = api_root(&format!("http://localhost:1{typed}")).unwrap();
            assert_eq!(root.as_str(), "http://localhost:1/v1");
        }
        assert_eq!(api_root("localhost:8080"), None);
        for preset in PRESETS.iter() {
            assert_eq!(api_root(&preset.url).unwrap().as_str(), preset.url);
        }
    }
}
