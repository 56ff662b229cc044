package ironbloom;

import static java.nio.charset.StandardCharsets.UTF_8;

import ironbloom.Guard.Verdict;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** A guard's filter, and what this process knows about it. The lookups and the refills share it. */
final class GuardFilter {
    private static final long LOOKUP_LIMIT_MS = 200;
    private static final long WRITE_LIMIT_MS = 2000;

    private final Server server;
    private final Command reservation;
    private final Map<String, String> lastWarnings = new ConcurrentHashMap<>();

    /** Lookups do not wait for a server that has not answered since it last failed to. */
    private volatile boolean isAnswering = true;

    /** A filter in another form would hide rows, so "absent" counts only after our own RESERVE has succeeded. */
    private volatile boolean hasOurParameters;

    GuardFilter(Server server, String name, Object... parameters) {
        this.server = server;
        reservation = Command.of("IBF.RESERVE", Items.utf8("{" + name + "}:filter"), List.of(parameters), "NX");
    }

    void reserve() {
        try {
            send(WRITE_LIMIT_MS, reservation);
        } catch (RefusedException refusal) {
            hasOurParameters = false;
            throw refusal;
        } catch (UnreachableException failure) {
            // A client that is never left to finish its own retries may never look for a new primary.
            server.send(reservation);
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
        } catch (UnreachableException failure) {
            isAnswering &= failure.getCause() instanceof InterruptedException;
            throw failure;
        }
    }

    Verdict ask(byte[] item) {
        if (!isAnswering) {
            return Verdict.UNGUARDED;
        }
        Verdict verdict = Verdict.UNGUARDED;
        try {
            Command ask = Command.of("IBF.GUARD", reservation.key(), item);
            var reply = hasOurParameters ? send(LOOKUP_LIMIT_MS, ask) : send(LOOKUP_LIMIT_MS, reservation, ask);
            verdict = Verdict.valueOf(new String(reply.get(0), UTF_8).toUpperCase(Locale.ROOT));
        } catch (FilterException failure) {
            warn("lookups go to the database", failure);
        }
        hasOurParameters = verdict != Verdict.UNGUARDED;
        return verdict;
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

    /** Logs a problem, unless it is the one that last had this effect. */
    void warn(String effect, Throwable cause) {
        if (!String.valueOf(cause).equals(lastWarnings.put(effect, String.valueOf(cause)))) {
            System.getLogger("ironbloom")
                    .log(System.Logger.Level.WARNING, reservation.shownKey() + ": " + effect, cause);
        }
    }

    void forgetWarnings() {
        lastWarnings.clear();
    }
}
