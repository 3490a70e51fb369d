package main

import (
	"archive/tar"
	stdcmp "cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/cmpkit/cmpkit/cmp"
	"github.com/cmpkit/cmpkit/internal/argo"
	"github.com/cmpkit/cmpkit/internal/client"
	"github.com/cmpkit/cmpkit/internal/testing/rig"
	"github.com/cmpkit/cmpkit/internal/units"
	"github.com/cmpkit/cmpkit/internal/wire"
	"github.com/cmpkit/cmpkit/stream"
)

// A kind of request, and the answer that it must get.
type kind struct {
	weight int
	// action and data are for the faulty plugin. Empty data means the tenant's text.
	action, data string
	// isolatedOnly actions would take an in-process plugin's server down.
	isolatedOnly bool
	// link names one that leads outside.
	link string
	// ballast is the size of a file that is not read, and entries a number of them.
	ballast, entries int
	damage           func(*argo.Packed)
	vanishes         bool
	deadline         time.Duration
	wantError        string
}

var kinds = []kind{
	{weight: 500},
	{weight: 100, action: "write"},
	{weight: 30, action: "script", data: "true"},
	{weight: 30, action: "script", data: "echo sorry >&2; exit 3", wantError: "exit status 3: sorry"},
	// Either that of the output or, in a worker of a small container, that of memory.
	{weight: 1, action: "script", data: "yes", wantError: "limit of"},
	{weight: 1, action: "script", data: "tail /dev/zero", wantError: "does not fit"},
	{weight: 2, action: "script", data: "head -c 100M /dev/zero | tail -n 1 >/dev/null"},
	{weight: 10, action: "script", data: "sleep 0.5"},
	{weight: 1, action: "parse", data: "kind: A\nx: [" + strings.Repeat("1,", 8<<20) + "1]", wantError: "memory limit"},
	{weight: 1, entries: 200_000},
	{weight: 10, ballast: 8 << 20},
	{weight: 3, ballast: 28 << 20},
	{weight: 3, action: "write", ballast: 28 << 20, wantError: "max-spill"},
	{weight: 5, action: "script", data: "setsid sleep 600 >/dev/null 2>&1 &"},
	{weight: 40, action: "fail", wantError: "generate failed: as asked"},
	{weight: 40, action: "panic", wantError: "generate panicked"},
	{weight: 40, action: "parse", data: "kind: A\nv: a: b", wantError: "document 1, line 2"},
	{weight: 20, action: "parse", data: "# nothing", wantError: "no objects"},
	{weight: 5, ballast: 33 << 20, wantError: "max-unpacked"},
	{weight: 15, link: "link"},
	{weight: 15, link: "data", wantError: "leaves the repository"},
	{weight: 30, damage: func(p *argo.Packed) { p.Header.Checksum = "00" }, wantError: "checksum"},
	{weight: 30, damage: func(p *argo.Packed) { p.Archive = p.Archive[:len(p.Archive)/2] }, wantError: "truncated"},
	{weight: 30, vanishes: true},
	{weight: 3, action: "wait", deadline: time.Second, wantError: "timed out"},
	{weight: 2, action: "loop", isolatedOnly: true, deadline: time.Second, wantError: "timed out"},
	{weight: 2, action: "recurse", isolatedOnly: true, wantError: "recurse"},
	{weight: 1, action: "allocate", isolatedOnly: true, wantError: "memory limit"},
	{weight: 5, action: "exit", isolatedOnly: true, wantError: "worker died"},
}

func pick(random *rand.Rand) kind {
	var chosen kind
	total := 0
	for _, k := range kinds {
		if total += k.weight; random.IntN(total) < k.weight {
			chosen = k
		}
	}
	return chosen
}

// send makes one request as the repo server would, and judges the answer.
func send(t rig.T, socketDir string, id int, random *rand.Rand) error {
	k, tenant, name := pick(random), fmt.Sprint("tenant-", id), []string{"faulty", "faulty.auto", "isolated"}[random.IntN(3)]
	if k.isolatedOnly {
		name = "isolated"
	}
	if k.data == "" {
		// Few enough texts that tenants often share an archive.
		k.data = fmt.Sprint("text-", random.IntN(60), ":")
	}
	upload := k.pack(t)
	upload.Header.Environ = append(cmp.App{Name: tenant, Path: "."}.Environ(), "ARGOCD_ENV_DO="+k.action, "ARGOCD_ENV_TENANT="+tenant)
	if k.damage != nil {
		k.damage(&upload)
	}
	c, err := client.Dial(rig.Socket(socketDir, name))
	if err != nil {
		return err
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(context.Background(), stdcmp.Or(k.deadline, 3*time.Minute))
	defer cancel()
	if k.vanishes {
		sender, err := c.Open(ctx, wire.GenerateMethod)
		if err != nil {
			return err
		}
		return stream.Send(sender, upload.Header, upload.Archive[:len(upload.Archive)/2])
	}
	if name == "faulty.auto" {
		if reply, err := c.Match(ctx, upload); !reply.GetIsSupported() {
			return errors.Join(errors.New("the router did not claim the app"), err)
		}
	}
	manifests, err := c.Generate(ctx, upload)
	return k.judge(tenant, manifests, err)
}

func (k kind) judge(tenant string, manifests []string, err error) error {
	// A short deadline can also run out while the upload waits its turn for the disk.
	if k.deadline > 0 && err != nil && strings.Contains(err.Error(), "other uploads held on") {
		return nil
	}
	if k.wantError != "" {
		if err == nil || !strings.Contains(err.Error(), k.wantError) {
			return errors.Join(fmt.Errorf("expected an error with %q", k.wantError), err)
		}
		return nil
	}
	type echo struct{ App, Tenant, Data, Note string }
	want, got := echo{App: tenant, Tenant: tenant, Data: k.data}, echo{}
	if k.action == "write" {
		want.Note = k.data + tenant
	}
	if err == nil {
		err = json.Unmarshal([]byte(strings.Join(manifests, "")), &got)
	}
	if err == nil && got != want {
		return fmt.Errorf("expected %+v, got %+v", want, got)
	}
	return err
}

func (k kind) pack(t rig.T) argo.Packed {
	return rig.Tar(t, func(add func(*tar.Header, io.Reader)) {
		if k.link != "data" {
			add(&tar.Header{Name: "data", Size: int64(len(k.data))}, strings.NewReader(k.data))
		}
		if k.link != "" {
			add(&tar.Header{Name: k.link, Typeflag: tar.TypeSymlink, Linkname: "../outside"}, nil)
		}
		add(&tar.Header{Name: "ballast", Size: int64(stdcmp.Or(k.ballast, 300*units.KiB))}, rig.Zeros{})
		for i := range k.entries {
			add(&tar.Header{Name: fmt.Sprint("many/", i)}, nil)
		}
	})
}
