//! Reads and writes GGUF files. `docs/gguf.md` has the limits and the errors.
//!
//! A file is a [`Header`], which holds keys and describes tensors, followed by the tensors' data.
//!
//! ```
//! use rggml_gguf::{Header, Reader, Type, Value, Writer};
//!
//! let mut header = Header::new();
//! header.set("general.name", "tiny")?;
//! header.set("tiny.block_count", 1u32)?;
//! header.set("tokenizer.ggml.scores", &[0.5f32, 1.0][..])?;
//! header.set("tokenizer.ggml.tokens", Value::string_array(["a", "b"])?)?;
//! header.add_tensor("weights", Type::I8, &[3, 2])?;
//!
//! // For a file on disk: `write_file(path, |file| { let mut writer = Writer::new(file, &header)?; ... })`.
//! let mut writer = Writer::new(Vec::new(), &header)?;
//! writer.write_tensor(&[1, 2, 3, 4, 5, 6])?;
//! let file = writer.finish()?;
//!
//! let header = Reader::from_bytes(&file).read_header()?;
//! assert_eq!(header.get("tiny.block_count").and_then(|value| value.number()), Some(1u32));
//! let weights = header.tensor("weights").unwrap();
//! assert_eq!(file[(header.data_offset() + weights.offset()) as usize..][..6], [1, 2, 3, 4, 5, 6]);
//! # Ok::<(), rggml_gguf::Error>(())
//! ```

#![forbid(unsafe_code)]

mod buffered;
mod error;
mod file;
mod header;
mod name;
mod read;
mod tensor;
mod value;
mod write;

pub use buffered::Buffered;
pub use error::{Cause, Error, Result};
pub use file::write_file;
pub use header::Header;
pub use name::Name;
pub use read::Reader;
pub use rggml_quant::Type;
pub use tensor::TensorInfo;
pub use value::{Description, Number, Value, ValueType};
pub use write::Writer;

pub const MAGIC: [u8; 4] = *b"GGUF";
/// The version of new files. Version 2 has the same layout.
pub const VERSION: u32 = 3;
/// The key that sets the alignment of tensor data: a `u32` that is a power of two.
pub const ALIGNMENT_KEY: &str = "general.alignment";
pub const DEFAULT_ALIGNMENT: u32 = 32;
pub const MAX_DIMS: usize = 4;
/// The longest tensor name, in bytes.
pub const MAX_TENSOR_NAME: usize = 63;
/// The most keys or tensors in a file, elements in an array, or bytes in a string.
pub const MAX_COUNT: u64 = 1 << 30;
