package ironbloom;

import static java.nio.charset.StandardCharsets.UTF_8;

import ironbloom.Guard.Verdict;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.stream.Stream;

/** A guard's filter, and what this process knows about it. The lookups and the refills share it. */
final class GuardFilter {
    private static final long LOOKUP_LIMIT_MS = 200;
    private static final long WRITE_LIMIT_MS = 2000;
    private static final System.Logger LOG = System.getLogger("ironbloom");

    private final Server server;
    private final String form;
    private final Command reservation;
    final Map<String, String> lastWarnings = new ConcurrentHashMap<>();

    /** False from a call that got no answer until the next that gets one. Meanwhile, lookups skip the server. */
    private volatile boolean isAnswering = true;

    /** A filter in another form would hide rows, so "absent" counts only after our own RESERVE has succeeded. */
    private volatile boolean hasOurParameters;

    /** A call with no time limit, since some clients look for a new primary only after all their own retries. */
    private Future<?> patientCall;

    volatile boolean isClosed;

    GuardFilter(Server server, String name, double error, long capacity, String form) {
        this.server = server;
        this.form = form;
        byte[] key = Items.utf8("{" + name + "}:filter");
        reservation = Command.of("IBF.RESERVE", key, error, capacity, "FORM", form, "NX");
    }

    /** Leaves out the nulls. */
    Stream<byte[]> items(Stream<?> keys) {
        return keys.filter(Objects::nonNull).map(key -> Items.bytes(key, form));
    }

    /** Creates the filter if it is missing. Only the thread of the refills calls this. */
    void reserve() {
        try {
            send(WRITE_LIMIT_MS, reservation);
        } catch (RefusedException refusal) {
            if (refusal.getMessage().startsWith("MISMATCH")) {
                hasOurParameters = false;
                throw new RefusedException(refusal.getMessage() + "; delete the key once no process needs it");
            }
            throw refusal;
        } catch (UnreachableException failure) {
            if (patientCall == null || patientCall.isDone()) {
                patientCall = TimeLimit.THREADS.submit(() -> server.send(reservation));
            }
            throw failure;
        }
    }

    List<byte[]> send(String name, Object... words) {
        return send(WRITE_LIMIT_MS, Command.of(name, reservation.key(), words));
    }

    private List<byte[]> send(long limitMs, Command... commands) {
        try {
            List<byte[]> reply = TimeLimit.send(server, limitMs, commands);
            isAnswering = true;
            return reply;
        } catch (FilterException failure) {
            if (!(failure.getCause() instanceof InterruptedException)) {
                isAnswering = failure instanceof RefusedException;
            }
            throw failure;
        }
    }

    Verdict ask(Object key) {
        if (!isAnswering || key == null) {
            return Verdict.UNGUARDED;
        }
        try {
            Command ask = Command.of("IBF.GUARD", reservation.key(), Items.bytes(key, form));
            boolean reserves = !hasOurParameters;
            var reply = reserves ? send(LOOKUP_LIMIT_MS, reservation, ask) : send(LOOKUP_LIMIT_MS, ask);
            Verdict verdict = Verdict.valueOf(new String(reply.get(0), UTF_8).toUpperCase(Locale.ROOT));
            // Without its own RESERVE, a lookup must not undo what the refill thread has found meanwhile.
            if (reserves || verdict == Verdict.UNGUARDED) {
                hasOurParameters = verdict != Verdict.UNGUARDED;
            }
            return verdict;
        } catch (IllegalArgumentException notAnItem) {
            warn("a lookup went to the database", notAnItem);
        } catch (FilterException failure) {
            hasOurParameters = false;
            warn("lookups go to the database", failure);
        }
        return Verdict.UNGUARDED;
    }

    /** Returns whether the first item was new. A filter that is missing or full is not trusted, so that is no error. */
    boolean add(List<byte[]> items) {
        try {
            return send("IBF.PUT", "ITEMS", items).get(0)[0] == '1';
        } catch (RefusedException refusal) {
            if (refusal instanceof MissingFilterException
                    || refusal.getMessage().matches("(FULL|INCOMPLETE) .*")) {
                return false;
            }
            throw refusal;
        }
    }

    /** Takes a key that read as absent, but has a row. */
    void reportMissed(Object key) {
        byte[] item = Items.bytes(key, form);
        try {
            // If it is no longer new, its writer added it after we asked.
            if (add(List.of(item))) {
                log("it lacked " + Items.shown(item) + ", so some writer does not add its keys", null);
                send("IBF.TRUST", "NO", "MISSED");
            }
        } catch (FilterException failure) {
            warn("it lacked a key, and could not be turned off", failure);
        }
    }

    /** An outage fails every call alike, so a cause is logged only if it differs from this effect's last. */
    void warn(String effect, Throwable cause) {
        if (!cause.toString().equals(lastWarnings.put(effect, cause.toString()))) {
            log(effect, cause);
        }
    }

    private void log(String message, Throwable cause) {
        LOG.log(System.Logger.Level.WARNING, Items.shown(reservation.key()) + ": " + message, cause);
    }
}
