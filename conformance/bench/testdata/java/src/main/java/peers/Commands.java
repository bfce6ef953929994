package peers;

import java.io.BufferedReader;
import java.io.InputStreamReader;

/** How the benchmark talks to a program: a line of words in, a line of numbers out, until the input ends. */
interface Commands {
    String answer(String[] words) throws Exception;

    static void serve(Commands commands) {
        try {
            var in = new BufferedReader(new InputStreamReader(System.in));
            System.out.println("0");
            for (String line; (line = in.readLine()) != null; ) {
                System.out.println(commands.answer(line.split(" ")));
            }
        } catch (Exception e) {
            e.printStackTrace();
        }
        Runtime.getRuntime().halt(0);
    }
}
