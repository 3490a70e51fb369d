package stream

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"runtime"
	"sync"
	"time"
)

const turnLength = time.Second

// Receive reads an upload and returns its files, once the size and checksum
// agree with the header. The caller must close the archive.
//
// It reads body to its end even when it refuses the upload or ctx is done,
// because the repo server loses any reply that comes earlier. Nothing of a
// refused upload is kept.
func (s *Store) Receive(ctx context.Context, header Header, body io.Reader) (*Archive, error) {
	limits := s.Limits.withDefaults()
	upload := &verifier{body: body, sum: sha256.New(), header: header}
	if header.Size > limits.MaxPacked {
		_ = upload.finish()
		return nil, limits.errPacked()
	}
	known := s.take(header.Checksum)
	if known == nil {
		endTurn := s.awaitTurn(ctx)
		defer endTurn()
		// Whoever had the turn before may have had the same archive.
		if known = s.take(header.Checksum); known != nil {
			endTurn()
		}
	}
	if known != nil {
		// The sender must still prove that it has these very bytes.
		if err := upload.finish(); err != nil {
			s.release(known)
			return nil, err
		}
		return &Archive{stored: known, cached: true}, nil
	}

	fresh := &stored{checksum: header.Checksum, contents: &contents{store: s}, users: 1}
	var err error
	fresh.index, err = unpack(ctx, io.LimitReader(upload, header.Size), limits, fresh.contents)
	// Damage in transit explains whatever else went wrong.
	if uploadErr := upload.finish(); uploadErr != nil {
		err = uploadErr
	}
	if err != nil {
		s.release(fresh)
		return nil, err
	}
	s.publish(fresh)
	return &Archive{stored: fresh}, nil
}

// awaitTurn lets a few uploads inflate at a time. More would only share the CPUs,
// and fill the memory with archives that are not yet of use. A turn lapses, so
// that neither a stalled upload nor a huge one holds up the rest.
func (s *Store) awaitTurn(ctx context.Context) (end func()) {
	s.mu.Lock()
	if s.turns == nil {
		s.turns = make(chan struct{}, 2*runtime.GOMAXPROCS(0))
	}
	s.mu.Unlock()
	select {
	case s.turns <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	giveUp := sync.OnceFunc(func() { <-s.turns })
	lapse := time.AfterFunc(turnLength, giveUp)
	return func() {
		lapse.Stop()
		giveUp()
	}
}

// A verifier counts and hashes an upload as it is read.
type verifier struct {
	body   io.Reader
	header Header
	sum    hash.Hash
	size   int64
	end    error
}

func (v *verifier) Read(p []byte) (int, error) {
	if v.end != nil {
		return 0, v.end
	}
	var n int
	n, v.end = v.body.Read(p)
	v.sum.Write(p[:n])
	v.size += int64(n)
	return n, v.end
}

// finish drains the upload and compares it with its header.
func (v *verifier) finish() error {
	_, _ = io.Copy(io.Discard, v)
	switch sum := hex.EncodeToString(v.sum.Sum(nil)); {
	case !errors.Is(v.end, io.EOF):
		return fmt.Errorf("the upload broke off after %d of %d bytes: %w", v.size, v.header.Size, v.end)
	case v.size < v.header.Size:
		return fmt.Errorf("%w: it is truncated: %d of %d bytes arrived", ErrDamaged, v.size, v.header.Size)
	case v.size > v.header.Size:
		return fmt.Errorf("%w: its size is %d bytes, but %d were announced", ErrDamaged, v.size, v.header.Size)
	case sum != v.header.Checksum:
		return fmt.Errorf("%w: its checksum is %s, but %.64q was announced", ErrDamaged, sum, v.header.Checksum)
	}
	return nil
}
