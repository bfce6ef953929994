// Package interop tests the real binary against other people's software:
// WCF, Apache CXF, Axis and Sandesha2, Metro, gSOAP, zeep, and xmllint with the published schemas.
//
// Its tests have the build tag interop, and fail if anything is missing. They
// need a JDK 17, Maven, and the Debian and conda-forge packages that .ci/run installs. They read
// the schemas and sample envelopes from the folder shared, beside the checkout.
//
// It is a module of its own, so that its clients stay out of the product's go.mod. Run it with
// -count=1, because Go's test cache does not notice a change to the gateway, which is in another module:
//
//	go test -C conformance/interop -tags interop -count=1
package interop
