import jakarta.xml.ws.Holder;
import java.io.PrintStream;
import java.net.URL;
import java.time.Instant;
import javax.xml.datatype.DatatypeFactory;
import javax.xml.namespace.QName;
import org.oasis_open.docs.wsrm._2004._06.ws_reliability_1_1.*;
import wsrgate.message._1.InlineMessage;
import wsrgate.queues._1.*;

/** Sends one reliable message with CXF, receives it by selector, acknowledges it, and prints the Ack and the text. */
public class RoundTrip {
    public static void main(String[] args) throws Exception {
        var queues = new QueuesService(new URL(args[0])).getPort(new QName("urn:wsrgate:queues:1", args[1]), Queues.class);
        var out = new PrintStream(System.out, true, "UTF-8");
        String group = args[2];

        var request = new Request();
        request.setMessageId(new MessageId());
        request.getMessageId().setGroupId(group);
        request.setExpiryTime(DatatypeFactory.newInstance().newXMLGregorianCalendar(Instant.now().plusSeconds(3600).toString()));
        request.setReplyPattern(new ReplyPattern());
        request.getReplyPattern().setValue(ReplyPatternValue.RESPONSE);
        request.setAckRequested(new Flag());

        var send = new Send();
        send.setQueue("inbox");
        send.setMessage(new InlineMessage());
        send.getMessage().setCorrelationId(group);
        send.getMessage().setText("<茶>");
        var response = new Holder<Response>();
        queues.send(send, request, new Holder<>(), response);
        var reply = (NonSequenceReply) response.value.getNonSequenceReplyOrSequenceReplies().get(0);
        out.println(reply.getGroupId() + " " + (reply.getFault() == null ? "ack" : reply.getFault()));

        for (var message : queues.receive("inbox", "JMSCorrelationID = '" + group + "'", 10, null, null)) {
            out.println(message.getText());
            queues.acknowledge("inbox", java.util.List.of(message.getReceipt()));
        }
    }
}
