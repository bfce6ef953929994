package shop;

import jakarta.xml.ws.Endpoint;
import java.io.IOException;
import java.io.OutputStream;

/** Serves both services under the URL in the first argument, until standard input closes. */
public class Main {
    public static void main(String[] args) throws IOException {
        Endpoint.publish(args[0] + "/orders", new Orders());
        Endpoint.publish(args[0] + "/stock", new Stock());
        System.out.println("ready");
        System.in.transferTo(OutputStream.nullOutputStream());
        System.exit(0);
    }
}
