// Package interop tests the real binary against other people's software:
// Apache CXF, Metro, gSOAP, zeep, and xmllint with the published schemas.
//
// Its tests have the build tag interop, and fail if anything is missing. They
// need a JDK 17, Maven, and the Debian packages that .ci/run installs. They read
// the schemas and sample envelopes from the folder shared, beside the checkout.
package interop
