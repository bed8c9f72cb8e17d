//! The writer. It never seeks, and holds no tensor's data.

use crate::{Cause, Header, MAGIC, Result, Value, ValueType};
use bytemuck::NoUninit;
use std::io::{self, Read, Write};

/// Writes a header, then takes the data of its tensors in their order. Give it a buffered output.
pub struct Writer<'a, W> {
    output: Output<W>,
    header: &'a Header,
    /// The index of the tensor whose data comes next, and the bytes of it that have come.
    tensor: usize,
    written: u64,
}

impl<'a, W: Write> Writer<'a, W> {
    pub fn new(output: W, header: &'a Header) -> Result<Self> {
        let mut output = Output { inner: output, position: 0 };
        output.header(header)?;
        Ok(Self { output, header, tensor: 0, written: 0 })
    }

    /// Writes all of the next tensor's data.
    pub fn write_tensor(&mut self, data: &[u8]) -> Result<()> {
        self.write_part(data)?;
        self.end_tensor()
    }

    /// Writes some of the next tensor's data. Call [`Writer::end_tensor`] after the last part.
    pub fn write_part(&mut self, data: &[u8]) -> Result<()> {
        self.written += data.len() as u64;
        self.check_size(|written, size| written <= size)?;
        Ok(self.output.bytes(data)?)
    }

    pub fn end_tensor(&mut self) -> Result<()> {
        self.check_size(|written, size| written == size)?;
        (self.tensor, self.written) = (self.tensor + 1, 0);
        Ok(self.output.pad(self.header.alignment())?)
    }

    /// Checks that every tensor was written, flushes, and returns the output.
    pub fn finish(mut self) -> Result<W> {
        while self.tensor < self.header.tensors().len() {
            self.end_tensor()?;
        }
        self.output.inner.flush()?;
        Ok(self.output.inner)
    }

    fn check_size(&self, fits: fn(u64, u64) -> bool) -> Result<()> {
        let found = self.written;
        match self.header.tensors().get_index(self.tensor) {
            Some((_, tensor)) if fits(found, tensor.size()) => Ok(()),
            Some((name, tensor)) => Err(Cause::DataSize { found, expected: tensor.size() }.in_tensor(name.as_bytes())),
            None => Err(Cause::DataSize { found, expected: 0 }.into()),
        }
    }
}

impl Header {
    /// Writes the header and its padding, without any tensor's data.
    pub fn write_to(&self, output: impl Write) -> Result<()> {
        Ok(Writer::new(output, self)?.output.inner.flush()?)
    }

    /// The bytes that [`Header::write_to`] writes.
    pub fn written_size(&self) -> u64 {
        Writer::new(io::sink(), self).map_or(0, |writer| writer.output.position)
    }
}

struct Output<W> {
    inner: W,
    position: u64,
}

impl<W: Write> Output<W> {
    fn header(&mut self, header: &Header) -> io::Result<()> {
        self.bytes(&MAGIC)?;
        self.number(header.version())?;
        self.number(header.tensors().len() as u64)?;
        self.number(header.values().len() as u64)?;
        for (key, value) in header.values() {
            self.string(key.stored())?;
            self.value(value)?;
        }
        for (name, tensor) in header.tensors() {
            self.string(name.as_bytes())?;
            self.number(tensor.dims().len() as u32)?;
            self.bytes(bytemuck::cast_slice(tensor.dims()))?;
            self.number(tensor.ty().id())?;
            self.number(tensor.offset())?;
        }
        self.pad(header.alignment())
    }

    fn value(&mut self, value: &Value) -> io::Result<()> {
        if value.is_array() {
            self.number([ValueType::ARRAY_ID, value.ty() as u32])?;
            self.number(value.count() as u64)?;
        } else {
            self.number(value.ty() as u32)?;
        }
        match value.number_bytes() {
            Some(bytes) => self.bytes(bytes),
            None => value.strings().try_for_each(|string| self.string(string)),
        }
    }

    fn string(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.number(bytes.len() as u64)?;
        self.bytes(bytes)
    }

    fn number(&mut self, number: impl NoUninit) -> io::Result<()> {
        self.bytes(bytemuck::bytes_of(&number))
    }

    fn bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.position += bytes.len() as u64;
        self.inner.write_all(bytes)
    }

    fn pad(&mut self, alignment: u32) -> io::Result<()> {
        let padding = self.position.wrapping_neg() % u64::from(alignment);
        self.position += io::copy(&mut io::repeat(0).take(padding), &mut self.inner)?;
        Ok(())
    }
}
