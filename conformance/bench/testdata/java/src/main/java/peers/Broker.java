package peers;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.server.ActiveMQServer;
import org.apache.activemq.artemis.core.server.ActiveMQServers;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.server.Queue;
import org.apache.activemq.artemis.nativo.jlibaio.LibaioContext;

/** Artemis. Arguments: the address, and the journal's buffer timeout in nanoseconds. */
public final class Broker implements Commands {
    private final ActiveMQServer server;

    public static void main(String[] args) throws Exception {
        // The socket buffers and AMQP credits are those that `artemis create` writes.
        Commands.serve(new Broker("tcp://" + args[0] + "?protocols=CORE,AMQP;useEpoll=true;tcpSendBufferSize=1048576;"
            + "tcpReceiveBufferSize=1048576;amqpCredits=1000;amqpLowCredits=300", Integer.parseInt(args[1])));
    }

    Broker(String acceptor, int bufferTimeout) throws Exception {
        unpackLibaio();
        var config = new ConfigurationImpl();
        config.setBrokerInstance(new File("."));
        config.addAcceptorConfiguration("main", acceptor).setSecurityEnabled(false).setJMXManagementEnabled(false)
            .setPersistenceEnabled(true).setJournalDatasync(true).setJournalSyncNonTransactional(true).setJournalSyncTransactional(true)
            .setJournalType(LibaioContext.isLoaded() ? JournalType.ASYNCIO : JournalType.NIO)
            .setJournalBufferTimeout_AIO(bufferTimeout).setJournalBufferTimeout_NIO(bufferTimeout)
            .setJournalPoolFiles(1000).setMaxDiskUsage(-1);
        for (var name : new String[] {"inbox", "orders", "replies"}) {
            config.addQueueConfiguration(QueueConfiguration.of(name).setRoutingType(RoutingType.ANYCAST).setDurable(true));
        }
        server = ActiveMQServers.newActiveMQServer(config);
        server.start();
        if (!server.isActive()) {
            throw new IllegalStateException("Artemis did not start");
        }
    }

    /** The binding is in a jar, and is looked for on java.library.path. */
    private static void unpackLibaio() throws Exception {
        try (var library = Broker.class.getResourceAsStream("/lib/linux-x86_64/libartemis-native-64.so")) {
            if (library != null) {
                Files.copy(library, Path.of("libartemis-native-64.so"));
            }
        }
    }

    @Override
    public String answer(String[] words) throws Exception {
        return String.valueOf(switch (words[0]) {
            case "depth" -> queue(words[1]).getDurableMessageCount();
            case "purge" -> queue(words[1]).deleteAllReferences();
            case "libaio" -> server.getConfiguration().getJournalType() == JournalType.ASYNCIO ? 1 : 0;
            default -> throw new IllegalArgumentException(words[0]);
        });
    }

    private Queue queue(String name) {
        return server.locateQueue(name);
    }
}
