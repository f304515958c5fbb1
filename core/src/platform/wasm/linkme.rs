//! Stands in for linkme, which needs sections that WebAssembly lacks. Each entry has a constructor,
//! which adds it to its slice.

use std::sync::{Mutex, Once, PoisonError};

pub use toolrack_macros::wasm_slice as distributed_slice;

/// The entries of one distributed slice.
pub struct Slice<T: 'static>(Mutex<Vec<&'static T>>);

impl<T> Slice<T> {
    #[expect(clippy::new_without_default, reason = "it is only ever a static")]
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// Adds an entry. `once` keeps it from being added twice, since the host may run the
    /// constructors too.
    pub fn add(&self, entry: &'static T, once: &Once) {
        let entries = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        once.call_once(|| entries().push(entry));
    }

    pub fn iter(&self) -> std::vec::IntoIter<&'static T> {
        construct();
        let entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        entries.clone().into_iter()
    }
}

/// Runs the constructors, once. If nothing called `__wasm_call_ctors`, the linker would call it at
/// the start of every exported function.
#[expect(unsafe_code)]
fn construct() {
    unsafe extern "C" {
        fn __wasm_call_ctors();
    }
    static ONCE: Once = Once::new();
    // SAFETY: the linker defines it, and on this target any constructor must bear being run again.
    ONCE.call_once(|| unsafe { __wasm_call_ctors() });
}
