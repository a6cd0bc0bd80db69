//! Which annotations look like credentials. What `import` prints ends up in Git, and a preview in a pull request.

/// In a key, or before `=` or `:` in a value, once all but letters and digits are gone.
const TELLING: [&str; 14] = [
    "accesskey",
    "accountkey",
    "apikey",
    "authkey",
    "authorization",
    "credential",
    "kubeconfig",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "secret",
    "sharedkey",
    "token",
];

/// Too short to look for inside other words.
const TELLING_WORDS: [&str; 6] = ["auth", "creds", "pass", "psk", "pwd", "sig"];

/// How the tokens of well-known issuers begin. The first is a JWT's.
const PREFIXES: [&str; 11] =
    ["eyJ", "AKIA", "ASIA", "AIza", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xox", "sk-"];
const SHORTEST_TOKEN: usize = 16;
const SHORTEST_RANDOM: usize = 24;
const SHORTEST_HEX: usize = 32;

fn is_telling(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    let joined = words.concat();
    TELLING.iter().any(|word| joined.contains(word)) || words.iter().any(|word| TELLING_WORDS.contains(word))
}

/// Such as `password=…` or `"token": …`.
fn names_a_credential(value: &str) -> bool {
    let before_a_value = value.rsplit(['=', ':']).skip(1);
    before_a_value.filter_map(|text| text.split_whitespace().last()).any(is_telling)
}

fn has_login(value: &str) -> bool {
    let mut hosts = value.split("://").skip(1).filter_map(|rest| rest.split(['/', ' ', '\n']).next());
    hosts.any(|host| host.contains('@'))
}

fn is_random(run: &str) -> bool {
    let has = |class: fn(&u8) -> bool| run.as_bytes().iter().any(class);
    let is_mixed = has(u8::is_ascii_lowercase) && has(u8::is_ascii_uppercase) && has(u8::is_ascii_digit);
    let is_hex = run.bytes().all(|byte| byte.is_ascii_hexdigit()) && has(u8::is_ascii_digit);
    (is_mixed && run.len() >= SHORTEST_RANDOM) || (is_hex && run.len() >= SHORTEST_HEX)
}

fn is_bootstrap_token(word: &str) -> bool {
    let is_part = |part: &str, length| {
        part.len() == length && part.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    };
    word.split_once('.').is_some_and(|(id, secret)| is_part(id, 6) && is_part(secret, 16))
}

/// Base64 in either alphabet. A path has the same characters, but few capitals.
fn is_base64(word: &str) -> bool {
    let capitals = word.bytes().filter(u8::is_ascii_uppercase).count();
    is_random(word) && capitals * 4 >= word.len()
}

fn has_token(value: &str) -> bool {
    let runs =
        |also: &'static str| value.split(move |c: char| !c.is_ascii_alphanumeric() && !also.contains(c));
    let is_issued =
        |word: &str| word.len() >= SHORTEST_TOKEN && PREFIXES.iter().any(|prefix| word.starts_with(prefix));
    runs("").any(is_random)
        || runs("+/-_").any(is_base64)
        || runs("-_.").any(|word| is_issued(word) || is_bootstrap_token(word))
}

pub fn looks_secret(key: &str, value: &str) -> bool {
    is_telling(key)
        || value.contains("PRIVATE KEY")
        || value.to_ascii_lowercase().contains("bearer ")
        || names_a_credential(value)
        || has_login(value)
        || has_token(value)
}
