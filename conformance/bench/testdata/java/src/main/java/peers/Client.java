package peers;

import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.activemq.artemis.api.core.Message;
import org.apache.activemq.artemis.api.core.client.ActiveMQClient;
import org.apache.activemq.artemis.api.core.client.ClientMessage;
import org.apache.activemq.artemis.api.core.client.ClientSession;
import org.apache.activemq.artemis.api.core.client.ClientSessionFactory;
import org.apache.activemq.artemis.api.core.client.ServerLocator;

/** Artemis's load, by its Core API, which costs less than JMS. Arguments: the address, and a file with a payload on each line. */
public final class Client implements Commands {
    private static final String QUEUE = "inbox";
    private static final String FROM = "四次元太郎";

    private final ServerLocator locator;
    private final List<byte[]> payloads;
    private final List<ClientSessionFactory> connections = new ArrayList<>();
    private final ExecutorService threads = Executors.newCachedThreadPool();

    public static void main(String[] args) throws Exception {
        Commands.serve(new Client(args[0], Path.of(args[1])));
    }

    private Client(String address, Path file) throws Exception {
        locator = ActiveMQClient.createServerLocator("tcp://" + address + "?tcpSendBufferSize=1048576;tcpReceiveBufferSize=1048576")
            .setBlockOnDurableSend(true).setCallTimeout(120_000);
        payloads = Files.readAllLines(file).stream().map(line -> line.getBytes(StandardCharsets.UTF_8)).toList();
    }

    @Override
    public String answer(String[] words) throws Exception {
        long[] n = Arrays.stream(words).skip(1).mapToLong(Long::parseLong).toArray();
        return switch (words[0]) {
            case "send" -> send((int) n[0], n[1], n[2]);
            case "fill" -> fill((int) n[0]);
            case "drain" -> drain((int) n[0], (int) n[1], n[2]);
            case "find" -> find(n[0]);
            default -> throw new IllegalArgumentException(words[0]);
        };
    }

    private interface Work {
        LongStream run(int worker, ClientSession session) throws Exception;
    }

    private void connect(int workers) throws Exception {
        while (connections.size() < workers) {
            connections.add(locator.createSessionFactory());
        }
    }

    /** Runs workers at once, each on a connection of its own, and returns all their figures in order. */
    private long[] together(int workers, boolean transacted, Work work) throws Exception {
        connect(workers);
        var tasks = IntStream.range(0, workers).<Callable<LongStream>>mapToObj(i -> () -> {
            try (var session = connections.get(i).createSession(!transacted, !transacted)) {
                return work.run(i, session);
            }
        }).toList();
        var all = LongStream.builder();
        for (var result : threads.invokeAll(tasks)) {
            result.get().forEach(all);
        }
        return all.build().sorted().toArray();
    }

    private ClientMessage message(ClientSession session, int n) {
        byte[] payload = payloads.get(n % payloads.size());
        var message = session.createMessage(Message.BYTES_TYPE, true, 0, 0, (byte) 4);
        message.getBodyBuffer().writeBytes(payload);
        return message;
    }

    /** The same load as the Go senders', with a gap of 0 for no schedule. Answers the count, the nanoseconds, and the p99. */
    private String send(int senders, long length, long gap) throws Exception {
        AtomicLong turns = new AtomicLong(), began = new AtomicLong(), ended = new AtomicLong();
        var connected = new CyclicBarrier(senders, () -> began.set(System.nanoTime()));
        long[] latencies = together(senders, false, (i, session) -> {
            var producer = session.createProducer(QUEUE);
            var mine = LongStream.builder();
            connected.await(1, TimeUnit.MINUTES);
            long start = began.get();
            for (int each = payloads.size() / senders, n = 0; ; n++) {
                long due = gap == 0 ? System.nanoTime() : start + turns.getAndIncrement() * gap;
                if (due - start >= length) {
                    ended.accumulateAndGet(System.nanoTime() - start, Math::max);
                    return mine.build();
                }
                for (long early; (early = due - System.nanoTime()) > 0; ) {
                    LockSupport.parkNanos(early);
                }
                producer.send(message(session, i * each + n % each));
                mine.add(System.nanoTime() - due);
            }
        });
        return latencies.length + " " + ended + " " + (latencies.length == 0 ? 0 : latencies[latencies.length * 99 / 100]);
    }

    private String fill(int count) throws Exception {
        together(1, true, (i, session) -> {
            var producer = session.createProducer(QUEUE);
            for (int n = 0; n < count; n++) {
                producer.send(message(session, n).setCorrelationID("c-" + n).putStringProperty("from", FROM).putIntProperty("n", n));
                if (n % 1000 == 999 || n == count - 1) {
                    session.commit();
                }
            }
            return LongStream.empty();
        });
        return "0";
    }

    /** Answers how many messages were read and their removal committed, and the nanoseconds to the last commit. */
    private String drain(int consumers, int batch, long count) throws Exception {
        connect(consumers);
        var consumed = new AtomicLong();
        long start = System.nanoTime();
        long[] ends = together(consumers, true, (i, session) -> {
            var consumer = session.createConsumer(QUEUE);
            session.start();
            long last = System.nanoTime();
            while (consumed.get() < count && System.nanoTime() - last < 60e9) {
                int taken = 0;
                for (ClientMessage message; taken < batch && (message = consumer.receive(10)) != null; taken++) {
                    message.getBodyBuffer().readBytes(new byte[message.getBodySize()]);
                    message.acknowledge();
                }
                if (taken > 0) {
                    session.commit();
                    consumed.addAndGet(taken);
                    last = System.nanoTime();
                }
            }
            return LongStream.of(last - start);
        });
        return consumed + " " + ends[ends.length - 1];
    }

    /** Answers the number of the message that a selector for n gets, or -1, and the nanoseconds until it came. */
    private String find(long n) throws Exception {
        connect(1);
        try (var session = connections.get(0).createSession()) {
            session.start();
            long start = System.nanoTime();
            var message = session.createConsumer(QUEUE, "from = '" + FROM + "' AND n = " + n).receive(60_000);
            return (message == null ? -1 : message.getIntProperty("n")) + " " + (System.nanoTime() - start);
        }
    }
}
