<?xml version="1.0" encoding="UTF-8"?>
<!-- The tests speak the OASIS version to the SOAP 1.1 port and the older one to the SOAP 1.2 port. Each has its own setting. -->
<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" targetNamespace="urn:wsrgate:receiver:1" xmlns:tns="urn:wsrgate:receiver:1"
    xmlns:wsp="http://www.w3.org/ns/ws-policy"
    xmlns:metro="http://java.sun.com/xml/ns/metro/ws-rx/wsrmp/200702"
    xmlns:sun="http://sun.com/2006/03/rm/client">
  <portType name="HRMReceiver"/>
  <binding name="HRMReceiverSoap11Binding" type="tns:HRMReceiver">
    <wsp:Policy><metro:RetransmissionConfig><metro:Interval Milliseconds="10"/></metro:RetransmissionConfig></wsp:Policy>
  </binding>
  <binding name="HRMReceiverSoap12Binding" type="tns:HRMReceiver">
    <wsp:Policy><sun:ResendInterval Milliseconds="10"/></wsp:Policy>
  </binding>
  <service name="HRMReceiverService">
    <port name="HRMReceiverSoap11" binding="tns:HRMReceiverSoap11Binding"/>
    <port name="HRMReceiverSoap12" binding="tns:HRMReceiverSoap12Binding"/>
  </service>
</definitions>
