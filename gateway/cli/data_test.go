package cli

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"wsrgate/conformance/rig"
	"wsrgate/soap"
	"wsrgate/wsr"
)

const databaseURL = "postgres://u:s3cret@127.0.0.1:1/db"

func configWithData(t *testing.T, data string) string {
	return filepath.Join(folderOf(t, map[string]string{"wsrgate.yaml": "data: " + data}), "wsrgate.yaml")
}

func TestServeChoosesItsStore(t *testing.T) {
	const otherURL = "postgres://127.0.0.1:1/other"
	for _, c := range []struct{ configured, data, folder, want string }{
		{"/configured", "", "", "/configured"},
		{"/configured", "/data", "", "/data"},
		{"/configured", "", "/folder", "/folder"},
		{"/configured", "/data", "/folder", "/data"},
		{"/configured", otherURL, "/folder", otherURL},
		{databaseURL, "", "/folder", databaseURL},
		{databaseURL, otherURL, "/folder", otherURL},
		{"postgre://mistyped", "", "/folder", "postgre://mistyped"},
	} {
		serve := serveCmd{Config: configWithData(t, c.configured), Data: c.data, Folder: c.folder}
		if got := rig.Must(serve.load(nil))(t).Data; got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestServeRefusesADataFolderAgainstAConfiguredDatabase(t *testing.T) {
	file, folder := configWithData(t, databaseURL), t.TempDir()
	_, byFlags := runCommand(t, "", "serve", "--config", file, "--data", folder)
	t.Setenv("WSRGATE_CONFIG", file)
	t.Setenv("WSRGATE_DATA", folder)
	_, byVariables := runCommand(t, "", "serve")
	for _, err := range []error{byFlags, byVariables} {
		if err == nil || !strings.Contains(err.Error(), "--folder") || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v", err)
		}
	}
}

func TestServeLeavesNoMessageBehindInAFolder(t *testing.T) {
	folder := t.TempDir()
	rig.Check(t, checkNoMessagesLeft(filepath.Join(folder, "missing"), zap.NewNop()))
	rig.Check(t, checkNoMessagesLeft(folder, zap.NewNop()))
	if files := rig.Must(os.ReadDir(folder))(t); len(files) > 0 {
		t.Errorf("the check wrote %v", files)
	}

	sh := newShell(t, folder, "queues: {q: {}}")
	sh.stdin = "<a/>"
	sh.prints("ID:", "send", "q", "-")
	second := fmt.Appendf(nil, `<Request xmlns="%s"><MessageId groupId="g"><SequenceNum number="1"/></MessageId><ExpiryTime>%s</ExpiryTime>`+
		`<ReplyPattern><Value>Poll</Value></ReplyPattern><AckRequested/><DuplicateElimination/><MessageOrder/></Request>`,
		wsr.Namespace, time.Now().Add(time.Hour).Format(time.RFC3339))
	response, err := http.Post(sh.URL+rig.ReceiverPath("q"), "text/xml", strings.NewReader(string(soap.Build(soap.V11, second, []byte("<a/>")))))
	rig.Check(t, err)
	rig.Check(t, response.Body.Close())
	rig.Check(t, sh.Close())
	_, err = runCommand(t, "", "serve", "--config", configWithData(t, databaseURL), "--folder", folder)
	if err == nil || !strings.Contains(err.Error(), "still holds 2 messages") || !strings.Contains(err.Error(), "wsrgate backup") {
		t.Errorf("with one message queued and one held, got %v", err)
	}

	sh = newShell(t, folder, "queues: {q: {}}")
	sh.prints("", "groups", "skip", "g", "0")
	sh.prints("2", "purge", "q", "--all")
	rig.Check(t, sh.Close())
	rig.Check(t, checkNoMessagesLeft(folder, zap.NewNop()))
}

func TestTheLogNamesAStoreWithoutItsSecrets(t *testing.T) {
	for data, want := range map[string]string{
		"/var/lib/wsrgate": "/var/lib/wsrgate",
		databaseURL:        "postgres://127.0.0.1:1/db",
		"postgresql://a:1,b:2/db?password=s3cret&sslpassword=s3cret&search_path=gw": "postgres://a:1,b:2/db?search_path=gw",
		"postgres://u:12/s3cret@a/db": "a URL that is not valid",
		"postgres://u:x@s3cret@a/db":  "a URL that is not valid",
		"mysql://u:s3cret@a/db":       "a URL that is not valid",
	} {
		if got := describeData(data); got != want {
			t.Errorf("%s: got %s, want %s", data, got, want)
		}
	}
}
