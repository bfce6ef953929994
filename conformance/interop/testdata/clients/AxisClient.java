import _1.message.wsrgate.*;
import _1.queues.wsrgate.*;
import _1.queues.wsrgate.holders.SendResponseHolder;
import _1.receiver.wsrgate.*;
import _1.receiver.wsrgate.holders.EmptyHolder;
import java.util.Calendar;
import org.apache.axis.message.MessageElement;
import org.apache.axis.types.URI;
import org.apache.axis.types.UnsignedLong;
import org.oasis_open.docs.wsrm._2004._06.ws_reliability_1_1_xsd.*;
import org.oasis_open.docs.wsrm._2004._06.ws_reliability_1_1_xsd.holders.ResponseHolder;

/** Calls every operation of the gateway with the stubs that Axis 1.4 generates, and prints what comes back. */
public class AxisClient {
    public static void main(String[] args) throws Exception {
        useQueues(new QueuesServiceLocator().getQueuesSoap11());
        useReceiver(new HRMReceiverServiceLocator().getHRMReceiverSoap11());
    }

    private static void useQueues(Queues queues) throws Exception {
        InlineMessage message = new InlineMessage();
        message.setText("<茶>");
        message.setProperty(new TypedValue[] {property()});
        ResponseHolder response = new ResponseHolder();
        queues.send(new Send("inbox", message), null, new SendResponseHolder(), response);
        message.setPriority(7);
        queues.send(new Send("inbox", message), request(new MessageId(null, new URI("mid:single@axis"))), new SendResponseHolder(), response);
        System.out.println("ack " + response.value.getNonSequenceReply().getGroupId());

        System.out.println("browsed " + queues.browse(new Browse("inbox", null, null, null)).getMessage().length);
        queues.release(new Receipts("inbox", new String[] {queues.receive(new Receive("inbox", null, null, null, null))[0].getReceipt()}));
        for (QueuedMessage got : queues.receive(new Receive("inbox", "n = 5", 10, null, null))) {
            System.out.println(got.getText() + " priority " + got.getPriority() + " n " + got.getProperty(0).get_value());
            queues.acknowledge(new Receipts("inbox", new String[] {got.getReceipt()}));
        }
        try {
            queues.browse(new Browse("missing", null, null, null));
        } catch (QueueFault fault) {
            System.out.println("fault " + fault.getStatus());
        }
    }

    private static void useReceiver(HRMReceiver receiver) throws Exception {
        MessageElement order = new MessageElement("urn:shop", "order");
        order.addTextNode("茶");
        Submit submit = new Submit(new MessageElement[] {order});
        ResponseHolder response = new ResponseHolder();
        receiver.submit(submit, null, null, new EmptyHolder(), response);

        URI group = new URI("mid:numbered@axis");
        SequenceNum first = new SequenceNum();
        first.setNumber(new UnsignedLong(0));
        MessageHeader header = new MessageHeader();
        header.setCorrelationId("c1");
        header.setProperty(new TypedValue[] {property()});
        receiver.submit(submit, request(new MessageId(first, group)), header, new EmptyHolder(), response);
        System.out.println("ack " + response.value.getSequenceReplies().getGroupId());

        PollRequest poll = new PollRequest();
        poll.setRefToMessageIds(new RefToMessageIds[] {new RefToMessageIds(new Range[] {new Range(new UnsignedLong(0), new UnsignedLong(5))}, group)});
        receiver.poll(new Empty(), poll, new EmptyHolder(), response);
        System.out.println("polled up to " + response.value.getSequenceReplies().getReplyRange(0).getTo());
    }

    private static TypedValue property() {
        TypedValue n = new TypedValue("5");
        n.setName("n");
        n.setType(ValueType.fromString("int"));
        return n;
    }

    private static Request request(MessageId id) {
        Calendar expiry = Calendar.getInstance();
        expiry.add(Calendar.HOUR, 1);
        Request request = new Request();
        request.setMessageId(id);
        request.setExpiryTime(expiry);
        request.setReplyPattern(new ReplyPattern(ReplyPatternValue.Response, null));
        request.setAckRequested(new Flag());
        request.setDuplicateElimination(new Flag());
        return request;
    }
}
