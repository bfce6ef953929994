package shop;

import jakarta.jws.WebParam;
import jakarta.jws.WebService;
import jakarta.jws.soap.SOAPBinding;

/** An RPC-style service, as a session bean's endpoint is. */
@SOAPBinding(style = SOAPBinding.Style.RPC)
@WebService(targetNamespace = "urn:shop", serviceName = "Stock")
public class Stock {
    /** Returns how many are left of 100. */
    public int reserve(@WebParam(name = "item") String item, @WebParam(name = "quantity") int quantity) throws SoldOut {
        if (quantity < 0) {
            throw new IllegalArgumentException("a negative quantity of " + item);
        }
        if (quantity > 100) {
            throw new SoldOut(item);
        }
        return 100 - quantity;
    }

    public void reset() {}
}
