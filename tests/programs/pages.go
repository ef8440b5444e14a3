// Faults on 300 of the counted pages, under two callers.
package main

import (
	"syscall"
	"unsafe"
)

//go:noinline
func touch(base uintptr) {
	for i := uintptr(0); i < 300; i++ {
		*(*byte)(unsafe.Pointer(base + i*4096)) = 1 // the faulting line
	}
}

type walker struct{ steps int }

//go:noinline
func (w *walker) middle(base uintptr) {
	touch(base)
	w.steps++
}

func main() {
	base, _, _ := syscall.Syscall6(syscall.SYS_MMAP, 0x50000000, 300*4096,
		syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_FIXED, ^uintptr(0), 0)
	new(walker).middle(base)
}
