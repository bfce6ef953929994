// Package manual runs the commands and checks the configurations that the README
// and docs/ show. Its tests have the build tag interop, and need bash, curl, jq and openssl.
package manual
