package params

import "fmt"

// An Error is a parameter that is missing or has a bad value. [Decode] and
// [Apply] join one for each such parameter.
type Error struct {
	Name string
	// Variable is the Application variable that can stand in for it, if any.
	Variable string
	// Missing means that a required parameter has no value.
	Missing bool
	// Expected says what would have been accepted.
	Expected string
	// Got describes the value. It is empty for a secret.
	Got string
}

func (e *Error) Error() string {
	subject := fmt.Sprintf("parameter %q", e.Name)
	if e.Variable != "" {
		subject += fmt.Sprintf(" (or variable %s)", e.Variable)
	}
	switch {
	case e.Missing:
		return subject + " is required"
	case e.Got == "":
		return fmt.Sprintf("%s: expected %s", subject, e.Expected)
	default:
		return fmt.Sprintf("%s: expected %s, got %s", subject, e.Expected, e.Got)
	}
}
