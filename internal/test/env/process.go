package env

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// startWatchdog runs a shell script if this process ends, even by SIGKILL,
// before it calls dismiss. The shell learns of it from a pipe that closes.
func startWatchdog(script string, args ...string) (dismiss func(), err error) {
	cmd := exec.Command("/bin/sh", append([]string{"-c", "read _ || { " + script + "; }", "watchdog"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start watchdog: %w", err)
	}
	return func() {
		_, _ = pipe.Write([]byte("\n")) // fails only if the watchdog is gone already
		_ = cmd.Wait()
	}, nil
}

// process runs a server from a program on this machine.
type process struct {
	command func() *exec.Cmd
	logPath string
	// stopSignal shuts the server down cleanly. quitSignal ends it at once,
	// when its data no longer matters.
	stopSignal, quitSignal syscall.Signal

	cmd    *exec.Cmd
	exited chan struct{}
}

func (p *process) start() error {
	log, err := os.OpenFile(p.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := p.command()
	cmd.Stdout, cmd.Stderr = log, log
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	group := strconv.Itoa(-cmd.Process.Pid)
	dismiss, err := startWatchdog(`kill -"$1" "$2"; kill -CONT "$2"`, strconv.Itoa(int(p.quitSignal)), group)
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return err
	}
	exited := make(chan struct{})
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // the log says why it ended
		dismiss()
		close(exited)
	}()
	return nil
}

func (p *process) running() bool {
	if p.cmd == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) pid() int { return p.cmd.Process.Pid }

func (p *process) stop() error   { return p.end(p.stopSignal) }
func (p *process) kill() error   { return p.end(syscall.SIGKILL) }
func (p *process) remove() error { return p.end(p.quitSignal) }

func (p *process) end(sig syscall.Signal) error {
	if !p.running() {
		return nil
	}
	// These fail only if the process has just ended.
	_ = syscall.Kill(-p.pid(), sig)
	_ = syscall.Kill(-p.pid(), syscall.SIGCONT)
	select {
	case <-p.exited:
		return nil
	case <-time.After(waitTimeout):
		_ = syscall.Kill(-p.pid(), syscall.SIGKILL)
		return fmt.Errorf("still running %v after the signal %q", waitTimeout, sig)
	}
}
