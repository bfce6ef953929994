package soap

import (
	"bytes"
	"cmp"
	"strings"
)

// The roles that SOAP itself defines (SOAP 1.1, section 4.2.2; SOAP 1.2 part 1, section 2.2). SOAP 1.1 calls a role an
// actor, and names the ultimate receiver by leaving the attribute out.
const (
	actorNext            = "http://schemas.xmlsoap.org/soap/actor/next"
	roleNext             = namespace12 + "/role/next"
	roleUltimateReceiver = namespace12 + "/role/ultimateReceiver"
)

// IsOurs reports whether a header block is addressed to this node, which acts as the next node and as the ultimate
// receiver. It reads the attribute of either version, since a stored block may have come in either.
func IsOurs(block *Element) bool {
	switch strings.TrimSpace(cmp.Or(block.AttrIn(namespace11, "actor"), block.AttrIn(namespace12, "role"))) {
	case "", actorNext, roleNext, roleUltimateReceiver:
		return true
	}
	return false
}

// MustUnderstand reports whether a header block has the given version's mustUnderstand attribute set (SOAP 1.1,
// section 4.2.3; SOAP 1.2 part 1, section 5.2.3).
func MustUnderstand(block *Element, v Version) bool {
	value := block.AttrIn(v.Namespace(), "mustUnderstand")
	return value == "1" || value == "true"
}

// Retarget returns a header block for an envelope of version v. If the block has the other version's mustUnderstand,
// actor or role, it gains this version's. Otherwise the receiver would be free to ignore it, or would take a block
// that is meant for another node.
func Retarget(block []byte, v Version) []byte {
	other := V12 - v
	if !bytes.Contains(block, []byte(other.Namespace())) {
		return block
	}
	e, err := ParseElement(block)
	if err != nil {
		return block
	}
	var attrs []byte
	prefix := e.unusedPrefix()
	gain := func(local, value string) {
		if findAttr(e.attrs, v.Namespace(), local) == nil {
			attrs = AppendAttr(attrs, prefix+":"+local, value)
		}
	}
	if MustUnderstand(e, other) {
		gain("mustUnderstand", "1")
	}
	if role := roleIn(v, e.AttrIn(other.Namespace(), other.roleAttribute())); role != "" {
		gain(v.roleAttribute(), role)
	}
	if attrs == nil {
		return block
	}
	return e.withAttrs(e.raw(), prefix, v.Namespace(), attrs)
}

func (v Version) roleAttribute() string {
	if v == V12 {
		return "role"
	}
	return "actor"
}

// roleIn returns a version's name for a role, or "" for the ultimate receiver.
func roleIn(v Version, role string) string {
	switch strings.TrimSpace(role) {
	case roleUltimateReceiver:
		return ""
	case actorNext, roleNext:
		if v == V12 {
			return roleNext
		}
		return actorNext
	}
	return role
}
