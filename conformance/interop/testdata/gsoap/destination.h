// The interface of a one-way service under WS-ReliableMessaging 1.1.
#import "wsrm.h"

//gsoap ns schema namespace: urn:wsrgate:conformance
//gsoap ns service method-action: probe urn:wsrgate:conformance:probe
int __ns__probe(char *ns__probe, void);
