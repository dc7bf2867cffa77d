package local

import "syscall"

// endWithParent has Postgres shut down in order when Exhibit is killed.
func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGINT }
