package conformance

import (
	"testing"

	"wsrgate/conformance/wire"
)

func TestSoundDestinationPassesAndDeclinesTheRest(t *testing.T) {
	t.Parallel()
	together(t, map[string][]wire.RM{string(sound): {wire.RM2007, wire.RM2005}, string(onlyOASIS): {wire.RM2007}}, func(t *testing.T, name string, versions []wire.RM) {
		expectOnly(t, run(t, startDestination(t, defect(name))), versions...)
	})
}

func TestBrokenDestinationsFail(t *testing.T) {
	t.Parallel()
	// The first list must fail by what comes over HTTP alone, the second once the API shows the queue.
	together(t, map[string][2]string{
		string(oneIdentifier):      {"wsrm/create wsrm2005/create"},
		string(ignoresExpiry):      {"wsrm/expires wsrm2005/expires"},
		string(acksOverGaps):       {"wsrm/gap wsrm2005/gap"},
		string(neverAcksAgain):     {"wsrm/duplicate wsrm2005/duplicate"},
		string(noneWithRanges):     {"wsrm/valid-replies wsrm2005/valid-replies"},
		string(neverFinal):         {"wsrm/close-final wsrm/close-empty"},
		string(ignoresClose):       {"wsrm/closed"},
		string(ignoresLast):        {"wsrm2005/last-exceeded"},
		string(neverForgets):       {"wsrm/terminate wsrm2005/terminate"},
		string(adoptsUnknown):      {"wsrm/unknown wsrm/close-unknown wsrm2005/unknown-ack-requested"},
		string(wrongFault):         {"wsrm/fault-soap11 wsrm/fault-soap12 wsrm/rollover"},
		string(onlyWSA10):          {"wsrm/soap11-wsa2004 wsrm2005/soap12-wsa2004"},
		string(dropsParameters):    {"wsrm/acks-to-parameters"},
		string(deliversDuplicates): {"", "wsrm/duplicate wsrm2005/duplicate-at-once"},
		string(skipsGaps):          {"", "wsrm/gap wsrm/ranges wsrm/close-incomplete"},
		string(deliversLast):       {"", "wsrm2005/last-message wsrm2005/last-before-gap"},
	}, func(t *testing.T, name string, tc [2]string) {
		o := startDestination(t, defect(name))
		if tc[0] != "" {
			o.API = ""
		}
		o.Filter = only(tc[0] + tc[1])
		expect(t, run(t, o), Failed, tc[0]+tc[1])
		o.Filter = only("wsrm/ack")
		expect(t, run(t, o), Passed, "wsrm/ack")
	})
}
