//! What the CPU device says of itself.

use crate::core::cpu::features::{BUILD, extensions_in_use, isa};
use crate::current::abi::ggml_backend_feature;
use arrayvec::ArrayVec;
use std::ffi::CStr;
use std::ptr;
use std::sync::{LazyLock, OnceLock};

/// The extensions in use, the build, and `RGGML` with the instruction set. It ends with a NULL name.
pub fn features() -> *const ggml_backend_feature {
    struct List(ArrayVec<ggml_backend_feature, 16>);
    // SAFETY: the entries point to statics.
    unsafe impl Send for List {}
    // SAFETY: as above.
    unsafe impl Sync for List {}
    static LIST: OnceLock<List> = OnceLock::new();
    static ISA: OnceLock<Label> = OnceLock::new();

    let isa = isa();
    let list = LIST.get_or_init(|| {
        let isa = ISA.get_or_init(|| Label::new(isa.name())).as_c_str();
        let entry = |name: &CStr, value: &CStr| ggml_backend_feature { name: name.as_ptr(), value: value.as_ptr() };
        let present = extensions_in_use().map(|name| entry(name, c"1"));
        let end = ggml_backend_feature { name: ptr::null(), value: ptr::null() };
        List(present.chain([entry(c"RGGML_BUILD", BUILD), entry(c"RGGML", isa), end]).collect())
    });
    list.0.as_ptr()
}

/// A C string that needs no allocation.
struct Label([u8; 128]);

impl Label {
    fn new(text: &str) -> Label {
        let mut label = Label([0; _]);
        label.0[..127].iter_mut().zip(text.bytes()).for_each(|(place, byte)| *place = byte);
        label
    }

    fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }
}

pub fn name() -> &'static CStr {
    static DESCRIPTION: LazyLock<Label> = LazyLock::new(|| model_name().unwrap_or_else(|| Label::new("CPU")));
    DESCRIPTION.as_c_str()
}

#[cfg(target_vendor = "apple")]
fn model_name() -> Option<Label> {
    let mut name = Label([0; _]);
    let (key, mut len) = (c"machdep.cpu.brand_string", name.0.len() - 1);
    // SAFETY: the call is given the buffer's size.
    let result = unsafe { libc::sysctlbyname(key.as_ptr(), name.0.as_mut_ptr().cast(), &mut len, ptr::null_mut(), 0) };
    (result == 0).then_some(name)
}

#[cfg(not(any(windows, target_vendor = "apple")))]
fn model_name() -> Option<Label> {
    // The first core's entry is at the start.
    let mut start = [0; 1024];
    let len = std::io::Read::read(&mut std::fs::File::open("/proc/cpuinfo").ok()?, &mut start).ok()?;
    let (_, name) =
        str::from_utf8(&start[..len]).ok()?.lines().find(|line| line.starts_with("model name"))?.split_once(':')?;
    Some(Label::new(name.trim()))
}

#[cfg(windows)]
fn model_name() -> Option<Label> {
    use windows_sys::Win32::System::Registry::{HKEY_LOCAL_MACHINE, RRF_RT_REG_SZ, RegGetValueW};
    use windows_sys::w;
    let (key, value) = (w!("HARDWARE\\DESCRIPTION\\System\\CentralProcessor\\0"), w!("ProcessorNameString"));
    let mut wide = [0u16; 128];
    let (data, mut size) = (wide.as_mut_ptr().cast(), size_of_val(&wide) as u32);
    // SAFETY: the call is given the buffer's size.
    let error =
        unsafe { RegGetValueW(HKEY_LOCAL_MACHINE, key, value, RRF_RT_REG_SZ, ptr::null_mut(), data, &mut size) };
    let mut room = [0; 3 * 128];
    let name = crate::core::system::narrow(wide.split(|&unit| unit == 0).next()?, &mut room);
    str::from_utf8(name).ok().filter(|_| error == 0).map(|name| Label::new(name.trim()))
}

#[cfg(windows)]
pub fn physical_memory() -> usize {
    use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
    let mut status = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the call is given the struct's size.
    unsafe { GlobalMemoryStatusEx(&mut status) };
    status.ullTotalPhys.try_into().unwrap_or(usize::MAX)
}

#[cfg(unix)]
pub fn physical_memory() -> usize {
    // SAFETY: the call only reads a setting.
    let [pages, page] =
        [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|key| unsafe { libc::sysconf(key) }.max(0) as usize);
    pages.saturating_mul(page)
}
