// A one-way service with gSOAP's wsrm plugin, which prints what it is given. It serves the loopback port in the first
// argument until it is killed.
#include <iostream>

#include "wsrm.nsmap"
#include "soapH.h"
#include "wsaapi.h"
#include "wsrmapi.h"

int __ns__probe(struct soap *context, char *text) {
  if (soap_wsrm_check_send_empty_response(context)) return context->error;
  std::cout << text << std::endl;
  return SOAP_OK;
}

// The plugin's interface asks for this, to take faults that are sent as requests.
int SOAP_ENV__Fault(struct soap *context, char *, char *, char *, SOAP_ENV__Detail *, SOAP_ENV__Code *, SOAP_ENV__Reason *, char *, char *,
                    SOAP_ENV__Detail *) {
  return soap_send_empty_response(context, 202);
}

int main(int, char **argv) {
  auto *context = soap_new();
  soap_register_plugin(context, soap_wsa);
  soap_register_plugin(context, soap_wsrm);
  context->bind_flags = SO_REUSEADDR;
  context->socket_flags = MSG_NOSIGNAL;
  if (!soap_valid_socket(soap_bind(context, "127.0.0.1", atoi(argv[1]), 100))) {
    soap_print_fault(context, stderr);
    return 1;
  }
  std::cout << "ready" << std::endl;
  while (soap_valid_socket(soap_accept(context))) {
    soap_serve(context);
    soap_destroy(context);
    soap_end(context);
  }
}
