package cli

import (
	"context"
	"errors"
	"fmt"
)

type discoveryReport struct {
	Path    string          `json:"path"`
	Winner  string          `json:"winner,omitempty"`
	Plugins []verdictReport `json:"plugins"`
}

type verdictReport struct {
	Name string `json:"name"`
	// Match is "yes", "no" or "error".
	Match  string `json:"match"`
	Reason string `json:"reason"`
}

func discover(ctx context.Context, j job) error {
	return eachApp(ctx, j.apps, func(app *App) error {
		verdicts, winner, err := j.backend.Discover(ctx, app)
		if verdicts == nil {
			return err
		}
		report := discoveryReport{Path: app.dir, Winner: winner}
		rows := [][]string{{"PLUGIN", "MATCH", "WHY"}}
		for _, verdict := range verdicts {
			line := verdictReport{Name: verdict.Plugin, Match: "no", Reason: verdict.Reason}
			if verdict.Err != nil {
				line.Match, line.Reason = "error", verdict.Err.Error()
			} else if verdict.Matched {
				line.Match = "yes"
			}
			report.Plugins, rows = append(report.Plugins, line), append(rows, []string{line.Name, line.Match, line.Reason})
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
