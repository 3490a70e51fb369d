package standin

// A Verdict is a line of the discover command's report.
type Verdict struct {
	Name string `json:"name"`
	// Match is "yes", "no" or "error".
	Match  string `json:"match"`
	Reason string `json:"reason"`
}

// NewVerdict words a plugin's answer. An error means undecided.
func NewVerdict(plugin string, matched bool, reason string, err error) Verdict {
	switch {
	case err != nil:
		return Verdict{plugin, "error", err.Error()}
	case matched:
		return Verdict{plugin, "yes", reason}
	default:
		return Verdict{plugin, "no", reason}
	}
}
