import jakarta.xml.ws.Holder;
import java.net.URL;
import java.time.Instant;
import javax.xml.datatype.DatatypeFactory;
import javax.xml.namespace.QName;
import javax.xml.parsers.DocumentBuilderFactory;
import org.oasis_open.docs.wsrm._2004._06.ws_reliability_1_1.*;
import wsrgate.message._1.MessageHeader;
import wsrgate.message._1.TypedValue;
import wsrgate.message._1.ValueType;
import wsrgate.receiver._1.Empty;
import wsrgate.receiver._1.HRMReceiver;
import wsrgate.receiver._1.HRMReceiverService;

/** Submits one reliable message with CXF, polls for it, and prints the group of each Ack. */
public class Submit {
    public static void main(String[] args) throws Exception {
        var receiver = new HRMReceiverService(new URL(args[0]))
                .getPort(new QName("urn:wsrgate:receiver:1", args[1]), HRMReceiver.class);
        String group = args[2];

        var order = DocumentBuilderFactory.newInstance().newDocumentBuilder().newDocument()
                .createElementNS("urn:example:orders", "order");
        order.setTextContent("茶");
        var body = new wsrgate.receiver._1.Submit();
        body.getAny().add(order);
        var submitted = new Holder<Response>();
        receiver.submit(body, request(group), message(group), new Holder<>(), submitted);
        report(submitted.value);

        var ref = new RefToMessageIds();
        ref.setGroupId(group);
        var poll = new PollRequest();
        poll.getRefToMessageIds().add(ref);
        var polled = new Holder<Response>();
        receiver.poll(new Empty(), poll, new Holder<>(), polled);
        report(polled.value);
    }

    static Request request(String group) throws Exception {
        var request = new Request();
        request.setMessageId(new MessageId());
        request.getMessageId().setGroupId(group);
        request.setExpiryTime(DatatypeFactory.newInstance().newXMLGregorianCalendar(Instant.now().plusSeconds(3600).toString()));
        request.setReplyPattern(new ReplyPattern());
        request.getReplyPattern().setValue(ReplyPatternValue.RESPONSE);
        request.setAckRequested(new Flag());
        request.setDuplicateElimination(new Flag());
        return request;
    }

    static MessageHeader message(String correlationId) {
        var n = new TypedValue();
        n.setName("n");
        n.setType(ValueType.INT);
        n.setValue("5");
        var message = new MessageHeader();
        message.setCorrelationId(correlationId);
        message.getProperty().add(n);
        return message;
    }

    static void report(Response response) {
        var reply = (NonSequenceReply) response.getNonSequenceReplyOrSequenceReplies().get(0);
        System.out.println(reply.getGroupId() + " " + (reply.getFault() == null ? "ack" : reply.getFault()));
    }
}
