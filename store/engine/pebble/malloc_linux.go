//go:build cgo

package pebble

// With cgo, Pebble takes the blocks that it reads from malloc, and a large value is one block. By default glibc
// keeps freed blocks of up to 32 MiB in each thread's arena. With a fixed threshold, it gives them back to the kernel.

/*
#include <malloc.h>
__attribute__((constructor)) static void return_large_blocks(void) {
#ifdef M_MMAP_THRESHOLD
	mallopt(M_MMAP_THRESHOLD, 1 << 20);
	mallopt(M_TRIM_THRESHOLD, 4 << 20);
#endif
}
*/
import "C"
