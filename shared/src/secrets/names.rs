//! The names of variables and files that hold secrets.

const KINDS_OF_KEY: [&str; 10] =
    ["", "API", "ACCESS", "SECRET", "PRIVATE", "AUTH", "APP", "LICENSE", "MASTER", "SSH"];
const ENDINGS: [&str; 7] =
    ["TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY"];
/// `TOKEN_URL` says where a secret is, and holds none.
const PLACES: [&str; 7] = ["URL", "URI", "ENDPOINT", "PATH", "FILE", "DIR", "NAME"];
const TEMPLATE_ENDINGS: [&str; 5] = [".example", ".sample", ".template", ".dist", ".defaults"];

pub fn is_dotenv(name: &str) -> bool {
    (name == ".env" || name.starts_with(".env."))
        && !TEMPLATE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

pub(super) fn is_secret(name: &str) -> bool {
    let words = words(name);
    let is_secret_word = |word: &String| {
        let kind = word.strip_suffix("KEY").or(word.strip_suffix("KEYS"));
        kind.is_some_and(|kind| KINDS_OF_KEY.contains(&kind))
            || ENDINGS.iter().any(|ending| word.ends_with(ending))
            || word == "PAT"
    };
    // A lone PWD is the working folder, and GIT_CONFIG_KEY_0 holds the name of a setting.
    matches!(&words[..], [_, .., last] if ["PWD", "PASS", "AUTH"].contains(&last.as_str()))
        || name == "_auth"
        || !name.starts_with("GIT_CONFIG_KEY_") && words.iter().any(is_secret_word)
}

/// Whether a name that looks like a secret's is that of something that code may well hold.
pub(super) fn is_harmless(name: &str) -> bool {
    let words = words(name);
    words.last().is_some_and(|last| PLACES.contains(&last.as_str()))
        || words.iter().any(|word| word == "PUBLIC" || word == "PUBLISHABLE")
}

/// The words of a name in any style, in capitals.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push('_');
        }
        spaced.push(letter);
    }
    let words = spaced.split(|it: char| !it.is_alphabetic()).filter(|it| !it.is_empty());
    words.map(str::to_uppercase).collect()
}

#[test]
fn names_count_by_word() {
    for name in ["MY_API_KEY", "APIKEY", "PGPASSWORD", "authToken", "KEY2", "DB_PASS", "GH_PAT"] {
        assert!(is_secret(name), "{name}");
    }
    for name in ["KEYBOARD", "MONKEY", "TOKENIZERS_PARALLELISM", "PWD", "MAX_TOKENS", "PATH"] {
        assert!(!is_secret(name), "{name}");
    }
}
