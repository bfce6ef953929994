package peers;

import com.zaxxer.hikari.HikariDataSource;
import jakarta.jws.Oneway;
import jakarta.xml.ws.Provider;
import jakarta.xml.ws.WebServiceProvider;
import java.util.concurrent.atomic.AtomicLong;
import javax.xml.transform.Source;
import org.apache.cxf.jaxws.JaxWsServerFactoryBean;
import org.apache.cxf.ws.addressing.WSAddressingFeature;
import org.apache.cxf.ws.rm.RM11Constants;
import org.apache.cxf.ws.rm.feature.RMFeature;
import org.apache.cxf.ws.rm.manager.DeliveryAssuranceType;
import org.apache.cxf.ws.rm.persistence.jdbc.RMTxStore;

/** A CXF WS-RM destination on its JDBC store, whose service only counts. Derby syncs its log at each commit. The argument is the address. */
@WebServiceProvider(targetNamespace = "urn:example:orders", serviceName = "Inbox", portName = "Port")
public final class Destination implements Provider<Source> {
    private final AtomicLong delivered = new AtomicLong();

    @Override
    @Oneway
    public Source invoke(Source order) {
        delivered.incrementAndGet();
        return null;
    }

    public static void main(String[] args) throws Exception {
        var store = new RMTxStore();
        // With a pool, and not the store's one locked connection, commits can share a sync.
        var pool = new HikariDataSource();
        pool.setJdbcUrl("jdbc:derby:rm;create=true");
        pool.setMaximumPoolSize(16);
        store.setDataSource(pool);
        store.init();
        var once = new DeliveryAssuranceType();
        once.setExactlyOnce(new DeliveryAssuranceType.ExactlyOnce());
        var reliable = new RMFeature();
        reliable.setStore(store);
        reliable.setDeliveryAssurance(once);
        reliable.setRMNamespace(RM11Constants.NAMESPACE_URI);
        var destination = new Destination();
        var server = new JaxWsServerFactoryBean();
        server.setServiceBean(destination);
        server.setAddress("http://" + args[0] + "/inbox");
        server.getFeatures().add(new WSAddressingFeature());
        server.getFeatures().add(reliable);
        server.create();
        Commands.serve(words -> String.valueOf(destination.delivered));
    }
}
