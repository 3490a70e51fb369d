package discovery

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// Any matches if one of the matchers does, trying them in order. It is
// undecided only if none matches and one is undecided.
func Any(matchers ...Matcher) Matcher { return firstToAnswer(true, matchers) }

// All matches if every matcher does, trying them in order. It is undecided only
// if none says no and one is undecided.
func All(matchers ...Matcher) Matcher { return firstToAnswer(false, matchers) }

// Not reverses a matcher's answer. Undecided stays undecided. Like [Any] and
// [All], it panics if it is given a nil matcher.
func Not(matcher Matcher) Matcher {
	refuseNil(matcher)
	return Func(func(ctx context.Context, app Input) (Result, error) {
		result, err := matcher.Match(ctx, app)
		if err != nil {
			return Result{}, err
		}
		result.Matched = !result.Matched
		return result, nil
	})
}

// refuseNil fails the binary at start, instead of leaving every app undecided.
func refuseNil(matchers ...Matcher) {
	if slices.Contains(matchers, nil) {
		panic("discovery: a nil matcher cannot be combined")
	}
}

func firstToAnswer(decisive bool, matchers []Matcher) Matcher {
	refuseNil(matchers...)
	return Func(func(ctx context.Context, app Input) (Result, error) {
		var reasons []string
		var undecided []error
		for _, matcher := range matchers {
			switch result, err := matcher.Match(ctx, app); {
			case err != nil:
				undecided = append(undecided, err)
			case result.Matched == decisive:
				return result, nil
			default:
				reasons = append(reasons, result.Reason)
			}
		}
		if undecided != nil {
			return Result{}, errors.Join(undecided...)
		}
		return Result{Matched: !decisive, Reason: strings.Join(reasons, "; ")}, nil
	})
}
