//! The server's allocator, which counts what each thread holds so that an upload's share can be limited.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;

/// mimalloc, since reading results is mostly small allocations, and a server's threads hand large
/// ones to each other.
pub struct Allocator;

thread_local! {
    // Without a destructor or a lazy start, this neither allocates nor becomes unavailable.
    static HELD: Cell<isize> = const { Cell::new(0) };
}

/// Returns the bytes that this thread has allocated, less those that it has freed.
pub(super) fn held_by_thread() -> isize {
    HELD.get()
}

fn count(allocated: usize, freed: usize) {
    HELD.set(HELD.get().wrapping_add_unsigned(allocated).wrapping_sub_unsigned(freed));
}

// SAFETY: each method passes its arguments, and so its caller's guarantees, on to mimalloc.
#[expect(unsafe_code, reason = "an allocator is an unsafe trait")]
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        unsafe { mimalloc::MiMalloc.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        unsafe { mimalloc::MiMalloc.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size, layout.size());
        unsafe { mimalloc::MiMalloc.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(0, layout.size());
        unsafe { mimalloc::MiMalloc.dealloc(pointer, layout) }
    }
}
