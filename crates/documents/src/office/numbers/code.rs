//! A format code, such as `#,##0;(#,##0)`, as sections of tokens.

use std::cmp::Ordering::{self, Equal, Greater, Less};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Token {
    Literal(char),
    /// `0`, `#` or `?`.
    Digit(char),
    Point,
    Comma,
    Percent,
    Slash,
    Exponent {
        letter: char,
        shows_plus: bool,
    },
    General,
    /// `@`, the place of a cell's text.
    Text,
    /// `y`, `m`, `d`, `h` or `s`.
    Date(char),
    /// `[h]`, `[m]` or `[s]`.
    Elapsed,
}

/// How a number must compare with a bound.
#[derive(Clone, Copy)]
struct Condition(&'static [Ordering], f64);

#[derive(Default)]
pub(super) struct Section {
    pub(super) tokens: Vec<Token>,
    condition: Option<Condition>,
    /// It is for negative numbers alone, and has its own way to say so.
    pub(super) marks_sign: bool,
}

impl Section {
    pub(super) fn takes(&self, number: f64) -> bool {
        self.condition.is_none_or(|Condition(orders, bound)| {
            number.partial_cmp(&bound).is_some_and(|order| orders.contains(&order))
        })
    }

    pub(super) fn is_date(&self) -> bool {
        self.tokens.iter().any(|token| matches!(token, Token::Date(_) | Token::Elapsed))
    }

    pub(super) fn is_time(&self) -> bool {
        self.tokens.iter().any(|token| matches!(token, Token::Date('h' | 's') | Token::Elapsed))
            && !self.tokens.iter().any(|token| matches!(token, Token::Date('d' | 'y')))
    }

    fn is_number(&self) -> bool {
        !self.is_date() && self.tokens.iter().any(|token| matches!(token, Token::Digit(_) | Token::General))
    }

    fn unpadded(&self) -> impl Iterator<Item = &Token> {
        self.tokens.iter().filter(|&&token| token != Token::Literal(' '))
    }

    fn read_brackets(&mut self, inside: &str) {
        let comparisons: [(_, &[_]); 6] = [
            ("<=", &[Less, Equal]),
            (">=", &[Greater, Equal]),
            ("<>", &[Less, Greater]),
            ("<", &[Less]),
            (">", &[Greater]),
            ("=", &[Equal]),
        ];
        if let Some(currency_and_locale) = inside.strip_prefix('$') {
            self.tokens.extend(currency_and_locale.chars().take_while(|&c| c != '-').map(Token::Literal));
        } else if !inside.is_empty() && inside.chars().all(|code| "hmsHMS".contains(code)) {
            self.tokens.push(Token::Elapsed);
        } else {
            // Anything else, such as a colour, leaves the text as it is.
            self.condition = self.condition.or(comparisons.into_iter().find_map(|(sign, orders)| {
                Some(Condition(orders, inside.strip_prefix(sign)?.trim().parse().ok()?))
            }));
        }
    }
}

/// The sections for numbers. The first that takes a number shows it.
pub(super) fn parse(code: &str) -> Vec<Section> {
    let mut sections = split(code);
    sections.truncate(3);
    sections.pop_if(|last| last.tokens.contains(&Token::Text));
    let count = sections.len();
    let implied: &[&[_]] = match count {
        2 => &[&[Greater, Equal]],
        3 => &[&[Greater], &[Less]],
        _ => &[],
    };
    for (section, orders) in sections.iter_mut().zip(implied) {
        section.condition.get_or_insert(Condition(orders, 0.0));
    }
    for place in 0..count {
        let (section, first) = (&sections[place], &sections[0]);
        let is_for_negatives = match (section.condition, first.condition) {
            (Some(Condition(orders, bound)), _) => !orders.contains(&Greater) && bound <= 0.0,
            (None, Some(Condition(orders, bound))) => orders[0] == Greater && bound <= 0.0,
            (None, None) => false,
        };
        // Text has no colour, so what only red tells apart keeps its minus.
        let looks_positive = place > 0 && section.unpadded().eq(first.unpadded());
        sections[place].marks_sign = is_for_negatives && !looks_positive;
    }
    if sections.is_empty() {
        sections.push(Section { tokens: vec![Token::General], ..Section::default() });
    }
    sections
}

fn split(code: &str) -> Vec<Section> {
    let (mut sections, mut section) = (Vec::new(), Section::default());
    let mut rest = code.chars();
    loop {
        if let Some(after) = after_word(rest.as_str(), "General") {
            section.tokens.push(Token::General);
            rest = after.chars();
        }
        let Some(character) = rest.next() else { break };
        let token = match character {
            ';' => {
                sections.push(std::mem::take(&mut section));
                continue;
            }
            '"' => {
                section.tokens.extend(rest.by_ref().take_while(|&c| c != '"').map(Token::Literal));
                continue;
            }
            '[' => {
                section.read_brackets(&rest.by_ref().take_while(|&c| c != ']').collect::<String>());
                continue;
            }
            // The next character fills the cell's width.
            '*' => {
                rest.next();
                continue;
            }
            // A space as wide as the next character.
            '_' => {
                rest.next();
                Token::Literal(' ')
            }
            '\\' => Token::Literal(rest.next().unwrap_or(' ')),
            '0' | '#' | '?' => Token::Digit(character),
            '.' => Token::Point,
            ',' => Token::Comma,
            '%' => Token::Percent,
            '/' => Token::Slash,
            '@' => Token::Text,
            'E' | 'e' if rest.as_str().starts_with(['+', '-']) => {
                Token::Exponent { letter: character, shows_plus: rest.next() == Some('+') }
            }
            // After a number, such letters are a unit that lacks its quotes.
            _ if "ymdhsYMDHS".contains(character) && !section.is_number() => {
                Token::Date(character.to_ascii_lowercase())
            }
            _ => Token::Literal(character),
        };
        section.tokens.push(token);
    }
    sections.push(section);
    sections
}

fn after_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    text.split_at_checked(word.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(word))
        .map(|(_, rest)| rest)
}
