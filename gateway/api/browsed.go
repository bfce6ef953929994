package api

import "wsrgate/store"

// Browsed returns a message as a browse shows it.
func Browsed(d *store.Delivery) Message { return messageOf(d, false) }
