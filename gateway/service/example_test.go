package service_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"go.uber.org/zap"

	"wsrgate/gateway"
	"wsrgate/gateway/config"
	"wsrgate/gateway/service"
	"wsrgate/soap"
	"wsrgate/store/message"
)

// A greeter is an adapter with the service inside it.
type greeter struct{ greeting string }

func openGreeter(settings map[string]string) (service.Adapter, error) {
	return greeter{settings["greeting"]}, nil
}

func (greeter) Synchronous() bool { return true }
func (greeter) Close()            {}

func (g greeter) Call(_ context.Context, request *service.Request) (*service.Response, error) {
	name, err := soap.ParseElement(request.Data)
	if err != nil {
		return nil, service.Unfitf("it is not XML: %w", err) // a plain error would leave the outcome unclear
	}
	answer := soap.AppendElement(nil, "greeting", g.greeting+", "+name.Token())
	return &service.Response{Body: message.Body{BodyType: message.Text, ContentType: "text/xml", Data: answer}}, nil
}

func ExamplePlug() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	c, err := config.Parse(filepath.Join(dir, "wsrgate.yaml"), []byte(`
listen: 127.0.0.1:0
services:
  hello:
    custom: {adapter: greeter, settings: {greeting: Hello}}
`))
	if err != nil {
		log.Fatal(err)
	}

	service.Plug(c, "greeter", openGreeter)
	g, err := gateway.Start(c, zap.NewNop())
	if err != nil {
		log.Fatal(err)
	}
	defer g.Close()

	request := `<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body><name xmlns="">world</name></Body></Envelope>`
	response, err := http.Post(g.URL()+"/services/hello", "text/xml", strings.NewReader(request))
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	env, _ := soap.Parse(body)
	fmt.Println(string(env.Content))
	// Output: <greeting>Hello, world</greeting>
}
