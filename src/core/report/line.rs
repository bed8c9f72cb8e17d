//! A message as a C string. It is on the stack, since it may be about a lack of memory.

use arrayvec::ArrayString;
use std::ffi::CStr;
use std::fmt::{self, Write};

const CUT: &str = "...\n\0";

pub struct Line(ArrayString<4096>);

impl Line {
    pub fn new(message: fmt::Arguments) -> Line {
        let mut line = Line(ArrayString::new());
        let end = if line.write_fmt(message).is_ok() { "\0" } else { CUT };
        line.0.push_str(end);
        line
    }

    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(self.0.as_bytes()).unwrap_or_default()
    }
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            if self.0.remaining_capacity() < size_of::<char>() + CUT.len() {
                return Err(fmt::Error);
            }
            match character {
                // Messages quote names from files.
                '\0' => self.0.push_str("\\0"),
                _ => self.0.push(character),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nul_is_escaped_and_a_long_message_is_cut() {
        assert_eq!(Line::new(format_args!("a{}b", '\0')).as_c_str(), c"a\\0b");
        let line = Line::new(format_args!("{}", "𝄞".repeat(2000)));
        assert!(line.as_c_str().to_str().unwrap().ends_with("𝄞...\n"));
    }
}
