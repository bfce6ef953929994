package soapin

import (
	"net/url"
	"testing"
)

func TestTheAllowListIsMatchedOnTheParsedURL(t *testing.T) {
	allowed, _ := url.Parse("https://partner.example/rm/")
	for address, want := range map[string]bool{
		"https://partner.example/rm": true, "HTTPS://Partner.example:443/rm/acks?x=1": true,
		"http://partner.example/rm/": false, "https://partner.example:8443/rm/": false,
		"https://partner.example.other.example/rm/": false, "https://partner.example@other.example/rm/": false,
		"https://partner.example/rmx": false, "https://partner.example/rm/../admin": false, "https://partner.example/rm/%2e%2e/admin": false,
	} {
		if u, err := url.Parse(address); err != nil || covers(allowed, u) != want {
			t.Errorf("%s: want %t (%v)", address, want, err)
		}
	}
}
