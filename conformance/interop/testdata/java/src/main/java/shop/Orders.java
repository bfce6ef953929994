package shop;

import jakarta.activation.DataHandler;
import jakarta.jws.Oneway;
import jakarta.jws.WebMethod;
import jakarta.jws.WebParam;
import jakarta.jws.WebService;
import jakarta.xml.bind.annotation.XmlMimeType;
import jakarta.xml.ws.soap.MTOM;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** A document/literal service with each outcome that a call can have. */
@MTOM
@WebService(targetNamespace = "urn:shop", serviceName = "Orders")
public class Orders {
    private final Map<String, Integer> calls = new ConcurrentHashMap<>();

    @WebMethod(action = "urn:shop:place")
    public String place(@WebParam(name = "item") String item, @WebParam(name = "quantity") int quantity) throws SoldOut {
        calls.merge(item, 1, Integer::sum);
        if (quantity < 0) {
            throw new IllegalArgumentException("a negative quantity of " + item);
        }
        if (quantity > 100) {
            throw new SoldOut(item);
        }
        return quantity + " x " + item;
    }

    @Oneway
    @WebMethod(action = "urn:shop:note")
    public void note(@WebParam(name = "item") String item) {
        calls.merge(item, 1, Integer::sum);
    }

    /** Tells a test how often place and note were called with an item. */
    public int calls(@WebParam(name = "item") String item) {
        return calls.getOrDefault(item, 0);
    }

    @XmlMimeType("application/octet-stream")
    public DataHandler echo(@WebParam(name = "data") @XmlMimeType("application/octet-stream") DataHandler data) {
        return data;
    }
}
