// Sends one reliable message with gSOAP, receives it by selector, acknowledges
// it, and prints the Ack and the text. The address is the one in the WSDL.
#include <iostream>

#include "QueuesSoap11Binding.nsmap"
#include "soapH.h"

static void check(struct soap *context, int error) {
  if (error) {
    soap_print_fault(context, stderr);
    exit(1);
  }
}

int main(int, char **argv) {
  auto *context = soap_new1(SOAP_C_UTFSTRING);
  soap_set_version(context, std::string(argv[2]) == "QueuesSoap12" ? 2 : 1);
  std::string group = argv[3], text = "<茶>", selector = "JMSCorrelationID = '" + group + "'";

  auto *request = soap_new__wsrm4__Request(context);
  request->MessageId = soap_new_req_wsrm4__MessageId(context, group);
  request->ExpiryTime = time(nullptr) + 3600;
  request->ReplyPattern = soap_new_req_wsrm4__ReplyPattern(context, wsrm4__ReplyPatternValue__Response);
  request->AckRequested = soap_new_wsrm4__Flag(context);
  context->header = soap_new_set_SOAP_ENV__Header(context, request, nullptr);

  auto *message = soap_new_ns2__InlineMessage(context);
  message->correlationId = &group;
  message->Text = &text;
  __ns1__sendResponse sent;
  check(context, soap_call___ns1__send(context, nullptr, nullptr, soap_new_req__ns1__send(context, "inbox", message), sent));
  auto *reply = context->header->wsrm4__Response->__union_Response.at(0).union_Response.NonSequenceReply;
  std::cout << reply->groupId << " " << (reply->fault ? *reply->fault : "ack") << "\n";

  context->header = nullptr;
  auto *receive = soap_new_req__ns1__receive(context, "inbox");
  receive->selector = &selector;
  _ns1__receiveResponse received;
  check(context, soap_call___ns1__receive(context, nullptr, nullptr, receive, received));
  for (auto *got : received.message) {
    std::cout << *got->Text << "\n";
    ns1__Done done;
    check(context, soap_call___ns1__acknowledge(context, nullptr, nullptr, soap_new_req_ns1__Receipts(context, "inbox", {*got->receipt}), done));
  }
}
