package ironbloom.harness;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;

/** Passes everything between clients and a server, except the reply that it is told to lose. */
public final class Relay implements AutoCloseable {
    private final ServerSocket listener = new ServerSocket(0, 200, InetAddress.getByName(Programs.HOST));
    private final AtomicReference<String> doomedWord = new AtomicReference<>();
    private volatile Runnable beforeHangingUp;

    Relay(int serverPort) throws IOException {
        inBackground(() -> {
            while (true) {
                Socket client = listener.accept();
                inBackground(() -> serve(client, serverPort));
            }
        });
    }

    int port() {
        return listener.getLocalPort();
    }

    /** The server runs the next command that has this word. Then {@code action} runs, and the connection drops. */
    public void loseReplyTo(String word, Runnable action) {
        beforeHangingUp = action;
        doomedWord.set(word);
    }

    private void serve(Socket client, int serverPort) throws IOException {
        try (client;
                var server = new Socket(Programs.HOST, serverPort)) {
            var isDoomed = new AtomicBoolean();
            inBackground(() -> passRequests(client, server, isDoomed));
            client.setTcpNoDelay(true);
            byte[] buffer = new byte[1 << 16];
            for (int length; (length = server.getInputStream().read(buffer)) > 0; ) {
                if (isDoomed.get()) {
                    beforeHangingUp.run();
                    return;
                }
                client.getOutputStream().write(buffer, 0, length);
            }
        }
    }

    private void passRequests(Socket client, Socket server, AtomicBoolean isDoomed) throws IOException {
        try (server) {
            server.setTcpNoDelay(true);
            byte[] buffer = new byte[1 << 16];
            for (int length; (length = client.getInputStream().read(buffer)) > 0; ) {
                String word = doomedWord.get();
                if (word != null && new String(buffer, 0, length, ISO_8859_1).contains(word)) {
                    isDoomed.set(doomedWord.compareAndSet(word, null));
                }
                server.getOutputStream().write(buffer, 0, length);
            }
        }
    }

    private interface Work {
        void run() throws IOException;
    }

    private static void inBackground(Work work) {
        var thread = new Thread(() -> {
            try {
                work.run();
            } catch (IOException closed) {
                // That is how every connection ends.
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    @Override
    public void close() throws IOException {
        listener.close();
    }
}
