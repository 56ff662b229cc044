package ironbloom;

import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.stream.Stream;

/** Bounds the wait for a reply, whatever the client's settings, by calling the client on another thread. */
final class TimeLimit {
    static final ExecutorService THREADS = Executors.newCachedThreadPool(TimeLimit::daemon);

    private TimeLimit() {}

    static Thread daemon(Runnable work) {
        var thread = new Thread(work, "ironbloom-guard");
        thread.setDaemon(true);
        return thread;
    }

    /** Sends commands that may run twice, and returns the reply to the last. */
    static List<byte[]> send(Server server, long limitMs, Command... commands) {
        long lastTry = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(limitMs / 2);
        Future<List<byte[]>> call = THREADS.submit(() -> {
            while (true) {
                try {
                    return Stream.of(commands).map(server::send).toList().get(commands.length - 1);
                } catch (UnreachableException failure) {
                    // After a restart of the server, each connection in a pool fails once.
                    if (System.nanoTime() - lastTry > 0) {
                        throw failure;
                    }
                    Thread.sleep(10);
                }
            }
        });
        try {
            return call.get(limitMs, TimeUnit.MILLISECONDS);
        } catch (ExecutionException e) {
            throw e.getCause() instanceof FilterException known ? known : commands[0].unanswered(true, e.getCause());
        } catch (TimeoutException e) {
            call.cancel(true);
            throw commands[0].unanswered(true, e);
        } catch (InterruptedException e) {
            // The call goes on, since it may be the add that follows a commit.
            Thread.currentThread().interrupt();
            throw commands[0].unanswered(true, e);
        }
    }
}
