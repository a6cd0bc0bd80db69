//! Which values stay out of a report. Bootstrap data holds credentials, and a report ends up in a pull request.

/// A field with one of these in its path holds free text, or is named like a credential.
const TELLING: [&str; 21] = [
    "apikey",
    "accesskey",
    "auth",
    "cloudinit",
    "command",
    "content",
    "credential",
    "customdata",
    "env",
    "files",
    "ignition",
    "keydata",
    "manifest",
    "pass",
    "privatekey",
    "script",
    "secret",
    "sharedkey",
    "token",
    "userdata",
    "users",
];

const MAX_SHOWN: usize = 160;

pub fn is_telling(path: &str) -> bool {
    let path = path.to_lowercase();
    // The last part alone can show that a field is harmless, whatever it is under.
    let is_plain = [".path", ".permissions", ".owner", ".name"].iter().any(|end| path.ends_with(end));
    !is_plain && TELLING.iter().any(|word| path.contains(word))
}

/// Whether a value is short enough, and plain enough, to be a setting.
pub fn is_setting(value: &str) -> bool {
    let has_login = value.contains("://") && value.contains('@');
    value.len() <= MAX_SHOWN && !value.contains('\n') && !has_login && !is_telling(value)
}
