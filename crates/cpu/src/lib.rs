//! Plans and runs tensor graphs on the CPU.
