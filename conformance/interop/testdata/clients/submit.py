"""Submits one reliable message with zeep, polls for it, and prints the group of each Ack."""

import sys
from datetime import datetime, timedelta, timezone

from lxml import etree
from zeep import Client

wsdl, port, group = sys.argv[1:]
receiver = Client(wsdl).bind("HRMReceiverService", port)


def report(answer):
    reply = answer.header.Response._value_1[0]["NonSequenceReply"]
    print(reply.groupId, reply.fault or "ack")


request = {
    "MessageId": {"groupId": group},
    "ExpiryTime": datetime.now(timezone.utc) + timedelta(hours=1),
    "ReplyPattern": {"Value": "Response"},
    "AckRequested": {},
    "DuplicateElimination": {},
}
message = {"correlationId": group, "Property": [{"_value_1": "5", "name": "n", "type": "int"}]}
order = etree.fromstring('<order xmlns="urn:example:orders">茶</order>')
report(receiver.submit([order], _soapheaders={"Request": request, "Message": message}))
report(receiver.poll(_soapheaders={"PollRequest": {"RefToMessageIds": [{"groupId": group}]}}))
