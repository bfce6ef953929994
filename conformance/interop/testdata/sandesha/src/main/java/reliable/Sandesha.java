package reliable;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import javax.xml.namespace.QName;
import org.apache.axiom.om.OMAbstractFactory;
import org.apache.axiom.om.OMElement;
import org.apache.axis2.addressing.EndpointReference;
import org.apache.axis2.client.Options;
import org.apache.axis2.client.ServiceClient;
import org.apache.axis2.context.ConfigurationContext;
import org.apache.axis2.context.ConfigurationContextFactory;
import org.apache.axis2.context.MessageContext;
import org.apache.axis2.description.AxisOperation;
import org.apache.axis2.description.AxisService;
import org.apache.axis2.description.InOnlyAxisOperation;
import org.apache.axis2.engine.AxisConfiguration;
import org.apache.axis2.receivers.AbstractMessageReceiver;
import org.apache.axis2.transport.http.server.AxisHttpConnectionImpl;
import org.apache.axis2.transport.http.server.HttpConnectionManager;
import org.apache.axis2.transport.http.server.HttpFactory;
import org.apache.http.params.HttpParams;
import org.apache.sandesha2.client.SandeshaClient;
import org.apache.sandesha2.client.SandeshaClientConstants;
import org.apache.sandesha2.policy.SandeshaPolicyBean;
import org.apache.sandesha2.util.SandeshaUtil;

/** Axis2 with Sandesha2, as a WS-ReliableMessaging source or destination. */
public class Sandesha {
    private static final String NAMESPACE = "urn:wsrgate:conformance", ACTION = NAMESPACE + ":probe";

    /** The arguments are "serve" and a port, or "send", a URL, a version of WS-RM and a count. */
    public static void main(String[] args) throws Exception {
        ConfigurationContext context = configure();
        if (args[0].equals("serve")) {
            serve(context, Integer.parseInt(args[1]));
        } else {
            send(context, args[1], args[2], Integer.parseInt(args[3]));
        }
        while (System.in.read() >= 0) {
            // The test closes standard input to end the program.
        }
        Runtime.getRuntime().halt(0);
    }

    /** Engages the modules that are on the class path, in Axis2's default configuration. */
    private static ConfigurationContext configure() throws Exception {
        ConfigurationContext context = ConfigurationContextFactory.createConfigurationContextFromFileSystem(null, null);
        AxisConfiguration axis = context.getAxisConfiguration();
        axis.engageModule("addressing");
        axis.engageModule("sandesha2");
        SandeshaPolicyBean policy = SandeshaUtil.getDefaultPropertyBean(axis);
        // The gateway needs these two. The others only make the test quick and patient.
        policy.setEnableMakeConnection(false);
        policy.setEnableRMAnonURI(false);
        policy.setRetransmissionInterval(500);
        policy.setMaximumRetransmissionCount(-1);
        return context;
    }

    private static void send(ConfigurationContext context, String url, String version, int count) throws Exception {
        ServiceClient client = new ServiceClient(context, null);
        Options options = client.getOptions();
        options.setTo(new EndpointReference(url));
        options.setAction(ACTION);
        options.setProperty(SandeshaClientConstants.RM_SPEC_VERSION, version);
        for (int n = 1; n <= count; n++) {
            OMElement probe = OMAbstractFactory.getOMFactory().createOMElement(new QName(NAMESPACE, "probe"));
            probe.setText("茶 " + n);
            client.fireAndForget(probe);
        }
        while (SandeshaClient.getOutgoingSequenceReport(client).getCompletedMessages().size() < count) {
            Thread.sleep(50); // Sandesha2 has no event for an acknowledgement
        }
        System.out.println("sent");
    }

    private static void serve(ConfigurationContext context, int port) throws IOException {
        AxisOperation probe = new InOnlyAxisOperation(new QName("probe"));
        probe.setMessageReceiver(new AbstractMessageReceiver() {
            @Override
            protected void invokeBusinessLogic(MessageContext message) {
                System.out.println(message.getEnvelope().getBody().getFirstElement().getText());
            }
        });
        AxisService journal = new AxisService("journal");
        context.getAxisConfiguration().getPhasesInfo().setOperationPhases(probe);
        journal.addOperation(probe);
        journal.mapActionToOperation(ACTION, probe);
        context.getAxisConfiguration().addService(journal);

        // This is what Axis2's SimpleHTTPServer does, except that it would listen on every interface.
        HttpFactory http = new HttpFactory(context, port);
        HttpParams params = http.newRequestConnectionParams();
        HttpConnectionManager connections = http.newRequestConnectionManager(http.newRequestExecutor(port), http.newRequestWorkerFactory(), params);
        ServerSocket listener = new ServerSocket(port, 0, InetAddress.getLoopbackAddress());
        new Thread(() -> {
            try {
                while (true) {
                    connections.process(new AxisHttpConnectionImpl(listener.accept(), params));
                }
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }).start();
        System.out.println("ready");
    }
}
