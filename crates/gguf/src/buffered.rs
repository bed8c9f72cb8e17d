//! Read-ahead that needs no allocation. `BufReader` aborts if there is no memory.

use std::io::{self, Read};
use std::ops::Range;

pub struct Buffered<R> {
    source: R,
    buffer: [u8; 8192],
    unread: Range<usize>,
}

impl<R> Buffered<R> {
    pub(crate) fn new(source: R) -> Self {
        Self { source, buffer: [0; _], unread: 0..0 }
    }
}

impl<R: Read> Read for Buffered<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            if output.len() >= self.buffer.len() {
                return self.source.read(output);
            }
            self.unread = 0..self.source.read(&mut self.buffer)?;
        }
        let len = (&self.buffer[self.unread.clone()]).read(output)?;
        self.unread.start += len;
        Ok(len)
    }
}
