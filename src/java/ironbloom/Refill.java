package ironbloom;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** One scan of all the keys into a guard's filter. The server says when one is due, and who does it. */
final class Refill {
    private static final int KEYS_PER_COMMAND = 1000;

    private final GuardFilter filter;
    private final byte[] token;
    private final List<byte[]> batch = new ArrayList<>();
    private long scanned;
    private long lastHeartbeat = System.nanoTime();

    private Refill(GuardFilter filter, byte[] token) {
        this.filter = filter;
        this.token = token;
    }

    static void runIfDue(GuardFilter filter, List<?> schedule, Callable<? extends Stream<?>> keys) {
        try {
            filter.reserve();
            byte[] token = filter.send("IBF.REFILL", schedule).get(0);
            if (token != null) {
                new Refill(filter, token).run(keys);
            }
        } catch (Throwable failure) {
            // Anything that escaped would end the schedule without a word.
            if (!filter.isClosed) {
                filter.warn("the refill failed", failure);
            }
        }
    }

    private void run(Callable<? extends Stream<?>> keys) throws Exception {
        try (Stream<?> stream = keys.call()) {
            filter.items(stream.sequential()).forEach(this::take);
        }
        flush();
        filter.send("IBF.TRUST", "YES", "TOKEN", token, "ROWS", scanned);
        filter.lastWarnings.clear();
    }

    private void take(byte[] item) {
        scanned++;
        batch.add(item);
        if (batch.size() == KEYS_PER_COMMAND) {
            flush();
        }
    }

    private void flush() {
        if (filter.isClosed) {
            throw new CancellationException("the guard was closed, which may have cut the stream short");
        }
        if (!batch.isEmpty()) {
            filter.send("IBF.PUT", "ITEMS", batch);
            batch.clear();
        }
        if (System.nanoTime() - lastHeartbeat >= TimeUnit.SECONDS.toNanos(1)) {
            filter.send("IBF.REFILL", "TOKEN", token);
            lastHeartbeat = System.nanoTime();
        }
    }
}
