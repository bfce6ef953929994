import java.net.URL;
import shop.Orders;
import shop.Orders_Service;
import shop.SoldOut_Exception;

/** Places numbered orders, of which every tenth is too large, and prints each outcome. The arguments are a WSDL, an address, a count and a name. */
public class Buyer {
    public static void main(String[] args) throws Exception {
        Orders orders = new Orders_Service(new URL(args[0])).getOrdersPort();
        Session.run(orders, args[1], Integer.parseInt(args[2]), n -> {
            try {
                System.out.println(orders.place(args[3] + n, n % 10 == 0 ? 101 : 2));
            } catch (SoldOut_Exception e) {
                System.out.println("sold out: " + e.getFaultInfo().getItem());
            }
        });
    }
}
