# wsrgate's configuration. It works as it stands; remove the # before what you need.
# Check it with: wsrgate config check FILE

name: GW1                 # the standard reception is the queue CSC<name>ACPT_RCVQ
listen: 127.0.0.1:8080
data: ./wsrgate-data      # relative to this file

queues:
  # Senders post to /services/HRMReceiver/inbox. Consumers receive by the API.
  inbox: {}
  replies: {}

  # Each message goes to a service, and its answer to a reply queue.
  #orders:
  #  dispatch: {service: orders, reply_to: replies}
  #  max_deliveries: 10   # then it goes to the queue "dead"
  #  retry: {first: 10s, max: 20m}

  # Each message goes to a partner by WS-Reliability.
  #to_partner:
  #  transfer: {url: "http://127.0.0.1:9090/services/HRMReceiver/inbox", qos: in_order}

#services:
#  orders:
#    soap: {url: "http://127.0.0.1:9001/orders"}
#    timeout: 60s
#    concurrency: 16

history:
  retention: 7d           # how long each message's trail can be looked up

# With no users, only this machine is served. A user may do what is listed, and nothing else.
# Make each hash with: wsrgate hash-password
#users:
#  operator:
#    password_hash: "HASH"
#    admin: true
#  partner:
#    password_hash: "HASH"
#    queues: {inbox: [send]}
