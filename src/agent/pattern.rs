//! One entry of a profile's `commands`. Only a last `*` is special: adapters write the rest as literal text.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pattern<'a> {
    Exact(&'a str),
    /// `cargo test *`: these words, alone or with more arguments.
    Words(&'a str),
    /// `npm run test:*`: whatever starts so.
    Prefix(&'a str),
}

impl<'a> Pattern<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let text = text.trim();
        if text.is_empty() || text.contains(char::is_control) {
            return Err(format!("{text:?} cannot be in `commands`: each entry is one command on one line"));
        }
        Ok(match text.strip_suffix('*') {
            Some(words) if words.ends_with(' ') => Self::Words(words.trim_end()),
            Some(prefix) => Self::Prefix(prefix),
            None => Self::Exact(text),
        })
    }

    /// Whether it allows this one simple command.
    pub fn matches(self, command: &str) -> bool {
        match self {
            Self::Exact(text) => command == text,
            Self::Words(text) => {
                command.strip_prefix(text).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
            }
            Self::Prefix(text) => command.starts_with(text),
        }
    }

    /// The pattern in a syntax where `*` is a wildcard, with its literal part passed through `escape`.
    pub fn wildcard(self, escape: impl Fn(&str) -> String) -> String {
        match self {
            Self::Exact(text) => escape(text),
            Self::Words(text) => format!("{} *", escape(text)),
            Self::Prefix(text) => format!("{}*", escape(text)),
        }
    }
}

/// Refuses an entry of `commands` that no agent could be given.
pub fn check_command(text: &str) -> Result<(), String> {
    Pattern::parse(text).map(drop)
}
