package rest

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"wsrgate/gateway/internal/httpserver"
)

// object is a part of the OpenAPI document, which is only ever written.
type object = map[string]any

// OpenAPIRoute serves the OpenAPI document of the routes under /api/. It is
// made from the routes' own types, so it cannot drift from the handlers.
func OpenAPIRoute(routes []httpserver.Route) httpserver.Route {
	return httpserver.Route{
		Method: http.MethodGet, Path: "/api/v1/openapi.json", Access: httpserver.AnyUser,
		Handle: func(c *httpserver.Call) error {
			doc, err := json.Marshal(openAPI(routes, c.BaseURL()), json.Deterministic(true), jsontext.WithIndent("  "))
			if err != nil {
				return err
			}
			c.W.Header().Set("Content-Type", "application/json")
			_, err = c.W.Write(doc)
			return err
		},
	}
}

func openAPI(routes []httpserver.Route, baseURL string) object {
	s, paths := schemas{}, map[string]object{}
	for _, r := range routes {
		if !strings.HasPrefix(r.Path, "/api/") {
			continue
		}
		name := strings.ReplaceAll(r.Path, ":name", "{name}")
		if paths[name] == nil {
			paths[name] = object{}
		}
		paths[name][strings.ToLower(r.Method)] = s.operation(r)
	}
	return object{
		"openapi":  "3.0.3",
		"info":     object{"title": "wsrgate", "version": "1"},
		"servers":  []object{{"url": baseURL}},
		"security": []object{{}, {"basic": []string{}}, {"bearer": []string{}}},
		"paths":    paths,
		"components": object{"schemas": s, "securitySchemes": object{
			"basic": object{"type": "http", "scheme": "basic"}, "bearer": object{"type": "http", "scheme": "bearer"},
		}},
	}
}

// schemas collects the named types.
type schemas map[string]object

func (s schemas) operation(r httpserver.Route) object {
	text := object{"type": "string"}
	var parameters []object
	if strings.Contains(r.Path, ":name") {
		parameters = append(parameters, object{"name": "name", "in": "path", "required": true, "schema": text})
	}
	for _, name := range slices.Sorted(maps.Keys(r.Doc.Query)) {
		parameters = append(parameters, object{"name": name, "in": "query", "description": r.Doc.Query[name], "schema": text})
	}
	op := object{
		"operationId": strings.ToLower(r.Method) + strings.NewReplacer("/api/v1", "", "/:name", "_one", "/", "_").Replace(r.Path),
		"summary":     r.Doc.Summary,
		"parameters":  parameters,
		"responses": object{
			strconv.Itoa(cmp.Or(r.Doc.Status, http.StatusOK)): s.body("Done.", r.Doc.Out),
			"default": s.body("Refused, or failed.", reflect.TypeFor[httpserver.Problem]()),
		},
	}
	if r.Doc.In != nil {
		op["requestBody"] = s.body("The request.", r.Doc.In)
	}
	return op
}

func (s schemas) body(description string, t reflect.Type) object {
	body := object{"description": description}
	if t == reflect.TypeFor[[]byte]() {
		body["content"] = object{"*/*": object{"schema": object{"type": "string", "format": "binary"}}}
	} else if t != nil {
		body["content"] = object{"application/json": object{"schema": s.of(t)}}
	}
	return body
}

// own returns the schema of a type that has its own JSON form, or nil.
func (s schemas) own(t reflect.Type) object {
	switch t {
	case reflect.TypeFor[[]byte]():
		return object{"type": "string", "format": "byte"}
	case reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case reflect.TypeFor[Millis]():
		return object{"type": "integer", "format": "int64", "description": "Milliseconds since 1970."}
	case reflect.TypeFor[Duration]():
		return object{"type": "string", "example": "30s"}
	case reflect.TypeFor[Fields]():
		return object{"type": "object", "additionalProperties": s.own(reflect.TypeFor[Value]())}
	case reflect.TypeFor[Value]():
		kinds := []string{"string", "boolean", "byte", "short", "int", "long", "float", "double", "char", "bytes", "null"}
		typed := object{"type": "object", "required": []string{"value"}, "additionalProperties": false,
			"properties": object{"type": object{"type": "string", "enum": kinds}, "value": object{"nullable": true}}}
		s["Value"] = object{"oneOf": []object{typed, {"type": "string"}, {"type": "boolean"}, {"type": "number"}},
			"description": "A typed value. A send may also give a bare string, boolean, integer (long) or other number (double)."}
		return object{"$ref": "#/components/schemas/Value"}
	}
	return nil
}

func (s schemas) of(t reflect.Type) object {
	if own := s.own(t); own != nil {
		return own
	}
	switch t.Kind() {
	case reflect.Pointer:
		return s.of(t.Elem())
	case reflect.String:
		return object{"type": "string"}
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Float32, reflect.Float64:
		return object{"type": "number"}
	case reflect.Slice, reflect.Array:
		return object{"type": "array", "items": s.of(t.Elem())}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": s.of(t.Elem())}
	case reflect.Struct:
		return s.ofStruct(t)
	}
	return object{"type": "integer", "format": "int64"}
}

func (s schemas) ofStruct(t reflect.Type) object {
	properties := object{}
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
			properties[name] = s.of(f.Type)
		}
	}
	if t.Name() == "" {
		return schema
	}
	name := t.Name()
	if pkg := path.Base(t.PkgPath()); pkg == "admin" {
		name = pkg + "." + name
	}
	s[name] = schema
	return object{"$ref": "#/components/schemas/" + name}
}
