//! The files and links that `--asset` names, and how they are added to a draft.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use donewhen_shared::brief::{Asset, MAX_ASSET_BYTES, SPEC};
use donewhen_shared::git::Repo;
use donewhen_shared::record::{self, LOCAL_LIST};
use donewhen_shared::secrets::Secrets;
use donewhen_shared::{Error, OrLog, Result, text};
use reqwest::Url;

use crate::draft::{self, Assets, INTERVIEW};
use crate::notes::Notes;

const LINKS: &str = "links.md";
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(30);

/// Files are read at once, so that a wrong path is found before any agent is paid.
#[derive(Default)]
pub struct UserAssets {
    /// Each with its name among the assets, and where it came from.
    files: Vec<(String, PathBuf, Asset)>,
    links: Vec<Url>,
}

impl UserAssets {
    pub fn read(arguments: &[String]) -> Result<Self> {
        let mut assets = Self::default();
        for typed in arguments {
            let path = Path::new(typed);
            let name = plain_name(&path.file_name().unwrap_or_default().to_string_lossy());
            if typed.contains("://") {
                let url =
                    Url::parse(typed).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
                assets.links.push(url.ok_or_else(|| {
                    Error::usage(format!("{} is not a web address", text::one_line(typed, 100)))
                        .hint("give a file, or a link that starts with https://")
                })?);
            } else if path.is_dir() {
                let inside = draft::read_assets(path)?.into_iter();
                let inside = inside.filter(|(file, _)| !draft::may_be_secret(file));
                assets.files.extend(
                    inside.map(|(file, it)| (format!("{name}/{file}"), path.join(file), it)),
                );
            } else {
                assets.files.push((name, path.to_owned(), draft::read_asset(path)?));
            }
        }
        Ok(assets)
    }

    pub fn has_links(&self) -> bool {
        !self.links.is_empty()
    }

    /// Adds it all to `assets` and `notes`. Returns a warning for each link that could not be fetched.
    pub fn add_to(
        self,
        repo: &Repo,
        assets: &mut Assets,
        notes: &mut Notes,
    ) -> Result<Vec<String>> {
        add_spec(assets, notes);
        let mut warnings = Vec::new();
        let mut added: Vec<_> =
            self.files.into_iter().map(|(name, path, it)| (add(assets, &name, it), path)).collect();
        for mut url in self.links {
            let fetched = download(&url);
            // The list of links is committed, and a query or a fragment often grants access.
            let login_removed = url.set_username("").and(url.set_password(None));
            login_removed.map_err(|()| "it has no host").or_log("remove a link's login");
            url.set_query(None);
            url.set_fragment(None);
            let outcome = match fetched {
                Ok((name, bytes)) => {
                    let name = add(assets, &name, Asset { bytes, executable: false });
                    added.push((name.clone(), PathBuf::new()));
                    format!("saved as {name}")
                }
                Err(why) => {
                    warnings.push(format!(
                        "Could not fetch {url} ({why}), so only the link is kept. If agents must \
                         see it, export it and give the file."
                    ));
                    "could not be fetched".to_owned()
                }
            };
            let empty = Asset { bytes: Vec::new(), executable: false };
            let list = assets.entry(LINKS.into()).or_insert(empty);
            let line = format!("- <{url}>: {outcome}\n");
            if !String::from_utf8_lossy(&list.bytes).contains(&line) {
                list.bytes.extend(line.bytes());
            }
            notes.given.insert(LINKS.into());
        }
        let files: Vec<_> =
            added.iter().map(|(name, path)| (path.clone(), &assets[name].bytes[..])).collect();
        let reasons = record::why_local(repo, &Secrets::from_env(&repo.env), &files)?;
        for ((name, _), why) in added.into_iter().zip(reasons) {
            notes.local_assets.extend(why.map(|why| (name.clone(), why)));
            notes.given.insert(name.clone());
            notes.newly_given.insert(name);
        }
        Ok(warnings)
    }
}

