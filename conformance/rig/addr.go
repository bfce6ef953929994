package rig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// reserved has a UDP socket on each port that has been handed out, so that no process which asks here gets it again.
var reserved sync.Map

// FreeAddr returns a loopback address that stays free for its caller, also across
// a restart: its port is below those that the system gives out by itself.
func FreeAddr() (addr string, err error) {
	for range 100 {
		addr = fmt.Sprint("127.0.0.1:", 10_000+rand.IntN(20_000))
		var token net.PacketConn
		var l net.Listener
		if token, err = net.ListenPacket("udp", addr); err != nil {
			continue
		}
		reserved.Store(addr, token)
		if l, err = net.Listen("tcp", addr); err == nil {
			return addr, l.Close()
		}
	}
	return "", err
}
