//! Everything in a file but the tensors' data.

use crate::value::check_count;
use crate::{ALIGNMENT_KEY, Cause, DEFAULT_ALIGNMENT, MAX_TENSOR_NAME, Name, Result, TensorInfo, Type, VERSION, Value};
use indexmap::IndexMap;

/// Keys and tensor descriptions, in file order. Every change leaves a header that [`Reader`](crate::Reader) accepts.
#[derive(Clone, Debug)]
pub struct Header {
    pub(crate) version: u32,
    pub(crate) data_offset: u64,
    alignment: u32,
    longest_name: usize,
    values: IndexMap<Name, Value>,
    tensors: IndexMap<Name, TensorInfo>,
}

impl Default for Header {
    fn default() -> Self {
        Self::new()
    }
}

impl Header {
    pub fn new() -> Self {
        Self::with_longest_name(MAX_TENSOR_NAME)
    }

    /// For a ggml that was built with room for tensor names of this many bytes.
    pub fn with_longest_name(longest_name: usize) -> Self {
        let (values, tensors) = Default::default();
        Self { version: VERSION, data_offset: 0, alignment: DEFAULT_ALIGNMENT, longest_name, values, tensors }
    }

    pub fn version(&self) -> u32 {
        self.version
    }

    pub fn alignment(&self) -> u32 {
        self.alignment
    }

    /// Where the tensors' data starts in the file that this was read from, or 0 if it was not read.
    pub fn data_offset(&self) -> u64 {
        self.data_offset
    }

    /// Bytes of all the tensors' data, with the padding after each.
    pub fn data_size(&self) -> u64 {
        self.tensors.last().map_or(0, |(_, tensor)| tensor.padded_end(self.alignment))
    }

    pub fn values(&self) -> &IndexMap<Name, Value> {
        &self.values
    }

    pub fn tensors(&self) -> &IndexMap<Name, TensorInfo> {
        &self.tensors
    }

    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<&Value> {
        self.values.get(key.as_ref())
    }

    pub fn tensor(&self, name: impl AsRef<[u8]>) -> Option<&TensorInfo> {
        self.tensors.get(name.as_ref())
    }

    /// Adds a key at the end, dropping any older value. Setting [`ALIGNMENT_KEY`] moves the tensors.
    pub fn set(&mut self, key: impl AsRef<[u8]>, value: impl Into<Value>) -> Result<()> {
        let key = key.as_ref();
        Name::new(key).and_then(|name| self.insert(name, value.into())).map_err(|cause| cause.in_key(key))
    }

    pub(crate) fn insert(&mut self, key: Name, value: Value) -> Result<(), Cause> {
        if key.as_bytes().is_empty() {
            return Err(Cause::EmptyKey);
        }
        check_count("bytes in a string", key.stored().len() as u64)?;
        value.check_limits()?;
        self.values.try_reserve(1)?;
        if key.as_bytes() == ALIGNMENT_KEY.as_bytes() {
            let alignment: u32 = value.number().ok_or_else(|| Cause::AlignmentType(value.describe()))?;
            if !alignment.is_power_of_two() {
                return Err(Cause::Alignment(alignment));
            }
            self.realign(alignment)?;
        }
        self.values.shift_remove(&key);
        self.values.insert(key, value);
        Ok(())
    }

    /// Removes a key if it is there, and returns the index that it had.
    pub fn remove(&mut self, key: impl AsRef<[u8]>) -> Result<Option<usize>> {
        let key = key.as_ref();
        if key == ALIGNMENT_KEY.as_bytes() {
            self.realign(DEFAULT_ALIGNMENT).map_err(|cause| cause.in_key(key))?;
        }
        Ok(self.values.shift_remove_full(key).map(|(index, ..)| index))
    }

    /// Adds a tensor after the others. `dims` starts with the length of a row.
    pub fn add_tensor(&mut self, name: impl AsRef<[u8]>, ty: Type, dims: &[u64]) -> Result<TensorInfo> {
        let name = name.as_ref();
        self.push_tensor(name, ty, dims).map_err(|cause| cause.in_tensor(name))
    }

    pub(crate) fn push_tensor(&mut self, name: &[u8], ty: Type, dims: &[u64]) -> Result<TensorInfo, Cause> {
        if name.len() > self.longest_name {
            let (count, limit) = (name.len() as u64, self.longest_name as u64);
            return Err(Cause::OverLimit { what: "bytes in the name", count, limit });
        }
        let name = Name::new(name)?;
        if self.tensors.contains_key(&name) {
            return Err(Cause::Duplicate);
        }
        let mut tensor = TensorInfo::new(ty, dims)?;
        tensor.place(self.data_size(), self.alignment)?;
        self.tensors.try_reserve(1)?;
        self.tensors.insert(name, tensor);
        Ok(tensor)
    }

    /// Changes the type of the tensor at `index`, and moves those after it.
    ///
    /// # Panics
    /// If there is no such tensor.
    pub fn set_tensor_type(&mut self, index: usize, ty: Type) -> Result<()> {
        let old = self.tensors[index];
        let changed = TensorInfo::new(ty, old.shape()).and_then(|new| {
            self.tensors[index] = new;
            self.lay_out(index, old.offset())
        });
        changed.or_else(|cause| {
            self.tensors[index] = old;
            self.lay_out(index, old.offset())?;
            Err(cause.in_tensor(self.tensors.keys()[index].as_bytes()))
        })
    }

    fn realign(&mut self, alignment: u32) -> Result<(), Cause> {
        let old = std::mem::replace(&mut self.alignment, alignment);
        self.lay_out(0, 0).or_else(|cause| {
            self.alignment = old;
            self.lay_out(0, 0).and(Err(cause))
        })
    }

    /// Places the tensors from index `first` end to end, starting at `offset`.
    fn lay_out(&mut self, first: usize, offset: u64) -> Result<(), Cause> {
        let mut moved = self.tensors[first..].values_mut();
        moved.try_fold(offset, |offset, tensor| tensor.place(offset, self.alignment)).map(drop)
    }
}
