// Submits one reliable message with gSOAP, polls for it, and prints the group
// of each Ack. The address is the one in the WSDL.
#include <iostream>

#include "HRMReceiverSoap11Binding.nsmap"
#include "soapH.h"

static void report(struct soap *context, int error) {
  if (error) {
    soap_print_fault(context, stderr);
    exit(1);
  }
  auto *reply = context->header->wsrm4__Response->__union_Response.at(0).union_Response.NonSequenceReply;
  std::cout << reply->groupId << " " << (reply->fault ? *reply->fault : "ack") << "\n";
}

int main(int, char **argv) {
  auto *context = soap_new1(SOAP_C_UTFSTRING);
  soap_set_version(context, std::string(argv[2]) == "HRMReceiverSoap12" ? 2 : 1);
  std::string group = argv[3], name = "n";

  auto *request = soap_new__wsrm4__Request(context);
  request->MessageId = soap_new_req_wsrm4__MessageId(context, group);
  request->ExpiryTime = time(nullptr) + 3600;
  request->ReplyPattern = soap_new_req_wsrm4__ReplyPattern(context, wsrm4__ReplyPatternValue__Response);
  request->AckRequested = soap_new_wsrm4__Flag(context);
  request->DuplicateElimination = soap_new_wsrm4__Flag(context);

  auto type = ns2__ValueType__int_;
  auto *message = soap_new_ns2__MessageHeader(context);
  message->correlationId = &group;
  message->Property.push_back(soap_new_set_ns2__TypedValue(context, "5", &name, &type, nullptr));

  auto *body = soap_new__ns1__submit(context);
  body->__any.push_back(soap_strdup(context, "<order xmlns=\"urn:example:orders\">茶</order>"));
  context->header = soap_new_set_SOAP_ENV__Header(context, message, nullptr, request, nullptr);
  __ns1__submitResponse submitted;
  report(context, soap_call___ns1__submit(context, nullptr, nullptr, body, submitted));

  auto *poll = soap_new__wsrm4__PollRequest(context);
  poll->RefToMessageIds.push_back(soap_new_req_wsrm4__RefToMessageIds(context, group));
  context->header = soap_new_set_SOAP_ENV__Header(context, nullptr, poll, nullptr, nullptr);
  __ns1__pollResponse polled;
  report(context, soap_call___ns1__poll(context, nullptr, nullptr, soap_new_ns1__Empty(context), polled));
}
