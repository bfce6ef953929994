import jakarta.xml.ws.BindingProvider;
import java.net.URL;
import javax.xml.namespace.QName;
import javax.xml.parsers.DocumentBuilderFactory;
import wsrgate.receiver._1.HRMReceiver;
import wsrgate.receiver._1.HRMReceiverService;
import wsrgate.receiver._1.Submit;

/** Submits numbered one-way messages to a queue. The arguments are a WSDL, an address, a count and a port. */
public class Producer {
    public static void main(String[] args) throws Exception {
        var receiver = new HRMReceiverService(new URL(args[0])).getPort(new QName("urn:wsrgate:receiver:1", args[3]), HRMReceiver.class);
        var context = ((BindingProvider) receiver).getRequestContext();
        context.put("org.apache.cxf.ws.rm.retransmission-interval", 200L);
        context.put("org.apache.cxf.ws.rm.exponential-backoff", false);
        var builder = DocumentBuilderFactory.newInstance().newDocumentBuilder();
        Session.run(receiver, args[1], Integer.parseInt(args[2]), n -> {
            var order = builder.newDocument().createElementNS("urn:example:orders", "order");
            order.setTextContent("茶 " + n);
            var body = new Submit();
            body.getAny().add(order);
            receiver.submit(body, null);
        });
    }
}
