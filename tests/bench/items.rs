//! The items of a benchmark: distinct, of one width, and quick to make.

use std::io::Write;
use std::ops::Range;

use ironbloom::forms::Form;

/// Items from here on are never added.
pub const ABSENT: u64 = 1 << 40;

/// A run of items.
#[derive(Clone)]
pub struct Items {
    pub numbers: Range<u64>,
    /// Of lines: 16 bytes are an id in hex, and more are a URL that ends in one.
    pub width: usize,
    pub form: Form,
}

const URL: &[u8] =
    b"https://www.example.com/catalogue/garden-and-outdoors/furniture/folding-chairs/view?product=";

impl Items {
    pub fn ids(numbers: Range<u64>) -> Self {
        Self::of_form(Form::Lines, numbers)
    }

    /// Items as that form spells them.
    pub fn of_form(form: Form, numbers: Range<u64>) -> Self {
        let mut items = Self { numbers: 0..1, width: 16, form };
        items.width = items.records().len();
        items.with(numbers)
    }

    /// The items, one after another.
    pub fn records(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(b"", b"", &mut bytes);
        bytes
    }

    pub fn len(&self) -> u64 {
        self.numbers.end - self.numbers.start
    }

    /// Other items of this width.
    pub fn with(&self, numbers: Range<u64>) -> Self {
        Self { numbers, ..*self }
    }

    /// As many items as these, none of them ever added.
    pub fn absent(&self) -> Self {
        self.with(ABSENT + self.numbers.start..ABSENT + self.numbers.end)
    }

    pub fn chunks(&self, size: u64) -> impl Iterator<Item = Self> {
        let starts = self.numbers.clone().step_by(size as usize);
        starts.map(move |start| self.with(start..self.numbers.end.min(start + size)))
    }

    /// Appends each item, between `before` and `after`.
    pub fn write(&self, before: &[u8], after: &[u8], out: &mut Vec<u8>) {
        for number in self.numbers.clone() {
            let mut id = [0; 16];
            hex::encode_to_slice(number.to_be_bytes(), &mut id).unwrap();
            out.extend_from_slice(before);
            match self.form {
                Form::Lines => [&URL[..self.width - 16], &id]
                    .iter()
                    .for_each(|part| out.extend_from_slice(part)),
                Form::Domains => write!(out, "cdn.www.h{number:012x}.example").unwrap(),
                Form::Keys => write!(out, "User{number:012x}@example.com").unwrap(),
                Form::Hex => write!(out, "{number:040x}").unwrap(),
                Form::Ips => {
                    // Each part has three digits.
                    let [a, b, c, d] =
                        [3, 2, 1, 0].map(|place| 100 + number / 155u64.pow(place) % 155);
                    write!(out, "{a}.{b}.{c}.{d}").unwrap();
                }
            }
            out.extend_from_slice(after);
        }
    }
}
