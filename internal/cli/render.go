package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/cmpkit/cmpkit/internal/cli/cmdline"
	"github.com/cmpkit/cmpkit/internal/cli/standin"
	"github.com/cmpkit/cmpkit/internal/manifest"
)

// Render returns the objects of all the apps, as the repo server reads them from
// the replies.
func Render(ctx context.Context, backend Backend, apps []*standin.App) ([]manifest.Object, error) {
	var all []manifest.Object
	err := eachApp(ctx, apps, func(app *standin.App) error {
		texts, err := backend.Generate(ctx, app)
		if err != nil {
			return err
		}
		for i, text := range texts {
			objects, err := manifest.Split([]byte(text))
			if errors.Is(err, manifest.ErrDropped) {
				cmdline.Logger(ctx).Warn(fmt.Sprintf("manifest %d of the reply: %v", i+1, err))
			} else if err != nil {
				return fmt.Errorf("the repo server would refuse manifest %d of the reply: %w", i+1, err)
			}
			all = append(all, objects...)
		}
		return nil
	})
	return all, err
}

// YAML writes objects as a stream of documents, with sorted keys.
func YAML(objects ...manifest.Object) ([]byte, error) {
	texts, err := manifest.Encode(objects, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	return manifest.YAML(texts)
}

// jsonList wraps objects in a List, which kubectl and jq both take.
func jsonList(objects ...manifest.Object) ([]byte, error) {
	texts, err := manifest.Encode(objects, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	var list bytes.Buffer
	err = json.Indent(&list, []byte(`{"apiVersion":"v1","kind":"List","items":[`+strings.Join(texts, ",")+"]}\n"), "", "  ")
	return list.Bytes(), err
}

func render(secrets *SecretHider) func(context.Context, job) error {
	return func(ctx context.Context, j job) error {
		objects, err := Render(ctx, j.backend, j.apps)
		if err != nil {
			return err
		}
		for _, object := range objects {
			secrets.Hide(object, nil)
		}
		format := YAML
		if j.json {
			format = jsonList
		}
		text, err := format(objects...)
		if err == nil {
			_, err = j.out.Write(text)
			secrets.Mention()
		}
		return err
	}
}
