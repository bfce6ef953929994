package service

import (
	"context"
	"encoding/xml"
	"fmt"
	"net/http"

	"wsrgate/wsdl"
)

// A contract is what a WSDL says of a service. It is zero if there is no WSDL.
type contract struct {
	description *wsdl.Description
	port        *wsdl.Port
}

func readContract(ctx context.Context, client *http.Client, location, port string) (c contract, err error) {
	c.description, err = wsdl.Read(ctx, client, location)
	if err == nil {
		c.port, err = c.description.Port(port)
	}
	if err != nil {
		return contract{}, fmt.Errorf("reading the service's WSDL: %w", err)
	}
	return c, nil
}

// operation returns the operation that a request is for: nil if there is no WSDL.
func (c contract) operation(request *Request, root xml.Name) (*wsdl.Operation, error) {
	if c.port == nil {
		return nil, nil
	}
	if name := request.Operation(); name != "" {
		if op := c.port.Operation(name); op != nil {
			return op, nil
		}
		return nil, Unfitf("the service's WSDL has no operation %.100q", name)
	}
	if op := c.port.OperationFor(root, request.Action); op != nil {
		return op, nil
	}
	return nil, Unfitf("no operation of the service's WSDL takes <%.100s> in the namespace %.200q", root.Local, root.Space)
}

func (c contract) isOneWay(request *Request, root xml.Name) bool {
	operation, _ := c.operation(request, root) // Call will report the error
	return operation != nil && operation.OneWay
}
