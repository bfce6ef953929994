package dispatch

import (
	"time"

	"wsrgate/store"
)

// A suspect is a message that has had all its deliveries, the last with an unclear
// outcome. Either the message is bad, or the service is having an outage.
type suspect struct {
	// firstFailed is when its first unclear call ended.
	firstFailed time.Time
	// holdsOthersUp is set if later messages of its order wait behind it.
	holdsOthersUp bool
	// byProxy is set if a proxy has said that the service is away.
	byProxy bool
	// retrySpan is how long its queue takes to give a message all its deliveries.
	retrySpan time.Duration
}

// A verdict is what becomes of a suspect.
type verdict uint8

const (
	keepWaiting verdict = iota
	// deadOnEvidence means that the service has answered another message since this one first failed.
	deadOnEvidence
	// deadUnproven means that its ordered stream could give no evidence, since nothing may overtake it.
	deadUnproven
)

// judge decides on a suspect. LastAnswered is when the service's latest answered call began: one that was already
// under way when the suspect failed proves nothing. Last is the service's last unproven death, which judge updates.
//
// Until the service answers again, each unproven death comes after twice the wait of the one before, however
// many streams there are. With the default retry that is after about 1, 3, 7, 15, 31 and 63 hours of an outage.
func judge(now time.Time, s suspect, lastAnswered time.Time, last *store.UnprovenDeath) verdict {
	switch {
	case lastAnswered.After(s.firstFailed):
		return deadOnEvidence
	case !s.holdsOthersUp || s.byProxy:
		return keepWaiting
	case last.At.IsZero() || lastAnswered.After(last.At):
		*last = store.UnprovenDeath{At: now, Waited: s.retrySpan}
	case now.Sub(last.At) >= 2*last.Waited:
		*last = store.UnprovenDeath{At: now, Waited: 2 * last.Waited}
	default:
		return keepWaiting
	}
	return deadUnproven
}
