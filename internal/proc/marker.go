package proc

import (
	"crypto/rand"
	"os"
	"syscall"
)

const markerVariable = "CMPKIT_OWNER"

// NewMarker returns a NAME=value by which Sweep finds a process's descendants.
func NewMarker() string { return markerVariable + "=" + rand.Text() }

// InheritedMarker returns the marker that this process was started with.
func InheritedMarker() string { return markerVariable + "=" + os.Getenv(markerVariable) }

// A Mark says whose a process is. It passes to every descendant, and unlike a variable
// it outlasts a cleared environment and shows through a closed /proc entry, such as
// gpg-agent's. Zero is none.
type Mark uint64

// A Process is a living one that has a mark.
type Process struct {
	PID, Group int
	Mark       Mark
	Name       string
	// Started orders processes by age.
	Started int64
	// Private is the resident bytes that are its own, without those of files.
	Private int64

	parent int
}

// Kill ends it at once.
func (p Process) Kill() { send(p.PID, os.Kill) }

// Terminate asks it to end.
func (p Process) Terminate() { send(p.PID, syscall.SIGTERM) }

func send(pid int, what os.Signal) {
	if process, err := os.FindProcess(pid); err == nil {
		_, _ = process.Signal(what), process.Release()
	}
}
