//! The items of a benchmark: distinct, of one width, and quick to make.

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
    /// How each is written, unless they are ids or URLs.
    pub text: Option<Text>,
}

/// Gives every number a different item of the same width.
pub type Text = fn(u64) -> String;

const URL: &[u8] =
    b"https://www.example.com/catalogue/garden-and-outdoors/furniture/folding-chairs/view?product=";

impl Items {
    pub fn ids(numbers: Range<u64>) -> Self {
        Self { numbers, width: 16, form: Form::Lines, text: None }
    }

    pub fn written(form: Form, text: Text, numbers: Range<u64>) -> Self {
        Self { numbers, width: text(0).len(), form, text: Some(text) }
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
            match self.text {
                Some(text) => out.extend_from_slice(text(number).as_bytes()),
                None => [&URL[..self.width - 16], &id].iter().for_each(|it| out.extend(*it)),
            }
            out.extend_from_slice(after);
        }
    }
}
