# A business process over the JAX-WS services of the round-trip example.
queues:
  shipping: {}
services:
  stock: {bean: {wsdl: "http://127.0.0.1:9001/stock?wsdl"}}
  orders: {soap: {wsdl: "http://127.0.0.1:9001/orders?wsdl"}}
  ship: {queue: {name: shipping}}
  checkout:
    process:
      namespaces: {s: "urn:shop"}
      steps:
        - receive: cart
        - try:
            - invoke: {service: stock, operation: reserve, input: $cart, output: left}
          catch:
            - fault: s:SoldOut
              as: problem
              steps:
                - reply: <refused>{$problem/item} is sold out</refused>
        - invoke:
            service: orders
            input: <s:place><item>{$cart/item}</item><quantity>{$cart/quantity}</quantity></s:place>
            output: placed
        - invoke: {service: ship, input: $cart}
        - reply: <confirmed left="{$left/return}">{$placed/return}</confirmed>
