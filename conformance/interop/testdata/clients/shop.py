"""Calls the shop's services by the WSDL under the given URL, and prints each result."""

import sys

from zeep import Client
from zeep.exceptions import Fault

orders = Client(sys.argv[1] + "/orders?wsdl").service
stock = Client(sys.argv[1] + "/stock?wsdl").service

print(orders.place("tea", 2))
try:
    orders.place("tea", 101)
except Fault as fault:
    print(fault.detail.findtext("{urn:shop}SoldOut/{*}item"))
orders.note("tea")
print(orders.echo(b"\x00\xff"))
print(stock.reserve("tea", 2))
