//! Splits shell text into its simple commands, so that each can be held against a profile. It knows only a small part
//! of the shell's syntax, and refuses the rest.

/// One command of a list or a pipeline.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Simple {
    /// Its words as they were written, without its redirections.
    pub text: String,
    /// The words that name the files from which it reads, and to which it writes.
    pub reads: Vec<String>,
    pub writes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Redirect {
    From,
    To,
}

#[derive(Default)]
struct Splitter {
    commands: Vec<Simple>,
    current: Simple,
    word: String,
    /// The redirection that waits for its file.
    redirect: Option<Redirect>,
}

/// The commands in `text`, or nothing if it has substitutions, subshells, comments or here-documents.
pub fn split(text: &str) -> Option<Vec<Simple>> {
    let (mut splitter, mut characters, mut quote) = (Splitter::default(), text.chars().peekable(), None);
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some('\''), '\'') | (Some('"'), '"') => {
                quote = None;
                splitter.word.push(character);
            }
            (Some('\''), _) => splitter.word.push(character),
            (_, '`') => return None,
            (_, '$') if matches!(characters.peek(), Some('(' | '{' | '[' | '\'' | '\\')) => return None,
            (_, '\\') => splitter.word.extend([character, characters.next().filter(|next| *next != '\n')?]),
            (Some(_), _) => splitter.word.push(character),
            (None, '\'' | '"') => {
                quote = Some(character);
                splitter.word.push(character);
            }
            (None, '(' | ')') => return None,
            (None, '#') if splitter.word.is_empty() => return None,
            (None, ' ' | '\t') => splitter.end_word(),
            (None, '&') if characters.peek() == Some(&'>') => splitter.end_word(),
            (None, ';' | '&' | '|' | '\n') => splitter.end_command()?,
            (None, '<') => splitter.redirect(Redirect::From)?,
            (None, '>') => {
                characters.next_if_eq(&'>');
                splitter.redirect(Redirect::To)?;
                // `2>&1` joins two streams, and names no file.
                if characters.next_if_eq(&'&').is_some() {
                    characters.next_if(char::is_ascii_digit)?;
                    characters.peek().is_none_or(|next| " \t\n;&|".contains(*next)).then_some(())?;
                    splitter.redirect = None;
                }
            }
            (None, _) => splitter.word.push(character),
        }
    }
    splitter.end_command()?;
    quote.is_none().then_some(splitter.commands)
}

impl Splitter {
    fn redirect(&mut self, redirect: Redirect) -> Option<()> {
        if self.redirect.is_none() && ["0", "1", "2"].contains(&self.word.as_str()) {
            self.word.clear();
        }
        self.end_word();
        self.redirect.replace(redirect).is_none().then_some(())
    }

    fn end_word(&mut self) {
        if self.word.is_empty() {
            return;
        }
        let word = std::mem::take(&mut self.word);
        match self.redirect.take() {
            Some(Redirect::From) => self.current.reads.push(word),
            Some(Redirect::To) => self.current.writes.push(word),
            None if self.current.text.is_empty() => self.current.text = word,
            None => self.current.text.extend([" ", &word]),
        }
    }

    fn end_command(&mut self) -> Option<()> {
        self.end_word();
        self.commands.extend(Some(std::mem::take(&mut self.current)).filter(|command| *command != Simple::default()));
        self.redirect.is_none().then_some(())
    }
}
