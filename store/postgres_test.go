//go:build interop

package store

import (
	"wsrgate/conformance/rig"
	"wsrgate/store/engine"
	"wsrgate/store/engine/postgres"
)

func init() {
	sharedGrounds = append(sharedGrounds, func() (ground, error) {
		server, err := rig.StartPostgres()
		return ground{name: "PostgreSQL", checks: "5", end: server.Close, newMedium: func(t tester) medium {
			url, err := server.NewStore()
			if err != nil {
				t.Fatalf("%v", err)
			}
			return schema(url)
		}}, err
	})
}

type schema string

func (s schema) open() (engine.Backend, error) { return postgres.Open(string(s), nil) }

func (s schema) survivor() medium { return s }
