package ironbloom.harness;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicInteger;
import org.awaitility.Awaitility;

/** Runs other programs, and waits for them. */
public final class Programs {
    public static final String HOST = "127.0.0.1";
    public static final Path TARGET =
            Path.of(System.getenv().getOrDefault("CARGO_TARGET_DIR", "target")).toAbsolutePath();
    public static final Path JAVA = Path.of(System.getProperty("java.home"), "bin", "java");
    private static final AtomicInteger NEXT_PORT = new AtomicInteger(new Random().nextInt(10_000, 30_000));

    private Programs() {}

    /** Returns what the program printed. It must succeed. */
    public static String run(Object... command) throws IOException, InterruptedException {
        Process process = process(command).start();
        process.getOutputStream().close();
        String printed = new String(process.getInputStream().readAllBytes(), UTF_8);
        assertEquals(0, process.waitFor(), printed);
        return printed;
    }

    /** Starts a program that writes to the file "log" in its folder. It does not outlive the tests. */
    public static Process start(Path folder, Object... command) throws IOException {
        Process process = process(command)
                .directory(folder.toFile())
                .redirectOutput(folder.resolve("log").toFile())
                .start();
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
        return process;
    }

    private static ProcessBuilder process(Object... command) {
        return new ProcessBuilder(Arrays.stream(command).map(String::valueOf).toList()).redirectErrorStream(true);
    }

    /** An exception means not yet, but a failed assertion fails at once. The deadline only ends a hang. */
    public static void waitUntil(String what, Callable<Boolean> done) {
        Awaitility.await(what)
                .atMost(Duration.ofMinutes(2))
                .pollInterval(Duration.ofMillis(20))
                .pollInSameThread()
                .ignoreExceptionsMatching(thrown -> !(thrown instanceof AssertionError))
                .until(done);
    }

    /** It is below the ports that the system gives to connections, so none takes it before its server does. */
    public static int freePort() throws IOException {
        while (true) {
            try (var listener = new ServerSocket(NEXT_PORT.getAndIncrement(), 0, InetAddress.getByName(HOST))) {
                return listener.getLocalPort();
            } catch (BindException taken) {
                // The next one may be free.
            }
        }
    }

    /** scripts/test points the temporary folder at one that it removes. */
    public static Path newFolder() throws IOException {
        return Files.createTempDirectory("ironbloom-");
    }
}
