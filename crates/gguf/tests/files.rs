//! The reader and writer, through the crate's API.

use rggml_gguf::{ALIGNMENT_KEY, Cause, Header, Reader, Result, Type, Value, Writer, write_file};
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};

fn sample() -> Result<(Header, Vec<u8>)> {
    let mut header = Header::new();
    header.set(b"not \xff UTF-8", Value::byte_string(b"nor\0\xfe this"))?;
    header.set("flags", &[true, false, true][..])?;
    header.set("nothing", &[0f64; 0][..])?;
    header.set("tokens", Value::string_array(["", "a", "b\0c"])?)?;
    header.add_tensor("quantised", Type::Q4_0, &[32, 3])?;
    header.add_tensor("empty", Type::F32, &[3, 0])?;
    header.add_tensor("scalar", Type::F32, &[])?;
    header.set(ALIGNMENT_KEY, 16u32)?;
    let mut writer = Writer::new(Vec::new(), &header)?;
    writer.write_part(&[7; 50])?;
    writer.write_tensor(&[7; 4])?;
    writer.write_tensor(&[])?;
    writer.write_tensor(&[9; 4])?;
    let file = writer.finish()?;
    Ok((header, file))
}

/// `end` is what the reader is told of the file's size.
fn read_all(file: &[u8], end: u64) -> Result<(Header, Vec<u8>)> {
    let mut reader = Reader::new(file, 0, end);
    let header = reader.read_header()?;
    reader.start_data(&header)?;
    let mut data = vec![0; header.data_size() as usize];
    reader.read_data(&mut data)?;
    Ok((header, data))
}

#[test]
fn a_file_reads_back_as_written() -> Result<()> {
    let (written, file) = sample()?;
    let (read, data) = read_all(&file, file.len() as u64)?;
    assert!(read.values().iter().eq(written.values()));
    assert!(read.tensors().iter().eq(written.tensors()));
    assert_eq!(read.data_offset(), written.written_size());
    assert_eq!(data, [&[7; 54][..], &[0; 10], &[9; 4], &[0; 12]].concat());
    assert_eq!(read.get("tokens").unwrap().strings().collect::<Vec<_>>(), [&b""[..], b"a", b"b\0c"]);
    assert_eq!(read.get("flags").unwrap().numbers(), Some(&[true, false, true][..]));
    assert_eq!(read.get(ALIGNMENT_KEY).unwrap().number::<i32>(), None);
    Ok(())
}

#[test]
fn values_longer_than_one_step_of_the_reader_are_whole() -> Result<()> {
    let numbers: Vec<u16> = (0..1_100_001u32).map(|index| index as u16).collect();
    let mut header = Header::new();
    header.set("numbers", &numbers[..])?;
    let folder = tempfile::tempdir()?;
    write_file(folder.path().join("long"), |file| header.write_to(file))?;
    assert_eq!(Reader::open(folder.path().join("long"))?.read_header()?.get("numbers"), header.get("numbers"));
    Ok(())
}

#[test]
fn a_cut_at_any_byte_is_named_whether_or_not_the_size_is_known() -> Result<()> {
    let (_, file) = sample()?;
    for len in 0..file.len() {
        for end in [len as u64, u64::MAX] {
            let error = read_all(&file[..len], end).unwrap_err().to_string();
            assert!(error.contains("cut off"), "at {len}: {error}");
        }
    }
    Ok(())
}

#[test]
fn a_damaged_header_is_refused_or_survives_being_written_again() -> Result<()> {
    let (header, file) = sample()?;
    for position in 0..header.written_size() as usize {
        for byte in [0, 1, 8, 9, 0x40, 0x80, 0xff] {
            let mut damaged = file.clone();
            damaged[position] = byte;
            let Ok(read) = Reader::from_bytes(&damaged).read_header() else { continue };
            let mut again = Vec::new();
            read.write_to(&mut again)?;
            let reread = Reader::from_bytes(&again).read_header()?;
            assert_eq!((reread.values(), reread.tensors()), (read.values(), read.tensors()));
        }
    }
    Ok(())
}

#[test]
fn a_refused_edit_changes_nothing() -> Result<()> {
    let (mut header, _) = sample()?;
    header.add_tensor("huge", Type::I8, &[1 << 61])?;
    let before = header.clone();
    assert!(matches!(header.set_tensor_type(3, Type::F64).unwrap_err().cause, Cause::Overflow(_)));
    assert!(matches!(header.set_tensor_type(1, Type::Q8_0).unwrap_err().cause, Cause::PartialBlock { .. }));
    assert!(matches!(header.add_tensor("empty", Type::I8, &[1]).unwrap_err().cause, Cause::Duplicate));
    assert!(matches!(header.set(ALIGNMENT_KEY, 24u32).unwrap_err().cause, Cause::Alignment(24)));
    assert!(matches!(header.set("", 1u8).unwrap_err().cause, Cause::EmptyKey));
    assert_eq!((header.values(), header.tensors()), (before.values(), before.tensors()));
    Ok(())
}

#[test]
fn the_writer_wants_exactly_the_data_described() -> Result<()> {
    let (header, _) = sample()?;
    let writer = || Writer::new(io::sink(), &header);
    for result in [writer()?.write_tensor(&[0; 53]), writer()?.write_part(&[0; 55]), writer()?.finish().map(drop)] {
        assert!(result.unwrap_err().to_string().starts_with("tensor 'quantised': got"));
    }
    Ok(())
}

#[test]
fn a_file_is_replaced_whole_or_not_at_all() -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let (file, link) = (folder.path().join("file"), folder.path().join("link"));
    symlink("file", &link)?;
    write_file(&link, |output| output.write_all(b"old"))?;
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640))?;

    let failed = write_file(&link, |output| output.write_all(&[0; 100_000]).and(Err(io::Error::other("failed"))));
    assert!(failed.is_err());
    assert_eq!(fs::read(&file)?, b"old");

    write_file(&link, |output| output.write_all(b"new"))?;
    assert_eq!(fs::read(&file)?, b"new");
    assert_eq!(fs::metadata(&file)?.permissions().mode() & 0o777, 0o640);
    assert!(link.is_symlink());
    assert_eq!(fs::read_dir(&folder)?.count(), 2);
    Ok(())
}
