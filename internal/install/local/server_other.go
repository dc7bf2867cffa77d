//go:build !linux

package local

import "syscall"

// endWithParent is possible only on Linux. Elsewhere, the next start stops an orphaned Postgres.
func endWithParent(*syscall.SysProcAttr) {}
