//! The reader. It believes no count: memory grows only as the bytes that fill it arrive.

use crate::buffered::Buffered;
use crate::value::{Strings, check_count};
use crate::{Cause, Header, MAGIC, MAX_DIMS, MAX_TENSOR_NAME, Name, Result, Type, VERSION, Value, ValueType};
use bytemuck::Pod;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

/// The fewest bytes that each takes in a file.
const MIN_KEY_SIZE: u64 = 8 + 4 + 1;
const MIN_TENSOR_SIZE: u64 = 8 + 4 + 4 + 8;
const MIN_STRING_SIZE: u64 = 8;

/// Reads a file from front to back, and never further than it must. Give it a buffered source.
pub struct Reader<R> {
    source: R,
    position: u64,
    end: u64,
}

impl Reader<Buffered<File>> {
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        Ok(Self::new(Buffered::new(file), 0, if metadata.is_file() { metadata.len() } else { u64::MAX }))
    }
}

impl<'a> Reader<&'a [u8]> {
    pub fn from_bytes(bytes: &'a [u8]) -> Self {
        Self::new(bytes, 0, bytes.len() as u64)
    }
}

impl<R: Read> Reader<R> {
    /// `source` is at byte `position` of a file of at most `end` bytes. Alignment counts from the file's start.
    pub fn new(source: R, position: u64, end: u64) -> Self {
        Self { source, position, end: end.max(position) }
    }

    /// Reads up to the last tensor's description. The tensors' data need not be there.
    pub fn read_header(&mut self) -> Result<Header> {
        self.read_header_with_longest_name(MAX_TENSOR_NAME)
    }

    /// The same, with the limit of [`Header::with_longest_name`].
    pub fn read_header_with_longest_name(&mut self, longest_name: usize) -> Result<Header> {
        let mut header = Header::with_longest_name(longest_name);
        header.version = self.version()?;
        let tensors = self.count("tensors", MIN_TENSOR_SIZE)?;
        let keys = self.count("keys", MIN_KEY_SIZE)?;
        let mut name = Vec::new();
        for _ in 0..keys {
            name.clear();
            self.string(&mut name)?;
            self.key(&mut header, &name).map_err(|cause| cause.in_key(&name))?;
        }
        for _ in 0..tensors {
            name.clear();
            self.string(&mut name)?;
            self.tensor(&mut header, &name).map_err(|cause| cause.in_tensor(&name))?;
        }
        // Files without tensors, such as vocabularies, often end unpadded.
        let alignment = if tensors == 0 { 1 } else { header.alignment().into() };
        let padding = self.position.wrapping_neg() % alignment;
        header.data_offset = self.check_room(padding)?;
        Ok(header)
    }

    /// Moves on to the tensors' data, and checks that the file is long enough for all of it.
    pub fn start_data(&mut self, header: &Header) -> Result<()> {
        let mut padding = [0; 256];
        while self.position < header.data_offset() {
            let len = (header.data_offset() - self.position).min(padding.len() as u64);
            self.fill(&mut padding[..len as usize])?;
        }
        self.check_room(header.data_size())?;
        Ok(())
    }

    /// Reads the next bytes of the tensors' data, padding included.
    pub fn read_data(&mut self, data: &mut [u8]) -> Result<()> {
        Ok(self.fill(data)?)
    }

    fn version(&mut self) -> Result<u32, Cause> {
        let magic = self.number()?;
        if magic != MAGIC {
            return Err(Cause::Magic(magic));
        }
        match self.number::<u32>()? {
            version @ 2..=VERSION => Ok(version),
            version if version != 0 && version & 0xffff == 0 => Err(Cause::ByteOrder),
            version => Err(Cause::Version(version)),
        }
    }

    fn key(&mut self, header: &mut Header, key: &[u8]) -> Result<(), Cause> {
        let key = Name::new(key)?;
        if header.values().contains_key(&key) {
            return Err(Cause::Duplicate);
        }
        header.insert(key, self.value()?)
    }

    fn value(&mut self) -> Result<Value, Cause> {
        let id = self.number()?;
        let is_array = id == ValueType::ARRAY_ID;
        let ty = match if is_array { self.number()? } else { id } {
            ValueType::ARRAY_ID => return Err(Cause::NestedArray),
            id => ValueType::from_id(id).ok_or(Cause::ValueType(id))?,
        };
        let element_size = if ty == ValueType::String { MIN_STRING_SIZE } else { ty.size() as u64 };
        let count = if is_array { self.count("array elements", element_size)? } else { 1 };
        if ty != ValueType::String {
            let mut words = Vec::new();
            self.append(&mut words, count.checked_mul(ty.size()).ok_or(Cause::OutOfMemory)?)?;
            return Ok(Value::from_words(ty, count, words, is_array));
        }
        let mut strings = Strings::default();
        for _ in 0..count {
            let start = strings.bytes.len();
            self.string(&mut strings.bytes)?;
            strings.terminate(start)?;
        }
        strings.trim();
        Ok(Value::from_strings(strings, is_array))
    }

    fn tensor(&mut self, header: &mut Header, name: &[u8]) -> Result<(), Cause> {
        let mut shape = [0u64; MAX_DIMS];
        let rank = self.number::<u32>()? as usize;
        let dims = shape.get_mut(..rank).ok_or(Cause::Dimensions(rank))?;
        self.fill(bytemuck::cast_slice_mut(dims))?;
        let (id, found) = (self.number()?, self.number()?);
        let ty = Type::from_id(id).ok_or(Cause::TensorType(id))?;
        let expected = header.push_tensor(name, ty, dims)?.offset();
        if found == expected { Ok(()) } else { Err(Cause::Offset { found, expected }) }
    }

    /// Reads how many things follow, each of `min_size` bytes or more.
    fn count(&mut self, what: &'static str, min_size: u64) -> Result<usize, Cause> {
        let count = check_count(what, self.number()?)?;
        let left = self.end - self.position;
        if count as u64 * min_size > left {
            return Err(Cause::CountPastEnd { what, count: count as u64, left });
        }
        Ok(count)
    }

    fn string(&mut self, bytes: &mut Vec<u8>) -> Result<(), Cause> {
        let len = self.count("bytes in a string", 1)?;
        self.append(bytes, len)
    }

    /// Adds `size` bytes to `items`, and fills up the last item with zeros.
    fn append<T: Pod>(&mut self, items: &mut Vec<T>, mut size: usize) -> Result<(), Cause> {
        const STEP: usize = 1 << 20;
        while size > 0 {
            let (start, step) = (items.len(), size.min(STEP));
            let added = step.div_ceil(size_of::<T>());
            items.try_reserve(added)?;
            items.resize(start + added, T::zeroed());
            self.fill(&mut bytemuck::cast_slice_mut(&mut items[start..])[..step])?;
            size -= step;
        }
        Ok(())
    }

    fn number<T: Pod>(&mut self) -> Result<T, Cause> {
        let mut number = T::zeroed();
        self.fill(bytemuck::bytes_of_mut(&mut number))?;
        Ok(number)
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), Cause> {
        let needed = self.check_room(bytes.len() as u64)?;
        self.source.read_exact(bytes).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => Cause::CutOff { needed },
            _ => Cause::Io(error),
        })?;
        self.position = needed;
        Ok(())
    }

    /// The position after `size` more bytes, if the file can have them.
    fn check_room(&self, size: u64) -> Result<u64, Cause> {
        let needed = self.position.saturating_add(size);
        if size <= self.end - self.position { Ok(needed) } else { Err(Cause::CutOff { needed }) }
    }
}
