package params_test

import (
	"fmt"
	"time"

	"github.com/cmpkit/cmpkit/params"
)

type settings struct {
	Tier    string        `param:"tier,required" enum:"dev,prod" env:"TIER"`
	Timeout time.Duration `param:"timeout" default:"30s" help:"How long to wait"`
}

func ExampleAnnounce() {
	announcements, _ := params.Announce[settings]()
	for _, a := range announcements {
		fmt.Printf("%s required=%t default=%q %s\n", a.Name, a.Required, a.String, a.Tooltip)
	}
	// Output:
	// tier required=true default="" (one of dev, prod; or set the variable TIER)
	// timeout required=false default="30s" How long to wait
}

func ExampleDecode() {
	fmt.Println(params.Decode[settings](nil, map[string]string{"TIER": "prod"}))
	_, err := params.Decode[settings](params.Values{params.String("tier", "qa")}, nil)
	fmt.Println(err)
	// Output:
	// {prod 30s} <nil>
	// parameter "tier" (or variable TIER): expected one of dev, prod, got "qa"
}

func ExampleApply() {
	values, _ := params.Apply([]params.Announcement{{Name: "colour", String: "teal"}}, nil, nil)
	colour, _ := values.Get("colour")
	fmt.Println(*colour.String)
	// Output: teal
}

func ExampleEnviron() {
	values := params.Values{params.Array("files", "a.yaml"), params.Map("set", map[string]string{"image.tag": "v1"})}
	for _, entry := range params.Environ(values, map[string]string{"TIER": "dev"}) {
		fmt.Println(entry)
	}
	// Output:
	// ARGOCD_ENV_TIER=dev
	// ARGOCD_APP_PARAMETERS=[{"array":["a.yaml"],"name":"files"},{"map":{"image.tag":"v1"},"name":"set"}]
	// PARAM_FILES_0=a.yaml
	// PARAM_SET_IMAGE_TAG=v1
}

func ExampleFromEnviron() {
	values, variables, _ := params.FromEnviron([]string{`ARGOCD_APP_PARAMETERS=[{"name":"files","array":["a"]}]`, "ARGOCD_ENV_TIER=dev"})
	fmt.Println(values[0].Array, variables)
	// Output: [a] map[TIER:dev]
}
