//! A tensor on its way into a model file.

use anyhow::Result;
use rggml_gguf::{Header, Writer};
use rggml_quant::Type;
use std::path::Path;

pub struct Tensor {
    pub name: String,
    pub ty: Type,
    /// In ggml's order: the length of a row comes first.
    pub dims: Vec<usize>,
    pub data: Vec<u8>,
}

impl Tensor {
    pub fn into_type(self, ty: Type) -> Tensor {
        let mut values = vec![0.0; self.dims.iter().product()];
        rggml_quant::dequantize(self.ty, &self.data, &mut values);
        Tensor { ty, data: encode(ty, &values, self.dims[0]), ..self }
    }
}

pub fn encode(ty: Type, values: &[f32], row_len: usize) -> Vec<u8> {
    let mut data = vec![0; values.len() / ty.block_len() * ty.block_bytes()];
    rggml_quant::quantize_rows(ty, values, &mut data, row_len, None);
    data
}

pub fn write_gguf(path: &Path, mut header: Header, tensors: &[Tensor]) -> Result<()> {
    for tensor in tensors {
        let dims: Vec<_> = tensor.dims.iter().map(|&dim| dim as u64).collect();
        header.add_tensor(&tensor.name, tensor.ty, &dims)?;
    }
    rggml_gguf::write_file(path, |file| {
        let mut writer = Writer::new(file, &header)?;
        tensors.iter().try_for_each(|tensor| writer.write_tensor(&tensor.data))?;
        writer.finish()?;
        Ok(())
    })
}
