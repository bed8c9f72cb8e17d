//! Stands for any other Rust library in an app. It brings its own standard library, and a routine for unwinding.

#[unsafe(no_mangle)]
pub extern "C-unwind" fn other_rust(callback: extern "C-unwind" fn()) {
    let text = std::hint::black_box(String::from("dropped if the callback throws"));
    callback();
    println!("{text}");
}
