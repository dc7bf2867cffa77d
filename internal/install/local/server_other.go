//go:build !linux

package local

import "syscall"

// endWithParent cannot be had here: the next start shuts an orphan down.
func endWithParent(*syscall.SysProcAttr) {}
