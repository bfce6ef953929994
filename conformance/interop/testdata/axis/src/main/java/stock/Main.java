package stock;

import java.net.InetAddress;
import java.net.ServerSocket;
import org.apache.axis.configuration.FileProvider;
import org.apache.axis.transport.http.SimpleAxisServer;

/** Serves /axis/services/Stock on the loopback port in the first argument, until standard input closes. */
public class Main {
    public static void main(String[] args) throws Exception {
        SimpleAxisServer server = new SimpleAxisServer();
        server.setMyConfig(new FileProvider(Main.class.getResourceAsStream("/stock.wsdd")));
        server.setServerSocket(new ServerSocket(Integer.parseInt(args[0]), 0, InetAddress.getLoopbackAddress()));
        server.start();
        System.out.println("ready");
        while (System.in.read() >= 0) {
            // The test closes standard input to end the program.
        }
        System.exit(0);
    }
}
