package cue

import (
	"encoding/json"
	"errors"

	"cuelang.org/go/cue"
	cueerrors "cuelang.org/go/cue/errors"

	"github.com/cmpkit/cmpkit/cmp"
)

var errNoObjects = errors.New("found no Kubernetes object (a struct with apiVersion and kind) in the value")

// collectObjects returns the Kubernetes objects in a concrete value, in the
// order of cue export.
func collectObjects(value cue.Value) (cmp.Manifests, error) {
	var c collector
	if err := c.visit(value); err != nil {
		return nil, err
	}
	// A value that is merely empty is for Definition.AllowEmpty to judge.
	if len(c.manifests) == 0 && c.sawOtherData {
		return nil, errNoObjects
	}
	return c.manifests, nil
}

type collector struct {
	manifests    cmp.Manifests
	sawOtherData bool
}

func (c *collector) visit(value cue.Value) error {
	value, _ = value.Default()
	switch value.Kind() {
	case cue.ListKind:
		items, err := value.List()
		if err != nil {
			return err
		}
		return c.visitEach(&items)
	case cue.StructKind:
		hasVersion, hasKind := hasText(value, "apiVersion"), hasText(value, "kind")
		if hasVersion && hasKind {
			return c.add(value)
		}
		// Skipping an object that lacks one of the two would delete it from the cluster.
		if hasVersion != hasKind && field(value, "metadata").Kind() == cue.StructKind {
			return cueerrors.Newf(value.Pos(), "%s: a Kubernetes object needs both apiVersion and kind, as strings", describe(value))
		}
		fields, err := value.Fields()
		if err != nil {
			return err
		}
		return c.visitEach(fields)
	default:
		c.sawOtherData = true
		return nil
	}
}

func (c *collector) visitEach(children *cue.Iterator) error {
	for children.Next() {
		if err := c.visit(children.Value()); err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) add(object cue.Value) error {
	text, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	manifests, err := cmp.Objects(json.RawMessage(text))
	if err != nil {
		return cueerrors.Wrapf(err, object.Pos(), "%s", describe(object))
	}
	c.manifests = append(c.manifests, manifests...)
	return nil
}

func field(value cue.Value, name string) cue.Value {
	child, _ := value.LookupPath(cue.MakePath(cue.Str(name))).Default()
	return child
}

func hasText(value cue.Value, name string) bool {
	text, err := field(value, name).String()
	return err == nil && text != ""
}

func describe(value cue.Value) string {
	if path := value.Path().String(); path != "" {
		return path
	}
	return "the top-level value"
}
