//go:build interop

package storetest

import (
	"sync"

	"wsrgate/conformance/rig"
	"wsrgate/store/engine"
	"wsrgate/store/engine/postgres"
)

var server = sync.OnceValues(func() (*rig.Postgres, error) {
	s, err := rig.StartPostgres()
	if err == nil {
		stopServers = s.Close
	}
	return s, err
})

func init() {
	Clusters = append(Clusters, Engine{"PostgreSQL", 5, func(t T) Disk {
		s, err := server()
		if err != nil {
			t.Fatalf("%v", err)
		}
		url, err := s.NewStore()
		if err != nil {
			t.Fatalf("%v", err)
		}
		return schema(url)
	}})
}

type schema string

func (s schema) Open() (engine.Backend, error) { return postgres.Open(string(s), nil) }

func (s schema) AfterPowerCut() Disk { return s }
