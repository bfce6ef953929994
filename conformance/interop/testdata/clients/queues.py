"""Sends one reliable message with zeep, receives it by selector, acknowledges it, and prints the Ack and the text."""

import sys
from datetime import datetime, timedelta, timezone

from zeep import Client

wsdl, port, group = sys.argv[1:]
queues = Client(wsdl).bind("QueuesService", port)

request = {
    "MessageId": {"groupId": group},
    "ExpiryTime": datetime.now(timezone.utc) + timedelta(hours=1),
    "ReplyPattern": {"Value": "Response"},
    "AckRequested": {},
    "DuplicateElimination": {},
}
sent = queues.send("inbox", {"correlationId": group, "Text": "<茶>"}, _soapheaders={"Request": request})
reply = sent.header.Response._value_1[0]["NonSequenceReply"]
print(reply.groupId, reply.fault or "ack")

for message in queues.receive("inbox", f"JMSCorrelationID = '{group}'", 10):
    print(message.Text)
    queues.acknowledge("inbox", [message.receipt])
