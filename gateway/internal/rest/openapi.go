package rest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3gen"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"wsrgate/gateway/internal/httpserver"
)

// OpenAPIRoute serves the OpenAPI document of the routes under /api/. It is
// made from the routes' own types, so it cannot drift from the handlers.
func OpenAPIRoute(routes []httpserver.Route) httpserver.Route {
	return httpserver.Route{
		Method: http.MethodGet, Path: "/api/v1/openapi.json", Access: httpserver.AnyUser,
		Handle: func(c *httpserver.Call) error {
			doc, err := openAPI(routes, c.BaseURL())
			if err != nil {
				return err
			}
			c.W.Header().Set("Content-Type", "application/json")
			return json.MarshalWrite(c.W, doc, jsontext.WithIndent("  "))
		},
	}
}

func openAPI(routes []httpserver.Route, baseURL string) (*openapi3.T, error) {
	doc := &openapi3.T{
		OpenAPI:  "3.0.3",
		Info:     &openapi3.Info{Title: "wsrgate", Version: "1"},
		Servers:  openapi3.Servers{{URL: baseURL}},
		Security: openapi3.SecurityRequirements{{}, {"basic": {}}, {"bearer": {}}},
		Paths:    openapi3.NewPaths(),
		Components: &openapi3.Components{
			Schemas: openapi3.Schemas{"Value": valueSchema().NewRef()},
			SecuritySchemes: openapi3.SecuritySchemes{
				"basic":  {Value: &openapi3.SecurityScheme{Type: "http", Scheme: "basic"}},
				"bearer": {Value: &openapi3.SecurityScheme{Type: "http", Scheme: "bearer"}},
			},
		},
	}
	for _, r := range routes {
		if !strings.HasPrefix(r.Path, "/api/") {
			continue
		}
		op, err := operationOf(r, doc.Components.Schemas)
		if err != nil {
			return nil, fmt.Errorf("describing %s %s: %w", r.Method, r.Path, err)
		}
		doc.AddOperation(strings.ReplaceAll(r.Path, ":name", "{name}"), r.Method, op)
	}
	return doc, nil
}

// operationOf describes a route, and adds the named types of its bodies to schemas.
func operationOf(r httpserver.Route, schemas openapi3.Schemas) (*openapi3.Operation, error) {
	request, errRequest := contentOf(r.Doc.In, schemas)
	success, errSuccess := contentOf(r.Doc.Out, schemas)
	problem, errProblem := contentOf(reflect.TypeFor[httpserver.Problem](), schemas)
	if err := cmp.Or(errRequest, errSuccess, errProblem); err != nil {
		return nil, err
	}
	op := &openapi3.Operation{
		OperationID: strings.ToLower(r.Method) + strings.NewReplacer("/api/v1", "", "/:name", "_one", "/", "_").Replace(r.Path),
		Summary:     r.Doc.Summary,
		Responses:   openapi3.NewResponses(openapi3.WithName("default", openapi3.NewResponse().WithDescription("Refused, or failed.").WithContent(problem))),
	}
	op.AddResponse(cmp.Or(r.Doc.Status, http.StatusOK), openapi3.NewResponse().WithDescription("Done.").WithContent(success))
	if request != nil {
		op.RequestBody = &openapi3.RequestBodyRef{Value: &openapi3.RequestBody{Description: "The request.", Content: request}}
	}
	if strings.Contains(r.Path, ":name") {
		op.AddParameter(openapi3.NewPathParameter("name").WithSchema(openapi3.NewStringSchema()))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Doc.Query)) {
		op.AddParameter(openapi3.NewQueryParameter(name).WithDescription(r.Doc.Query[name]).WithSchema(openapi3.NewStringSchema()))
	}
	return op, nil
}

// contentOf describes a body. Its type is nil if there is no body, and []byte for raw content.
func contentOf(t reflect.Type, schemas openapi3.Schemas) (openapi3.Content, error) {
	switch t {
	case nil:
		return nil, nil
	case reflect.TypeFor[[]byte]():
		return openapi3.NewContentWithSchema(openapi3.NewStringSchema().WithFormat("binary"), []string{"*/*"}), nil
	}
	schema, err := openapi3gen.NewSchemaRefForValue(reflect.Zero(t).Interface(), schemas,
		openapi3gen.CreateComponentSchemas(openapi3gen.ExportComponentSchemasOptions{ExportComponentSchemas: true, ExportTopLevelSchema: true}),
		openapi3gen.CreateTypeNameGenerator(schemaName), openapi3gen.SchemaCustomizer(adjustSchema))
	return openapi3.NewContentWithJSONSchemaRef(schema), err
}

// schemaName returns the name of a struct's schema, or "" to have the schema written in place.
// Generated clients name their classes after these, so a released name must not change.
func schemaName(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[Millis]():
		return ""
	case path.Base(t.PkgPath()) == "admin":
		return "admin." + t.Name()
	}
	return t.Name()
}

// adjustSchema corrects what openapi3gen cannot tell from a Go type.
func adjustSchema(_ string, t reflect.Type, _ reflect.StructTag, schema *openapi3.Schema) error {
	// A nil pointer is left out of the JSON, and is never written as null.
	schema.Nullable = false
	switch {
	case t == reflect.TypeFor[Millis]():
		*schema = *openapi3.NewInt64Schema()
		schema.Description = "Milliseconds since 1970."
	case t == reflect.TypeFor[Duration]():
		*schema = *openapi3.NewStringSchema()
		schema.Example = "30s"
	case t == reflect.TypeFor[Fields]():
		*schema = *openapi3.NewObjectSchema()
		schema.AdditionalProperties.Schema = openapi3.NewSchemaRef("#/components/schemas/Value", nil)
	case t.Kind() == reflect.Struct && t != reflect.TypeFor[time.Time]():
		// The API refuses a field that it does not know.
		schema.Type = &openapi3.Types{openapi3.TypeObject}
		schema.WithoutAdditionalProperties()
	// The format decides a number's type in a generated client, so it must not follow our choice of Go type.
	case schema.Type.Is(openapi3.TypeInteger):
		*schema = *openapi3.NewInt64Schema()
	case schema.Type.Is(openapi3.TypeNumber):
		schema.Format = ""
	}
	return nil
}

// valueSchema describes Value, whose JSON form has nothing in common with its Go fields.
func valueSchema() *openapi3.Schema {
	kind := openapi3.NewStringSchema().WithEnum("string", "boolean", "byte", "short", "int", "long", "float", "double", "char", "bytes", "null")
	typed := openapi3.NewObjectSchema().WithProperty("type", kind).WithProperty("value", openapi3.NewSchema().WithNullable()).
		WithRequired([]string{"value"}).WithoutAdditionalProperties()
	schema := openapi3.NewOneOfSchema(typed, openapi3.NewStringSchema(), openapi3.NewBoolSchema(), openapi3.NewFloat64Schema())
	schema.Description = "A typed value. A send may also give a bare string, boolean, integer (long) or other number (double)."
	return schema
}
