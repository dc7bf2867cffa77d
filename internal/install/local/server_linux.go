package local

import "syscall"

// endWithParent has Postgres shut down cleanly when Exhibit is killed.
func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGINT }
