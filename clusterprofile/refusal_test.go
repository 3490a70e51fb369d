package clusterprofile

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestLedgerReportsWhatIsNew(t *testing.T) {
	t.Parallel()
	var ledger refusalLedger
	profile, now := profileWith(), time.Unix(0, 0)
	first, second := refusal{reasonInvalidProvider, "first"}, refusal{reasonInvalidProvider, "second"}

	assert.True(t, ledger.record(profile, first, now))
	assert.False(t, ledger.record(profile, first, now.Add(reminderInterval-1)), "unchanged")
	now = now.Add(reminderInterval)
	assert.True(t, ledger.record(profile, first, now), "before the Event expires")
	assert.True(t, ledger.record(profile, second, now), "another cause")
	profile.UID = "uid-2"
	assert.True(t, ledger.record(profile, second, now), "re-created")
	ledger.clear(client.ObjectKeyFromObject(profile))
	assert.True(t, ledger.record(profile, second, now), "came back")
}

func TestEventNoteIsCutBetweenCharacters(t *testing.T) {
	t.Parallel()
	assert.Equal(t, strings.Repeat("é", 510)+"...", refusal{message: strings.Repeat("é", 513)}.eventNote())
	assert.Equal(t, strings.Repeat("é", 512), refusal{message: strings.Repeat("é", 512)}.eventNote())
}
