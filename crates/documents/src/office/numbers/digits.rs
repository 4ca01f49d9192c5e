//! Putting a number's digits in the places that a section has for them.

use super::{code::Token, decimal::Decimal};

/// Every denominator is tried, so a longer one would be slow.
const LONGEST_DENOMINATOR: usize = 4;

/// Without a sign.
pub(super) fn write(tokens: &[Token], number: Decimal) -> String {
    let number = number.times_ten_to(2 * count(tokens, Token::Percent) as i32);
    if let Some(at) = tokens.iter().position(|&token| token == Token::General) {
        return format!("{}{}{}", whole(&tokens[..at], ""), number.value(), whole(&tokens[at + 1..], ""));
    }
    scientific(tokens, number).or_else(|| fraction(tokens, number)).unwrap_or_else(|| fixed(tokens, number))
}

fn fixed(tokens: &[Token], number: Decimal) -> String {
    let (before, after) = around_point(tokens);
    // Each comma that ends the digits divides by a thousand.
    let commas = |tokens: &[Token]| {
        let last = tokens.iter().rposition(is_digit);
        last.map_or(0, |at| tokens[at + 1..].iter().take_while(|&&token| token == Token::Comma).count())
    };
    let number = number.times_ten_to(-3 * (commas(before) + commas(after)) as i32);
    let (integer, part) = number.rounded(places(after));
    let mut text = whole(before, &integer);
    if before.len() < tokens.len() {
        if places(before) == 0 && places(after) > 0 {
            text += &integer;
        }
        text.push('.');
        let mut digits = part.trim_end_matches('0').chars();
        text.extend(after.iter().filter_map(|&token| match token {
            Token::Digit(place) => digits.next().or(padding(place)),
            other => literal(other),
        }));
    }
    text
}

fn scientific(tokens: &[Token], number: Decimal) -> Option<String> {
    let (at, letter, shows_plus) = tokens.iter().enumerate().find_map(|(at, token)| match *token {
        Token::Exponent { letter, shows_plus } => Some((at, letter, shows_plus)),
        _ => None,
    })?;
    let (before, after) = around_point(&tokens[..at]);
    // With three places before the point, the power is a multiple of three.
    let step = places(before).max(1);
    let mut power = number.magnitude - number.magnitude.rem_euclid(step as i32);
    if number.times_ten_to(-power).rounded(places(after)).0.len() > step {
        power += step as i32;
    }
    let sign = if power < 0 {
        "-"
    } else if shows_plus {
        "+"
    } else {
        ""
    };
    let mantissa = fixed(&tokens[..at], number.times_ten_to(-power));
    Some(format!("{mantissa}{letter}{sign}{}", whole(&tokens[at + 1..], &power.abs().to_string())))
}

fn fraction(tokens: &[Token], number: Decimal) -> Option<String> {
    let slash = tokens.iter().position(|&token| token == Token::Slash)?;
    let (left, right) = (&tokens[..slash], &tokens[slash + 1..]);
    let (before, above) =
        left.split_at(left.iter().rposition(|token| !is_digit(token)).map_or(0, |at| at + 1));
    let below: String = right
        .iter()
        .map_while(|token| match *token {
            Token::Digit(digit) | Token::Literal(digit @ '1'..='9') => Some(digit),
            _ => None,
        })
        .collect();
    if above.is_empty() || below.is_empty() || count(right, Token::Slash) > 0 {
        return None;
    }

    let is_mixed = places(before) > 0;
    let value = number.value();
    let given = below.parse::<f64>().ok().filter(|&given| given > 0.0);
    let denominator = given.unwrap_or_else(|| nearest_denominator(value.fract(), below.len()));
    let parts = (value * denominator).round();
    let integer = if is_mixed { (parts / denominator).floor() } else { 0.0 };
    let numerator = parts - integer * denominator;
    let after = whole(&right[below.len()..], "");
    Some(if is_mixed && numerator == 0.0 {
        whole(before, &integer.to_string()) + &after
    } else {
        let before = whole(before, integer.to_string().trim_start_matches('0'));
        format!("{before}{}/{denominator}{after}", whole(above, &numerator.to_string()))
    })
}

fn nearest_denominator(part: f64, length: usize) -> f64 {
    let miss = |denominator: &f64| (part - (part * denominator).round() / denominator).abs();
    let candidates = (1..10_u32.pow(length.min(LONGEST_DENOMINATOR) as u32)).map(f64::from);
    candidates.min_by(|one, other| miss(one).total_cmp(&miss(other))).unwrap_or(1.0)
}

/// Fills the places from the right. The leftmost takes all the digits that remain.
fn whole(tokens: &[Token], digits: &str) -> String {
    let first = tokens.iter().position(is_digit);
    let is_grouped =
        tokens.windows(3).any(|three| matches!(three, [Token::Digit(_), Token::Comma, Token::Digit(_)]));
    let mut digits = digits.chars().rev();
    let (mut backwards, mut written) = (Vec::new(), 0);
    for (at, &token) in tokens.iter().enumerate().rev() {
        let Token::Digit(place) = token else {
            backwards.extend(literal(token));
            continue;
        };
        let own = digits.next().or(padding(place));
        let remaining = if Some(at) == first { usize::MAX } else { 0 };
        for digit in own.into_iter().chain(digits.by_ref().take(remaining)) {
            if is_grouped && digit != ' ' && written > 0 && written % 3 == 0 {
                backwards.push(',');
            }
            backwards.push(digit);
            written += 1;
        }
    }
    backwards.into_iter().rev().collect()
}

fn around_point(tokens: &[Token]) -> (&[Token], &[Token]) {
    let point = tokens.iter().position(|&token| token == Token::Point);
    point.map_or((tokens, &[]), |at| (&tokens[..at], &tokens[at + 1..]))
}

/// What stands in a place that the number has no digit for.
fn padding(place: char) -> Option<char> {
    match place {
        '0' => Some('0'),
        '?' => Some(' '),
        _ => None,
    }
}

fn literal(token: Token) -> Option<char> {
    match token {
        Token::Literal(character) => Some(character),
        Token::Point => Some('.'),
        Token::Percent => Some('%'),
        Token::Slash => Some('/'),
        _ => None,
    }
}

fn is_digit(token: &Token) -> bool {
    matches!(token, Token::Digit(_))
}

fn places(tokens: &[Token]) -> usize {
    tokens.iter().filter(|token| is_digit(token)).count()
}

fn count(tokens: &[Token], wanted: Token) -> usize {
    tokens.iter().filter(|&&token| token == wanted).count()
}
