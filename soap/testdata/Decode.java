import java.io.BufferedOutputStream;
import java.io.PrintStream;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.Charset;
import java.nio.charset.CharsetDecoder;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;

/**
 * Tries every byte and every pair of bytes in each charset named, and in EUC-JP also every pair after 0x8F. For each that
 * Java can decode, it prints the charset, the bytes and the text's UTF-8.
 */
public class Decode {
    private static final PrintStream out = new PrintStream(new BufferedOutputStream(System.out));

    public static void main(String[] charsets) {
        for (String name : charsets) {
            CharsetDecoder decoder = Charset.forName(name).newDecoder();
            for (int first = 0; first < 256; first++) {
                print(name, decoder, (byte) first);
                for (int second = 0; second < 256; second++) {
                    print(name, decoder, (byte) first, (byte) second);
                    if (name.equals("EUC-JP")) {
                        print(name, decoder, (byte) 0x8F, (byte) first, (byte) second);
                    }
                }
            }
        }
        out.flush();
    }

    private static void print(String name, CharsetDecoder decoder, byte... code) {
        CharBuffer text = CharBuffer.allocate(code.length);
        if (!decoder.reset().decode(ByteBuffer.wrap(code), text, true).isError()) {
            byte[] utf8 = text.flip().toString().getBytes(StandardCharsets.UTF_8);
            out.println(name + " " + HexFormat.of().formatHex(code) + " " + HexFormat.of().formatHex(utf8));
        }
    }
}
