import jakarta.activation.DataHandler;
import jakarta.mail.util.ByteArrayDataSource;
import jakarta.xml.ws.BindingProvider;
import jakarta.xml.ws.WebServiceException;
import jakarta.xml.ws.handler.MessageContext;
import jakarta.xml.ws.soap.MTOMFeature;
import java.util.Arrays;
import java.util.Random;
import shop.Orders;
import shop.Orders_Service;
import shop.SoldOut_Exception;

/** Calls the orders service with a client made from its own WSDL, at each address given, and prints what it sees. */
public class Customer {
    public static void main(String[] addresses) throws Exception {
        for (String address : addresses) {
            Orders orders = new Orders_Service().getOrdersPort(new MTOMFeature());
            var binding = (BindingProvider) orders;
            binding.getRequestContext().put(BindingProvider.ENDPOINT_ADDRESS_PROPERTY, address);

            System.out.println(orders.place("tea & cups", 2));
            try {
                orders.place("tea", 101);
            } catch (SoldOut_Exception e) {
                System.out.println("declared: " + e.getFaultInfo().getItem());
            }
            int before = orders.calls("mugs");
            try {
                orders.place("mugs", -1);
            } catch (WebServiceException e) {
                System.out.println("undeclared: " + e.getCause().getMessage() + ", calls: " + (orders.calls("mugs") - before));
            }
            orders.note("customer");

            byte[] data = new byte[300_000];
            new Random(1).nextBytes(data);
            DataHandler back = orders.echo(new DataHandler(new ByteArrayDataSource(data, "application/octet-stream")));
            String headers = binding.getResponseContext().get(MessageContext.HTTP_RESPONSE_HEADERS).toString();
            System.out.println("same: " + Arrays.equals(data, back.getInputStream().readAllBytes()) + ", MTOM: " + headers.contains("application/xop+xml"));
        }
    }
}
