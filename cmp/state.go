package cmp

import (
	"reflect"
	"sync"
)

// A state holds a request's values. A derived request has its own, so that two of
// them don't collide.
type state struct {
	parent *state
	values sync.Map
}

type stateKey struct {
	part string
	of   reflect.Type
}

// SetState hands a value from Parameters or Init to the methods after it. A
// request holds one value of each type, so use a type of your own. Each part of a
// [Pipe] has values of its own. A derived request sees those of the request that it
// came from, and not the other way round.
func SetState[T any](req *Request, value T) {
	req.state.values.Store(stateKey{req.part, reflect.TypeFor[T]()}, &value)
}

// State returns the value that [SetState] stored, and whether there is one.
func State[T any](req *Request) (value T, ok bool) {
	for s := req.state; s != nil; s = s.parent {
		if stored, ok := s.values.Load(stateKey{req.part, reflect.TypeFor[T]()}); ok {
			return *stored.(*T), true
		}
	}
	return value, false
}
