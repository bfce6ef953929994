package peers;

import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;
import org.apache.camel.ExchangePattern;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.jms.JmsComponent;
import org.apache.camel.component.platform.http.vertx.VertxPlatformHttpServer;
import org.apache.camel.component.platform.http.vertx.VertxPlatformHttpServerConfiguration;
import org.apache.camel.impl.DefaultCamelContext;
import org.messaginghub.pooled.jms.JmsPoolConnectionFactory;

/**
 * Camel, with Artemis in the same JVM so that no socket lies between them. It passes bytes and reads no XML.
 * Arguments: the address, the journal's buffer timeout in nanoseconds, the service's URL, and how many calls to make at once.
 */
public final class Bridge {
    public static void main(String[] args) throws Exception {
        var broker = new Broker("vm://0", Integer.parseInt(args[1]));
        var artemis = new ActiveMQConnectionFactory("vm://0");
        artemis.setCacheDestinations(true);
        var pool = new JmsPoolConnectionFactory();
        pool.setConnectionFactory(artemis);
        pool.setMaxConnections(8);
        var camel = new DefaultCamelContext();
        camel.setStreamCaching(false);
        camel.addComponent("jms", JmsComponent.jmsComponent(pool));
        // A send blocks until the journal is synced, so each of the 64 senders needs a worker for them to share a sync.
        camel.getRegistry().bind("vertx", Vertx.vertx(new VertxOptions().setWorkerPoolSize(64)));
        var http = new VertxPlatformHttpServerConfiguration();
        http.setBindHost(args[0].split(":")[0]);
        http.setBindPort(Integer.parseInt(args[0].split(":")[1]));
        camel.addService(new VertxPlatformHttpServer(http));
        String persistent = "?jmsMessageType=Bytes&deliveryPersistent=true&disableReplyTo=true&messageTimestampEnabled=false";
        camel.addRoutes(new RouteBuilder() {
            @Override
            public void configure() {
                from("platform-http:/orders")
                    .convertBodyTo(byte[].class).removeHeaders("*")
                    .to(ExchangePattern.InOnly, "jms:queue:orders" + persistent)
                    .removeHeaders("*").setBody(constant(""));
                // The reply is sent in the consumer's session, so one commit removes the request and enqueues the reply.
                from("jms:queue:orders?transacted=true&lazyCreateTransactionManager=false&cacheLevelName=CACHE_CONSUMER&concurrentConsumers=" + args[3])
                    .removeHeaders("*").setHeader("Content-Type", constant("text/xml; charset=utf-8"))
                    .to(args[2] + "?httpMethod=POST&connectionsPerRoute=" + args[3] + "&copyHeaders=false&skipResponseHeaders=true&cookieManagementDisabled=true")
                    .convertBodyTo(byte[].class).removeHeaders("*")
                    .to("jms:queue:replies" + persistent);
            }
        });
        camel.start();
        Commands.serve(broker);
    }
}
