// One operation, over the types that wsdl2h makes from the OASIS schema.
#import "reliability.h"

//gsoap o schema namespace: urn:example:orders
//gsoap o schema elementForm: qualified
//gsoap o service name: orders
//gsoap o service style: document
//gsoap o service encoding: literal

mutable struct SOAP_ENV__Header {
  mustUnderstand wsrm4__RequestType *wsrm4__Request;
  mustUnderstand wsrm4__PollRequestType *wsrm4__PollRequest;
  mustUnderstand wsrm4__ResponseType *wsrm4__Response;
};

// With no members, these two stand for an empty Body.
int o__order(std::string item, struct __o__orderResponse {} &);
int __o__poll(struct __o__pollResponse {} &);
