# The service bus. Its reception queue, CSCBUSACPT_RCVQ, exists by itself.
name: BUS
listen: 127.0.0.1:8080
data: ./bus-data
queues:
  to_shop:  # the ReplyTo queue
    transfer: {url: "http://127.0.0.1:8081/services/HRMReceiver/answers", qos: exactly_once}
services:
  orders:
    soap: {wsdl: "http://127.0.0.1:9001/orders?wsdl"}
