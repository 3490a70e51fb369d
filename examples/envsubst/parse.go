package envsubst

import (
	"context"
	"runtime"
	"sync"

	"github.com/cmpkit/cmpkit/cmp"
)

type file struct {
	name      string
	text      []byte
	manifests cmp.Manifests
	err       error
}

// parseAll uses every CPU, since parsing is nearly all of a render. The objects,
// and the first error, are in the files' order.
func parseAll(ctx context.Context, req *cmp.Request, files []*file) (cmp.Manifests, error) {
	queue := make(chan *file, len(files))
	for _, f := range files {
		queue <- f
	}
	close(queue)
	var parsing sync.WaitGroup
	for range min(len(files), runtime.GOMAXPROCS(0)) {
		parsing.Go(func() {
			for f := range queue {
				if f.err = ctx.Err(); f.err == nil {
					f.manifests, f.err = req.Parse(ctx, f.name, f.text)
				}
			}
		})
	}
	parsing.Wait()
	var all cmp.Manifests
	for _, f := range files {
		if f.err != nil {
			return nil, f.err
		}
		all = append(all, f.manifests...)
	}
	return all, nil
}
