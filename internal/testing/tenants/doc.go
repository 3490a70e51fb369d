// Package tenants tests the sandbox from outside: one sidecar process, run as UID 999,
// that several tenants share. Every file, socket, server and process that a script tries
// to reach is one that the test made.
package tenants
