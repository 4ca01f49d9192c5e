//! A number's size in the 15 decimal digits that Excel keeps, so that 0.1 + 0.2 is 0.3 and 2.05 rounds up.

const DIGITS: i32 = 15;

#[derive(Clone, Copy)]
pub(super) struct Decimal {
    digits: u64,
    /// The power of ten of the first digit.
    pub(super) magnitude: i32,
}

impl Decimal {
    /// Nothing, if it is not finite.
    pub(super) fn of(number: f64) -> Option<Self> {
        let written = format!("{:.*e}", DIGITS as usize - 1, number.abs());
        let (digits, magnitude) = written.split_once('e')?;
        Some(Self { digits: digits.replace('.', "").parse().ok()?, magnitude: magnitude.parse().ok()? })
    }

    pub(super) fn value(self) -> f64 {
        format!("{}e{}", self.digits, self.magnitude + 1 - DIGITS).parse().expect("a float's notation")
    }

    pub(super) fn times_ten_to(self, power: i32) -> Self {
        if self.digits == 0 { self } else { Self { magnitude: self.magnitude + power, ..self } }
    }

    /// The digits before the point, without leading zeros, and `places` digits after it. A half rounds up.
    pub(super) fn rounded(self, places: usize) -> (String, String) {
        let zeros = self.magnitude + 1 - DIGITS + places as i32;
        let digits = if zeros >= 0 {
            self.digits.to_string() + &"0".repeat(zeros as usize)
        } else {
            let unit = 10_u64.checked_pow(zeros.unsigned_abs());
            unit.map_or(0, |unit| (self.digits + unit / 2) / unit).to_string()
        };
        let digits = "0".repeat(places.saturating_sub(digits.len())) + &digits;
        let (whole, part) = digits.split_at(digits.len() - places);
        (whole.trim_start_matches('0').into(), part.into())
    }
}
