<?xml version="1.0" encoding="UTF-8"?>
<!-- Shortens Metro's wait before a resend, and no more. -->
<definitions xmlns="http://schemas.xmlsoap.org/wsdl/">
  <import location="receiver.xml" namespace="urn:wsrgate:receiver:1"/>
  <import location="orders.xml" namespace="urn:shop"/>
</definitions>
