//! Splits a sentence into code spans, words and punctuation, keeping paths whole.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Code(&'a str),
    Word(&'a str),
    Comma,
    /// `;`, `·` or `|`
    Clause,
    /// A dash, a colon or a full stop: what follows is commentary.
    Stop,
    Open,
    Close,
}

pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let length = if first == '`' {
            let inner = rest.trim_start_matches('`');
            let (code, after) = inner.split_at(inner.find('`').unwrap_or(inner.len()));
            tokens.push(Token::Code(code.trim()));
            rest.len() - after.trim_start_matches('`').len()
        } else if let Some(token) = wide_mark(first) {
            tokens.push(token);
            first.len_utf8()
        } else {
            let length = word_length(rest);
            push_word(&rest[..length], &mut tokens);
            length
        };
        rest = rest[length..].trim_start();
    }
    tokens
}

/// The tokens outside brackets.
pub fn unbracketed<'a>(tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    let mut depth = 0_usize;
    let outside = |token: &Token| {
        match token {
            Token::Open => depth += 1,
            Token::Close => depth = depth.saturating_sub(1),
            _ => return depth == 0,
        }
        false
    };
    tokens.iter().copied().filter(outside).collect()
}

/// Marks that need no space around them.
fn wide_mark(c: char) -> Option<Token<'static>> {
    Some(match c {
        '，' | '、' => Token::Comma,
        '；' | '·' | '|' => Token::Clause,
        '—' | '：' | '。' => Token::Stop,
        '（' => Token::Open,
        '）' => Token::Close,
        '→' => Token::Word("→"),
        _ => return None,
    })
}

/// Up to white space or a mark. A comma goes with the word before it, unless it is inside braces or line numbers.
fn word_length(text: &str) -> usize {
    let (mut braces, mut has_suffix) = (0_usize, false);
    for (at, c) in text.char_indices() {
        match c {
            '{' => braces += 1,
            '}' => braces = braces.saturating_sub(1),
            ':' => has_suffix = true,
            ',' if braces == 0 && !has_suffix => return at + 1,
            _ if c.is_whitespace() || c == '`' || wide_mark(c).is_some() => return at,
            _ => {}
        }
    }
    text.len()
}

fn push_word<'a>(word: &'a str, tokens: &mut Vec<Token<'a>>) {
    if matches!(word, "-" | "--" | "–" | "#" | "//" | "←" | "<-") {
        return tokens.push(Token::Stop);
    }
    // Of a link, the text.
    let (mut word, link) = match word.split_once("](").filter(|(text, _)| !text.contains('[') || text.starts_with('['))
    {
        Some((text, target)) => (text.trim_start_matches('['), target.split_once(')').map_or("", |(_, after)| after)),
        None => (word, ""),
    };
    // `(store)/page.tsx` starts with a folder, not with a remark.
    while word.starts_with('(')
        && !word[1..].trim_start_matches(|c: char| c.is_alphanumeric() || "-_.".contains(c)).starts_with(")/")
    {
        tokens.push(Token::Open);
        word = &word[1..];
    }
    let mut unopened = word.matches(')').count().saturating_sub(word.matches('(').count());
    let core = word.trim_end_matches(|c| {
        let closes = c == ')' && unopened > 0;
        unopened -= usize::from(closes);
        closes || matches!(c, ',' | ';' | ':' | '.')
    });
    let undressed = ["**", "\"", "'"]
        .iter()
        .fold(core, |core, mark| core.strip_prefix(mark).and_then(|inner| inner.strip_suffix(mark)).unwrap_or(core));
    if !undressed.trim_matches(['*', '[', ']', '~']).is_empty() {
        tokens.push(Token::Word(undressed));
    }
    tokens.extend(word[core.len()..].chars().chain(link.chars()).filter_map(|c| match c {
        ',' => Some(Token::Comma),
        ';' => Some(Token::Clause),
        ')' => Some(Token::Close),
        ':' | '.' => Some(Token::Stop),
        _ => None,
    }));
}
