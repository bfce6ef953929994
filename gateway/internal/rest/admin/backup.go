package admin

import (
	"net/http"
	"reflect"
	"time"

	"wsrgate/gateway/internal/httpserver"
	"wsrgate/store/backup"
)

// stallTime ends a backup whose reader has stopped: its snapshot keeps deleted messages on the disk.
const stallTime = time.Minute

func (a *API) backupRoute() httpserver.Route {
	return httpserver.Route{
		Method: http.MethodGet, Path: "/api/v1/backup", Access: httpserver.GatewayAdmin, Handle: a.backup,
		Doc: httpserver.Doc{Summary: "Stream a backup of the store. Only its checksum shows that it is whole", Out: reflect.TypeFor[[]byte]()},
	}
}

func (a *API) backup(c *httpserver.Call) error {
	c.W.Header().Set("Content-Type", "application/zstd")
	c.W.Header().Set("Cache-Control", "no-store")
	if c.R.Method == http.MethodHead { // a probe must not read the whole store
		return nil
	}
	out := steadyWriter{c.W, http.NewResponseController(c.W)}
	defer func() { _ = out.control.SetWriteDeadline(time.Time{}) }()
	err := backup.Write(c.R.Context(), a.store, out)
	a.audit(c, err)
	return err
}

// A steadyWriter gives each write its own deadline.
type steadyWriter struct {
	w       http.ResponseWriter
	control *http.ResponseController
}

func (s steadyWriter) Write(p []byte) (int, error) {
	_ = s.control.SetWriteDeadline(time.Now().Add(stallTime))
	return s.w.Write(p)
}
