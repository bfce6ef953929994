// Command wsrgate is a reliable SOAP gateway.
package main

import "wsrgate/gateway/cli"

func main() { cli.Main() }
