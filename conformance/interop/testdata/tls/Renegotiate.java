import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.SocketTimeoutException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.security.spec.PKCS8EncodedKeySpec;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLPeerUnverifiedException;
import javax.net.ssl.SSLServerSocket;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.TrustManager;
import javax.net.ssl.X509TrustManager;

/** Reads a request, then asks for the client's certificate by renegotiation, and answers 202 if it gets one. Prints its port. */
public class Renegotiate {
    public static void main(String[] args) throws Exception {
        var server = (SSLServerSocket) context(Path.of(args[0])).getServerSocketFactory()
                .createServerSocket(0, 1, InetAddress.getByName("127.0.0.1"));
        server.setEnabledProtocols(new String[] {"TLSv1.2"});
        System.out.println(server.getLocalPort());
        while (true) {
            try (var socket = (SSLSocket) server.accept()) {
                serve(socket);
            } catch (IOException refused) {
                // The client would not renegotiate.
            }
        }
    }

    private static void serve(SSLSocket socket) throws IOException {
        InputStream in = socket.getInputStream();
        var request = new StringBuilder();
        while (request.indexOf("</soap:Envelope>") < 0) {
            int b = in.read();
            if (b < 0) {
                return;
            }
            request.append((char) b);
        }
        socket.getSession().invalidate();
        socket.setNeedClientAuth(true);
        socket.startHandshake();
        // A renegotiation goes on only while the socket is read.
        socket.setSoTimeout(100);
        while (!hasCertificate(socket)) {
            try {
                if (in.read() < 0) {
                    return;
                }
            } catch (SocketTimeoutException again) {
                // The client sends nothing but its part of the handshake.
            }
        }
        socket.getOutputStream().write("HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n".getBytes());
    }

    private static boolean hasCertificate(SSLSocket socket) {
        try {
            return socket.getSession().getPeerCertificates().length > 0;
        } catch (SSLPeerUnverifiedException notYet) {
            return false;
        }
    }

    private static SSLContext context(Path dir) throws Exception {
        Certificate certificate = CertificateFactory.getInstance("X.509").generateCertificate(Files.newInputStream(dir.resolve("cert.pem")));
        var key = KeyFactory.getInstance("RSA").generatePrivate(new PKCS8EncodedKeySpec(Files.readAllBytes(dir.resolve("key.der"))));
        var store = KeyStore.getInstance("JKS");
        store.load(null, null);
        store.setKeyEntry("server", key, new char[0], new Certificate[] {certificate});
        var keys = KeyManagerFactory.getInstance("SunX509");
        keys.init(store, new char[0]);
        var anyClient = new X509TrustManager() {
            public void checkClientTrusted(X509Certificate[] chain, String type) {}

            public void checkServerTrusted(X509Certificate[] chain, String type) {}

            public X509Certificate[] getAcceptedIssuers() {
                return new X509Certificate[0];
            }
        };
        var context = SSLContext.getInstance("TLS");
        context.init(keys.getKeyManagers(), new TrustManager[] {anyClient}, null);
        return context;
    }
}
