//! Gives the memory of large requests back to the system.
//!
//! glibc keeps what was freed in an arena for each thread. Large requests would fill each of those
//! in turn, and the server's peak would grow with its cores.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

const MAX_KEPT: usize = 32 * 1024 * 1024;

static IS_OURS: AtomicBool = AtomicBool::new(false);
static FREED: AtomicUsize = AtomicUsize::new(0);

/// The allocator of a program that only embeds the server is left alone.
pub fn manage_heap() {
    IS_OURS.store(true, Relaxed);
}

/// Notes that a large request has let go of about this much.
pub fn note_freed(bytes: usize) {
    if IS_OURS.load(Relaxed) && FREED.fetch_add(bytes, Relaxed) + bytes > MAX_KEPT {
        FREED.store(0, Relaxed);
        give_back();
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code)]
fn give_back() {
    const KEPT_BY_AN_ARENA: libc::c_int = 1024 * 1024;
    // SAFETY: these take no pointers. glibc itself changes both thresholds while other threads run.
    unsafe {
        // Trimming spares the end of a thread's arena, which glibc would let grow to 64 MB.
        libc::mallopt(libc::M_TRIM_THRESHOLD, KEPT_BY_AN_ARENA);
        libc::mallopt(libc::M_MMAP_THRESHOLD, KEPT_BY_AN_ARENA);
        libc::malloc_trim(0);
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn give_back() {}
