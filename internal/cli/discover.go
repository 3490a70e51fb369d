package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/cmpkit/cmpkit/internal/cli/standin"
)

type discoveryReport struct {
	Path    string            `json:"path"`
	Winner  string            `json:"winner,omitempty"`
	Plugins []standin.Verdict `json:"plugins"`
}

func discover(ctx context.Context, j job) error {
	return eachApp(ctx, j.apps, func(app *standin.App) error {
		verdicts, winner, err := j.backend.Discover(ctx, app)
		if verdicts == nil {
			return err
		}
		report := discoveryReport{Path: app.Dir, Winner: winner, Plugins: verdicts}
		rows := [][]string{{"PLUGIN", "MATCH", "WHY"}}
		for _, verdict := range verdicts {
			rows = append(rows, []string{verdict.Name, verdict.Match, verdict.Reason})
		}
		var footer string
		if winner != "" && app.Name != "" {
			footer = fmt.Sprintf("\n%s wins, because the app names it.\n", winner)
		} else if winner != "" {
			footer = fmt.Sprintf("\n%s wins.\n", winner)
		}
		return errors.Join(j.show(app, report, rows, footer), err)
	})
}
