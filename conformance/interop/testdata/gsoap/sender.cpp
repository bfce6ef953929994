// Sends reliable messages to the URL in the first argument, and prints each
// reply as gSOAP parsed it.
#include <iostream>

#include "orders.nsmap"
#include "soapH.h"

static struct soap *context;
static const char *url;

static std::string outcome(wsrm4__FaultCodeEnum *fault) {
  return fault ? soap_wsrm4__FaultCodeEnum2s(context, *fault) : "ack";
}

static void report(int error) {
  if (error && error != 202 && error != SOAP_FAULT && error != SOAP_CLI_FAULT) {
    soap_print_fault(context, stderr);
    exit(1);
  }
  if (!context->header || !context->header->wsrm4__Response) {
    std::cout << "no reply\n";
    return;
  }
  for (auto &choice : context->header->wsrm4__Response->__union_ResponseType) {
    if (choice.__union_ResponseType == SOAP_UNION__wsrm4__union_ResponseType_NonSequenceReply) {
      auto *reply = choice.union_ResponseType.NonSequenceReply;
      std::cout << reply->groupId << " " << outcome(reply->fault) << "\n";
      continue;
    }
    auto *replies = choice.union_ResponseType.SequenceReplies;
    for (auto *range : replies->ReplyRange) {
      std::cout << replies->groupId << " " << range->from << "-" << range->to << " " << outcome(range->fault) << "\n";
    }
  }
}

// A negative number sends a singleton.
static void order(const char *item, const char *group, int number, wsrm4__ReplyPatternTypeValues pattern, int lifetime = 3600) {
  auto *request = soap_new_wsrm4__RequestType(context);
  request->MessageId = soap_new_wsrm4__MessageIdType(context);
  request->MessageId->groupId = group;
  request->ExpiryTime = time(nullptr) + lifetime;
  request->ReplyPattern = soap_new_req_wsrm4__ReplyPatternType(context, pattern);
  request->AckRequested = soap_new_wsrm4__EmptyType(context);
  request->DuplicateElimination = soap_new_wsrm4__EmptyType(context);
  if (number >= 0) {
    request->MessageId->SequenceNum = soap_new_wsrm4__SequenceNumType(context);
    request->MessageId->SequenceNum->number = number;
    request->MessageOrder = soap_new_wsrm4__EmptyType(context);
  }
  context->header = soap_new_set_SOAP_ENV__Header(context, request, nullptr, nullptr);
  __o__orderResponse response;
  report(soap_call_o__order(context, url, "", item, response));
}

static void poll(const char *group) {
  auto *request = soap_new_wsrm4__PollRequestType(context);
  request->RefToMessageIds.push_back(soap_new_req_wsrm4__RefToMessageIdsType(context, group));
  context->header = soap_new_set_SOAP_ENV__Header(context, nullptr, request, nullptr);
  __o__pollResponse response;
  report(soap_call___o__poll(context, url, "", response));
}

int main(int, char **argv) {
  context = soap_new1(SOAP_C_UTFSTRING);
  url = argv[1];
  const auto response = wsrm4__ReplyPatternTypeValues__Response, polled = wsrm4__ReplyPatternTypeValues__Poll;
  order("茶", "mid:single@gsoap", -1, response);
  order("茶", "mid:single@gsoap", -1, response);
  order("first", "mid:ordered@gsoap", 0, response);
  order("second", "mid:ordered@gsoap", 1, response);
  order("fourth", "mid:polled@gsoap", 1, polled);
  order("third", "mid:polled@gsoap", 0, polled);
  poll("mid:polled@gsoap");
  order("stale", "mid:expired@gsoap", -1, response, -86400);
}
