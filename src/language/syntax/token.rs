//! The lexer, which hands out one token at a time.

use crate::language::limits::LONGEST_NAME;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Name,
    Keyword,
    Number,
    Text,
    Sign,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
}

/// Text that is no token.
pub struct Fault<'a> {
    pub span: &'a str,
    pub message: String,
    pub hint: Option<&'static str>,
}

#[derive(Clone)]
pub struct Lexer<'a> {
    rest: &'a str,
}

#[rustfmt::skip]
fn is_keyword(word: &str) -> bool {
    matches!(
        word,
        "algorithm" | "and" | "annotation" | "block" | "break" | "class" | "connect" | "connector" | "constant"
        | "constrainedby" | "der" | "discrete" | "each" | "else" | "elseif" | "elsewhen" | "encapsulated" | "end"
        | "enumeration" | "equation" | "expandable" | "extends" | "external" | "false" | "final" | "flow" | "for"
        | "function" | "if" | "import" | "impure" | "in" | "initial" | "inner" | "input" | "loop" | "model" | "not"
        | "operator" | "or" | "outer" | "output" | "package" | "parameter" | "partial" | "protected" | "public"
        | "pure" | "record" | "redeclare" | "replaceable" | "return" | "stream" | "then" | "true" | "type" | "when"
        | "while" | "within"
    )
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text }
    }

    #[inline]
    pub fn token(&mut self) -> Result<Token<'a>, Fault<'a>> {
        self.skip_blanks()?;
        let (kind, length) = match self.rest.as_bytes() {
            [] => (Kind::End, 0),
            [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
                let length = self.run(0, |byte| byte.is_ascii_alphanumeric() || byte == b'_');
                (if is_keyword(&self.rest[..length]) { Kind::Keyword } else { Kind::Name }, length)
            }
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, self.number()),
            [b'"', ..] => (Kind::Text, self.quoted(b'"').ok_or_else(|| self.unclosed(1, "string"))?),
            [b'\'', ..] => (Kind::Name, self.quoted(b'\'').ok_or_else(|| self.unclosed_name())?),
            [b'*', b'*', ..] => return Err(self.stranger(2)),
            [b'.', b'+' | b'-' | b'*' | b'/' | b'^', ..] | [b'<' | b'>' | b'=' | b':', b'=', ..] | [b'<', b'>', ..] => {
                (Kind::Sign, 2)
            }
            [b'(' | b')' | b'[' | b']' | b'{' | b'}' | b',' | b';' | b':' | b'.', ..] => (Kind::Sign, 1),
            [b'=' | b'<' | b'>' | b'+' | b'-' | b'*' | b'/' | b'^', ..] => (Kind::Sign, 1),
            _ => return Err(self.stranger(self.rest.ceil_char_boundary(1))),
        };
        if kind == Kind::Name && length > LONGEST_NAME {
            let message = format!("this name is longer than the limit of {LONGEST_NAME} letters");
            return Err(Fault { span: &self.rest[..1], message, hint: None });
        }
        let (text, rest) = self.rest.split_at(length);
        self.rest = rest;
        Ok(Token { kind, text })
    }

    #[inline]
    fn skip_blanks(&mut self) -> Result<(), Fault<'a>> {
        loop {
            self.rest = self.rest.trim_ascii_start();
            let length = match self.rest.as_bytes() {
                [b'/', b'/', ..] => self.run(2, |byte| byte != b'\n' && byte != b'\r'),
                [b'/', b'*', ..] => self.rest[2..].find("*/").ok_or_else(|| self.unclosed(2, "comment"))? + 4,
                [b'!'..=b'~', ..] => return Ok(()),
                _ => match self.rest.chars().next() {
                    Some(letter) if letter.is_whitespace() || letter == '\u{feff}' => letter.len_utf8(),
                    _ => return Ok(()),
                },
            };
            self.rest = &self.rest[length..];
        }
    }

    /// The end of the run of bytes that begins at `from`.
    fn run(&self, from: usize, belongs: impl Fn(u8) -> bool) -> usize {
        from + self.rest.as_bytes()[from..].iter().take_while(|&&byte| belongs(byte)).count()
    }

    fn number(&self) -> usize {
        let bytes = self.rest.as_bytes();
        let digits = |from| self.run(from, |byte| byte.is_ascii_digit());
        let mut end = digits(0);
        // In `1./x` the point belongs to the operator.
        if bytes.get(end) == Some(&b'.') && !matches!(bytes.get(end + 1), Some(b'*' | b'/' | b'^')) {
            end = digits(end + 1);
        }
        match bytes[end..] {
            [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits(end + 2),
            _ => end,
        }
    }

    fn quoted(&self, quote: u8) -> Option<usize> {
        let mut end = 1;
        loop {
            // A name ends with its line.
            let stop = if quote == b'\'' { b'\n' } else { quote };
            end += memchr::memchr3(quote, b'\\', stop, self.rest.as_bytes().get(end..)?)?;
            match self.rest.as_bytes()[end] {
                b'\\' => end += 2,
                byte => return (byte == quote).then_some(end + 1),
            }
        }
    }

    #[cold]
    fn unclosed(&self, length: usize, what: &str) -> Fault<'a> {
        Fault { span: &self.rest[..length], message: format!("this {what} is never closed"), hint: None }
    }

    fn unclosed_name(&self) -> Fault<'a> {
        let hint = Some("a derivative is written `der(x)`, and a transpose `transpose(A)`");
        Fault { hint, ..self.unclosed(1, "quoted name") }
    }

    #[cold]
    fn stranger(&self, length: usize) -> Fault<'a> {
        let span = &self.rest[..length];
        let hint = match span {
            "**" | "²" | "³" => Some("a power is written `x^2`"),
            "!" | "~" | "≠" => Some("write `not a` and `a <> b`"),
            "&" | "|" => Some("write `and` and `or`"),
            "#" | "%" => Some("a comment begins with `//`"),
            "−" | "–" | "—" => Some("write a plain `-`"),
            "×" | "·" | "⋅" => Some("write `*`"),
            "“" | "”" | "„" => Some("write a plain `\"`"),
            _ if span.chars().all(char::is_alphabetic) => Some("a name with such letters needs single quotes: `'Δp'`"),
            _ => None,
        };
        Fault { span, message: format!("unexpected `{}`", span.escape_debug()), hint }
    }
}