/// Builders and the gate get the spec itself, since a brief cannot hold its every detail.
fn add_spec(assets: &mut Assets, notes: &mut Notes) {
    let Some(spec) = notes.spec.as_ref().filter(|_| notes.spec_asset.is_none()) else { return };
    let ending = Path::new(&spec.name)
        .extension()
        .map_or("txt".into(), |it| plain_name(&it.to_string_lossy()));
    let name = add(
        assets,
        &format!("{SPEC}.{ending}"),
        Asset { bytes: spec.text.clone().into(), executable: false },
    );
    notes.local_assets.extend(notes.local_spec.map(|why| (name.clone(), why)));
    notes.given.insert(name.clone());
    notes.newly_given.insert(name.clone());
    notes.spec_asset = Some(name);
}

/// Adds an asset under a name that no other file has in any letter case, and returns that name.
pub fn add(assets: &mut Assets, name: &str, asset: Asset) -> String {
    let (stem, dot_extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
    let is_free = |name: &String| {
        let clashes = |(other, it): (&String, &Asset)| {
            other.to_lowercase() == name.to_lowercase() && (other != name || *it != asset)
        };
        ![INTERVIEW, LINKS, LOCAL_LIST].contains(&&*name.to_lowercase())
            && !assets.iter().any(clashes)
    };
    let numbered = (2..).map(|number| format!("{stem}-{number}{dot_extension}"));
    let name = [name.to_owned()].into_iter().chain(numbered).find(is_free).unwrap_or_default();
    assets.insert(name.clone(), asset);
    name
}

/// A name that needs no quoting in a check.
pub fn plain_name(name: &str) -> String {
    let is_plain = |it: char| it.is_alphanumeric() || "._".contains(it);
    let parts: Vec<_> = name.split(|it| !is_plain(it)).filter(|part| !part.is_empty()).collect();
    let name = parts.join("-");
    let name = name.trim_start_matches(['.', '-']);
    let name = &name[name.ceil_char_boundary(name.len().saturating_sub(100))..];
    if name.is_empty() { "asset".into() } else { name.into() }
}

fn download(url: &Url) -> std::result::Result<(String, Vec<u8>), String> {
    let cause = |error: reqwest::Error| match error.status() {
        Some(status) => status.to_string(),
        None if error.is_timeout() => "no answer in time".into(),
        None => "no connection".into(),
    };
    let client = reqwest::blocking::Client::builder().timeout(DOWNLOAD_TIMEOUT);
    let client = client.user_agent(concat!("donewhen/", env!("CARGO_PKG_VERSION"))).build();
    let response = client.and_then(|it| it.get(url.clone()).send()?.error_for_status());
    let response = response.map_err(cause)?;
    let kind = response.headers().get("content-type").and_then(|it| it.to_str().ok());
    let kind = kind.and_then(|it| it.split(['/', ';', '+']).nth(1));
    let mut name =
        plain_name(url.path().trim_end_matches('/').rsplit('/').next().unwrap_or_default());
    if let Some(kind) = kind.filter(|_| !name.contains('.')) {
        name = format!("{name}.{}", if kind == "plain" { "txt".into() } else { plain_name(kind) });
    }
    let (mut bytes, limit) = (Vec::new(), MAX_ASSET_BYTES as u64);
    let announced = response.content_length().unwrap_or(0);
    if announced <= limit {
        response.take(limit + 1).read_to_end(&mut bytes).map_err(|_| "the transfer broke off")?;
    }
    if announced.max(bytes.len() as u64) > limit {
        Err("over 25 MiB".into())
    } else {
        Ok((name, bytes))
    }
}

#[test]
fn assets_get_plain_names_that_never_clash() {
    assert_eq!(plain_name("Capture d’écran (2).png"), "Capture-d-écran-2-.png");
    assert_eq!([plain_name(".."), plain_name("-rf"), plain_name(".git")], ["asset", "rf", "git"]);
    let mut assets = Assets::new();
    let files = [("a.png", 1), ("a.png", 1), ("A.png", 2), ("interview.md", 3)];
    let names = files
        .map(|(name, byte)| add(&mut assets, name, Asset { bytes: vec![byte], executable: false }));
    assert_eq!(names, ["a.png", "a.png", "A-2.png", "interview-2.md"]);
}
