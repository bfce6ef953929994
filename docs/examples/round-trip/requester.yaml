# The requester's side: requests leave by to_bus, and replies arrive in answers.
name: SHOP
listen: 127.0.0.1:8081
data: ./shop-data
queues:
  to_bus:
    transfer: {url: "http://127.0.0.1:8080/services/HRMReceiver/CSCBUSACPT_RCVQ", qos: in_order}
  answers: {}
