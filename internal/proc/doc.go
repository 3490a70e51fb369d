// Package proc holds what differs between systems in looking after processes:
// groups, leftovers, memory, and being process 1.
package proc
