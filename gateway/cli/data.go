package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"go.uber.org/zap"

	"wsrgate/gateway"
	"wsrgate/store"
	"wsrgate/store/engine/postgres"
)

// isDatabase is true for any URL, so that one with a mistyped scheme is refused when it is opened, and never replaced by a folder.
func isDatabase(data string) bool { return strings.Contains(data, "://") }

// chooseData returns the store that serve uses, given the configuration's data.
func (s *serveCmd) chooseData(configured string) (string, error) {
	if !isDatabase(configured) {
		return cmp.Or(s.Data, s.Folder, configured), nil
	}
	// Letting the folder win would give each node of a cluster a private store.
	if s.Data != "" && !isDatabase(s.Data) {
		return "", fmt.Errorf("--data or WSRGATE_DATA names the folder %s, but %s names a database: "+
			"to use the database, give the folder as --folder instead; to use the folder, remove data from that file", s.Data, s.Config)
	}
	return cmp.Or(s.Data, configured), nil
}

// checkNoMessagesLeft fails if a folder that a database replaces still holds messages, which nobody would ever deliver.
func checkNoMessagesLeft(folder string, log *zap.Logger) error {
	// Opening a folder that has no store would create one. Every Pebble database has a manifest.
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("looking for messages left in --folder: %w", err)
	}
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.HasPrefix(e.Name(), "MANIFEST-") }) {
		return nil
	}
	backend, err := gateway.OpenBackend(folder, log)
	if err != nil {
		return fmt.Errorf("looking for messages left in --folder: %w", err)
	}
	count, err := store.CountMessages(backend)
	err = errors.Join(err, backend.Close())
	if err != nil {
		return fmt.Errorf("looking for messages left in --folder: %w", err)
	}
	if count == 0 {
		return nil
	}
	return fmt.Errorf("the store in %[1]s still holds %[2]s, which a gateway on the database would never deliver. "+
		"Start once without the database (no URL in data, --data or WSRGATE_DATA), and stop the senders. "+
		"Then either empty every queue, the dead queue included, or run wsrgate backup FILE, stop the gateway, "+
		"run wsrgate restore FILE --data URL on a new database, and move the files out of %[1]s", folder, plural(count, "message"))
}

// describeData names a store for the log. Of a URL it gives only the hosts, the database and the schema, since the rest may be secret.
func describeData(data string) string {
	if !isDatabase(data) {
		return data
	}
	// After a stray @ or / in the password, the driver would take a piece of the password for the host or the database.
	_, rest, _ := strings.Cut(data, "://")
	user, after, hasUser := strings.Cut(rest, "@")
	isAmbiguous := hasUser && (strings.ContainsAny(user, "/?#") || strings.Contains(after, "@"))
	c, err := pgconn.ParseConfig(data)
	if err != nil || isAmbiguous || !postgres.IsURL(data) {
		return "a URL that is not valid"
	}
	hosts := []string{net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port)))}
	for _, fallback := range c.Fallbacks {
		hosts = append(hosts, net.JoinHostPort(fallback.Host, strconv.Itoa(int(fallback.Port))))
	}
	// A host is listed twice if it is tried with and without TLS.
	description := "postgres://" + strings.Join(slices.Compact(hosts), ",") + "/" + c.Database
	if schema := c.RuntimeParams["search_path"]; schema != "" {
		description += "?search_path=" + schema
	}
	return description
}
