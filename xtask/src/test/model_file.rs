//! A GGUF file in memory.

use anyhow::{Context, Result};
use rggml_gguf::{Header, Reader, Writer};
use rggml_quant::Type;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

pub struct ModelFile {
    pub header: Header,
    file: Vec<u8>,
}

impl ModelFile {
    pub fn read(path: &Path) -> Result<ModelFile> {
        let file = fs::read(path)?;
        Ok(ModelFile { header: Reader::from_bytes(&file).read_header()?, file })
    }

    pub fn header_bytes(&self) -> &[u8] {
        &self.file[..self.header.data_offset() as usize]
    }

    pub fn data(&self, name: &[u8]) -> Result<(Type, &[u8])> {
        let tensor = self.header.tensor(name).context("a tensor is missing")?;
        let start = (self.header.data_offset() + tensor.offset()) as usize;
        Ok((tensor.ty(), self.file.get(start..start + tensor.size() as usize).context("the file is cut off")?))
    }

    pub fn values(&self, name: &[u8]) -> Result<Vec<f32>> {
        let (ty, data) = self.data(name)?;
        let mut values = vec![0.0; data.len() / ty.block_bytes() * ty.block_len()];
        rggml_quant::dequantize(ty, data, &mut values);
        Ok(values)
    }

    /// Writes the same weights as F32, which holds each of them exactly.
    pub fn write_widened(&self, file: &File) -> Result<()> {
        let mut header = Reader::from_bytes(&self.file).read_header()?;
        (0..header.tensors().len()).try_for_each(|index| header.set_tensor_type(index, Type::F32))?;
        let mut writer = Writer::new(BufWriter::new(file), &header)?;
        for name in header.tensors().keys() {
            writer.write_tensor(bytemuck::cast_slice(&self.values(name.as_bytes())?))?;
        }
        Ok(writer.finish()?.flush()?)
    }
}
