package reliable;

import com.sun.xml.ws.rx.rm.api.ReliableMessagingFeatureBuilder;
import com.sun.xml.ws.rx.rm.api.RmProtocolVersion;
import jakarta.jws.Oneway;
import jakarta.jws.WebMethod;
import jakarta.jws.WebParam;
import jakarta.jws.WebService;
import jakarta.jws.soap.SOAPBinding;
import jakarta.xml.ws.Endpoint;
import jakarta.xml.ws.soap.AddressingFeature;
import java.io.IOException;
import java.io.OutputStream;

/** A Metro service that demands WS-ReliableMessaging, in order, and prints what it is given. */
@WebService(targetNamespace = MetroJournal.NAMESPACE, serviceName = "Journal")
@SOAPBinding(parameterStyle = SOAPBinding.ParameterStyle.BARE)
public class MetroJournal {
    static final String NAMESPACE = "urn:wsrgate:conformance";

    @Oneway
    @WebMethod(action = NAMESPACE + ":probe")
    public void probe(@WebParam(name = "probe", targetNamespace = NAMESPACE) String text) {
        System.out.println(text);
    }

    /** Serves each version at a path of its own, under the URL in the first argument, until standard input closes. */
    public static void main(String[] args) throws IOException {
        System.setProperty("com.sun.xml.ws.monitoring.endpoint", "false"); // it allows a service only one endpoint
        publish(args[0] + "/ws-rm/journal", RmProtocolVersion.WSRM200702);
        publish(args[0] + "/ws-rm-2005/journal", RmProtocolVersion.WSRM200502);
        System.out.println("ready");
        System.in.transferTo(OutputStream.nullOutputStream());
        Runtime.getRuntime().halt(0);
    }

    private static void publish(String address, RmProtocolVersion version) {
        var reliable = new ReliableMessagingFeatureBuilder(version).enableOrderedDelivery().build();
        Endpoint.publish(address, new MetroJournal(), new AddressingFeature(), reliable);
    }
}
