<?xml version="1.0" encoding="UTF-8"?>
<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" targetNamespace="urn:shop" xmlns:tns="urn:shop"
    xmlns:wsp="http://www.w3.org/ns/ws-policy"
    xmlns:metro="http://java.sun.com/xml/ns/metro/ws-rx/wsrmp/200702">
  <portType name="Orders"/>
  <binding name="OrdersSoapBinding" type="tns:Orders">
    <wsp:Policy><metro:RetransmissionConfig><metro:Interval Milliseconds="10"/></metro:RetransmissionConfig></wsp:Policy>
  </binding>
  <service name="Orders">
    <port name="OrdersPort" binding="tns:OrdersSoapBinding"/>
  </service>
</definitions>
