import jakarta.xml.ws.BindingProvider;
import jakarta.xml.ws.WebServiceException;
import java.io.Closeable;
import java.io.OutputStream;
import java.util.Scanner;

/** What the reliable clients share. It is plain JAX-WS: the WSDL alone turns WS-ReliableMessaging on, in CXF or in Metro. */
class Session {
    interface Step {
        void take(int n) throws Exception;
    }

    /**
     * Takes the steps from 1 to count. It prints "half" midway, and waits for a line before the last tenth, so that a
     * test can break things in between. Then it prints "sent", and stays to resend until standard input closes.
     */
    static void run(Object port, String address, int count, Step step) throws Exception {
        ((BindingProvider) port).getRequestContext().put(BindingProvider.ENDPOINT_ADDRESS_PROPERTY, address);
        first(step);
        for (int n = 2; n <= count; n++) {
            step.take(n);
            if (n == count / 2) {
                System.out.println("half");
            } else if (n == count - count / 10) {
                new Scanner(System.in).nextLine();
            }
        }
        System.out.println("sent");
        System.in.transferTo(OutputStream.nullOutputStream());
        ((Closeable) port).close();
        System.exit(0);
    }

    /** A stack gives up on a CreateSequence that is lost, before it has numbered the message. */
    private static void first(Step step) throws Exception {
        for (int attempt = 1; ; attempt++) {
            try {
                step.take(1);
                return;
            } catch (WebServiceException e) {
                if (attempt == 20) {
                    throw e;
                }
            }
        }
    }
}
