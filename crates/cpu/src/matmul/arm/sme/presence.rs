//! Asks the system for SME. Only it knows whether it saves the unit's registers, and stable Rust has no query.

/// The flags are those of Linux's `Documentation/arch/arm64/sme.rst`, with the values in `asm/hwcap.h`.
#[cfg(any(target_os = "linux", target_os = "android"))]
pub fn is_reported(sme2: bool) -> bool {
    const SME: libc::c_ulong = 1 << 23;
    const SME_I8I32: libc::c_ulong = 1 << 26;
    const SME_F16F32: libc::c_ulong = 1 << 27;
    const SME_F32F32: libc::c_ulong = 1 << 29;
    const SME2: libc::c_ulong = 1 << 37;
    let needed = SME | SME_I8I32 | SME_F16F32 | SME_F32F32 | if sme2 { SME2 } else { 0 };
    // SAFETY: it has no precondition.
    unsafe { libc::getauxval(libc::AT_HWCAP2) & needed == needed }
}

/// The names are XNU's. A system that is older than SME knows none of them.
#[cfg(target_vendor = "apple")]
pub fn is_reported(sme2: bool) -> bool {
    let is_set = |name: &std::ffi::CStr| {
        let (mut value, mut len): (libc::c_int, _) = (0, size_of::<libc::c_int>());
        // SAFETY: the value has that length, and nothing is set.
        let status =
            unsafe { libc::sysctlbyname(name.as_ptr(), (&raw mut value).cast(), &mut len, std::ptr::null_mut(), 0) };
        status == 0 && value != 0
    };
    let version = if sme2 { c"hw.optional.arm.FEAT_SME2" } else { c"hw.optional.arm.FEAT_SME" };
    [version, c"hw.optional.arm.SME_I8I32", c"hw.optional.arm.SME_F16F32", c"hw.optional.arm.SME_F32F32"]
        .into_iter()
        .all(is_set)
}

#[cfg(not(any(target_os = "linux", target_os = "android", target_vendor = "apple")))]
pub fn is_reported(_sme2: bool) -> bool {
    false
}
