package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/cmpkit/cmpkit/internal/client"
	"github.com/cmpkit/cmpkit/internal/engine"
	"github.com/cmpkit/cmpkit/internal/rig"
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
	link         string
	damage       func(*engine.Packed)
	vanishes     bool
	deadline     time.Duration
	wantError    string
}

var kinds = []kind{
	{weight: 500},
	{weight: 100, action: "write"},
	{weight: 30, action: "script", data: "true"},
	{weight: 30, action: "script", data: "echo sorry >&2; exit 3", wantError: "exit status 3: sorry"},
	{weight: 5, action: "script", data: "yes", wantError: "stdout passed the limit"},
	{weight: 5, action: "script", data: "setsid sleep 600 >/dev/null 2>&1 &"},
	{weight: 40, action: "fail", wantError: "generate failed: as asked"},
	{weight: 40, action: "panic", wantError: "generate panicked"},
	{weight: 40, action: "parse", data: "kind: A\nv: a: b", wantError: "document 1, line 2"},
	{weight: 20, action: "parse", data: "# nothing", wantError: "no objects"},
	{weight: 20, data: strings.Repeat("x", 2<<20), wantError: "max-unpacked"},
	{weight: 30, link: "../outside", wantError: "leaves the repository"},
	{weight: 30, damage: func(p *engine.Packed) { p.Header.Checksum = "00" }, wantError: "checksum"},
	{weight: 30, damage: func(p *engine.Packed) { p.Archive = p.Archive[:len(p.Archive)/2] }, wantError: "truncated"},
	{weight: 30, vanishes: true},
	{weight: 3, action: "wait", deadline: time.Second, wantError: "timed out"},
	{weight: 2, action: "loop", isolatedOnly: true, deadline: time.Second, wantError: "timed out"},
	{weight: 2, action: "recurse", isolatedOnly: true, wantError: "recurse"},
	{weight: 2, action: "allocate", isolatedOnly: true, wantError: "memory limit"},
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
	repo := rig.Files("data", k.data, "ballast", strings.Repeat("y", 300*units.KiB))
	if k.link != "" {
		repo["link"] = rig.Link(k.link)
	}
	upload := rig.Pack(t, engine.Source{Repo: repo, App: engine.App{Name: tenant}, Env: map[string]string{"DO": k.action, "TENANT": tenant}})
	if k.damage != nil {
		k.damage(&upload)
	}
	c, err := client.Dial(rig.Socket(socketDir, name))
	if err != nil {
		return err
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(k.deadline, time.Minute))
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
