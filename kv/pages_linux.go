package kv

import (
	"os"
	"strconv"
	"unsafe"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// firstMap is the least of a file that is mapped, where addresses have 64 bits. Each time that
// a file outgrows its map, bbolt copies all that is being written.
const firstMap = strconv.IntSize / 64 << 30

// releasePages takes the mapped pages that a transaction has read out of the
// process's resident memory. They stay in the page cache, and slices into them
// stay valid. The open transaction keeps bbolt from moving the map.
func releasePages(tx *bolt.Tx) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), unix.MADV_DONTNEED)
}

// willRead starts reading mapped bytes from disk. bbolt turns read-ahead off,
// so without it they would be fetched one page at a time.
func willRead(data []byte) {
	if len(data) > 16<<10 {
		willReadOn(data, len(data))
	}
}

// willReadOn is willRead for so many bytes from where data starts.
func willReadOn(data []byte, size int) {
	start := uintptr(unsafe.Pointer(unsafe.SliceData(data)))
	within := start % uintptr(unix.Getpagesize())
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, start-within, within+uintptr(size), unix.MADV_WILLNEED)
}

// abandon lets go of a file that bbolt has mapped. The map would keep its lock.
func abandon(f *os.File) {
	_ = unix.Flock(int(f.Fd()), unix.LOCK_UN)
	_ = f.Close()
}
