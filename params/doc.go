// Package params announces a plugin's parameters and decodes their values.
//
// One tagged struct serves both ends:
//
//	type settings struct {
//		Replicas int           `param:"replicas" default:"2" help:"How many pods to run"`
//		Tier     string        `param:"tier,required" enum:"dev,prod" env:"TIER"`
//		Token    string        `param:"token,secret"`
//	}
//
//	announcements, err := params.Announce[settings]()
//	s, err := params.Decode[settings](req.Params, req.Env)
//
// # Tags
//
//	param    the name, then any of "required" and "secret"
//	title    the label in Argo CD's form
//	help     its tooltip
//	default  the value when the Application gives none
//	enum     the allowed values, separated by commas
//	env      an Application variable, without ARGOCD_ENV_, to use when the
//	         parameter is not set; the argocd command can set only those
//
// A secret's value is never put in an error, and its default is not announced.
// Fields without a param tag are left alone; embedded structs are searched.
//
// # Types
//
// A field is a string, a boolean, a number, a [time.Duration], an
// [encoding.TextUnmarshaler], a pointer to one of these (nil when not set), or
// a slice or string-keyed map of them. In a default or a variable, a slice is
// written a,b and a map k=v,k2=v2.
//
// Argo CD's form sends a cleared field as empty text. That counts as not set,
// except for an optional slice, map, or string with no enum: there it is a value,
// and replaces the default.
package params
