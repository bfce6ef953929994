package reliable;

import static jakarta.xml.ws.soap.SOAPBinding.SOAP12HTTP_BINDING;

import jakarta.jws.Oneway;
import jakarta.jws.WebMethod;
import jakarta.jws.WebParam;
import jakarta.jws.WebResult;
import jakarta.jws.WebService;
import jakarta.jws.soap.SOAPBinding;
import jakarta.xml.ws.Endpoint;
import java.io.IOException;
import java.io.OutputStream;
import org.apache.cxf.ws.addressing.WSAddressingFeature;
import org.apache.cxf.ws.rm.feature.RMFeature;
import org.apache.cxf.ws.rm.manager.DeliveryAssuranceType;

/** A service that demands WS-ReliableMessaging, in order and exactly once, and prints what it is given. */
@WebService(targetNamespace = Journal.NAMESPACE, serviceName = "Journal")
@SOAPBinding(parameterStyle = SOAPBinding.ParameterStyle.BARE)
public class Journal {
    static final String NAMESPACE = "urn:wsrgate:conformance";

    @Oneway
    @WebMethod(action = NAMESPACE + ":probe")
    public void probe(@WebParam(name = "probe", targetNamespace = NAMESPACE) String text) {
        System.out.println(text);
    }

    @WebMethod(action = NAMESPACE + ":echo")
    @WebResult(name = "echoed", targetNamespace = NAMESPACE)
    public String echo(@WebParam(name = "echo", targetNamespace = NAMESPACE) String text) {
        System.out.println(text);
        return text;
    }

    /** Serves /journal in SOAP 1.1 and /journal12 in SOAP 1.2, under the URL in the first argument, until standard input closes. */
    public static void main(String[] args) throws IOException {
        var assurance = new DeliveryAssuranceType();
        assurance.setExactlyOnce(new DeliveryAssuranceType.ExactlyOnce());
        assurance.setInOrder(new DeliveryAssuranceType.InOrder());
        var reliable = new RMFeature();
        reliable.setDeliveryAssurance(assurance);
        Endpoint.publish(args[0] + "/journal", new Journal(), new WSAddressingFeature(), reliable);
        Endpoint.create(SOAP12HTTP_BINDING, new Journal(), new WSAddressingFeature(), reliable).publish(args[0] + "/journal12");
        System.out.println("ready");
        System.in.transferTo(OutputStream.nullOutputStream());
        Runtime.getRuntime().halt(0);
    }
}
